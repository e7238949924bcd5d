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
_PORT = re.compile(r"\d{1,5}/")


def hide_passwords(text: str) -> str:
    """A URL or a pipeline, with *** for each password or token."""
    # Both look at the text as typed, since a password may hold what the other takes for the start of one.
    spans = [match.span(2) for match in _KEYED.finditer(text)]
    for match in _IN_URL.finditer(text):
        if not (_PORT.match(match[2]) and any(start <= match.end() < end for start, end in spans)):
            spans.append(match.span(2))
    shown, hidden_until = "", 0
    for start, end in sorted(spans):
        if start > hidden_until:
            shown += text[hidden_until:start] + _HIDDEN
        hidden_until = max(hidden_until, end)
    return shown + text[hidden_until:]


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
    if match is None or _PORT.match(match[2]):  # a port, and an @ in the path
        return url
    return url[: match.start(2)] + quote(unquote(match[2]), safe="") + url[match.end(2) :]
