"""Turns a forwarder's record into the host, log, offset and line that it carries."""

import re
from functools import cache

import msgspec
from msgspec import Struct, field

from poolwatch.logs.decoding import decode
from poolwatch.logs.forwarded.parser import may_be_forwarded
from poolwatch.logs.stamps import TimeFormat

Record = tuple[str, str, int | None, bytes]
"""The host or nothing; the log's path or syslog tag; the line's offset there; the line."""

_MONTHS = (b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun",
           b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec")  # fmt: skip
_PRIORITY = rb"(?:\d{1,7} )?<\d{1,3}>"  # TCP may put the record's length first.
_VALUE = rb'"(?:[^"\\]|\\.){0,4096}"'
# rsyslog takes the space after a received tag for a part of the message, and passes it on.
_RFC_5424 = (
    rb"(?s)" + _PRIORITY + rb"1 (\S+) (\S+) (\S+) (\S+) \S+ "
    rb'(-|(?:\[[^\s\]]+(?: [^\s="]+=' + _VALUE + rb"){0,64}\]){1,16})(?: (?:\xef\xbb\xbf| )?(.*)|$)"
)
# rsyslog's own files have no priority, and either stamp. Its imfile puts no colon after a tag.
_RFC_3164 = (
    rb"(?s)(?:" + _PRIORITY + rb")?([A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d(?:\.\d+)?"
    rb"|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\S*) ([\w.:-]*\w) ([^\s\[]+)(?:\[(\w+)\](:?))?(?: (.*)|$)"
)
_PARAMETER = rb' (file|filename|path|offset|fileoffset)="((?:[^"\\]|\\.)*)"'
_FLUENT_BIT_FILE = rb"(?s)(\S+): \[[\d.]+, (\{.*\})\]\s*$"
_OF_ALL_STARTERS = {b"condor_starter", b"condor_starter:", b"StarterLog", b"StarterLog:"}
_ENOUGH_LINES, _MOST_LINES = 10, 400


class _Host(Struct, gc=False):
    name: str = ""
    hostname: str = ""


class _File(Struct, gc=False):
    path: str = ""


class _Log(Struct, gc=False):
    file: _File | None = None
    offset: int | None = None


class _Metadata(Struct, gc=False):
    filename: str = ""
    fileoffset: int | str | None = None


class _Variables(Struct, gc=False):
    metadata: _Metadata | None = None


class _Json(Struct, gc=False):
    """The fields of all four tools, and the likely names of those that a site names itself."""

    message: str | None = None
    msg: str | None = None
    log: str | _Log | None = None
    host: str | _Host | None = None
    hostname: str = ""
    file: str | _File | None = None
    path: str = ""
    filename: str = ""
    offset: int | str | None = None
    fileoffset: int | str | None = None
    variables: _Variables | None = field(default=None, name="$!")
    metadata: _Metadata | None = None
    syslogtag: str = ""
    programname: str = ""
    appname: str = ""
    tag: str = ""


# A pipeline may write a number as text, or with a point.
_decode_json = msgspec.json.Decoder(_Json, strict=False).decode
_compiled = cache(re.compile)


def read_record(raw: bytes) -> Record | None:
    """None if it is no record of a line. `raw` has no newline at its end."""
    if raw[:1] == b"{":
        return _from_json(raw, "")
    if found := _compiled(_RFC_3164).match(raw):
        stamp, host, tag, pid, colon, line = found.groups(b"")
        return _from_syslog(stamp, host, tag + colon, pid, line)
    if found := _compiled(_RFC_5424).match(raw):
        stamp, host, tag, pid, data, line = found.groups(b"")
        record = _from_syslog(stamp, host, tag, pid.strip(b"-"), line)
        return record if data == b"-" else _with_parameters(record, data)
    if found := _compiled(_FLUENT_BIT_FILE).match(raw):
        return _from_json(found[2], decode(found[1]))
    return read_record(raw[3:]) if raw.startswith(b"\xef\xbb\xbf") and raw[3:4] != b"\xef" else None


def is_forwarded(sample: bytes, form: TimeFormat) -> bool:
    """A daemon's log with ISO stamps looks like syslog too, but not line after line."""
    if not may_be_forwarded(sample):
        return False
    lines = [line for line in sample.split(b"\n", _MOST_LINES)[:_MOST_LINES] if line.strip()]
    records = [(raw, record) for raw in lines if (record := read_record(raw))]
    dated = {raw for raw, record in records if stamp_of(record[3], form)}
    sure = sum(
        raw in dated or raw[:1] in b"{<" or record[1].endswith(":") for raw, record in records
    )
    if sure >= 0.8 * len(lines):
        return bool(dated) or len(lines) >= _ENOUGH_LINES
    return 20 * len(dated) >= len(lines) and len(records) >= 0.8 * len(lines)


def stamp_of(line: bytes, form: TimeFormat) -> str:
    """The time that HTCondor gave the line, if it is the first of an entry."""
    before = r'\d{3} \([\d.-]+\) +|.{0,12}"EventTime"(?: *: *"|><s>)|'
    found = _compiled(f"(?:{before})({form.pattern})").match(line[:120].decode("latin-1"))
    return found[1] if found else ""


def _from_json(raw: bytes, tag: str) -> Record | None:
    try:
        # rsyslog passes on bytes that are no UTF-8.
        fields = _decode_json(raw if raw.isascii() else decode(raw))
    except (msgspec.DecodeError, RecursionError):
        return None
    host, log, file = fields.host, fields.log, fields.file
    offset = fields.fileoffset if fields.offset is None else fields.offset
    line = fields.msg if fields.message is None else fields.message
    if isinstance(log, _Log):
        file, offset = log.file or file, offset if log.offset is None else log.offset
    elif line is None:
        line = log
    if line is None:
        return None
    if metadata := (fields.variables or fields).metadata:
        file = metadata.filename or file
        offset = offset if metadata.fileoffset is None else metadata.fileoffset
    host = (host.name or host.hostname if isinstance(host, _Host) else host) or fields.hostname
    path = (file.path if isinstance(file, _File) else file) or fields.path or fields.filename
    if path:
        return host, path, _number(offset) if isinstance(offset, str) else offset, line.encode()
    tag = fields.programname or fields.appname or fields.syslogtag or fields.tag or tag
    return _from_syslog(b"", host.encode(), tag.encode(), b"", line.encode().removeprefix(b" "))


def _from_syslog(stamp: bytes, host: bytes, tag: bytes, pid: bytes, line: bytes) -> Record:
    if pid and tag.startswith((b"condor", b"htcondor")):
        # A daemon that logs to syslog itself leaves its stamp out, and has one tag with the others.
        if line and line[:1] not in b"0123456789 \t#.{}<":
            if stamp[:3] in _MONTHS:
                stamp = b"%d/%s" % (_MONTHS.index(stamp[:3]) + 1, stamp[4:].lstrip())
            line = stamp + b" " + line
        if tag.rstrip(b":") in (b"condor", b"htcondor"):
            tag = b"condor-%s:" % pid
    if tag in _OF_ALL_STARTERS and (own := _compiled(rb" \(pid:(\d+)\)").search(line, 0, 80)):
        tag = b"StarterLog.pid" + own[1]  # A starter's lines are about the job that it last named.
    return decode(host), decode(tag), None, _unescaped(line)


def _with_parameters(record: Record, data: bytes) -> Record:
    host, log, offset, line = record
    path = ""
    for name, value in _compiled(_PARAMETER).findall(data):
        text = re.sub(r'\\(["\\\]])', r"\1", decode(value))
        path, offset = (path, _number(text)) if name.endswith(b"offset") else (text, offset)
    return host, path or log, offset, line


def _unescaped(line: bytes) -> bytes:
    """rsyslog writes the control characters that it receives in octal."""
    if b"#01" not in line:
        return line
    return line.replace(b"#011", b"\t").replace(b"#012", b"\n").replace(b"#015", b"\r")


def _number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else None
