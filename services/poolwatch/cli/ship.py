"""`poolwatch ship`"""

import logging
import signal
import threading
from typing import Any

import click

from poolwatch.cli import options
from poolwatch.cli.output import progress_bar
from poolwatch.model.errors import UserError
from poolwatch.model.words import plural

log = logging.getLogger(__name__)


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--once", is_flag=True, help="Stop at the end of the files.")
@options.flags("brokers", *options.READING, "state_dir", "poll")
def ship(paths: tuple[str, ...], once: bool, **flags: Any) -> None:
    """Follow logs and publish their events to Kafka.

    With no PATH, condor_config_val says where this host's logs are.
    """
    from poolwatch.broker.connection import broker_list
    from poolwatch.shipper import ship as shipper

    plugins, stop = options.plugins_from(flags), threading.Event()
    broker_list(plugins.settings)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.set())
    arguments = paths, plugins.settings, plugins.patterns, stop
    if not once:
        shipper.follow(*arguments)
        return
    with progress_bar("Shipping") as progress:
        sent = shipper.once(*arguments, progress)
    if sent is None:
        raise UserError("stopped before the end of the logs; run it again to go on")
    log.info("shipped %s", plural(sent, "event"))
