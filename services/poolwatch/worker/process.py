"""The worker's process. After any failure it replaces itself, and recovers from its checkpoints."""

import asyncio
import logging
import os
import socket
import sys
import tempfile
import time
from contextlib import suppress
from typing import NoReturn

from poolwatch.broker.connection import BrokersAway, explain
from poolwatch.broker.group import has_older_workers
from poolwatch.broker.topics import ensure_topics
from poolwatch.drivers.signals import stop_on_signals
from poolwatch.model.errors import UserError
from poolwatch.registry.plugins import Plugins
from poolwatch.settings.load import host_and_port
from poolwatch.settings.schema import Settings
from poolwatch.web.server import serving, url_of
from poolwatch.worker.memory import collect_rarely
from poolwatch.worker.silence_topic import SilenceTopic
from poolwatch.worker.worker import StartOver, Worker

log = logging.getLogger(__name__)

_RESTARTED = "_POOLWATCH_RESTARTED"


def main(plugins: Plugins) -> NoReturn:
    collect_rarely()
    loop = asyncio.new_event_loop()
    try:
        loop.run_until_complete(_serve(plugins))
    except UserError as error:
        print(f"poolwatch: {error}", file=sys.stderr)
        _exit(1)
    _exit(0)


async def _serve(plugins: Plugins) -> None:
    settings, stop, worker = plugins.settings, stop_on_signals(), Worker(plugins)
    silences = worker.silences = SilenceTopic(settings)
    async with serving(worker) as (host, port):
        partitions = await _wait_for_topics(settings, stop)
        await _stand_by(worker, stop)
        if partitions is None or stop.is_set():
            return
        await silences.start()
        log.info("working on the pool %s; findings are at %s", settings.pool, url_of(host, port))
        if settings.advertise:
            host, port = host_and_port(settings.advertise, "advertise")
        elif host in ("0.0.0.0", "::"):
            host = socket.getfqdn()
        began = time.monotonic()
        try:
            # Faust wants a folder, though its tables are in memory here.
            await worker.work(url_of(host, port), tempfile.gettempdir(), partitions, stop)
        except UserError:
            raise
        except Exception as error:
            if stop.is_set():
                return
            if "Authorization" in type(error).__name__:
                raise UserError(explain(error, settings)) from None
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            if "TooLarge" in type(error).__name__:
                reason += f": {explain(error, settings)}"
            of_client = type(error).__module__.startswith(("aiokafka", "faust", "kafka"))
            expected = of_client or isinstance(error, OSError | StartOver)
            log.error(
                "starting over from the last checkpoint, after %s", reason, exc_info=not expected
            )
            with suppress(TimeoutError):  # A failure that lasts must not spin.
                await asyncio.wait_for(stop.wait(), 3 if time.monotonic() - began < 10 else 0.01)
            if not stop.is_set():
                os.execve(sys.executable, sys.orig_argv, {**os.environ, _RESTARTED: "1"})


async def _wait_for_topics(settings: Settings, stop: asyncio.Event) -> int | None:
    """At the first start absent brokers suggest a wrong setting. Later they are waited for."""
    told = False
    while not stop.is_set():
        try:
            return await asyncio.to_thread(ensure_topics, settings, True)
        except BrokersAway as error:
            if _RESTARTED not in os.environ:
                raise
            if not told:
                log.warning("%s. Waiting for it.", error)
            told = True
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), 1)
    return None


async def _stand_by(worker: Worker, stop: asyncio.Event) -> None:
    settings = worker.plugins.settings
    while not stop.is_set() and await asyncio.to_thread(has_older_workers, settings):
        if not worker.stands_by:
            log.warning("standing by: workers of 6e172b9 serve the pool until the last has stopped")
        worker.stands_by = True
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), 1)
    worker.stands_by = False


def _exit(status: int) -> NoReturn:
    # Faust's consumer thread would keep a normal exit waiting while the brokers are away.
    sys.stderr.flush()
    os._exit(status)
