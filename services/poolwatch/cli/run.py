"""`poolwatch run`"""

from typing import Any

import click

from poolwatch.cli import options


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@options.flags(*options.READING, "state_dir", "listen", "allow_anonymous", "poll")
def run(paths: tuple[str, ...], **flags: Any) -> None:
    """Follow live logs in one process, and serve findings and metrics.

    With no PATH, condor_config_val says where this host's logs are.
    """
    import asyncio

    from poolwatch.drivers import live

    plugins = options.plugins_from(flags)
    asyncio.run(live.run(paths, plugins))
