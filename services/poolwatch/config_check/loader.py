"""Applies the statements of a file to a host's configuration."""

import re
from dataclasses import dataclass
from pathlib import Path

from poolwatch.config_check import templates, versions
from poolwatch.config_check.conditions import Refused, decide
from poolwatch.config_check.config import Config, Fault, Place
from poolwatch.config_check.limits import read_limited
from poolwatch.config_check.macros import substitute
from poolwatch.config_check.statements import (
    DUMP_HEADER,
    Slip,
    Statement,
    decode,
    encoding_slip,
    statements,
)
from poolwatch.config_check.unrendered import first_mark

# These two are HTCondor's limits.
_DEEPEST_INCLUDE = 20
_DEEPEST_IF = 63
_INCLUDE_OPTIONS = re.compile(
    r"(ifexists?\b\s*)?((command|output)(\s+into\s+\S.*|\s+(?!into$).*)?)?"
)
_UNRENDERED = Slip(
    "This file is a template, with marks that some tool is still to fill in.",
    "Check the rendered file, or a host's `condor_config_val -summary`.",
)


@dataclass
class _If:
    place: Place
    active: bool | None
    taken: bool | None
    """Whether this branch or an earlier one applies. Here and in `active`, None means perhaps."""
    has_else: bool = False


class Loader:
    """Follows includes only if `path` is given. It never runs a command."""

    def __init__(
        self, config: Config, name: str, path: Path | None = None, parent: "Loader | None" = None
    ) -> None:
        self._config, self._name, self._path = config, name, path
        self._ifs: list[_If] = []
        self._dump = False
        self._sure: bool = parent is None or parent._certain
        self._including: tuple[Path, ...] = parent._including if parent else ()
        if path:
            self._including += (path.resolve(),)

    @property
    def _certain(self) -> bool:
        return self._sure and all(block.active for block in self._ifs)

    @property
    def _version(self) -> versions.Version:
        return self._config.version or versions.NEWEST

    def _skipping(self) -> bool:
        return any(block.active is False for block in self._ifs)

    def load(self, text: str, first_line: int = 1, encoding: Slip | None = None) -> None:
        config = self._config
        config.budget.spend(text.count("\n"), "lines", self._name)
        self._dump = bool(DUMP_HEADER.search(text))
        if self._dump:
            config.version = config.version or versions.of_dump(text)
        elif line := first_mark(text):
            config.partial = True
            place = Place(self._name, first_line + line - 1)
            config.faults.append(Fault("unrendered", place, _UNRENDERED))
            return
        elif encoding:
            self._refuse(Place(self._name, 1), encoding)
        if self._path is None:  # Copying easily loses the last line end.
            text += "\n"
        for statement in statements(text, first_line, self._version, self._skipping):
            place = Place(self._name, statement.line, statement.origin)
            words = {word.upper() for word in re.findall(r"[\w.]+", statement.value)}
            config.mentioned |= words - {statement.name.upper()}
            if self._dump and (statement.foreign or statement.kind in ("flow", "invalid")):
                continue  # HTCondor wrote it, so this is a part of some value, or a shell's prompt.
            if statement.kind != "flow":
                self._apply(statement, place)
            elif len(self._ifs) < _DEEPEST_IF or statement.name != "if":
                self._branch(statement, place)
            else:
                self._refuse(place, Slip("This `if` is nested too deep.", "Nest fewer."), True)
                return
        for block in self._ifs:
            slip = Slip("This `if` has no `endif`.", "Add one, in the same file.")
            self._refuse(block.place, slip, True)

    def _refuse(self, place: Place, slip: Slip, in_any_branch: bool = False) -> None:
        sure = self._sure if in_any_branch else self._certain
        if not self._dump:
            self._config.faults.append(Fault("refused" if sure else "perhaps refused", place, slip))

    def _branch(self, statement: Statement, place: Place) -> None:
        word = statement.name
        if word == "if":
            holds = self._decide(statement, place)
            self._ifs.append(_If(place, holds, holds))
            return
        if not self._ifs:
            self._refuse(place, Slip(f"This `{word}` has no `if`.", "Remove it, or add one."), True)
            return
        block = self._ifs.pop()
        if word == "endif":
            return
        if block.has_else:
            slip = Slip(f"This `{word}` follows an `else`.", "Make the earlier one an `elif`.")
            self._refuse(place, slip, True)
        if word == "else" and re.match(r"if\b", statement.value, re.IGNORECASE):
            slip = Slip("`else if` is a plain `else`: its condition is ignored.", "Write `elif`.")
            self._config.faults.append(Fault("misread", place, slip))
        # An `elif` is looked at only where no earlier branch applies.
        block.active = None if block.taken is None else not block.taken
        self._ifs.append(block)
        holds = word == "else" or self._decide(statement, place)
        block.has_else |= word == "else"
        if block.taken or holds is False:
            block.active = False
        else:
            block.active = holds if block.taken is False else None
            block.taken = holds

    def _decide(self, statement: Statement, place: Place) -> bool | None:
        try:
            return not self._skipping() and decide(statement.value, self._config)
        except Refused as refused:
            self._refuse(place, refused.slip)
            return None

    def _apply(self, statement: Statement, place: Place) -> None:
        if statement.kind == "invalid":
            assert statement.slip
            self._refuse(place, statement.slip)
        elif statement.kind == "include":
            self._include(statement, place)
        elif statement.kind == "use":
            self._use(statement, place)
        elif statement.kind == "error":
            # Under a condition that is not known, it is the site's own guard.
            if self._certain and not re.match(r"\+?0*[1-9]", statement.name):
                slip = Slip("This `error` line is reached.", "Do what it says, or remove it.")
                self._refuse(place, slip)
        elif statement.kind != "warning":
            self._set(statement, place)

    def _set(self, statement: Statement, place: Place) -> None:
        config, value = self._config, statement.value
        name = config.expand(statement.name).text if "$" in statement.name else statement.name
        if slip := _illegal(name):
            self._refuse(place, slip)
            return
        if statement.slip and not self._dump:
            config.faults.append(Fault("misread", place, statement.slip))
        if statement.kind == "append":
            value = self._appended(name, statement, place)
        config.define(name, value, place, self._certain)

    def _appended(self, name: str, statement: Statement, place: Place) -> str:
        config, joint = self._config, statement.operator[1:-1]
        joint = f" {joint} " if len(joint) == 2 else joint or " "
        # Where the version is not known, an `if` may be there to test it.
        if config.version < versions.APPENDS if config.version else self._certain:
            which = f"HTCondor {versions.series(config.version)}" if config.version else ""
            slip = Slip(
                f"{which or 'HTCondor before ' + versions.series(versions.APPENDS)} reads "
                f"`{statement.operator}` as `=`, and loses the earlier value of {name}.",
                f"Write `{name} = $({name}){joint}...`, which every version reads.",
            )
            config.faults.append(Fault("misread", place, slip))
        earlier = config.find(name)
        if self._version < versions.APPENDS or not (
            earlier.value if earlier else config.get(name).text
        ):
            return statement.value
        return f"$({name}){joint}{statement.value}"

    def _use(self, statement: Statement, place: Place) -> None:
        config = self._config
        category = config.expand(statement.name)
        if not category.exact:
            return
        # With only commas after the colon, HTCondor looks for a template with no name.
        for name, arguments in list(templates.applied(statement.value)) or [(statement.value, 0)]:
            slip = templates.refusal(category.text, name, self._version)
            if slip := slip or templates.too_few(name, arguments):
                self._refuse(place, slip)
                return
            if name and not (config.version or self._ifs):
                self._note_if_new(category.text, name, place)
            for knob, setting in templates.settings(category.text, name).items():
                config.define(knob, setting, place, self._certain)

    def _note_if_new(self, category: str, name: str, place: Place) -> None:
        since = templates.since(category, name)
        if since > versions.CURRENT:
            slip = Slip(
                f"The template {category}:{name} came with HTCondor {versions.series(since)}.",
                f"If any host is older, put it under `if version >= {versions.series(since)}`.",
            )
            self._config.faults.append(Fault("too new", place, slip))

    def _include(self, statement: Statement, place: Place) -> None:
        config, options = self._config, _INCLUDE_OPTIONS.fullmatch(statement.name)
        target = config.expand(statement.value)
        if not options:
            problem = "Only `ifexist`, `command` and `into FILE` may follow `include`."
            self._refuse(place, Slip(problem, "Write them in that order, and in lower case."))
        elif options[2] or target.text.endswith("|"):
            self._unread(place, "it runs a command")
        elif self._path is None or not target.exact:
            self._unread(place, "its path cannot be worked out from here")
        else:
            self._follow(self._path.parent / target.text, target.text, place)

    def _follow(self, path: Path, written: str, place: Place) -> None:
        config = self._config
        config.budget.spend(1, "included files", self._name)
        try:
            if not path.is_file():
                self._unread(place, f"there is no file {written} here")
                return
            with path.open("rb") as file:
                content = read_limited(file, str(path))
        except OSError as error:
            self._unread(place, f"{written}: {error.strerror}")
            return
        config.budget.spend(len(content), "characters of expanded text", self._name)
        if path.resolve() in self._including:
            if self._certain:  # Otherwise an `if` may end the circle.
                self._refuse(place, Slip("This include leads back to itself.", "Remove it."))
        elif len(self._including) >= _DEEPEST_INCLUDE:
            problem = f"Includes are nested more than {_DEEPEST_INCLUDE} files deep here."
            self._refuse(place, Slip(problem, "Include the files from one place instead."))
        else:
            Loader(config, str(path), path, self).load(decode(content), 1, encoding_slip(content))

    def _unread(self, place: Place, why: str) -> None:
        self._config.partial = True
        self._config.unread.append((place, why))


def _illegal(name: str) -> Slip | None:
    bad = re.search(r"[^\w./]|^$", substitute(name, lambda _: "x"), re.ASCII)
    if not bad:
        return None
    if name.endswith("+"):
        return Slip("With no space before `+=`, the + is a part of the name.", "Add a space.")
    shown = f"`{bad[0]}`" if bad[0].isascii() else f"the character U+{ord(bad[0]):04X}"
    return Slip(
        f"A name may not have {shown} in it." if name else "This line sets no name.",
        "Use only letters, digits, _ and dots. If the line continues the one above, end that "
        "one with a backslash.",
    )
