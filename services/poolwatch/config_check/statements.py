"""Splits the text of a configuration file or dump into statements, as HTCondor does."""

import codecs
import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from poolwatch.config_check.versions import APPENDS, NEWEST, Version
from poolwatch.logs.decoding import decode_file, utf16_form

DUMP_HEADER = re.compile(
    r"^(?:# condor_config_val \$CondorVersion|(?:# )?Configuration from (?:machine:|\w+ on ))",
    re.MULTILINE,
)
BLANKS = " \t\n\r\f\v"
"""A no-break space is not one to HTCondor."""
_FLAGS = re.IGNORECASE | re.ASCII
_FLOW = re.compile(r"(if|elif|else|endif)(?:\s+|$)(.*)", _FLAGS)
# HTCondor passes over whatever stands between the name and the first operator.
_BEFORE_APPENDS = re.compile(r"([^\s=:]*+)([^=:@]*+)(=|:|@=)\s*(.*)", _FLAGS)
_WITH_APPENDS = re.compile(
    r"([^\s=:]*+)([^=:@+]*+)(=|:|@=|\+(?:,,?|;;?|\|\|?|&&?|\*\*?)?=)\s*(.*)", _FLAGS
)
_PLAUSIBLE_NAME = re.compile(r"\+?[A-Za-z_$][\w./$()+-]*")
_ORIGIN = re.compile(r"# from (.+)")
_LOST_BACKSLASH = "If it continues the line above, end that line with a backslash."


class Slip(NamedTuple):
    problem: str
    fix: str


class Statement(NamedTuple):
    kind: Literal["set", "append", "flow", "use", "include", "error", "warning", "invalid"]
    line: int
    name: str = ""
    """The knob, the keyword of `flow`, or the words between another keyword and its colon."""
    value: str = ""
    operator: str = ""
    origin: str = ""
    """The file that a summary says the knob came from."""
    slip: Slip | None = None
    """Why it is `invalid`, or else how HTCondor reads it otherwise than it was meant."""
    foreign: bool = False
    """It does not look like configuration, though HTCondor may take it for a setting."""


def decode(content: bytes) -> str:
    """The text, with one kind of line end."""
    return re.sub(r"(?<!\r)\r*+\n|\r", "\n", decode_file(content))


def encoding_slip(content: bytes) -> Slip | None:
    """What `decode` gets over, and HTCondor does not."""
    fix = "Save it as UTF-8 with no byte order mark."
    if utf16_form(content[:512]):
        return Slip("The file is in UTF-16.", fix)
    if content.startswith(codecs.BOM_UTF8):
        return Slip("The file begins with a byte order mark, which editors do not show.", fix)
    return None


def statements(
    text: str,
    first_line: int = 1,
    version: Version = NEWEST,
    skipping: Callable[[], bool] = lambda: False,
) -> Iterator[Statement]:
    """`skipping` says whether a false `if` is open. HTCondor sees no `@=` block begin there."""
    dump = bool(DUMP_HEADER.search(text))
    lines = _as_they_are(text, first_line) if dump else _joined(text, first_line)
    form = _WITH_APPENDS if version >= APPENDS else _BEFORE_APPENDS
    origin, open_ifs, strict = "", 0, False
    for number, line, slip in lines:
        if dump and (match := _ORIGIN.fullmatch(line)):
            origin = match[1]
        strict |= line.lower() == "#opt:strict"
        if line.startswith("#") or DUMP_HEADER.match(line):
            continue
        if open_ifs > 0 or re.match(r":if(\s|$)", line):
            line = line.removeprefix(":")
        if match := _FLOW.fullmatch(line):
            word = match[1].lower()
            open_ifs += (word == "if") - (word == "endif")
            yield Statement("flow", number, word, match[2], slip=slip)
        elif not (skipping() or re.fullmatch(r"\[[^\s=:]*", line, _FLAGS)):
            found = _statement(number, line, form, strict)
            found = found._replace(origin=origin, slip=found.slip or slip)
            yield _block(found, lines) if found.operator == "@=" else found


def _statement(number: int, line: str, form: re.Pattern[str], strict: bool) -> Statement:
    if line[:1] in BLANKS and line.strip(BLANKS):
        problem = "HTCondor cannot read an indented last line that has no line end."
        return Statement("invalid", number, slip=Slip(problem, "End the file with a line end."))
    if not (match := form.fullmatch(line)):
        slip = Slip("This line is not of the form NAME = value.", f"Correct it. {_LOST_BACKSLASH}")
        return Statement("invalid", number, slip=slip, foreign=True)
    name, between, operator, value = match.groups()
    between, keyword = between.strip(BLANKS), name.lower().removeprefix("@")
    if operator == ":":
        for kind in ("use", "include", "error", "warning"):
            if keyword == kind:
                return Statement(kind, number, between, value)
        if strict and name.lower() != "runbenchmarks":
            slip = Slip("After `#opt:strict` a colon sets nothing.", "Write = in its place.")
            return Statement("invalid", number, name, slip=slip)
    found = Statement("set", number, name, value, operator)
    if form is _BEFORE_APPENDS and between.startswith("+"):
        return found._replace(kind="append", operator=between + operator)
    if operator.startswith("+"):
        found = found._replace(kind="append")
    if operator == "=" and (keyword == "use" or (keyword == "include" and between)):
        problem = f"With = in place of a colon, this line only sets a macro named {name}."
        return found._replace(slip=Slip(problem, "Write a colon in place of =."))
    if between or (operator == "=" and re.match(r"[?!]?=", value)):
        problem = f"HTCondor takes this line for a setting of {name}"
        problem += (
            f", and ignores `{between[:40]}`." if between else f", to text that begins {value[0]}."
        )
        slip = Slip(problem, f"Write it as NAME = value. {_LOST_BACKSLASH}")
        return found._replace(slip=slip, foreign=True)
    return found._replace(foreign=not _PLAUSIBLE_NAME.fullmatch(name))


_Lines = Iterator[tuple[int, str, Slip | None]]


def _block(opening: Statement, lines: _Lines) -> Statement:
    body: list[str] = []
    end = f"@{opening.value}"
    for _, line, _ in lines:
        if line == end:
            return opening._replace(value="\n".join(body))
        if not line.startswith("#"):
            body.append(line)
    slip = Slip(f"The block of {opening.name} has no {end}.", f"End it with a line {end}.")
    return opening._replace(kind="invalid", slip=slip)


def _as_they_are(text: str, first_line: int) -> _Lines:
    for number, physical in enumerate(text.split("\n"), first_line):
        if line := physical.strip():
            yield number, line, None


def _joined(text: str, first_line: int) -> _Lines:
    """Lines that are not blank, each with its continuations and the number of its first."""
    *physical, unended = text.split("\n")
    held: list[str] = []  # The characters so far of a line that is being continued.
    start, old_comments = first_line, False
    for number, line in enumerate((line.strip(BLANKS) for line in physical), first_line):
        slip = None
        if not held:
            start = number
        if line.startswith("#") and not old_comments:
            if not held:
                old_comments = line.lower() == "#opt:oldcomment"
                yield number, line, None
                continue
            line = line[-1]
            slip = Slip(
                f"The comment on line {number} ends a continued line, so HTCondor adds the "
                "comment's last character to the value.",
                "Remove the backslash before the comment.",
            )
        if held or line.endswith("\\"):
            held += line
            if held[-1] == "\\":
                held.pop()
                continue
            line, held = "".join(held), []
        old_comments &= line.lower() != "#opt:newcomment"
        if line:
            yield start, line, slip
    # HTCondor trims a line only when it sees the line's end.
    if (line := "".join(held) + unended).strip(BLANKS):
        yield start if held else first_line + len(physical), line, None
