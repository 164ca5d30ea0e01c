"""`python -m scripts.format_samples` writes a sample of each stored format, for later releases.

Run it when a format's version has risen. The samples of a released version must never change.
"""

import lzma
import shutil
import tarfile
import tempfile
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import msgspec

from poolwatch.drivers.state_file import StateFile
from poolwatch.engine.pipeline import Pipeline
from poolwatch.engine.store import STATE_FORMAT
from poolwatch.model import wire
from poolwatch.model.events import Event
from poolwatch.model.routing import route
from poolwatch.registry.plugins import load_plugins
from poolwatch.settings.schema import Settings
from poolwatch.shipper import live
from poolwatch.shipper.positions import POSITIONS_FORMAT, encode_positions
from poolwatch.worker.journal import Journal
from scripts.devtools import ROOT
from scripts.faults.history import Entry, join

# A finding of each stage, and then an eviction loop that the samples end in the middle of.
_RECORDINGS = "stale-startd-frozen", "black-hole-starter", "hold-memory", "evict-rank-preemption"
_SHARE, _STEPS = 0.85, 4


def write_samples(target: Path, scratch: Path) -> None:
    history = join(_RECORDINGS, datetime(2026, 1, 5, tzinfo=UTC))
    logs, step = scratch / "logs", int(len(history) * _SHARE / _STEPS)
    logs.mkdir()
    plugins = load_plugins(Settings(timezone=["UTC"]))
    follower = live.LiveLogs([str(logs)], plugins.settings, plugins.patterns, [])
    pipeline, records = Pipeline(plugins.context()), list[bytes]()
    journals = {place: Journal(0, 1, []) for place in pipeline.stages}
    changelogs: dict[str, list[tuple[bytes, bytes]]] = {stage: [] for stage, _ in journals}
    with closing(StateFile(scratch / "state.sqlite")) as state:
        state.load()
        for number in range(_STEPS):
            entries = history[number * step : (number + 1) * step]
            _append(entries, logs)
            with patch.object(live, "host_time", return_value=entries[-1].time):
                for events in follower.poll():
                    records += _feed(pipeline, events, entries[-1].time.timestamp())
            # A new follower marks every host at once, where this one would wait for a heartbeat.
            follower = live.LiveLogs(
                [str(logs)], plugins.settings, plugins.patterns, follower.positions()
            )
            positions = [
                msgspec.structs.replace(position, folder=f"/logs/{position.host}")
                for position in follower.positions()
            ]
            pipeline.review()
            made = {place: stage.checkpoint() for place, stage in pipeline.stages.items()}
            state.save(made, positions)
            for place, stage in pipeline.stages.items():
                stage.store.commit(made[place])
                changelogs[place[0]] += journals[place].change(made[place]).rows
                if number == 1:
                    changelogs[place[0]] = list(journals[place].snapshot(stage.store.saved).rows)
    _append(history[_STEPS * step :], logs)
    samples = {
        "positions.json": encode_positions(positions),
        "state.sqlite": (scratch / "state.sqlite").read_bytes(),
        "records.jsonl": b"\n".join(records),
        "changelogs.msgpack": msgspec.msgpack.encode(changelogs),
    }
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for name, content in samples.items():
        (target / f"{name}.xz").write_bytes(lzma.compress(content))
    with tarfile.open(target / "logs.tar.xz", "w:xz") as archive:
        archive.add(logs, "logs")


def _append(entries: Iterable[Entry], logs: Path) -> None:
    for entry in entries:
        (logs / entry.host).mkdir(exist_ok=True)
        with (logs / entry.host / entry.log).open("a", encoding="latin-1") as log:
            log.write(entry.text)


def _feed(pipeline: Pipeline, events: list[Event], arrived: float) -> list[bytes]:
    """The records of these events, and of the facts that stages make of them."""
    records: list[bytes] = []
    while events:
        records += wire.records(events)
        routed, events = route(events, 1), []
        for place, record in routed.items():
            stage = pipeline.stages[place]
            events += stage.apply(record, stage.store.ledger.next_offset, arrived)
    return records


if __name__ == "__main__":
    version = max(STATE_FORMAT, POSITIONS_FORMAT, wire.FORMAT)
    with tempfile.TemporaryDirectory() as folder:
        write_samples(ROOT / f"tests/data/formats/v{version}", Path(folder))
