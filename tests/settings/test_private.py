"""Other users can read nothing that `run` and `ship` keep."""

import os
import stat
from contextlib import closing

import pytest

from poolwatch.settings.load import state_dir
from poolwatch.settings.lock import locked
from poolwatch.settings.schema import Settings
from poolwatch.storage.positions import PositionFile
from poolwatch.storage.state_file import StateFile

FILES = {
    *(f"p.state.{end}" for end in ("sqlite", "sqlite-wal", "sqlite-shm", "damaged", "lock")),
    *(f"p.positions.{end}" for end in ("json", "lock")),
}


@pytest.fixture(autouse=True)
def _widest_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def modes(folder):
    return {path.name: mode(path) for path in folder.iterdir()}


def test_new_state_is_private(tmp_path):
    folder = state_dir(Settings(state_dir=str(tmp_path / "new")))
    path, positions = folder / "p.state.sqlite", folder / "p.positions.json"
    with closing(StateFile(path)) as state:
        state.load()
    path.write_bytes(b"rubbish" * 1000)
    with locked(path), locked(positions), closing(StateFile(path)) as state:
        state.load()
        PositionFile(positions).save([])
        assert modes(folder) == dict.fromkeys(FILES, 0o600)
    assert mode(folder) == 0o700


def test_state_that_was_readable_is_closed(tmp_path):
    tmp_path.chmod(0o755)
    for name in FILES:
        (tmp_path / name).touch()
    state_dir(Settings(state_dir=str(tmp_path)))
    assert modes(tmp_path) == dict.fromkeys(FILES, 0o600)
    assert mode(tmp_path) == 0o700


def test_a_folder_with_other_uses_and_their_files_stay_as_they_are(tmp_path):
    tmp_path.chmod(0o755)
    for name in "notes.txt", "p.state.sqlite":
        (tmp_path / name).touch()
    (tmp_path / "link.state.lock").symlink_to("notes.txt")
    state_dir(Settings(state_dir=str(tmp_path)))
    assert mode(tmp_path) == 0o755
    assert mode(tmp_path / "notes.txt") == 0o666
    assert mode(tmp_path / "p.state.sqlite") == 0o600
