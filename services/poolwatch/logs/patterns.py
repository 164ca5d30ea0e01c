"""Log lines that plugins ask for."""

import re
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

from poolwatch.logs.searching import BoundedSearch
from poolwatch.model import events as e
from poolwatch.model.events import DetectorKind, Origin

_JOB_ID = re.compile(r"(\d{1,10})\.(\d{1,10})")


@dataclass(frozen=True)
class LinePattern:
    name: str
    regex: re.Pattern[str]
    kind: DetectorKind
    log: str = ""

    @cached_property
    def checksum(self) -> int:
        """Shippers send it, so that workers can tell which of them lack the pattern."""
        described = "\0".join((self.name, self.regex.pattern, self.kind, self.log))
        return crc32(described.encode(errors="replace"))

    @cached_property
    def search(self) -> BoundedSearch:
        """Use this on a log's text, and `regex` only for its source and its groups' names."""
        return BoundedSearch(self.name, self.regex.pattern)

    def applies_to(self, log: str) -> bool:
        return self.log in ("", log) or (self.log, log) == ("negotiator", "match")

    def fields(self, message: str) -> dict[str, str] | None:
        """Its named groups, if the message fits."""
        if (found := self.search(message)) is None:
            return None
        return {name: value for name in self.regex.groupindex if (value := found[name]) is not None}

    def event(
        self, at: Origin, fields: dict[str, str], job: str, schedd: str, log: str = ""
    ) -> e.Event | None:
        """`job` and `schedd` are what the log itself knows of the line."""
        host, kind = at[1].lower(), self.kind
        machine = fields.get("machine", "").rpartition("@")[2].lower()
        if kind in ("job", "key"):
            job, schedd = fields.get("job", job), fields.get("schedd", schedd)
        numbers = _JOB_ID.fullmatch(job)
        job, schedd = f"{int(numbers[1])}.{int(numbers[2])}" if numbers else "", schedd.lower()
        if kind == "job":
            return e.NotedEvent(*at, self.name, "job", job, fields, schedd) if job else None
        if kind == "key":
            fields = fields | {"machine": machine} if machine else fields
            if not job:
                return e.HostLineEvent(*at, self.name, fields, None)
            # A submit host's log does not tell where the job ran.
            machine = machine or ("" if log else host)
            return e.JobLineEvent(*at, self.name, fields, None, job, schedd, kind, machine, log)
        subject = (machine or host) if kind == "machine" else ""
        if job and log == "events":  # Its other event logs may have the same line.
            return e.JobLineEvent(*at, self.name, fields, None, job, schedd, kind, subject, log)
        return e.NotedEvent(*at, self.name, kind, subject, fields)
