"""`poolwatch check-config`."""

from pathlib import Path

import click
import msgspec
from rich.console import Console

from poolwatch.ads import library
from poolwatch.cli import options
from poolwatch.config_check.checks import run_checks
from poolwatch.config_check.hosts import load_hosts
from poolwatch.config_check.report import show
from poolwatch.model.findings import SEVERITIES, Severity, reaches
from poolwatch.model.words import plural
from poolwatch.settings.load import load_settings

_WITHOUT_LIBRARY = (
    "Four checks did less without HTCondor's library: does-not-parse found only plain slips, "
    "misspelt-knob knew only common knobs, and rank-undefined and idle-slots-not-preferred could "
    "not evaluate. Install it with `pip install htcondor`."
)


@click.command("check-config")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="How to print the results.",
)
@click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    help="Exit with 1 if a result is this severe or worse.",
)
@click.option("--separate", is_flag=True, help="Take each FILE for a different host's.")
@options.flags("config")
def check_config(
    files: tuple[str, ...], form: str, fail_on: Severity | None, separate: bool, config: Path | None
) -> None:
    """Find policy mistakes in HTCondor configuration.

    A FILE is a configuration file, the output of `condor_config_val -summary` or `-dump`, a folder
    of either, or - for standard input. Each dump is one host. Other files are read in order, as
    one host's, and later ones win.

    \b
    condor_config_val -summary | poolwatch check-config -
    poolwatch check-config cm.dump ep1.dump
    """
    load_settings(config)
    hosts = load_hosts(files, separate)
    results = run_checks(hosts)
    notes = [] if library.available() else [_WITHOUT_LIBRARY]
    if form == "json":
        report = {"results": results, "hosts": len(hosts), "notes": notes}
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        knobs = sum(len(host.definitions) for host in hosts)
        summary = f"Checked {plural(knobs, 'setting')} of {plural(len(hosts), 'host')}"
        show(Console(highlight=False), results, summary, notes)
    if fail_on and any(reaches(result.severity, fail_on) for result in results):
        raise click.exceptions.Exit(1)
