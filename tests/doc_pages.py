"""The commands, Python blocks and links in the README and the manual."""

import re
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in REPOSITORY.glob("docs/*.md"))]
_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    language: str
    line: int
    code: str


def read(page):
    return (REPOSITORY / page).read_text(encoding="utf-8")


def blocks(page, *languages):
    text = read(page)
    found = (
        Block(each[1], text.count("\n", 0, each.start()) + 2, textwrap.dedent(each[2]))
        for each in _FENCE.finditer(text)
    )
    return [block for block in found if not languages or block.language in languages]


def prose(page):
    return _FENCE.sub("", read(page))


def commands(page):
    """The words of each program that the page's shell blocks call, with their [optional parts] in."""
    for block in blocks(page, "sh"):
        for line in block.code.replace("\\\n", "").splitlines():
            lexer = shlex.shlex(re.sub(r"(?<= )\[(-[^]]*)\]", r"\1", line), posix=True, punctuation_chars="|&;>")
            lexer.whitespace_split = True
            words = []
            for word in [*lexer, ";"]:
                if word == ">":
                    words.append(word)
                elif word in ("|", "&&", ";"):
                    if words:
                        yield words[: words.index(">")] if ">" in words else words
                    words = []
                elif words or not re.match(r"[A-Z_]+=", word):
                    words.append(word)


def saved_files(page):
    """The name and text of each block that the reader is told to save."""
    return re.findall(r"Save this as\s+`(\S+)`:\s+```\w*\n(.*?)```", read(page), re.DOTALL)


def links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    targets = re.findall(r"\]\(([^)\s]+)", text) + re.findall(r'(?:src|href)="([^"]+)"', text)
    return [target for target in targets if not re.match(r"[a-z]+:", target)]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
