"""Makes plain files of saved input: standard input, archives, attachments and UTF-16."""

import codecs
import importlib
import io
import lzma
import os
import re
import stat
import sys
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any

from poolwatch.files.listing import MOST_FILES, STANDARD_INPUT, Found, Listing, found_at, list_files
from poolwatch.logs.decoding import utf16_form
from poolwatch.logs.paste.mail import MOST_MAIL_BYTES, attachments, is_mail
from poolwatch.model.errors import TooLarge, UserError

MOST_BYTES = 64 << 30
MOST_EXPANSION = 500
"""Real logs shrink 10 to 40 times. The limit applies once an archive has given `FREE_BYTES`."""
FREE_BYTES = 128 << 20
_BOMB = (
    f"it unpacks to over {MOST_EXPANSION} times its size or {MOST_BYTES >> 30} GiB, which no real "
    "log does; unpack it yourself if it is what it should be"
)
_MEMBER_BYTES = 16 << 10
"""What each member of an archive is charged, so that countless empty ones are refused too."""
_DEEPEST = 4
_BLOCK = 64 << 10
_COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<lzma>\xfd7zXZ\0)|(?P<bz2>BZh[1-9]1AY)|(?P<zstandard>\x28\xb5\x2f\xfd)"
)
_ZIP = b"PK\3\4"
_DAMAGE = (
    EOFError, OSError, ValueError, OverflowError, IndexError, RecursionError, NotImplementedError,
    lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile,
)  # fmt: skip


def is_packed(head: bytes) -> bool:
    archive = _COMPRESSED.match(head) or head.startswith(_ZIP) or _is_tar(head)
    return bool(archive or utf16_form(head) or _ends_lines_in_cr(head))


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
        files += unpacker.within_limits(found)
    listing.files = files
    return listing


class _Unpacker:
    def __init__(self, scratch: Path, listing: Listing) -> None:
        self._scratch, self._listing = scratch, listing
        self._copies = 0
        self._allowance = MOST_BYTES
        self._archive = ""

    def spool(self, stream: IO[bytes], name: str) -> Found:
        self._archive, self._allowance = name, MOST_BYTES
        status = os.fstat(stream.fileno())
        modified = status.st_mtime if stat.S_ISREG(status.st_mode) else time.time()
        try:
            return found_at(self._copy(_blocks(stream), name), name, (), modified)
        except TooLarge:
            raise TooLarge(f"{name} is over {MOST_BYTES >> 30} GiB; give it as a file") from None

    def within_limits(self, found: Found) -> list[Found]:
        """Nothing of a file that is past a limit, so that the others have room."""
        self._archive, before = found.shown, self._copies
        self._allowance = min(max(found.size * MOST_EXPANSION, FREE_BYTES), MOST_BYTES)
        try:
            return self._plain(found, 0)
        except TooLarge as error:
            self._listing.unreadable[found.shown] = str(error)
            for number in range(before, self._copies):
                (self._scratch / str(number)).unlink(missing_ok=True)
            self._copies = before
            return []

    def _plain(self, found: Found, depth: int) -> list[Found]:
        inner: list[Found] = []
        try:
            with _Guarded(io.FileIO(found.path)) as stream:
                head = stream.read(512)
                if not is_packed(head):
                    if is_mail(head) and depth < _DEEPEST:
                        content = head + stream.read(min(found.size, MOST_MAIL_BYTES))
                        return [found, *self._attached(found, content, depth)]
                    return [found]
                if depth >= _DEEPEST:
                    raise TooLarge("it nests archives too deeply; unpack it first")
                stream.seek(0)
                for member in self._open(found, stream, head):
                    inner.append(member)  # What came before any damage is kept.
        except _DAMAGE as error:
            self._listing.unreadable[found.shown] = _reason(error)
        if depth:
            os.unlink(found.path)
        return [plain for member in inner for plain in self._plain(member, depth + 1)]

    def _attached(self, mail: Found, content: bytes, depth: int) -> Iterator[Found]:
        try:
            attached = list(attachments(content))
        except TooLarge as error:  # It may be a log that only begins as a mail does.
            self._listing.unreadable[mail.shown] = f"it was read as plain text, as {error}"
            return
        for name, data in attached:
            self._spend(_MEMBER_BYTES)
            yield from self._plain(self._member(mail, name, iter([data]), mail.modified), depth + 1)

    def _open(self, found: Found, stream: "_Guarded", head: bytes) -> Iterator[Found]:
        if _is_tar(head):
            yield from self._open_tar(found, stream)
        elif head.startswith(_ZIP):
            yield from self._open_zip(found, stream)
        else:
            if packed := _COMPRESSED.match(head):
                blocks = self._within_ratio(_decompressed(stream, packed.lastgroup or ""), stream)
            elif encoding := utf16_form(head):
                texts = codecs.iterdecode(_blocks(stream), encoding, "replace")
                blocks = (text.encode() for text in texts)
            else:
                blocks = (block.replace(b"\r", b"\n") for block in _blocks(stream))
            path = self._copy(blocks, found.shown)
            yield found_at(path, found.shown, found.folders, found.modified)

    def _open_tar(self, found: Found, stream: "_Guarded") -> Iterator[Found]:
        # The library reads a member's long name or attributes whole, whatever size they claim.
        stream.longest_read = 16 * _BLOCK
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            while entry := archive.next():
                self._spend(_MEMBER_BYTES)
                if entry.isfile() and (content := archive.extractfile(entry)):
                    self._check(entry.size)
                    modified = entry.mtime if 0 < entry.mtime < 1e10 else found.modified
                    yield self._member(found, entry.name, _blocks(content), modified)

    def _open_zip(self, found: Found, stream: IO[bytes]) -> Iterator[Found]:
        with zipfile.ZipFile(stream) as bundle:
            members = [info for info in bundle.infolist() if not info.filename.endswith("/")]
            self._check(sum(info.file_size + _MEMBER_BYTES for info in members))
            for info in members:
                self._spend(_MEMBER_BYTES)
                # The library unpacks the other methods in memory, without any bound.
                usual = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                if info.flag_bits & 1 or not usual:
                    self._listing.unreadable[f"{found.shown}/{info.filename}"] = (
                        "encrypted or unusually compressed; unpack it first"
                    )
                    continue
                modified = time.mktime((*info.date_time, 0, 0, -1))
                modified = modified if info.date_time[0] > 1980 else found.modified
                yield self._member(found, info.filename, _blocks(bundle.open(info)), modified)

    def _member(self, archive: Found, name: str, blocks: Iterator[bytes], modified: float) -> Found:
        parts = PurePosixPath(name.replace("\\", "/")).parts
        parts = tuple(part for part in parts if part.strip("/") not in ("", ".."))
        shown, folders = "/".join((archive.shown, *parts)), (*archive.folders, *parts[:-1])
        return found_at(self._copy(blocks, shown), shown, folders, modified)

    def _within_ratio(self, blocks: Iterator[bytes], packed: IO[bytes]) -> Iterator[bytes]:
        """A large bomb is known by its start, long before it has used up its allowance."""
        size = 0
        for block in blocks:
            size += len(block)
            if size > FREE_BYTES and size > packed.tell() * MOST_EXPANSION:
                raise TooLarge(_BOMB)
            yield block

    def _copy(self, blocks: Iterator[bytes], shown: str) -> Path:
        if self._copies >= MOST_FILES:
            raise TooLarge(f"it goes past the limit of {MOST_FILES:,} files; give fewer at a time")
        target = self._scratch / str(self._copies)
        self._copies += 1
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
        self._check(size)
        self._allowance -= size

    def _check(self, size: int) -> None:
        if size > self._allowance:
            raise TooLarge(_BOMB)


class _Guarded(io.BufferedReader):
    longest_read = MOST_BYTES

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > self.longest_read:
            raise ValueError(f"it has a header of {size:,} bytes")
        return super().read(size)


def _blocks(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read1(_BLOCK), b"")


def _decompressed(stream: IO[bytes], library: str) -> Iterator[bytes]:
    if library == "zstandard":
        return _from_zstandard(stream)
    return _blocks(importlib.import_module(library).open(stream))


def _from_zstandard(stream: IO[bytes]) -> Iterator[bytes]:
    """The library's own reader would not say that a file was cut short."""
    import zstandard

    frame, rest = None, b""
    try:
        # So few bytes cannot grow to more than a few megabytes.
        while data := rest or stream.read(256):
            frame = frame or zstandard.ZstdDecompressor().decompressobj()
            if block := frame.decompress(data):
                yield block
            frame, rest = (None, frame.unused_data) if frame.eof else (frame, b"")
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
    if frame:
        raise EOFError("it ends in the middle of a frame")


def _ends_lines_in_cr(head: bytes) -> bool:
    return head.count(b"\r") > 1 and b"\n" not in head and b"\0" not in head


def _is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar" and b"\0" in head[:257]


def _is_pipe(path: str) -> bool:
    return stat.S_ISFIFO(os.stat(path).st_mode)


def _reason(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"damaged or cut short, so only its start was read ({error})"
