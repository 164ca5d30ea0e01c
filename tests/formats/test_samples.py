"""Every release must go on from what each earlier one stored: see scripts/format_samples.py.

The samples were taken part of the way through the logs beside them.
"""

import lzma
import sqlite3
import tarfile
from contextlib import closing

import msgspec
import pytest

from poolwatch.drivers.state_file import StateFile
from poolwatch.model import wire
from poolwatch.model.errors import UserError
from poolwatch.model.events import FileRead, Mark
from poolwatch.model.facts import Fact
from poolwatch.shipper.positions import PositionFile
from poolwatch.shipper.saved import saved_logs
from poolwatch.worker.journal import Journal
from tests.support import engine, pools

VERSIONS = sorted((pools.ROOT / "tests/data/formats").iterdir())


class Samples:
    def __init__(self, source, folder):
        self._source = source
        with tarfile.open(source / "logs.tar.xz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
        self.logs = folder / "logs"
        self.expected = engine.analyze(self.logs)

    def read(self, name):
        return lzma.decompress((self._source / f"{name}.xz").read_bytes())

    def copy(self, name, folder):
        (folder / name).write_bytes(self.read(name))
        return folder / name

    def events_after(self, positions):
        with saved_logs([str(self.logs)], engine.plugins().settings, (), positions) as logs:
            return [event for batch in logs.batches() for event in batch]

    def check_going_on(self, replay, positions):
        assert engine.verdicts(replay.report()) != engine.verdicts(self.expected)
        report = replay.feed(self.events_after(positions)).report()
        assert engine.verdicts(report) == engine.verdicts(self.expected)
        assert report.counters == self.expected.counters


@pytest.fixture(scope="module", params=VERSIONS, ids=lambda folder: folder.name)
def samples(request, tmp_path_factory):
    return Samples(request.param, tmp_path_factory.mktemp("samples"))


@pytest.fixture
def positions(samples, tmp_path):
    loaded = PositionFile(samples.copy("positions.json", tmp_path)).load()
    assert loaded
    return loaded


def recovered(saved):
    replay = engine.Replay()
    replay.pipeline = engine.Pipeline(replay.plugins.context(), saved=saved)
    return replay


def changelogs(samples):
    stored = msgspec.msgpack.decode(samples.read("changelogs.msgpack"))
    return {stage: [value for _, value in rows] for stage, rows in stored.items()}


def test_the_samples_have_findings_of_every_stage(samples):
    detectors = {finding.detector for finding in samples.expected.findings}
    assert detectors >= {"stale_ad", "eviction_loop", "black_hole"}


def test_a_shipper_goes_on_where_its_records_end(samples, positions):
    def identities(events):
        of_lines = [e for e in events if not isinstance(e, Mark | FileRead | Fact)]
        return [(event.source, event.offset, event.index) for event in of_lines]

    sent = wire.decode(samples.read("records.jsonl"))[0]
    rest, everything = samples.events_after(positions), samples.events_after([])
    assert not set(identities(sent)) & set(identities(rest))
    assert {event.source for event in rest} <= {event.source for event in everything}


def test_records(samples, positions):
    events, bad = wire.decode(samples.read("records.jsonl"))
    shipped = [event for event in events if not isinstance(event, Fact)]
    assert bad == []
    assert len(shipped) < len(events)
    samples.check_going_on(engine.Replay().feed(shipped), positions)


def test_changelog_rows(samples, positions):
    saved = {(s, 0): Journal(0, 1, rows).recovered for s, rows in changelogs(samples).items()}
    samples.check_going_on(recovered(saved), positions)


def test_the_state_of_run(samples, tmp_path):
    with closing(StateFile(samples.copy("state.sqlite", tmp_path))) as state:
        saved, positions = state.load()
    assert positions
    samples.check_going_on(recovered(saved), positions)


def test_newer_positions_are_refused_and_left_alone(tmp_path):
    path = tmp_path / "positions.json"
    path.write_text('{"format": 99, "files": "something else"}')
    with pytest.raises(UserError, match="has format 99, from a newer poolwatch; upgrade"):
        PositionFile(path).load()
    assert "something else" in path.read_text()


def test_a_newer_state_is_refused_and_left_alone(samples, tmp_path):
    path = samples.copy("state.sqlite", tmp_path)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with closing(StateFile(path)) as state, pytest.raises(UserError, match="has format 99"):
        state.load()
    assert path.read_bytes() == before


def test_a_newer_changelog_row_is_refused(samples):
    rows = [*changelogs(samples)["jobs"], msgspec.msgpack.encode([99, "something else"])]
    with pytest.raises(UserError, match="has format 99, from a newer poolwatch; upgrade"):
        Journal(0, 1, rows)
