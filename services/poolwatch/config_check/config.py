"""One host's knobs, and their values as each of its daemons sees them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from poolwatch.config_check.defaults import DEFAULTS
from poolwatch.config_check.limits import LONGEST_VALUE, Budget
from poolwatch.config_check.macros import Macro, has_macros, names_used, substitute
from poolwatch.config_check.statements import BLANKS, Slip
from poolwatch.config_check.versions import Version

TOO_LONG = "$TOO_LONG(VALUE)"
"""It stands for a value past the limit, as a macro that cannot be expanded."""
_DEEPEST = 50
# Setting these to nothing turns them off. For the rest, the daemon then takes the default.
_MAY_BE_EMPTY = ("PREEMPTION_REQUIREMENTS", "NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK")


class Place(NamedTuple):
    file: str
    line: int
    origin: str = ""


class Fault(NamedTuple):
    """Something wrong with a line itself, whatever it sets."""

    kind: Literal["refused", "perhaps refused", "misread", "too new", "unrendered"]
    place: Place
    slip: Slip


@dataclass(frozen=True)
class Definition:
    name: str
    value: str
    """With references to the knob's earlier value filled in, and no others."""
    place: Place
    written: str = ""
    certain: bool = True
    """False under an `if` that cannot be decided from the files."""
    earlier: "Definition | None" = None
    """The definition that this one builds on, or may leave in force."""

    @property
    def prefix(self) -> str:
        return split_prefix(self.name)[0]

    @property
    def knob(self) -> str:
        return split_prefix(self.name)[1]


class Value(NamedTuple):
    text: str
    """Macros that cannot be expanded from the files stay as they were written."""
    definition: Definition | None
    certain: bool

    @property
    def exact(self) -> bool:
        return self.certain and not has_macros(self.text)

    @property
    def items(self) -> list[str]:
        return re.findall(r"[^\s,]+", self.text)


def split_prefix(name: str) -> tuple[str, str]:
    """`STARTD.RANK` is RANK for one daemon, but the dot in `GROUP_QUOTA_a.b` is the group's."""
    match = re.fullmatch(r"((?:(?!GROUP_)\w+\.)*)(.*)", name.upper())
    assert match
    return match[1].rstrip("."), match[2]


class Config:
    def __init__(self, version: Version | None = None) -> None:
        self.version = version
        self.definitions: dict[str, Definition] = {}
        self.mentioned: set[str] = set()
        """Every word in a value, a condition or a template's arguments, in upper case."""
        self.faults: list[Fault] = []
        self.unread: list[tuple[Place, str]] = []
        """Includes that were not followed, and why."""
        self.partial = False
        """Some file was not read, so an unset knob may not have its default."""
        self.too_large: list[str] = []
        self.budget = Budget()
        self._file = ""
        self._values: dict[tuple[str, str], Value] = {}

    def give_up(self, why: str) -> None:
        """Half of an input could mislead, so only what is wrong with its lines is kept."""
        if self.budget.used_up:
            self.definitions, self._values, self.budget = {}, {}, Budget()
        self.too_large.append(why)
        self.partial = True

    def define(self, name: str, written: str, place: Place, certain: bool = True) -> None:
        key, knob = name.upper(), split_prefix(name)[1]
        self._file = place.file
        earlier = self.definitions.get(key) or self.definitions.get(knob)
        before = earlier.value if earlier else DEFAULTS.get(knob)

        def own(macro: Macro) -> str | None:
            target, colon, fallback = macro.body.partition(":")
            if macro.function or target.upper() not in (key, knob):
                return None
            if target.upper() != knob and key not in self.definitions:
                return fallback if colon else None  # `$(STARTD.RANK)` does not fall back on RANK.
            return self._spent(fallback if colon and not (earlier and before) else before)

        value = substitute(written, own)
        builds_on = value != written
        if len(value) > LONGEST_VALUE:
            value = TOO_LONG
        sure = certain and not (builds_on and earlier and not earlier.certain)
        kept = earlier if builds_on or not certain else None
        self.definitions[key] = Definition(name, value, place, written, sure, kept)
        self._values.clear()

    def find(self, name: str, daemon: str = "") -> Definition | None:
        """`daemon` is a subsystem, a local name, or `SUBSYSTEM.LOCAL`."""
        prefixes = [daemon, *reversed(daemon.split("."))] if daemon else []
        keys = [*(f"{prefix}.{name}" for prefix in prefixes), name]
        return next(filter(None, (self.definitions.get(key.upper()) for key in keys)), None)

    def get(self, name: str, daemon: str = "") -> Value:
        """The value in force. With no definition it is the default, or empty."""
        definition = self.find(name, daemon)
        if definition and (definition.value or name.upper() in _MAY_BE_EMPTY):
            return self.value(definition, daemon)
        return Value(DEFAULTS.get(name.upper(), ""), None, not self.partial)

    def value(self, definition: Definition, daemon: str = "") -> Value:
        value = self.expand(definition.value, daemon, (definition.name.upper(),))
        return Value(value.text, definition, value.certain and definition.certain)

    def expand(self, text: str, daemon: str = "", within: tuple[str, ...] = ()) -> Value:
        certain = True

        def fill(macro: Macro) -> str | None:
            nonlocal certain
            self._spent(macro.body)
            if macro.function or len(within) > _DEEPEST:
                return None
            name, colon, fallback = macro.body.partition(":")
            name = self.expand(name, daemon, (*within, "")).text.upper()
            found = self._macro(name, daemon, within)
            if colon and not (found and found.text):
                found = self.expand(fallback, daemon, (*within, ""))
            if found is None:
                return None
            certain &= found.certain
            return self._spent(found.text)

        expanded = substitute(text, fill)
        return Value(
            TOO_LONG if len(expanded) > LONGEST_VALUE else expanded.strip(BLANKS), None, certain
        )

    def _spent(self, text: str | None) -> str | None:
        # Short macros cost time too.
        self.budget.spend(len(text or "") + 200, "characters of expanded text", self._file)
        return text

    def _macro(self, name: str, daemon: str, within: tuple[str, ...]) -> Value | None:
        definition = self.find(name, daemon)
        if definition is None:
            return Value(DEFAULTS[name], None, True) if name in DEFAULTS else None
        key = definition.name.upper()
        if key in within:
            return None
        if (key, daemon) not in self._values:
            value = self.expand(definition.value, daemon, (*within, key))
            self._values[key, daemon] = value._replace(certain=value.certain and definition.certain)
        return self._values[key, daemon]

    def live(self) -> Iterator[Definition]:
        """Each definition that is in force, or may be."""
        for last in self.definitions.values():
            yield last
            definition = last
            while not definition.certain and definition.earlier:
                definition = definition.earlier
                yield replace(definition, certain=False)

    def parts(self, definition: Definition, daemon: str = "") -> list[Definition]:
        """The definition, then all those whose text goes into its value."""
        found, seen = [definition], {id(definition)}
        for part in found:
            used = [self.find(name, daemon) for name in names_used(part.written)]
            for other in (part.earlier if part.value != part.written else None, *used):
                if other and id(other) not in seen:
                    seen.add(id(other))
                    found.append(other)
        return found

    def runs(self, daemon: str) -> bool | None:
        """None if the files do not say."""
        daemons = self.get("DAEMON_LIST", "MASTER")
        if any(daemon in item.upper() for item in daemons.items):
            return True
        return False if daemons.definition and daemons.exact else None
