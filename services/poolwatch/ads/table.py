"""Cuts `-json` output into ads, and ads down to the attributes that matter.

Values stay the JSON text that HTCondor wrote, so that alike ads are found by comparing bytes and
only one of each kind goes to `classad2`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from datetime import UTC, datetime
from functools import lru_cache
from sys import intern
from typing import Any

import msgspec

from poolwatch.ads import syntax
from poolwatch.model.errors import TooLarge, UserError

Row = dict[str, bytes]
"""An ad: lower-cased attribute names, and values as JSON."""
_Attribute = tuple[str, bytes]

_LIST = msgspec.json.Decoder(list[msgspec.Raw])
_AD = msgspec.json.Decoder(dict[str, msgspec.Raw])
_VALUE = msgspec.json.Decoder(msgspec.Raw)
_EXPRESSION = re.compile(rb'(?<!\\)"\\?/Expr\(((?:[^"\\]|\\.)*?)\)\\?/"')
_BOM = b"\xef\xbb\xbf"
_NUMBERS = (int, float)
_MOST_REMEMBERED = 50_000
_SEAM = re.compile(rb"\n\]\s*\[\s*(?=\{)")
_EMPTY_LIST = re.compile(rb"^\[\s*\]", re.MULTILINE)


class _Attributes(dict[Any, _Attribute]):
    """By the form in which they were found. Most repeat from ad to ad, and are looked at once."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.expressions: dict[str, set[bytes]] = defaultdict(set)
        self.outsize: set[_Attribute] = set()

    def of(self, ad: bytes) -> tuple[_Attribute, ...]:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        # As the tools lay it out, an ad can be cut up in a fraction of the time that parsing takes.
        if ad.startswith(b'{\n  "') and ad.endswith(b"\n}"):
            try:
                return tuple(map(self.__getitem__, ad[5:-2].split(b',\n  "')))
            except msgspec.DecodeError:
                pass
        pairs = [(key.lower(), bytes(raw)) for key, raw in _AD.decode(ad).items()]
        return tuple([self.get(new) or self.setdefault(new, self._noted(*new)) for new in pairs])

    def __missing__(self, part: bytes) -> _Attribute:
        key, _, text = part.partition(b'": ')
        name = _name(key)
        if text.isdigit() and name in self.names:  # Clocks and counts are most of what is new.
            self[part] = found = name, text
        else:
            self[part] = found = self._noted(name, bytes(_VALUE.decode(text)))
        return found

    def _noted(self, name: str, text: bytes) -> _Attribute:
        self.names.add(name)
        if len(text) > syntax.DEEPEST and _is_outsize(text):
            self.outsize.add((name, text))
        elif text.find(b"/Expr(") >= 0:
            self.expressions[name].add(text)
        return name, text


class AdTable:
    """The ads of one file, or of one command's output."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, known = name, _Attributes()
        try:
            ads = [known.of(bytes(ad)) for ad in self._split(content.removeprefix(_BOM))]
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise self._damaged(error) from None
        self._ads = list(filter(known.outsize.isdisjoint, ads)) if known.outsize else ads
        self.attributes = known.names
        self.expressions = known.expressions
        """For each attribute, the different values that hold an expression."""
        self.outsize = len(ads) - len(self._ads)
        """How many ads are left out for a value past the limits."""

    def rows(self, names: Set[str]) -> Iterator[Row]:
        wanted = sorted(self.attributes & names)
        for ad in map(dict, self._ads):
            yield {name: ad[name] for name in wanted if name in ad}

    def _split(self, content: bytes) -> list[msgspec.Raw]:
        if not content or content.isspace():  # What the tools print when they find no ad.
            return []
        try:
            return _LIST.decode(content)
        except (msgspec.DecodeError, RecursionError):
            pass
        try:  # Output for several schedds is one list after another.
            return _LIST.decode(_SEAM.sub(b",", _EMPTY_LIST.sub(b"", content)))
        except (msgspec.DecodeError, RecursionError) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> UserError:
        if isinstance(error, RecursionError):
            return TooLarge(f"{self.name} has an ad that is nested over {syntax.DEEPEST} deep")
        return UserError(
            f"{self.name} is not a whole JSON list of ads ({error}); "
            "save the output of `condor_status -json` or `condor_q -json` again"
        )


class Reach:
    """Which attributes an expression may read, in either ad, by way of any others."""

    def __init__(self, tables: Iterable[AdTable]) -> None:
        tables = list(tables)
        self.computed = False
        """Whether some expression that was asked about builds attribute names with `eval`."""
        self._tables = tables
        self._known = {name for table in tables for name in table.attributes}
        self._direct: dict[str, set[str]] = {}

    def of(self, text: str) -> frozenset[str]:
        return self.closure(self._named(text, self._tables))

    def closure(self, names: Iterable[str]) -> frozenset[str]:
        found = set(names)
        pending = list(found)
        while pending:
            fresh = self._read_by(pending.pop()) - found
            found |= fresh
            pending += fresh
        return frozenset(found)

    def _read_by(self, name: str) -> set[str]:
        if name not in self._direct:
            self._direct[name] = {
                read
                for table in self._tables
                for raw in table.expressions.get(name, ())
                for text in expressions(raw)
                for read in self._named(text, [table])
            }
        return self._direct[name]

    def _named(self, text: str, owners: list[AdTable]) -> set[str]:
        names = {reference.name.lower() for reference in syntax.references(text)}
        if "eval" in syntax.functions(text):
            self.computed = True
            words = re.findall(r"\w{3,}", text.lower())
            names.update(name for name in self._known if any(word in name for word in words))
            names.update(*(table.attributes for table in owners))
        return names


@lru_cache(maxsize=4096)
def _name(key: bytes) -> str:
    return intern(msgspec.json.decode(b'"%s"' % key, type=str).lower())


@lru_cache(maxsize=1024)
def _is_outsize(raw: bytes) -> bool:
    if raw[:1] in b"[{" and syntax.is_nested_too_deep(raw.decode(errors="replace")):
        return True
    return b"/Expr(" in raw and any(map(syntax.is_outsize, expressions(raw)))


def expressions(raw: bytes) -> list[str]:
    """The text of each expression in a value, which may be a list or a nested ad."""
    return [literal(b'"%s"' % inner) or "" for inner in _EXPRESSION.findall(raw)]


def expression(raw: bytes) -> str | None:
    """The text of a value that is an expression."""
    return expressions(raw)[0] if _EXPRESSION.fullmatch(raw) else None


@lru_cache(maxsize=4096)
def literal(raw: bytes | None) -> Any:
    try:
        return None if raw is None else msgspec.json.decode(raw.decode(errors="replace"))
    except msgspec.DecodeError:  # A number out of range, or half a surrogate pair.
        return None


def text(row: Row, name: str) -> str:
    value = literal(row.get(name))
    return value if isinstance(value, str) else ""


def number(row: Row, name: str) -> float | None:
    value = literal(row[name]) if name in row else None
    return value if isinstance(value, _NUMBERS) else None


def clock(row: Row, name: str) -> datetime | None:
    return _time(row[name]) if name in row else None


@lru_cache(maxsize=4096)
def _time(raw: bytes) -> datetime | None:
    seconds = literal(raw)
    is_time = isinstance(seconds, _NUMBERS) and 0 < seconds < 2**33
    return datetime.fromtimestamp(int(seconds), UTC) if is_time else None


def as_json(items: Iterable[tuple[str, bytes]]) -> str:
    """An ad as HTCondor would write it, even if jq or Python has rewritten the file since."""
    pairs = (b"%s:%s" % (msgspec.json.encode(name), _native(raw)) for name, raw in items)
    return (b"{%s}" % b",".join(pairs)).decode(errors="replace")


def _native(raw: bytes) -> bytes:
    if b"\\u" in raw:  # classad2 misreads these escapes.
        raw = msgspec.json.encode(literal(raw))
    return _EXPRESSION.sub(rb'"\\/Expr(\1)\\/"', raw) if b'"/Expr(' in raw else raw
