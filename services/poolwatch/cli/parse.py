"""`poolwatch parse`"""

import logging
import sys
from typing import Any

import click

from poolwatch.cli import options
from poolwatch.cli.output import progress_bar
from poolwatch.files.saved import saved_logs
from poolwatch.logs.patterns import LinePattern
from poolwatch.model import wire
from poolwatch.settings.load import load_settings

log = logging.getLogger(__name__)

# Small pieces stay in the processor's cache, and need no fresh memory.
_EVENTS_PER_WRITE = 200


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--plugins",
    is_flag=True,
    help="Also print the lines that plugins ask for. Settings with rules or plugin_dirs imply it.",
)
@options.flags(*options.READING)
def parse(paths: tuple[str, ...], plugins: bool, **flags: Any) -> None:
    """Print each event of saved logs as a line of JSON."""
    settings = load_settings(flags.pop("config"), **flags)
    patterns: list[LinePattern] = []
    if plugins or settings.rules or settings.plugin_dirs:
        from poolwatch.registry.plugins import load_plugins

        patterns = load_plugins(settings).patterns
    with (
        saved_logs(paths, settings, patterns, everything=True) as logs,
        progress_bar("Reading") as progress,
    ):
        logs.require_logs()
        for events in logs.events():
            for start in range(0, len(events), _EVENTS_PER_WRITE):
                sys.stdout.buffer.write(wire.as_lines(events[start : start + _EVENTS_PER_WRITE]))
            if not sys.stdout.isatty():
                progress(logs.done, logs.size)
        sys.stdout.flush()
        for problem in logs.problems():
            log.warning("%s", problem)
