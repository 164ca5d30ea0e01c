"""`python -m scripts.format_samples FOLDER` writes a sample of each stored format.

Run it once, on the commit that is released with a new format. Its samples never change after that.
"""

import lzma
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import msgspec

from poolwatch.engine.pipeline import Pipeline
from poolwatch.files import live
from poolwatch.model import wire
from poolwatch.model.events import Event, MatchAnalysedEvent, SlotsPolledEvent
from poolwatch.model.routing import route
from poolwatch.registry.plugins import load_plugins
from poolwatch.settings.schema import Settings
from poolwatch.settings.values import convert
from poolwatch.storage.journal import Journal
from poolwatch.storage.positions import encode_positions
from poolwatch.storage.state_file import StateFile
from scripts.faults.history import Entry, overlay

# Between them, and with the made-up lines, these give a value of every stored type.
_RECORDINGS = (
    "stale-startd-frozen", "stale-updates-denied", "black-hole-starter", "hold-memory",
    "evict-rank-preemption", "crash-loop-segfault", "rank-error", "unmatched-stale-slot",
)  # fmt: skip
_RULES = [
    {
        "name": f"of_{subject}",
        "subject": subject,
        "pattern": pattern,
        "log": log,
        "message": "Seen.",
    }
    for subject, log, pattern in (
        ("job", "shadow", "is being evicted"),
        ("machine", "master", "died due to signal"),
        ("pool", "collector", "Removing stale ad"),
    )
]
_START = datetime(2026, 1, 5, tzinfo=UTC)
_SHARE, _STEPS = 0.75, 4


def write_samples(target: Path, scratch: Path) -> None:
    target.mkdir(parents=True)
    history = sorted([*overlay(_RECORDINGS, _START), *_made_up()], key=lambda entry: entry.time)
    logs, step = scratch / "logs", int(len(history) * _SHARE / _STEPS)
    logs.mkdir()
    settings = {"timezone": ["UTC"], "rules": _RULES}
    plugins = load_plugins(convert(settings, Settings, ""))
    follower = live.LiveLogs([str(logs)], plugins.settings, plugins.patterns, [])
    pipeline, records = Pipeline(plugins.context()), list[bytes]()
    records += _feed(pipeline, _of_ads(), _START.timestamp())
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
        "settings.json": msgspec.json.encode(settings),
        "positions.json": encode_positions(positions),
        "state.sqlite": (scratch / "state.sqlite").read_bytes(),
        "records.jsonl": b"\n".join(records),
        "changelogs.msgpack": msgspec.msgpack.encode(changelogs),
    }
    for name, content in samples.items():
        (target / f"{name}.xz").write_bytes(lzma.compress(content))
    with tarfile.open(target / "logs.tar.xz", "w:xz") as archive:
        archive.add(logs, "logs")


def _made_up() -> Iterable[Entry]:
    """A loop that outgrows its history, and a negotiator that pauses."""
    for number in range(60):
        time = _START + timedelta(seconds=4 * number)
        title = (
            "Job was evicted.\n\t(0) CPU times"
            if number % 2
            else "Job executing on host: <198.19.0.1:9618>"
        )
        event = f"{4 if number % 2 else 1:03} (90000.000.000) {time:%F %T} {title}\n...\n"
        yield Entry(time, "ap.other.example.org", "loop.log", event)
    for second in (0, 5, 10, 15, 20, 25, 45, 50):
        time = _START + timedelta(seconds=second)
        lines = "NEGOTIATOR_INTERVAL = 5 sec", "---------- Started Negotiation Cycle ----------"
        text = "".join(f"{time:%m/%d/%y %T} {line}\n" for line in lines)
        yield Entry(time, "cm.other.example.org", "NegotiatorLog", text)


def _of_ads() -> list[Event]:
    """What polling adds, in a form that changes no finding."""
    at = _START - timedelta(hours=1), "cm.other.example.org", "", "polls"
    return [
        SlotsPolledEvent(*at, 0, "", {}),
        MatchAnalysedEvent(
            *at, 1, "", "90001.0", "ap.other.example.org", "slots_busy", "", "Busy."
        ),
    ]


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
    with tempfile.TemporaryDirectory() as folder:
        write_samples(Path(sys.argv[1]), Path(folder))
