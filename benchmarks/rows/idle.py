"""A shipper on an execute host with 64 slots, where nothing happens."""

import shutil
import time
from contextlib import closing
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.feed import Feed
from benchmarks.measure import Figure, at_most, cpu_seconds, megabytes
from poolwatch.broker.topics import ensure_topics
from scripts.devtools import Process

_SLOTS = 64
_CALM = 5


def measure(bench: Bench) -> list[Figure]:
    settings, seconds = bench.new_pool(), bench.size(60, 20)
    ensure_topics(settings, for_worker=False)
    flags = "--brokers", settings.brokers, "--pool", settings.pool, "--state-dir", bench.folder()
    with (
        closing(Feed(settings)) as feed,
        Process.poolwatch("ship", _host(bench), "--timezone=UTC", *flags) as shipper,
    ):
        shipper.wait_until(lambda: any(feed.ends().values()), "it sent something")
        ends = None
        while ends != (ends := feed.ends()):
            time.sleep(_CALM)
        began = cpu_seconds(shipper.pid)
        time.sleep(seconds)
        share, memory = (cpu_seconds(shipper.pid) - began) / seconds, megabytes(shipper.pid)
        if not shipper.running:
            raise RuntimeError("the shipper has ended")
    return [
        at_most(f"A shipper on an idle {_SLOTS}-slot host: CPU", 100 * share, 0.5, "% of a core"),
        at_most("That shipper's memory", memory, 60, " MB"),
    ]


def _host(bench: Bench) -> Path:
    """A busy host's logs, with a StarterLog and a rotated one for each slot."""
    recorded = bench.busy / "ep3.example.org"
    folder = bench.folder() / recorded.name
    shutil.copytree(recorded, folder, ignore=shutil.ignore_patterns("StarterLog.slot*"))
    starters = sorted(recorded.glob("StarterLog.slot*"))
    for slot in range(_SLOTS):
        lines = starters[slot % len(starters)].read_bytes().splitlines(keepends=True)
        name, half = f"StarterLog.slot1_{slot + 1}", len(lines) // 2
        (folder / f"{name}.old").write_bytes(b"".join(lines[:half]))
        (folder / name).write_bytes(b"".join(lines[half:]))
    return folder
