"""`poolwatch check-config`."""

from pathlib import Path

import click
import msgspec
from rich.console import Console

from poolwatch.ads import library
from poolwatch.cli import options
from poolwatch.config_check import versions
from poolwatch.config_check.checks import run_checks
from poolwatch.config_check.hosts import load_hosts
from poolwatch.config_check.report import show
from poolwatch.model.errors import UserError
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
@click.option(
    "--htcondor-version",
    "version",
    metavar="X.Y",
    help="The version that will read the files. By default a dump's own, or else the latest.",
)
@options.flags("config")
def check_config(
    files: tuple[str, ...],
    form: str,
    fail_on: Severity | None,
    separate: bool,
    version: str | None,
    config: Path | None,
) -> None:
    """Find policy mistakes in HTCondor configuration.

    A FILE is a configuration file, the output of `condor_config_val -summary` or `-dump`, a folder
    of either, a mail that quotes settings, or - for standard input. Each dump is one host.
    Other files are read in order, as one host's, and later ones win.

    \b
    condor_config_val -summary | poolwatch check-config -
    poolwatch check-config cm.dump ep1.dump
    """
    load_settings(config)
    parsed = versions.parse(version or "")
    if version is not None and not (parsed and parsed >= versions.OLDEST):
        raise click.BadParameter(
            f"give one from {versions.series(versions.OLDEST)} on, such as 24.0 or 23.9.6",
            param_hint="--htcondor-version",
        )
    hosts = load_hosts(files, separate, parsed)
    too_large = [why for host in hosts for why in host.too_large]
    if too_large and not any(host.definitions or host.faults for host in hosts):
        raise UserError(too_large[0])
    results = run_checks(hosts)
    notes = [] if library.available() else [_WITHOUT_LIBRARY]
    if form == "json":
        report = {"results": results, "hosts": len(hosts), "notes": notes}
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        knobs = sum(len(host.definitions) for host in hosts)
        summary = f"Checked {plural(knobs, 'setting')} of {plural(len(hosts), 'host')}"
        show(Console(highlight=False), results, summary, notes)
    if too_large:
        raise UserError("\n".join(too_large))
    if fail_on and any(reaches(result.severity, fail_on) for result in results):
        raise click.exceptions.Exit(1)
