"""`poolwatch relay`"""

import signal
import threading
from typing import Any

import click

from poolwatch.cli import options


@click.command()
@click.option("--topic", required=True, metavar="NAME", help="The topic that has the lines.")
@options.flags("brokers", *options.READING)
def relay(topic: str, **flags: Any) -> None:
    """Parse the lines that a log forwarder puts in Kafka, and publish their events.

    Run up to as many relays as the topic has partitions.
    """
    from poolwatch.broker.connection import broker_list
    from poolwatch.shipper import relay as relaying

    plugins, stop = options.plugins_from(flags), threading.Event()
    broker_list(plugins.settings)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.set())
    relaying.relay(topic, plugins.settings, plugins.patterns, stop)
