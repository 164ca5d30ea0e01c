import gzip
import io
import lzma
import tarfile
import zipfile
from pathlib import Path

import pytest
import zstandard

from poolwatch.files import unpack
from tests.logs.reading import stamped

LOG = "".join(stamped(f"slot{n}: Changing activity: Idle -> Busy") for n in range(9000)).encode()
ZEROS = bytes(8 << 20)


@pytest.fixture
def unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(unpack, "FREE_BYTES", 1 << 20)
    (tmp_path / "scratch").mkdir()

    def of(data):
        (tmp_path / "input").write_bytes(data)
        return unpack.unpack([str(tmp_path / "input")], tmp_path / "scratch")

    return of


def tar_of(members):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


def zip_of(content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        archive.writestr("StartLog", content)
    return out.getvalue()


@pytest.mark.parametrize(
    "bomb",
    [
        lambda: gzip.compress(ZEROS) * 200,
        lambda: lzma.compress(ZEROS, preset=0),
        lambda: zstandard.compress(ZEROS),
        lambda: zip_of(ZEROS),
        lambda: gzip.compress(zip_of(ZEROS)),
        lambda: lzma.compress(
            tar_of({"a" * (n % 2 + 1) + "/" * (n // 2): b"" for n in range(190)})
        ),
    ],
)
def test_a_bomb_is_refused_and_leaves_nothing_on_the_disk(bomb, unpacked, tmp_path):
    listing = unpacked(bomb())
    assert "unpacks to over 500 times its size" in listing.unreadable[str(tmp_path / "input")]
    assert listing.files == list((tmp_path / "scratch").iterdir()) == []


def test_deep_nesting_is_refused(unpacked):
    data = LOG
    for _ in range(6):
        data = gzip.compress(data, 1)
    assert "nests archives too deeply" in str(unpacked(data).unreadable)


def test_what_would_be_unpacked_in_memory_is_left_with_a_reason(unpacked):
    long_name = tarfile.TarInfo("name")
    long_name.type, long_name.size = tarfile.GNUTYPE_LONGNAME, 4 << 30
    for data, reason in (
        (long_name.tobuf(), "a header of 4,294,967,296 bytes"),
        (zip_of(LOG, zipfile.ZIP_BZIP2), "unusually compressed"),
    ):
        listing = unpacked(data)
        assert listing.files == []
        assert reason in next(iter(listing.unreadable.values()))


@pytest.mark.parametrize(
    "pack", [gzip.compress, lzma.compress, zstandard.compress, lambda log: tar_of({"Log": log})]
)
def test_what_comes_before_the_damage_is_kept(pack, unpacked):
    data = pack(LOG)
    listing = unpacked(data[: len(data) * 3 // 4])
    kept = Path(listing.files[0].path).read_bytes()
    assert len(kept) > len(LOG) / 4
    assert LOG.startswith(kept)
    assert "cut short" in next(iter(listing.unreadable.values()))


def test_members_stay_in_the_scratch_folder(unpacked, tmp_path):
    listing = unpacked(tar_of({"../escaped": b"a", f"{tmp_path}/absolute": b"b"}))
    assert {Path(found.path).parent.name for found in listing.files} == {"scratch"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["input", "scratch"]
