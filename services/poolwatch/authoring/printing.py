"""Plain text for `poolwatch plugin`."""

import json
import textwrap
from collections.abc import Sequence
from datetime import UTC, datetime

import click

from poolwatch.authoring.inventory import DetectorShown
from poolwatch.model.words import when
from poolwatch.settings.schema import Silence
from poolwatch.terminal.printer import safe

_COLOURS = {"on": "green", "off": "yellow", "broken": "red"}


def say(text: str, indent: int = 0) -> None:
    margin = " " * indent
    click.echo(
        textwrap.indent(textwrap.fill(safe(text), 100 - indent, break_on_hyphens=False), margin)
    )


def print_table(rows: Sequence[Sequence[str]], indent: int) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        click.echo(" " * indent + safe("  ".join(cells)).rstrip())


def print_inventory(
    detectors: Sequence[DetectorShown], silences: Sequence[Silence], verbose: bool
) -> None:
    for shown in detectors:
        name = click.style(safe(shown.name), bold=True)
        state = click.style(shown.state, fg=_COLOURS[shown.state])
        kind = f"{shown.subject} detector " if shown.subject else ""
        click.echo(f"{name}  {state}  {kind}from {safe(shown.origin)}")
        if about := shown.problem[:1].upper() + shown.problem[1:] or shown.description:
            say(about, 4)
        rows = [(f'severity = "{shown.severity}"', "")] if shown.severity else []
        for key, setting in shown.settings.items():
            changed = setting.value != setting.default and setting.default is not None
            default = f" (default {json.dumps(setting.default)})" * changed
            rows.append((f"{key} = {json.dumps(setting.value)}{default}", setting.meaning))
        if verbose:
            print_table(rows, 4)
            print_table([(f"pattern {key}:", regex) for key, regex in shown.patterns.items()], 4)
        elif rows:
            say(", ".join(row[0] for row in rows), 4)
    if silences:
        click.echo("\nSilences")
        print_table([_silence(silence) for silence in silences], 4)


def _silence(silence: Silence) -> tuple[str, ...]:
    subject = ", ".join(f"{key} {pattern}" for key, pattern in silence.subject.items())
    end = "for good"
    if until := silence.until:
        end = f"{'until' if until > datetime.now(UTC) else 'ended'} {when(until)}"
    detector = "any detector" if silence.detector == "*" else silence.detector
    return detector, subject or "any subject", end, silence.reason
