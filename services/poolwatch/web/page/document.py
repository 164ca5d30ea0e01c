"""One HTML document with its style and script inside, so that it works at any URL or none."""

import base64
import hashlib
from functools import cache
from html import escape
from importlib.resources import files
from urllib.parse import quote

import msgspec

# Joined in this order into one module, so each may use what the others declare.
_SCRIPTS = (
    "dom",
    "words",
    "sources",
    "file",
    "links",
    "timeline",
    "findings",
    "jobs",
    "pool",
    "silences",
    "views",
    "app",
)


def content_security_policy(served: bool) -> str:
    """Only our own script and style may apply, and the script cannot turn text into markup."""
    rules = [
        "default-src 'none'",
        f"script-src '{_digest(_script())}'",
        f"style-src '{_digest(_asset('page.css'))}'",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",
    ]
    return "; ".join([*rules, "connect-src 'self'", "frame-ancestors 'self'"] if served else rules)


def served_page() -> str:
    """It holds no data, so it needs no token."""
    instead = "This page needs JavaScript. The findings are also at <code>/api/findings</code>."
    return _document("poolwatch", "", f"<noscript><main>{instead}</main></noscript>", _module())


def standalone_page(title: str, data: object, plain: str) -> str:
    """`plain` is markup for readers without JavaScript, which the script replaces."""
    policy = escape(content_security_policy(served=False))
    # With no "<" left, nothing in a log line can end the element or open a comment.
    embedded = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    return _document(
        title,
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n',
        plain,
        f'<script type="application/json" id="data">{embedded}</script>\n{_module()}',
    )


def text_page(title: str, body: str) -> str:
    """`body` is markup. It has the page's style, and no script."""
    return _document(title, "", body, "")


def _document(title: str, head: str, body: str, scripts: str) -> str:
    icon = quote(_asset("icon.svg").strip())
    return (
        f'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n{head}'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<title>{escape(title)}</title>\n<link rel="icon" href="data:image/svg+xml,{icon}">\n'
        f"<style>{_asset('page.css')}</style>\n</head>\n<body>\n"
        f'<div id="app">{body}</div>\n{scripts}'
        "</body>\n</html>\n"
    )


def _module() -> str:
    return f'<script type="module">{_script()}</script>\n'


def _script() -> str:
    return "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
