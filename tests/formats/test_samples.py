"""Every release must go on from what each earlier one stored: see scripts/format_samples.py.

The samples were taken part of the way through the logs beside them.
"""

import lzma
import sqlite3
import tarfile
from contextlib import closing

import msgspec
import pytest

from poolwatch.files.saved import saved_logs
from poolwatch.model import wire
from poolwatch.model.errors import UserError
from poolwatch.model.events import FileReadEvent, Watermark
from poolwatch.model.facts import Fact
from poolwatch.reports.job_table import JobShare, job_selection, job_table
from poolwatch.reports.listings import make_listings
from poolwatch.reports.machine_table import machine_part, machine_table
from poolwatch.reports.tables import JobQuery, MachineQuery
from poolwatch.state.jobs.final import decoded
from poolwatch.storage.checkpoint import Checkpoint
from poolwatch.storage.formats import FORMAT
from poolwatch.storage.journal import Journal
from poolwatch.storage.positions import PositionFile
from poolwatch.storage.state_file import StateFile
from scripts.devtools import pools
from scripts.devtools.release import release_root
from scripts.layout import classes_in
from tests.support import engine

FOLDER = pools.ROOT / "tests/data/formats"
VERSIONS = sorted(folder for folder in FOLDER.iterdir() if folder.is_dir())


def newer_events(events):
    return sum(event.added_in > 1 for event in events)


class Samples:
    def __init__(self, source, folder):
        self._source = source
        with tarfile.open(source / "logs.tar.xz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
        self.logs = folder / "logs"
        has_settings = (source / "settings.json.xz").exists()
        self.settings = msgspec.json.decode(self.read("settings.json")) if has_settings else {}
        self.expected = engine.analyze(self.logs, using=self.plugins())

    def plugins(self):
        return engine.plugins(**self.settings)

    def replay(self, saved=None):
        replay = engine.Replay(using=self.plugins())
        replay.pipeline = engine.Pipeline(replay.plugins.context(), saved=saved)
        if saved:
            self.check_listed(replay.pipeline.stages)
        return replay

    def read(self, name):
        return lzma.decompress((self._source / f"{name}.xz").read_bytes())

    def copy(self, name, folder):
        (folder / name).write_bytes(self.read(name))
        return folder / name

    def events_after(self, positions):
        plugins = self.plugins()
        with saved_logs([str(self.logs)], plugins.settings, plugins.patterns, positions) as logs:
            return [event for batch in logs.batches() for event in batch]

    def check_going_on(self, replay, positions):
        assert engine.outcomes(replay.report()) != engine.outcomes(self.expected)
        later = self.events_after(positions)
        report = replay.feed(later).report()
        assert engine.outcomes(report) == engine.outcomes(self.expected)
        # The release made no event of a type that came after it.
        unmade = newer_events(self.events_after(())) - newer_events(later)
        counters = self.expected.counters
        assert report.counters == counters | {"events": counters["events"] - unmade}
        assert told(report) == told(self.expected)

    def check_listed(self, stages):
        """The subjects were stored with no listing, or with one that must still be read."""
        for stage in "jobs", "slots":
            assert make_listings(stages, stage, None) == 0
        rows = stages["jobs", 0].store.saved.rows
        jobs = job_table(JobQuery(), [job_selection(stages, JobShare(JobQuery()))()])
        assert {job.job for job in jobs.jobs} == rows.keys() and jobs.states["completed"]
        machines = machine_table(MachineQuery(), [machine_part(stages, MachineQuery(), ())])
        assert any(machine.advertised for machine in machines.machines)


def told(report):
    return {f.id: (f.first_seen, f.last_seen, f.lost_seconds, f.summary) for f in report.findings}


@pytest.fixture(scope="module", params=VERSIONS, ids=lambda folder: folder.name)
def samples(request, tmp_path_factory):
    return Samples(request.param, tmp_path_factory.mktemp("samples"))


@pytest.fixture
def positions(samples, tmp_path):
    loaded = PositionFile(samples.copy("positions.json", tmp_path)).load()
    assert loaded
    return loaded


def changelogs(samples):
    stored = msgspec.msgpack.decode(samples.read("changelogs.msgpack"))
    return {stage: [value for _, value in rows] for stage, rows in stored.items()}


def test_the_samples_have_findings_of_every_stage(samples):
    detectors = {finding.detector for finding in samples.expected.findings}
    assert detectors >= {"stale_ad", "eviction_loop", "black_hole"}


def test_a_shipper_goes_on_where_its_records_end(samples, positions):
    def identities(events):
        of_lines = [e for e in events if not isinstance(e, Watermark | FileReadEvent | Fact)]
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
    samples.check_going_on(samples.replay().feed(shipped), positions)


def test_changelog_rows(samples, positions):
    saved = {(s, 0): Journal(0, 1, rows).recovered for s, rows in changelogs(samples).items()}
    samples.check_going_on(samples.replay(saved), positions)


def test_the_state_of_run(samples, tmp_path):
    with closing(StateFile(samples.copy("state.sqlite", tmp_path))) as state:
        saved, positions = state.load()
    assert positions
    samples.check_going_on(samples.replay(saved), positions)


def classes_of(value):
    if isinstance(value, msgspec.Raw):
        return classes_of(decoded([value]))
    if isinstance(value, msgspec.Struct):
        return {type(value), *classes_of(msgspec.structs.astuple(value))}
    inner = (
        value.values()
        if isinstance(value, dict)
        else value
        if isinstance(value, list | tuple)
        else ()
    )
    return {kind for item in inner for kind in classes_of(item)}


def test_the_samples_of_format_1_hold_every_type_that_it_had(tmp_path):
    samples = Samples(FOLDER / "v1-every-type", tmp_path)
    saved = {(s, 0): Journal(0, 1, rows).recovered for s, rows in changelogs(samples).items()}
    held, stored = set(), classes_in(Checkpoint)
    for stage in samples.replay(saved).pipeline.stages.values():
        stored |= classes_in(stage.handler.state_type)
        held |= classes_of(list(stage.store.saved.parts(10**6, 10**9)))
        held |= classes_of([stage.store.saved_state(key) for key in stage.store.saved.rows])
    release = release_root(1) / "services"
    source = "".join(file.read_text() for file in release.rglob("*.py"))
    lacking = {kind.__name__ for kind in stored - held}
    assert not [name for name in lacking if f"class {name}(" in source]
    assert len(held & stored) >= 45


def test_an_upgraded_state_is_of_the_present_format_and_opens_again(samples, tmp_path):
    path = samples.copy("state.sqlite", tmp_path)
    for _ in range(2):
        with closing(StateFile(path)) as state:
            saved, positions = state.load()
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (FORMAT,)
    samples.check_going_on(samples.replay(saved), positions)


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
