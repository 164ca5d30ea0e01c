"""Prints wrapped text, quoted lines and tables."""

import io
import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text

from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.steps import Step
from poolwatch.model.words import when
from poolwatch.reports import public

_STYLES = {"critical": "bold red", "warning": "bold yellow", "info": "bold blue"}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ADDRESS_PARAMETERS = re.compile(r"(<[^\s?>]+)\?[^\s>]*>")
STAMP = re.compile(r"^[\d/-]+[ T][\d:.]+ (?:\(pid:\d+\) )?|^\d{10} |(?<=\) )[\d/-]+[ T][\d:.]+Z? ")
_WIDEST_ORIGIN, _NARROWEST_COLUMN = 28, 30
# Wrapping at a space leaves the end of a row empty.
_WRAP_LOSS = 30


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    console.width = min(console.width, 120) if console.is_terminal else 120
    if isinstance(console.file, io.TextIOWrapper):
        # A log may hold characters that the terminal's encoding lacks.
        console.file.reconfigure(errors="replace")
    return console


def safe(text: str) -> str:
    return _CONTROLS.sub(lambda found: " " if found[0] in "\t\n" else "\ufffd", text)


class Printer:
    def __init__(self, console: Console, verbose: bool) -> None:
        self.console, self.verbose = console, verbose

    def say(self, text: str | Text, indent: int = 0, style: str = "", hang: int = 0) -> None:
        text = Text(safe(text), style) if isinstance(text, str) else text
        for number, line in enumerate(text.wrap(self.console, self.console.width - indent - hang)):
            line.rstrip()
            self.console.print(Text(" " * (indent + hang * bool(number))) + line, soft_wrap=True)

    def labelled(self, label: str, text: str, indent: int = 2) -> None:
        self.say(Text.assemble((f"{label}: ", "bold"), safe(text)), indent)

    def quiet(self, finding: public.Finding) -> None:
        if finding.quiet:
            self.labelled(f"Quiet since {when(finding.quiet.since)}", finding.quiet.evidence)

    def steps(self, label: str, steps: Sequence[Step]) -> None:
        """What is to be copied has lines of its own, which are never wrapped or cut."""
        if steps:
            self.say(f"{label}:", 2, "bold")
        for number, step in enumerate(steps, 1):
            self.say(f"{number}. {step.in_words()}", 4, hang=3)
            for line in (step.command or step.config).splitlines():
                self.console.print(Text(" " * 9 + line, "cyan"), soft_wrap=True)

    def heading(self, severity: str, detector: str, cause: str, rest: str) -> None:
        words = (severity.upper(), _STYLES[severity]), "  ", (safe(f"{detector}: {cause}"), "bold")
        self.say(Text.assemble(*words, (f"  {safe(rest)}", "dim")))

    def quotes(self, lines: Sequence[public.Quote], indent: int, rows: int = 1) -> None:
        """Unless verbose, each takes at most `rows` rows, and repeats are counted."""
        origins = {(x.host, x.file): self._origin(x) for x in lines}
        width = min(max(map(len, origins.values()), default=0), _WIDEST_ORIGIN)
        for (host, file, text), alike in groupby(lines, lambda x: (x.host, x.file, self._gist(x))):
            first, *repeats = alike
            for line in [first, *repeats] if self.verbose or len(repeats) < 2 else [first]:
                where = f"{when(line.time)[11:19]} {origins[host, file]:{width}}  "
                room = rows * (self.console.width - indent) - len(where) - _WRAP_LOSS * (rows - 1)
                shown = text if self.verbose else _cut_middle(text, room)
                self.say(Text.assemble((where, "dim"), shown), indent, hang=2 * (rows > 1))
            if len(repeats) > 1 and not self.verbose:
                until = when(repeats[-1].time)[11:19]
                self.say(f"{len(repeats):,} more like it, to {until}", indent + width + 11, "dim")

    def table(self, titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """The last column wraps, under itself if there is room."""
        cells = [[safe(cell) for cell in row] for row in (titles, *rows)]
        widths = [max(len(row[n]) for row in cells) for n in range(len(titles) - 1)]
        start = sum(widths) + 2 * len(widths)
        for number, row in enumerate(cells):
            line = "  ".join([*map(str.ljust, row, widths), row[-1]])
            if start + _NARROWEST_COLUMN > self.console.width:
                self.say(line, 2, "" if number else "dim", hang=4)
                continue
            for n, rest in enumerate(
                Text(row[-1]).wrap(self.console, self.console.width - start - 2)
            ):
                lead = " " * start if n else line[:start]
                text = Text(f"  {lead}{rest.plain}".rstrip(), "" if number else "dim")
                self.console.print(text, soft_wrap=True)

    def _origin(self, line: public.Quote) -> str:
        host = (
            ""
            if line.host.startswith(UNKNOWN_HOST)
            else line.host
            if self.verbose
            else short_host(line.host)
        )
        return safe(f"{host} {line.file}".lstrip())

    def _gist(self, line: public.Quote) -> str:
        text = line.text
        if not self.verbose:
            text = _ADDRESS_PARAMETERS.sub(r"\1>", STAMP.sub("", text, 1))
        return safe(" ".join(text.split()))


def _cut_middle(text: str, room: int) -> str:
    """A line starts with what happened, and ends with why."""
    room = max(room, _NARROWEST_COLUMN)
    head = room * 2 // 5
    return text if len(text) <= room else f"{text[:head]}…{text[head + 1 - room :]}"


def short_host(host: str) -> str:
    return host if host[-1:].isdigit() and host[:1].isdigit() else host.partition(".")[0]


def with_idle_slots(summary: str, finding: public.Finding) -> str:
    return f"{summary} {finding.idle_slots.summary}" if finding.idle_slots else summary
