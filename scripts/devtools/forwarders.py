"""Rewrites a recording's logs as each forwarder would send them.

The shapes of Filebeat, Fluent Bit and Vector are from their documentation and source.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from heapq import merge
from pathlib import Path
from typing import NamedTuple

from poolwatch.model.rotation import age_of, family_of

_SENT = "2026-03-01T08:00:00.000000+00:00"
_NO_LOGS = ("config.dump", "ScheddRestartReport")


class Line(NamedTuple):
    host: str
    path: str
    offset: int
    raw: bytes
    """With the carriage return of a Windows line."""

    @property
    def text(self) -> str:
        return self.raw.removesuffix(b"\r").decode(errors="replace")

    @property
    def tag(self) -> str:
        return self.path.replace("\\", "/").rpartition("/")[2]

    @property
    def escaped(self) -> bytes:
        return self.raw.replace(b"\t", b"#011").replace(b"\r", b"#015")


def _json(record: object) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode()


def _rsyslog(line: Line) -> bytes:
    fields = {"host": line.host, "file": line.path, "offset": str(line.offset), "message": "@@"}
    message = json.dumps(line.raw.decode("latin-1"), ensure_ascii=False).encode("latin-1")
    return _json(fields).replace(b'"@@"', message)


def _filebeat(line: Line) -> bytes:
    return _json(
        {
            "@timestamp": _SENT,
            "@metadata": {"beat": "filebeat", "type": "_doc", "version": "8.15.0"},
            "log": {"offset": line.offset, "file": {"path": line.path, "inode": "131"}},
            "message": line.text,
            "input": {"type": "filestream"},
            "ecs": {"version": "8.0.0"},
            "host": {"name": line.host},
            "agent": {"name": line.host, "type": "filebeat", "version": "8.15.0"},
        }
    )


def _fluent_bit(line: Line) -> bytes:
    where = {"file": line.path, "offset": line.offset}
    return _json({"@timestamp": 1772352000.0, **where, "log": line.text, "host": line.host})


def _vector(line: Line) -> bytes:
    where = {"file": line.path, "host": line.host, "offset": line.offset}
    message = line.raw.decode(errors="replace")
    return _json({**where, "message": message, "source_type": "file", "timestamp": _SENT})


def _rfc_3164(line: Line) -> bytes:
    short = line.host.partition(".")[0]
    return f"<133>Mar  1 08:00:00 {short} {line.tag}: ".encode() + line.escaped


def _rfc_5424(line: Line) -> bytes:
    return f"<133>1 {_SENT} {line.host} {line.tag} - - - ".encode() + line.raw


def _rsyslog_file(line: Line) -> bytes:
    return f"{_SENT} {line.host} {line.tag} ".encode() + line.escaped.removeprefix(b" ")


SHAPES: dict[str, Callable[[Line], bytes]] = {
    "rsyslog": _rsyslog,
    "filebeat": _filebeat,
    "fluent-bit": _fluent_bit,
    "vector": _vector,
    "rfc3164": _rfc_3164,
    "rfc5424": _rfc_5424,
    "rsyslog-file": _rsyslog_file,
}


def lines_of(hosts: list[Path]) -> list[Line]:
    """All logs' lines, mixed. A rotated file is sent under the name that it was written by."""
    logs = []
    for host in hosts:
        families = defaultdict(list)
        for file in sorted(host.iterdir(), key=lambda file: (age_of(file.name), file.name)):
            if file.is_file() and file.name not in _NO_LOGS:
                families[family_of(file.name)].append(file)
        logs += [list(_lines(host.name, name, files)) for name, files in families.items()]
    # Every log goes at its own even pace, which cuts each event of several lines apart.
    paced = [[(i / len(log), line) for i, line in enumerate(log)] for log in logs]
    return [line for _, line in merge(*paced)]


def _lines(host: str, name: str, files: list[Path]) -> Iterator[Line]:
    for file in files:
        content, offset = file.read_bytes(), 0
        folder = "C:\\condor\\log\\" if b"\r\n" in content else "/var/log/condor/"
        for raw in content.split(b"\n"):
            if raw.strip(b"\r"):
                yield Line(host, folder + name, offset, raw)
            offset += len(raw) + 1
