"""The text of a web page."""

import re
from html.parser import HTMLParser

from poolwatch.model.errors import TooLarge

_LONGEST_PAGE = 8 << 20
_BREAKS = frozenset({"div", "li", "tr", "pre", "blockquote", "p", "h1", "h2", "h3", "h4"})


def text_of_page(html: str) -> str:
    if len(html) > _LONGEST_PAGE:
        raise TooLarge(f"a web page is over {_LONGEST_PAGE >> 20} MiB; save the logs from it")
    reader = _PageReader()
    reader.feed(html)
    reader.close()
    return "".join(reader.pieces)


class _PageReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces = ["\n"]
        self._inside = {"pre": 0, "style": 0, "script": 0}

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._pass(tag, 1)
        if tag == "br":
            self.pieces.append("\n")

    def handle_endtag(self, tag: str) -> None:
        self._pass(tag, -1)

    def handle_data(self, data: str) -> None:
        if not self._inside["pre"]:
            data = re.sub(r"[ \r\n]+", " ", data)
            data = data.lstrip(" ") if self.pieces[-1].endswith("\n") else data
        if data and not (self._inside["style"] or self._inside["script"]):
            self.pieces.append(data)

    def _pass(self, tag: str, step: int) -> None:
        if tag in self._inside:
            self._inside[tag] = max(self._inside[tag] + step, 0)
        if tag in _BREAKS and not self.pieces[-1].endswith("\n"):
            self.pieces.append("\n")
        if tag in ("pre", "blockquote"):
            self.pieces.append("\n")
