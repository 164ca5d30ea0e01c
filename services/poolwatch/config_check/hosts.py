"""Works out which of the given files configure the same host."""

import logging
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from poolwatch.config_check.config import Config
from poolwatch.config_check.limits import MOST_HOSTS, read_limited
from poolwatch.config_check.loader import Loader
from poolwatch.config_check.pasted import pasted_settings
from poolwatch.config_check.reader import is_config, read_file, resembles_config
from poolwatch.config_check.statements import DUMP_HEADER, decode, encoding_slip
from poolwatch.config_check.versions import Version
from poolwatch.model.errors import TooLarge, UserError

log = logging.getLogger(__name__)

# HTCondor passes over these in a configuration folder.
_IGNORED = re.compile(r"[.#].*|.*(~|\.(pl|py|sh|rpmsave|rpmnew|dpkg-old|dpkg-dist|cfsaved))")
_HINT = "give HTCondor's configuration files, or the output of `condor_config_val -summary`"


class _Source(NamedTuple):
    name: str
    path: Path | None
    named: bool = True
    """Given by itself, and not found in a folder."""


def load_hosts(
    arguments: Sequence[str], separate: bool = False, version: Version | None = None
) -> list[Config]:
    """A dump, or a host's folder, begins a host. Other files add to the one before them."""
    hosts: list[Config] = []
    blank = True
    for argument in arguments:
        for own_host, sources in _groups(argument):
            fresh = separate or own_host or not hosts
            for source in sources:
                try:
                    content = _read(source)
                    blank &= not content.strip()
                    if source.named and (pasted := _pasted(source, content)):
                        for number, text in enumerate(pasted):
                            if fresh or number:
                                hosts.append(Config(version))
                            Loader(hosts[-1], source.name).load(text)
                        continue
                    for first_line, text in _dumps(_text(source, content), source.name):
                        if fresh or DUMP_HEADER.search(text):
                            hosts.append(Config(version))
                            fresh = False
                        loader = Loader(hosts[-1], source.name, source.path)
                        loader.load(text, first_line, encoding_slip(content))
                except TooLarge as error:
                    if fresh:
                        hosts.append(Config(version))
                    hosts[-1].give_up(str(error))
                    blank = fresh = False
    if blank:  # As when condor_config_val failed, which must not pass for a clean result.
        names = ", ".join("standard input" if name == "-" else name for name in arguments)
        raise UserError(f"no settings in {names}; {_HINT}")
    return hosts


def _read(source: _Source) -> bytes:
    return read_file(source.path) if source.path else read_limited(sys.stdin.buffer, source.name)


def _pasted(source: _Source, content: bytes) -> list[str] | None:
    text = decode(content)
    try:
        # A dump is a whole host's, whatever prompt or title stands above it.
        pasted = None if DUMP_HEADER.search(text) else pasted_settings(text.encode())
    except TooLarge as error:
        raise TooLarge(f"{source.name}: {error}") from None
    if pasted == []:
        raise UserError(f"{source.name} is text with no line of configuration in it; {_HINT}")
    if pasted:
        log.warning("%s was taken for pasted text, so only its settings were checked", source.name)
    return pasted


def _text(source: _Source, content: bytes) -> str:
    text = decode(content)
    if source.named and not resembles_config(text):
        raise UserError(f"{source.name} is not HTCondor configuration; {_HINT}")
    return text


def _groups(argument: str) -> Iterator[tuple[bool, list[_Source]]]:
    path = Path(argument)
    if argument == "-":
        yield False, [_Source("<stdin>", None)]
    elif not path.is_dir():
        yield False, [_Source(argument, path)]
    elif sources := _in_folder(path):
        yield False, sources
    else:
        found = [_in_folder(folder) for folder in _entries(path) if folder.is_dir()]
        if not any(found):
            raise UserError(f"no configuration in the folder {argument}; {_HINT}")
        yield from ((True, sources) for sources in found if sources)


def _in_folder(folder: Path) -> list[_Source]:
    """In HTCondor's order: the main file, config.d, then the local file."""
    files = [path for path in _entries(folder) if path.is_file()]
    main = [path for path in files if path.name == "condor_config"]
    parts = _entries(folder / "config.d") if (folder / "config.d").is_dir() else []
    rest = [path for path in files if path not in main]
    heads = {path: _head(path) for path in (*main, *parts, *rest) if path.is_file()}
    found = [path for path, head in heads.items() if head and resembles_config(decode(head))]
    if main or folder.name == "config.d":  # HTCondor reads these whatever they hold.
        read_anyway = {*main, *parts} if main else set(rest)
        found = [path for path in heads if path in read_anyway or path in found]
    # Beside logs or a dump, a stray file of `name = value` lines is no part of the configuration.
    dumps = [path for path in found if DUMP_HEADER.search(decode(heads[path]))]
    if not (main or parts or folder.suffix == ".d" or any(is_config(heads[p]) for p in found)):
        found = []
    return [_Source(str(path), path, named=False) for path in dumps or found]


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not _IGNORED.fullmatch(path.name))
    except OSError as error:
        raise UserError(f"cannot read {folder}: {error.strerror}; check the path") from None


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(65536)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; name the files instead") from None


def _dumps(text: str, name: str) -> Iterator[tuple[int, str]]:
    """Dumps that were written one after another, each with the number of its first line."""
    starts = [header.start() for header in DUMP_HEADER.finditer(text)] or [0]
    if len(starts) > MOST_HOSTS:
        raise TooLarge(f"{name} is over the limit of {MOST_HOSTS:,} hosts; give one of each kind")
    # What comes before the first header is a shell's prompt, or a title.
    line = text.count("\n", 0, starts[0]) + 1
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        yield line, text[start:end]
        line += text.count("\n", start, end)
