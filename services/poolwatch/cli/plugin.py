"""`poolwatch plugin`"""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from poolwatch.cli import options
from poolwatch.cli.output import print_json
from poolwatch.registry.plugins import load_plugins
from poolwatch.settings.load import load_settings

FAILED = 3


@click.group()
def plugin() -> None:
    """List detectors, start one of your own, test it, and give it an alert."""


@plugin.command("list")
@click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True
)
@click.option("--verbose", "-v", is_flag=True, help="Say what each setting means.")
@options.flags("config")
def list_(form: str, verbose: bool, config: Path | None) -> None:
    """Show each detector's origin and settings, and whether it is on."""
    from poolwatch.authoring.inventory import inventory
    from poolwatch.authoring.printing import print_inventory

    settings = load_settings(config)
    detectors = inventory(load_plugins(settings, quiet=True))
    if form == "json":
        print_json({"detectors": detectors, "silences": settings.silences})
    else:
        print_inventory(detectors, settings.silences, verbose)


@plugin.command()
@options.flags("config")
def alerts(config: Path | None) -> None:
    """Print a Prometheus rule file with an alert for each of this site's detectors and rules.

    It also records their counters. Load it beside poolwatch's own rule files.
    """
    from poolwatch.metrics.plugin_rules import plugin_rules

    click.echo(plugin_rules(load_plugins(load_settings(config), quiet=True)), nl=False)


@plugin.command()
@click.argument("name", type=click.Path(path_type=Path))
def new(name: Path) -> None:
    """Make the folder NAME: a package with a working detector, a sample log and tests."""
    from poolwatch.authoring.scaffold import scaffold

    detector, *others = scaffold(name)
    # Without a slash, pip would look for the name in a package index.
    folder = shlex.quote(str(name) if name.is_absolute() else f"./{name}")
    click.echo("\n  ".join(["Made", *map(str, (detector, *others))]))
    click.echo(f"\nPut your fault in {detector} and in the sample log. Then:")
    click.echo(f"  poolwatch plugin test {folder}")
    click.echo(f"  {shlex.quote(sys.executable)} -m pip install {folder}")


@plugin.command(epilog=f"Exits with {FAILED} if the detector fails or breaks the contract.")
@click.argument("target", metavar="PLUGIN")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--verbose", "-v", is_flag=True, help="Show every check, and all the evidence.")
@options.flags(*options.READING)
def test(target: str, paths: tuple[str, ...], verbose: bool, **flags: Any) -> None:
    """Run a detector over saved logs, show what woke it and what it found, and check the contract.

    PLUGIN is a package's folder, a .py file, or the name of an installed detector or of a rule.
    With no PATH, the logs are those in the folder's tests/logs.
    """
    from poolwatch.authoring import targets
    from poolwatch.authoring.trial import try_out

    bench = targets.bench_of(target, load_settings(flags.pop("config"), **flags))
    if not try_out(bench, paths or targets.sample_logs(target), verbose):
        sys.exit(FAILED)
