"""The state of `run`, when its disk fails it."""

import resource
import sqlite3
from contextlib import closing

import pytest

from poolwatch.storage.checkpoint import Checkpoint, Ledger, SourceOffset
from poolwatch.storage.state_file import StateFile

JOBS = "jobs", 0


def save(state, events, **sources):
    state.save({JOBS: Checkpoint(Ledger(counters={"events": events}), sources=sources)}, [])


def stored(path):
    with closing(StateFile(path)) as state:
        saved = state.load()[0][JOBS]
        return saved.ledger.counters.get("events", 0), set(saved.sources)


def test_changes_wait_in_memory_while_the_disk_is_full(tmp_path, caplog):
    path, limits = tmp_path / "state.sqlite", resource.getrlimit(resource.RLIMIT_FSIZE)
    with closing(StateFile(path)) as state:
        state.load()
        save(state, 1, a=SourceOffset(1, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
        try:
            save(state, 2, a=None, b=SourceOffset(1, 0))
            save(state, 3, c=SourceOffset(1, 0))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert state.failing
        assert caplog.text.count("watching goes on") == 1
        assert stored(path) == (1, {"a"})
        state.save({}, [])
        assert not state.failing
    assert stored(path) == (3, {"b", "c"})


def changed_by(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(statement)

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"rubbish" * 1000),
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        changed_by("UPDATE state SET value = x'c1' WHERE kind = 'ledger'"),
        changed_by("UPDATE state SET value = x'7b' WHERE kind = 'positions'"),
        changed_by("UPDATE state SET kind = 'sauces' WHERE kind = 'sources'"),
    ],
)
def test_a_damaged_state_is_set_aside(tmp_path, caplog, damage):
    path = tmp_path / "state.sqlite"
    with closing(StateFile(path)) as state:
        state.load()
        save(state, 1, a=SourceOffset(1, 0))
    damage(path)
    assert stored(path) == (0, set())
    assert "It is kept as state.damaged, and the logs are read again" in caplog.text
    assert (tmp_path / "state.damaged").exists()
