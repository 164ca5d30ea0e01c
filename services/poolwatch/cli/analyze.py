"""`poolwatch analyze`"""

import gc
import sys
from typing import Any

import click

from poolwatch.cli import options
from poolwatch.cli.output import print_json, progress_bar
from poolwatch.drivers.analysis import analyse
from poolwatch.model.findings import SEVERITIES, Severity, reaches
from poolwatch.reports import public
from poolwatch.reports.knobs import Knobs
from poolwatch.reports.partitions import Stages
from poolwatch.reports.policy import Policy

FOUND = 3


@click.command()
@click.argument("paths", nargs=-1, metavar="PATH...")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "html"]),
    default="text",
    show_default=True,
    help="html is the findings page as one file: send the output to report.html.",
)
@click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    help=f"Exit with {FOUND} if anything of this severity or worse is found.",
)
@options.since
@options.until
@options.server
@options.verbose
@options.flags(*options.READING)
def analyze(
    paths: tuple[str, ...],
    form: str,
    fail_on: Severity | None,
    since: str,
    until: str,
    server: str | None,
    verbose: bool,
    **flags: Any,
) -> None:
    """Say what saved logs show to be wrong.

    A PATH is a log, a folder of logs, a folder with one folder for each host, an archive of any of
    these, or - for standard input. Output of `condor_q`, `condor_history` and `condor_status` with
    -json, -long or -xml is read too, alone or among logs, as is `condor_config_val -summary`.
    """
    if bool(paths) == bool(server):
        raise click.UsageError("give either the PATH of logs to read, or --server URL")
    plugins = options.plugins_from(flags)
    span = options.span_from(since, until, plugins.settings)
    stages: Stages = {}
    knobs: Knobs = {}
    if server:
        from poolwatch.web.client import Client

        query = {"state": "all", "past": bool(span), **span.parameters()}
        report = Client(server, plugins.settings).get(public.Report, "findings", query=query)
    else:
        # The state has no cycles, and each pass over it costs more as it outgrows the caches.
        gc.set_threshold(500_000, 20, 100)
        with progress_bar("Reading") as progress:
            analysis = analyse(paths, plugins, progress)
        report, stages, knobs = analysis.report(span), analysis.pipeline.stages, analysis.knobs
    if form == "json":
        print_json(report)
    elif form == "html":
        from poolwatch.web.page.attachment import html_report

        page = html_report(report, stages, Policy(plugins), knobs)
        sys.stdout.buffer.write(page.encode())
        sys.stdout.flush()
    else:
        from poolwatch.terminal.printer import make_console
        from poolwatch.terminal.report import print_report

        print_report(make_console(), report, verbose)
    severities = {f.severity for f in report.findings} | {i.severity for i in report.incidents}
    if fail_on and any(reaches(severity, fail_on) for severity in severities):
        sys.exit(FOUND)
