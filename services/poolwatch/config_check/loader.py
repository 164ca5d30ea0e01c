"""Applies the statements of a file to a host's configuration."""

import re
from dataclasses import dataclass
from pathlib import Path

from poolwatch.config_check.conditions import decide
from poolwatch.config_check.config import Config, Place
from poolwatch.config_check.defaults import template
from poolwatch.config_check.statements import Statement, decode, statements

_DEEPEST_INCLUDE = 20


@dataclass
class _If:
    place: Place
    active: bool | None
    taken: bool | None
    """Whether this branch or an earlier one applies. Here and in `active`, None means perhaps."""


class Loader:
    """Follows includes only if `path` is given. It never runs a command."""

    def __init__(
        self, config: Config, name: str, path: Path | None = None, parent: "Loader | None" = None
    ) -> None:
        self._config, self._name, self._path = config, name, path
        self._ifs: list[_If] = []
        self._sure: bool = parent is None or parent._certain
        self._including: tuple[Path, ...] = parent._including if parent else ()
        if path:
            self._including += (path.resolve(),)

    @property
    def _certain(self) -> bool:
        return self._sure and all(block.active for block in self._ifs)

    def load(self, text: str, first_line: int = 1) -> None:
        for statement in statements(text, first_line):
            place = Place(self._name, statement.line, statement.origin)
            words = {word.upper() for word in re.findall(r"[\w.]+", statement.value)}
            self._config.mentioned |= words - {statement.name.upper()}
            if statement.kind == "flow":
                self._branch(statement, place)
            elif not any(block.active is False for block in self._ifs):
                self._apply(statement, place)
        self._config.faults += [(block.place, "This `if` has no `endif`.") for block in self._ifs]

    def _branch(self, statement: Statement, place: Place) -> None:
        if statement.name == "if":
            holds = decide(statement.value, self._config)
            self._ifs.append(_If(place, holds, holds))
        elif not self._ifs:
            self._config.faults.append((place, f"This `{statement.name}` has no `if`."))
        elif statement.name == "endif":
            self._ifs.pop()
        else:
            block = self._ifs[-1]
            holds = statement.name == "else" or decide(statement.value, self._config)
            if block.taken or holds is False:
                block.active = False
            else:
                block.active = holds if block.taken is False else None
                block.taken = holds

    def _apply(self, statement: Statement, place: Place) -> None:
        config, value = self._config, statement.value
        if statement.kind == "invalid":
            if self._certain:
                config.faults.append((place, value))
        elif statement.kind == "include":
            self._include(statement, place)
        elif statement.kind == "use":
            for name in re.findall(r"(\w+)\s*(?:\(.*?\))?", config.expand(value).text):
                for knob, setting in template(statement.name, name).items():
                    config.define(knob, setting, place, self._certain)
        else:
            name = config.expand(statement.name).text
            if statement.kind == "append" and config.get(name).text:
                joint = statement.separator
                value = f"$({name}){f' {joint} ' if len(joint) == 2 else joint or ' '}{value}"
            config.define(name, value, place, self._certain)

    def _include(self, statement: Statement, place: Place) -> None:
        config, options = self._config, statement.name.lower().split()
        target = config.expand(statement.value)
        if "command" in options or target.text.endswith("|"):
            config.unread.append((place, "it runs a command"))
            return
        if self._path is None or not target.exact:
            config.unread.append((place, "its path cannot be worked out from here"))
            return
        path = self._path.parent / target.text
        try:
            content = path.read_bytes() if path.is_file() else None
        except OSError as error:
            config.unread.append((place, f"{target.text}: {error.strerror}"))
            return
        if content is None:
            config.unread.append((place, f"there is no file {target.text} here"))
        elif path.resolve() in self._including or len(self._including) > _DEEPEST_INCLUDE:
            config.faults.append((place, "This include leads back to itself."))
        else:
            Loader(config, str(path), path, self).load(decode(content))
