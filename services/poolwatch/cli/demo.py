"""`poolwatch demo`"""

from importlib.resources import as_file, files
from textwrap import fill
from typing import Any

import click

from poolwatch.cli import options
from poolwatch.drivers.analysis import Analysis, analyse

_INTRODUCTION = (
    "These are the real logs of a small HTCondor pool: one central manager, one submit host and "
    "three execute hosts. Most of its jobs are healthy."
)


@click.command()
@click.option("--no-serve", is_flag=True, help="Only print the findings.")
@options.flags("config", "pool", "listen", "allow_anonymous")
def demo(no_serve: bool, **flags: Any) -> None:
    """Replay the logs of a real pool, print the findings, and serve the page."""
    import asyncio

    from poolwatch.terminal.printer import make_console
    from poolwatch.terminal.report import print_report

    plugins, console = options.plugins_from({**flags, "timezone": ("UTC",)}), make_console()
    with as_file(files("poolwatch.cli") / "demo-pool.tar.xz") as archive:
        analysis = analyse([str(archive)], plugins)
    console.print(fill(_INTRODUCTION, console.width), end="\n\n", style="dim")
    print_report(console, analysis.report())
    if not no_serve:
        asyncio.run(_serve(analysis))


async def _serve(analysis: Analysis) -> None:
    from poolwatch.drivers.signals import stop_on_signals
    from poolwatch.reports.service import Service
    from poolwatch.web.server import serving, url_of

    source, stop = Service(analysis.plugins, analysis.pipeline.stages), stop_on_signals()
    source.knobs = analysis.knobs
    async with serving(source) as address:
        url = url_of(*address)
        jobs = [f.subject["job"] for f in analysis.report().findings if "job" in f.subject]
        click.echo(f"\nThe page is at {url}/ and metrics are at {url}/metrics. Ctrl-C stops it.")
        for job in jobs[:1]:
            click.echo(f"In another terminal, try: poolwatch explain job {job} --server {url}")
        await stop.wait()
