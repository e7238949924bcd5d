"""A page as one piece of HTML, which can load nothing from anywhere else."""

import base64
import hashlib
import html
from collections.abc import Sequence
from pathlib import Path

import msgspec

_STATIC = Path(__file__).with_name("static")


def render_page(name: str, title: str, data: object, *, parts: Sequence[str] = (), served: bool = False) -> bytes:
    """Joins static/NAME.html, .css and .js, after the styles and scripts in `parts`. Scripts see `data` as DATA.

    Only a `served` page may make requests, and only to its own server.
    """
    files = ["base.css", "base.js", *parts, f"{name}.css", f"{name}.js"]
    style, script = ("\n".join(_read(file) for file in files if file.endswith(kind)) for kind in (".css", ".js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        f"base-uri 'none'; form-action 'none'; connect-src '{'self' if served else 'none'}'"
    )
    # Without a "<", no text in the data can end its element.
    values = msgspec.json.encode(data).replace(b"<", b"\\u003c")
    head = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<title>{html.escape(title)}</title>\n<link rel="icon" href="data:,">\n<style>{style}</style>\n'
        f"<body>\n<noscript><p class='notice'>Open this page in a browser with JavaScript on.</p></noscript>\n"
        f'{_read(f"{name}.html")}<script id="data" type="application/json">'
    )
    return head.encode() + values + f"</script>\n<script>{script}</script>\n</html>\n".encode()


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")
