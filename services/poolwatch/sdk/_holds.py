"""Holds that some other log than the job's own tells of."""

from poolwatch.model.events import JobHeldEvent
from poolwatch.model.evidence import Evidence
from poolwatch.model.job import Hold
from poolwatch.state.jobs.hold_reasons import classify


def hold_from(line: Evidence, reason: str) -> Hold:
    """What a hold's reason means, by its words alone."""
    at = (line.time, line.host, line.file, "", line.offset, line.text)
    return classify(JobHeldEvent(*at, "", "events", reason=reason))
