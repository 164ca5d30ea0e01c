"""`poolwatch worker`"""

from typing import Any

import click

from poolwatch.cli import options


@click.command()
@options.flags("brokers", "config", "pool", "listen", "allow_anonymous", "advertise", "state_dir")
def worker(**flags: Any) -> None:
    """Read events from Kafka, run the detectors, and serve findings and metrics.

    It creates its topics, or checks them. Run up to as many as they have partitions. Its state is
    kept in Kafka, so it needs nothing from --state-dir.
    """
    from poolwatch.broker.connection import client_options

    plugins = options.plugins_from(flags)
    client_options(plugins.settings)

    from poolwatch.worker import process

    process.main(plugins)
