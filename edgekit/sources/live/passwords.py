"""Keeping the passwords in URLs and pipelines out of everything that is shown or stored."""

import re
from urllib.parse import quote, unquote

_HIDDEN = "***"
_KEYED = re.compile(
    r"""((?:pas|pass|passwd|password|passphrase|pwd?|psw|secret|token|key|auth|authorization|sig|signature)\s*=\s*)"""
    r"""("(?:\\.|[^"\\])*"|'[^']*'|(?:\\.|[^\s&]|&(?![\w-]+=))+)""",
    re.IGNORECASE,
)
# Up to the last @, since people type @, / and # in a password as they are.
_IN_URL = re.compile(r"(://[^:/\s]*:)((?:(?! ! ).)*)(?=@)", re.DOTALL)


def hide_passwords(text: str) -> str:
    """A URL or a pipeline, with *** for each password or token."""
    return _IN_URL.sub(rf"\1{_HIDDEN}", _KEYED.sub(rf"\1{_HIDDEN}", text))


def hide_passwords_of(source: str, message: str) -> str:
    """A library's message about `source`, which may quote a password alone, decoded, or in pieces."""
    passwords = " ".join(match[2] for pattern in (_KEYED, _IN_URL) for match in pattern.finditer(source))
    message = hide_passwords(message)
    for piece in sorted(set(re.findall(r"\w+", f"{passwords} {unquote(passwords)}")), key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){piece}(?![^\W_])", _HIDDEN, message, flags=re.IGNORECASE)
    return message


def escape_password(url: str) -> str:
    """The URL with its password percent-encoded, whether or not it was typed so."""
    match = _IN_URL.search(url)
    if match is None or re.match(r"\d{1,5}/", match[2]):  # a port, and an @ in the path
        return url
    return url[: match.start(2)] + quote(unquote(match[2]), safe="") + url[match.end(2) :]
