"""`poolwatch parse`"""

import logging
import sys
from typing import Any

import click

from poolwatch.cli import options
from poolwatch.cli.output import progress_bar
from poolwatch.model import wire
from poolwatch.shipper.saved import saved_logs

log = logging.getLogger(__name__)


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.flags(*options.READING)
def parse(paths: tuple[str, ...], **flags: Any) -> None:
    """Print each event of saved logs as a line of JSON."""
    plugins = options.plugins_from(flags)
    with (
        saved_logs(paths, plugins.settings, plugins.patterns, everything=True) as logs,
        progress_bar("Reading") as progress,
    ):
        logs.require_logs()
        for events in logs.events():
            sys.stdout.buffer.write(wire.encode_lines(events))
            if not sys.stdout.isatty():
                progress(logs.done, logs.size)
        sys.stdout.flush()
        for problem in logs.problems():
            log.warning("%s", problem)
