"""The schedds that are down, whose logs no longer say what their jobs are doing."""

from collections.abc import Iterable

from poolwatch.engine.stage import Stage
from poolwatch.model.findings import FindingHeader
from poolwatch.reports import public


def schedds_down(stages: Iterable[Stage]) -> list[str]:
    return sorted(
        {
            header.subject["machine"]
            for stage in stages
            if stage.name == "slots"
            for header in stage.store.saved.headers.values()
            if _says_down(header)
        }
    )


def _says_down(header: FindingHeader) -> bool:
    if header.detector == "schedd_unreachable":
        return header.open and header.cause in ("stopped", "unresponsive", "host_unreachable")
    return header.detector == "stale_ad" and header.open and header.severity == "critical"


def note_schedd_down(story: public.Story) -> None:
    """Rewrite the story of a job that had not ended when its schedd went."""
    job, schedd = story.subject["job"], story.subject["schedd"]
    whose = f" of {story.owner}" if story.owner else ""
    outlook = (
        "Its run is lost unless the schedd is back within the job's lease."
        if story.state == "running"
        else "It cannot start until the schedd is back."
    )
    story.summary[:1] = [
        f"Job {job}{whose} was last seen {story.state}, but its schedd on {schedd} is down.",
        outlook,
    ]
    for run in story.runs:
        if run.outcome == "running":
            run.ending = "unknown, as its schedd is down"
