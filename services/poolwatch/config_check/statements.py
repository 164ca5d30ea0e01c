"""Splits the text of a configuration file or dump into statements."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from poolwatch.logs.decoding import decode_file

DUMP_HEADER = re.compile(
    r"^(?:# condor_config_val \$CondorVersion|(?:# )?Configuration from (?:machine:|\w+ on ))",
    re.MULTILINE,
)
_FLOW = re.compile(r":?(if|elif|else|endif)(?:\s+(?![\s=:])|(?=!)|$)(.*)", re.IGNORECASE)
_DIRECTIVE = re.compile(r":?@?(use|include|error|warning)\b([^:=]*):\s*(.*)", re.IGNORECASE)
_ASSIGNMENT = re.compile(
    r":?((?:[A-Za-z_]|\$\([^)]*\))(?:[\w./-]|\$\([^)]*\))*)\s*(=|:|@=|\+[,;|&*]{0,2}=)\s*(.*)"
)
_ORIGIN = re.compile(r"# from (.+)")


class Statement(NamedTuple):
    kind: Literal["set", "append", "flow", "use", "include", "invalid"]
    line: int
    name: str
    """The knob, the keyword of `flow`, or the words between `use` or `include` and the colon."""
    value: str
    separator: str = ""
    origin: str = ""
    """The file that a summary says the knob came from."""


def decode(content: bytes) -> str:
    """The text, with one kind of line end."""
    return re.sub(r"\r*\n|\r", "\n", decode_file(content))


def statements(text: str, first_line: int = 1) -> Iterator[Statement]:
    dump = bool(DUMP_HEADER.search(text))
    lines = _joined(text, first_line, continuations=not dump)
    origin = ""
    for number, line in lines:
        if dump and (match := _ORIGIN.fullmatch(line)):
            origin = match[1]
        if line.startswith("#") or re.fullmatch(r"\[[^\s=:]*", line) or DUMP_HEADER.match(line):
            continue
        if match := _FLOW.fullmatch(line):
            yield Statement("flow", number, match[1].lower(), match[2])
        elif match := _DIRECTIVE.fullmatch(line):
            if (word := match[1].lower()) in ("use", "include"):
                kind: Literal["use", "include"] = "use" if word == "use" else "include"
                yield Statement(kind, number, match[2].strip(), match[3])
        elif match := _ASSIGNMENT.fullmatch(line):
            name, operator, value = match.groups()
            if operator == "@=":
                yield _block(Statement("set", number, name, "", origin=origin), value, lines)
            elif operator.startswith("+"):
                yield Statement("append", number, name, value, operator[1:-1], origin)
            else:
                yield Statement("set", number, name, value, origin=origin)
        else:
            yield Statement("invalid", number, "", "This line is not of the form NAME = value.")


def _block(opening: Statement, tag: str, lines: Iterator[tuple[int, str]]) -> Statement:
    body: list[str] = []
    for _, line in lines:
        if line == f"@{tag}":
            return opening._replace(value="\n".join(body))
        if not line.startswith("#"):
            body.append(line)
    return opening._replace(kind="invalid", value=f"The block of {opening.name} has no @{tag}.")


def _joined(text: str, first_line: int, continuations: bool) -> Iterator[tuple[int, str]]:
    """Lines that are not blank, each with its continuations and the number of its first."""
    parts: list[str] = []
    start = first_line
    for number, physical in enumerate([*text.split("\n"), ""], first_line):
        line = physical.strip()
        if not parts:
            start = number
        if line.startswith("#"):
            if not parts:
                yield number, line
                continue
            # Amid continued lines a comment is dropped, and only its backslash counts.
            line = "\\" if line.endswith("\\") else ""
        if continuations and line.endswith("\\"):
            parts.append(line[:-1])
            continue
        if whole := "".join([*parts, line]).strip():
            yield start, whole
        parts = []
