"""Makes plain files of saved input: standard input, archives, compressed files and UTF-16."""

import bz2
import codecs
import gzip
import lzma
import os
import stat
import sys
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO, Any

from poolwatch.model.errors import UserError
from poolwatch.shipper.listing import STANDARD_INPUT, Found, Listing, found_at, list_files

MOST_BYTES = 64 << 30
MOST_FILES = 500_000
MOST_EXPANSION = 500
"""Real logs shrink 10 to 40 times. The limit applies once an archive has given `_FREE_BYTES`."""
_FREE_BYTES = 128 << 20
_DEEPEST = 4
_BLOCK = 1 << 20
_COMPRESSED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    b"BZh91AY": bz2.open,
}
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_DAMAGE = (EOFError, OSError, lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile)


def is_packed(head: bytes) -> bool:
    return (
        head.startswith((*_COMPRESSED, *_UTF16, b"PK\3\4"))
        or _is_tar(head)
        or _bare_utf16(head) != ""
    )


def unpack(paths: Sequence[str], scratch: Path) -> Listing:
    """All files under `paths`, with whatever had to be unpacked put in `scratch`."""
    streams = [path for path in paths if path == STANDARD_INPUT or _is_pipe(path)]
    listing = list_files([path for path in paths if path not in streams])
    unpacker, files = _Unpacker(scratch, listing), list[Found]()
    for path in streams:
        with open(
            sys.stdin.fileno() if path == STANDARD_INPUT else path,
            "rb",
            closefd=path != STANDARD_INPUT,
        ) as stream:
            name = "standard input" if path == STANDARD_INPUT else path
            listing.files.append(unpacker.spool(stream, name))
    for found in listing.files:
        files += unpacker.plain(found)
    listing.files = files
    return listing


class _Unpacker:
    def __init__(self, scratch: Path, listing: Listing) -> None:
        self._scratch, self._listing = scratch, listing
        self._numbers = count()
        self._allowance = MOST_BYTES
        self._archive = ""

    def spool(self, stream: IO[bytes], name: str) -> Found:
        self._archive, self._allowance = name, MOST_BYTES
        return found_at(self._copy(_blocks(stream), name), name, (), time.time())

    def plain(self, found: Found, depth: int = 0) -> list[Found]:
        if depth == 0:
            self._archive = found.shown
            self._allowance = min(max(found.size * MOST_EXPANSION, _FREE_BYTES), MOST_BYTES)
        inner: list[Found] = []
        try:
            with open(found.path, "rb") as stream:
                head = stream.read(512)
                if not is_packed(head):
                    return [found]
                if depth >= _DEEPEST:
                    raise UserError(f"{self._archive} nests archives too deeply; unpack it first")
                stream.seek(0)
                for member in self._open(found, stream, head):
                    inner.append(member)  # What came before any damage is kept.
        except _DAMAGE as error:
            self._listing.unreadable[found.shown] = _reason(error)
        if depth:
            os.unlink(found.path)
        return [plain for member in inner for plain in self.plain(member, depth + 1)]

    def _open(self, found: Found, stream: IO[bytes], head: bytes) -> Iterator[Found]:
        def member(blocks: Iterator[bytes], name: str, modified: float) -> Found:
            parts = [part for part in PurePosixPath(name).parts if part not in ("/", "..")]
            shown, folders = "/".join((found.shown, *parts)), (*found.folders, *parts[:-1])
            return found_at(self._copy(blocks, shown), shown, folders, modified)

        if _is_tar(head):
            with tarfile.open(fileobj=stream, mode="r:") as archive:
                while entry := archive.next():
                    self._spend(tarfile.BLOCKSIZE)
                    if entry.isfile() and (content := archive.extractfile(entry)):
                        yield member(_blocks(content), entry.name, entry.mtime or found.modified)
        elif head.startswith(b"PK"):
            with zipfile.ZipFile(stream) as bundle:
                for info in bundle.infolist():
                    if not info.is_dir() and not info.flag_bits & 1:
                        yield member(_blocks(bundle.open(info)), info.filename, found.modified)
        else:
            opener = next((o for magic, o in _COMPRESSED.items() if head.startswith(magic)), None)
            blocks = (
                _blocks(opener(stream))
                if opener
                else _as_utf8(stream, _bare_utf16(head) or "utf-16")
            )
            yield found_at(
                self._copy(blocks, found.shown), found.shown, found.folders, found.modified
            )

    def _copy(self, blocks: Iterator[bytes], shown: str) -> Path:
        if (number := next(self._numbers)) >= MOST_FILES:
            raise UserError(
                f"{self._archive} holds over {MOST_FILES:,} files; give fewer at a time"
            )
        target = self._scratch / str(number)
        with open(target, "wb", buffering=0) as out:
            while block := self._next_block(blocks, shown):
                self._spend(len(block))
                try:
                    view = memoryview(block)
                    while view:
                        view = view[out.write(view) :]
                except OSError as error:
                    raise UserError(
                        f"cannot unpack {self._archive}: {error.strerror}; set TMPDIR to a folder "
                        "with room"
                    ) from None
        return target

    def _next_block(self, blocks: Iterator[bytes], shown: str) -> bytes:
        try:
            return next(blocks, b"")
        except _DAMAGE as error:
            self._listing.unreadable[shown] = _reason(error)
            return b""

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise UserError(
                f"{self._archive} unpacks to over {MOST_EXPANSION} times its size or "
                f"{MOST_BYTES >> 30} GiB, "
                "which no real log does; unpack it yourself if it is what it should be"
            )


def _blocks(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read1(_BLOCK), b"")


def _as_utf8(stream: IO[bytes], encoding: str) -> Iterator[bytes]:
    return (text.encode() for text in codecs.iterdecode(_blocks(stream), encoding, "replace"))


def _bare_utf16(head: bytes) -> str:
    """The encoding, if every other byte is a zero."""
    for encoding, zeros, letters in (
        ("utf-16-le", head[1::2], head[::2]),
        ("utf-16-be", head[::2], head[1::2]),
    ):
        if len(head) >= 40 and not any(zeros) and all(letters):
            return encoding
    return ""


def _is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar" and b"\0" in head[:257]


def _is_pipe(path: str) -> bool:
    return stat.S_ISFIFO(os.stat(path).st_mode)


def _reason(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"damaged or cut short, so only its start was read ({error})"
