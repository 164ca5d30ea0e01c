"""Lists the files under the paths that the user gave."""

import errno
import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from poolwatch.model.errors import UserError
from poolwatch.model.rotation import family_of

if TYPE_CHECKING:
    from poolwatch.logs.forwarded.pieces import Offsets

STANDARD_INPUT = "-"
# Core files are named by the kernel's core_pattern, which may add the program, a pid and a time.
_NO_LOG = re.compile(r"(?!.*(?i:log))core(?:[._-].*)?|InstanceLock|ProcLog.*|KernelTuning\.log")
_LOG_NAME = re.compile(r"^(?!\.#)(?:.*Log|(?:.*[._-]|user)?logs?)(?:[._-]|$)")
MOST_FILES = 500_000
_DEEPEST = 64


class Pasted(NamedTuple):
    """A plain log that was made of excerpts. Each of its entries has an item in each tuple."""

    kind: str
    host: str
    """Empty if it is to be named as any log's is."""
    starts: tuple[int, ...]
    offsets: tuple[int, ...]
    """Where the entries stand in the text that they were pasted into."""
    added: tuple[int, ...]
    """The length of the stamp that was put before an entry which had none."""


class Found(NamedTuple):
    path: str
    """Where its plain bytes are."""
    shown: str
    """What the user knows it as, which differs for a file that was unpacked."""
    folders: tuple[str, ...]
    """The folders between the path that was given and the file."""
    inode: tuple[int, int]
    size: int
    modified: float
    pasted: Pasted | None = None
    forwarded: tuple[str, "Offsets"] | None = None
    """For a plain log that was made of a forwarder's records: the host that they name, if any."""
    is_whole: bool = False
    """It is out of an archive, and so will not grow."""

    @property
    def name(self) -> str:
        return os.path.basename(self.shown)

    @property
    def folder(self) -> str:
        return os.path.dirname(self.shown)

    @property
    def family(self) -> str:
        """The path of the log that this is a file of."""
        return os.path.join(self.folder, family_of(self.name))

    def open(self) -> BinaryIO:
        """Raises FileNotFoundError also if rotation has given the name to another file."""
        stream = open(self.path, "rb", buffering=0)  # noqa: SIM115
        if os.fstat(stream.fileno()).st_ino not in (0, self.inode[1]):
            stream.close()
            raise FileNotFoundError(errno.ENOENT, "it was rotated while it was read", self.path)
        return stream


@dataclass
class Listing:
    files: list[Found] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Paths that could not be looked at, and why."""
    vanished: list[str] = field(default_factory=list)
    """Paths that their folders named, but that were renamed or deleted a moment later."""
    hidden: list[str] = field(default_factory=list)
    """Folders that were passed over for their names. Some are a file server's snapshots."""

    def confirms(self, earlier: "Listing", families: set[str]) -> bool:
        """Whether those logs were not rotated from the start of one listing to the other's end."""
        if not families.isdisjoint(map(family_of, self.vanished + earlier.vanished)):
            return False
        return self._rotation_of(families) == earlier._rotation_of(families)

    def _rotation_of(self, families: set[str]) -> list[object]:
        """All that rotating those logs would change, and nothing that writing to them would."""
        return [
            (found.path, found.inode) if found.shown == found.family else found
            for found in self.files
            if found.family in families
        ]


def is_never_a_log(name: str) -> bool:
    """Whether it is among what else lies in a LOG folder, often for root's eyes only."""
    return bool(_NO_LOG.fullmatch(name))


def check_paths(paths: Sequence[str]) -> None:
    for path in paths:
        try:
            if path != STANDARD_INPUT and stat.S_ISDIR(os.stat(path).st_mode):
                os.scandir(path).close()
        except OSError as error:
            fix = (
                "check the path"
                if isinstance(error, FileNotFoundError)
                else "check its permissions"
            )
            raise UserError(f"cannot read {path}: {error.strerror}; {fix}") from None


def list_files(paths: Sequence[str]) -> Listing:
    listing, seen = Listing(), set[tuple[int, int]]()
    for path in paths:
        listing.files += _walk(os.path.abspath(path), (), listing, seen, top=True)
    return listing


def found_at(path: Path, shown: str, folders: tuple[str, ...], modified: float) -> Found:
    status = path.stat()
    return Found(
        str(path), shown, folders, (status.st_dev, status.st_ino), status.st_size, modified
    )


def _walk(
    path: str,
    folders: tuple[str, ...],
    listing: Listing,
    seen: set[tuple[int, int]],
    top: bool = False,
) -> Iterator[Found]:
    try:
        status = os.stat(path)
        # Some file systems give every file the inode 0.
        inode = status.st_dev, status.st_ino or hash(path) % 2**62
        if inode in seen:
            return
        seen.add(inode)
        if stat.S_ISREG(status.st_mode):
            yield Found(path, path, folders, inode, status.st_size, status.st_mtime)
        elif stat.S_ISDIR(status.st_mode) and len(folders) >= _DEEPEST:
            listing.unreadable[path] = f"it is over {_DEEPEST} folders down; give it as a path"
        elif stat.S_ISDIR(status.st_mode):
            inside = folders if top else (*folders, os.path.basename(path))
            for name in sorted(os.listdir(path)):
                if len(seen) > MOST_FILES:
                    listing.unreadable[path] = (
                        f"it was read only up to the limit of {MOST_FILES:,} files; give fewer "
                        "at a time"
                    )
                    break
                below = os.path.join(path, name)
                # Nextflow calls a job's log .condor.log.
                if name[0] != "." or name.endswith(".log"):
                    yield from _walk(below, inside, listing, seen)
                elif name != ".git" and os.path.isdir(below):
                    listing.hidden.append(name)
    except FileNotFoundError:
        if not os.path.islink(path):
            listing.vanished.append(path)
        elif _LOG_NAME.search(os.path.basename(path)):
            listing.unreadable[path] = "it is a link to something that is not there"
    except OSError as error:
        if os.path.basename(path) != "lost+found":  # LOG may be a file system of its own.
            listing.unreadable[path] = error.strerror or "cannot be read"
