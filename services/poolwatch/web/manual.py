"""Serves the docs, so that an alert's runbook is a link that works from a mail."""

import re
from functools import cache
from html import escape
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from poolwatch.web.page.document import text_page

# A wheel has the docs inside the package, and a checkout has them at its root.
_FOLDERS = Path(__file__).parent / "docs", Path(__file__).parents[3] / "docs"


@cache
def pages() -> dict[str, Path]:
    """By path under docs/. A request can name nothing else."""
    folder = next((folder for folder in _FOLDERS if folder.is_dir()), _FOLDERS[0])
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.md")}


def rendered(name: str) -> str:
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    text = re.sub(r"(?s)<!--.*?-->", "", pages()[name].read_text(encoding="utf-8"))
    tokens, title = markdown.parse(text), ""
    for token, inside in pairwise(tokens):
        if token.type == "heading_open":
            title = title or inside.content
            token.attrSet("id", re.sub(r"[^\w -]", "", inside.content.lower()).replace(" ", "-"))
    body = markdown.renderer.render(tokens, markdown.options, {})
    home = escape("../" * (name.count("/") + 1))
    return text_page(title, f'<main class="manual"><a href="{home}">Incidents</a>{body}</main>')
