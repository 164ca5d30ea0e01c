"""The lines of pasted text without their quote marks, each with its place in the file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from poolwatch.logs.decoding import decode
from poolwatch.logs.paste.mail import Body, bodies
from poolwatch.model.errors import TooLarge

_MOST_LINES = 100_000
_QUOTES = re.compile(r"(?: {0,3}>)+ ?|\| ?(?=\d)")
_TIME = re.compile(r"\d\d:\d\d:\d\d")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_ODD_CHARACTERS = str.maketrans("\xa0\u201c\u201d\u2018\u2019", " \"\"''", "\ufeff\u200b\r\0")
FENCE = re.compile(r"\s*(?:```+|~~~+)[\w -]*$|\s*(?:\{(?:code|noformat)[^}]*\}|</?(?:pre|code)>)+$")
_GREETING = re.compile(r"(?:Hi|Hello|Dear|Thanks|Cheers|Regards|Best)\b[^=]*$")
_WORDS = re.compile(r"(?:^|\s)[A-Za-z][a-z']*,? [a-z][a-z']*,? [a-z][a-z']*(?:[\s.,:?!]|$)")
_STRING = re.compile(r'"[^"]*"?')


class Line(NamedTuple):
    number: int
    offset: int
    """Of the first byte of `text` in the file."""
    depth: int
    """How many times it is quoted."""
    text: str


def lines_of(content: bytes) -> list[Line]:
    """The lines of an encoded mail are numbered as they are shown."""
    encoded = bodies(content)
    breaks = sum(body.text.count("\n") for body in encoded or ())
    breaks = content.count(b"\n") if encoded is None else breaks
    if breaks > _MOST_LINES:
        raise TooLarge(f"the text is over {_MOST_LINES:,} lines; give its parts as files")
    placed = _plain(content) if encoded is None else _decoded(encoded, content)
    lines = []
    for number, (offset, whole) in enumerate(placed, 1):
        quotes = _QUOTES.match(whole)
        marks = quotes[0] if quotes else ""
        text = _COLOUR.sub("", whole[len(marks) :]).translate(_ODD_CHARACTERS).rstrip()
        lines.append(Line(number, offset + len(marks) * (encoded is None), marks.count(">"), text))
    return lines


def is_prose(text: str) -> bool:
    """Whether it has words in a row, as no expression does."""
    return bool(_GREETING.match(text) or _WORDS.search(_STRING.sub('""', text[:400])))


def _plain(content: bytes) -> Iterator[tuple[int, str]]:
    offset = 0
    for raw in content.split(b"\n"):
        text = raw.removeprefix(b"\xef\xbb\xbf")
        yield offset + len(raw) - len(text), decode(text)
        offset += len(raw) + 1


def _decoded(encoded: list[Body], content: bytes) -> Iterator[tuple[int, str]]:
    """A line is found again by its time of day, which only base64 hides."""
    for body in encoded:
        position = body.start
        readable = _TIME.search(content[body.start : body.end].decode("latin-1"))
        for text in body.text.split("\n"):
            offset, times = position, list(_TIME.finditer(text)) if readable else []
            for time in times:
                if (found := content.find(time[0].encode(), position, body.end)) >= 0:
                    if time is times[0]:
                        lead = text[: time.start()].lstrip("> \t\xa0").encode()
                        offset = found - len(lead) * content.endswith(lead, 0, found)
                    position = found + 1
            position += offset == position
            yield offset, text
