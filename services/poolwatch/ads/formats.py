"""Recognises each form in which HTCondor's tools print ads, and turns it into their JSON."""

import re
from collections.abc import Iterator
from html import unescape

from poolwatch.ads import syntax
from poolwatch.ads.library import classad
from poolwatch.model.errors import TooLarge, UserError

_BOM, _NO_BREAK_SPACE = "\ufeff".encode(), "\u00a0".encode()
# What stands between ads: the tools' banners, a history file's, the typed command, a code fence.
_BANNER = re.compile(
    rb"^(?:-- |\*\*\*|#|//|```|[^\n=\"<]{0,80}?\bcondor_(?:q|status|history)\b).*\n?", re.MULTILINE
)
_JSON_START = re.compile(rb'\s*+(?:\[\s*+\]\s*+)*\[?\s*+\{\s*+"')
_XML_START = re.compile(rb"\s*(?:<\?xml|<!DOCTYPE classads|<classads>|<c>)")
_JSON_NAME = re.compile(rb'"(\w+)"\s*:')
_XML_NAME = re.compile(rb'<a n="(\w+)"')
_LONG_NAME = re.compile(rb"^[ \t]*([A-Za-z_][\w.]*) = ", re.MULTILINE)
_PARAGRAPH = re.compile(rb"^[ \t]*\S.*(?:\n[ \t]*\S.*)*", re.MULTILINE)
_XML_AD = re.compile(rb"<(/?)c>")
_XML_NESTING = re.compile(r"<(/?)[cl]\b[^<>/]*+>")
_XML_EXPRESSION = re.compile(r"<e\b[^<>]*+>([^<]*+)")
_KINDS = ({b"clusterid", b"jobstatus"}, {b"state", b"machine"}, {b"activity", b"cpus"})


def is_ads(head: bytes) -> bool:
    """Whether a file that starts with these bytes holds slot ads or job ads."""
    head = _plain(head)
    if _JSON_START.match(head):
        names = _JSON_NAME.findall(head)
    elif _XML_START.match(head):
        names = _XML_NAME.findall(head)
    else:
        names = _LONG_NAME.findall(head)
        # A mail may quote a few attributes among its prose.
        if len(names) < 0.8 * sum(bool(line.strip()) for line in head.splitlines()):
            return False
    found = {name.lower() for name in names}
    return any(kind <= found for kind in _KINDS)


def to_json(name: str, content: bytes) -> bytes:
    """One or more JSON lists of the ads. Only `-long` and `-xml` need HTCondor's library."""
    content = _plain(content)
    start = content.lstrip()[:1]
    if start in (b"", b"["):
        return content
    if start == b"{":  # condor_history -jsonl
        return b"[%s]" % re.sub(rb"\}\s*\n\s*\{", b"},{", content)
    ads = _xml_ads(name, content) if start == b"<" else _long_ads(name, content)
    return f"[{','.join(ads)}]".encode(errors="replace")


def _plain(content: bytes) -> bytes:
    content = content.removeprefix(_BOM).replace(b"\r\n", b"\n")
    return _BANNER.sub(b"\n", content.replace(_NO_BREAK_SPACE, b" "))


def _long_ads(name: str, content: bytes) -> Iterator[str]:
    library = classad()
    for paragraph in _PARAGRAPH.finditer(content):
        lines = [line.strip().decode(errors="replace") for line in paragraph[0].split(b"\n")]
        if any(map(syntax.is_outsize, lines)):
            raise _outsize(name, content, paragraph.start())
        try:
            ad = library.parseNext("\n".join(lines) + "\n", library.ParserType.Old)
        except ValueError:
            ad = library.ClassAd()
        # The parser stops at a line that it cannot read, and does not say so.
        known = {key.lower() for key in ad or ()}
        for index, line in enumerate(lines):
            if line.partition("=")[0].strip().lower() not in known:
                number = content.count(b"\n", 0, paragraph.start()) + index + 1
                raise _damaged(name, f"line {number:,} is not a whole attribute")
        yield ad.printJson()


def _xml_ads(name: str, content: bytes) -> Iterator[str]:
    library, depth, start = classad(), 0, 0
    for tag in _XML_AD.finditer(content):
        if not depth:
            start = tag.start()
        depth += -1 if tag[1] else 1
        if not depth:
            text = content[start : tag.end()].decode(errors="replace")
            if syntax.is_too_deep(not slash for slash in _XML_NESTING.findall(text)) or any(
                syntax.is_outsize(unescape(inner)) for inner in _XML_EXPRESSION.findall(text)
            ):
                raise _outsize(name, content, start)
            try:
                yield library.parseNext(text, library.ParserType.XML).printJson()
            except (ValueError, AttributeError):
                number = content.count(b"\n", 0, start) + 1
                raise _damaged(name, f"the ad at line {number:,} does not parse") from None
    if depth:
        raise _damaged(name, "it ends in the middle of an ad")


def _outsize(name: str, content: bytes, start: int) -> TooLarge:
    number = content.count(b"\n", 0, start) + 1
    return TooLarge(f"{name} has a value that {syntax.OUTSIZE}, in the ad at line {number:,}")


def _damaged(name: str, why: str) -> UserError:
    return UserError(f"{name} is damaged: {why}; save the ads again, unedited")
