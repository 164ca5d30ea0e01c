"""Log lines that plugins ask for."""

import re
from dataclasses import dataclass

from poolwatch.model.events import NotedEvent, Origin, SubjectKind


@dataclass(frozen=True)
class LinePattern:
    name: str
    regex: re.Pattern[str]
    kind: SubjectKind
    log: str = ""

    def note(self, at: Origin, message: str, job: str, schedd: str) -> NotedEvent | None:
        """The note for a message that fits. `job` and `schedd` are what the log itself knows."""
        found = self.regex.search(message)
        if not found:
            return None
        fields = {name: value for name, value in found.groupdict().items() if value is not None}
        if self.kind == "machine":
            subject = (fields.get("machine") or at[1]).rpartition("@")[2].lower()
            return NotedEvent(*at, self.name, "machine", subject, fields)
        if self.kind == "pool":
            return NotedEvent(*at, self.name, "pool", "", fields)
        job = fields.get("job", job)
        if not re.fullmatch(r"\d{1,10}\.\d{1,10}", job):
            return None
        job = ".".join(str(int(number)) for number in job.split("."))
        return NotedEvent(*at, self.name, "job", job, fields, fields.get("schedd", schedd).lower())
