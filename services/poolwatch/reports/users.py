"""One owner's story: their jobs, what held them up, the time lost, and who must act."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta

from msgspec import Struct

from poolwatch.model.causes import EVICTION_CAUSES, LOSS_CAUSES
from poolwatch.model.ids import is_user
from poolwatch.model.span import Span
from poolwatch.model.subjects import Subject
from poolwatch.model.words import duration, listed, plural
from poolwatch.reports import public
from poolwatch.reports.job_search import JobSearch
from poolwatch.reports.lost_time import lost_rows
from poolwatch.reports.outcomes import with_queue
from poolwatch.reports.partitions import Stages
from poolwatch.reports.queries import FindingQuery
from poolwatch.reports.responsibility import for_group, for_incident

_MOST_SETBACKS = 20
_ORDER = ("owner", "site", "unknown", "nobody")
_OTHERWISE_LOST = {
    "evicted": "evicted",
    "held": "held",
    "lost": "lost with no eviction",
    "exception": "ended by an error of the shadow or starter",
}


class UserQuery(Struct):
    name: str
    span: Span
    bounded: bool = True

    def findings(self) -> FindingQuery:
        since, until = self.span.since, self.span.until
        return FindingQuery(owner=self.name, since=since, until=until, limit=0, incidents=100)


class PartialUser(Struct):
    """What one process knows beside findings and outcomes."""

    queued: dict[str, int]
    is_whole: bool
    longest_idle: tuple[int, int, str] | None
    """The cluster, number and schedd of the first job that waits."""
    lost: dict[str, float]


def user_part(stages: Stages, asked: UserQuery) -> PartialUser:
    name = asked.name.lower().partition("@")[0]
    search = JobSearch(stages, name, asked.bounded, queued=True)
    jobs = [] if asked.span.until else [job for job in search if is_user(job.owner, asked.name)]
    idle = [
        (int(cluster), int(proc), job.schedd)
        for job in jobs
        for cluster, _, proc in [job.id.partition(".")]
        if job.state == "idle" and cluster.isdecimal() and proc.isdecimal()
    ]
    lost: dict[str, float] = {}
    for row in lost_rows(stages):
        day = (datetime.combine(row.day, clock, UTC) for clock in (time.min, time.max))
        if is_user(row.owner, asked.name) and asked.span.overlaps(*day):
            lost |= {key: lost.get(key, 0) + seconds for key, seconds in row.seconds.items()}
    states = Counter(str(job.state) for job in jobs)
    return PartialUser(dict(states), search.is_whole, min(idle, default=None), lost)


def first_idle_job(parts: Sequence[PartialUser]) -> Subject | None:
    first = min(filter(None, (part.longest_idle for part in parts)), default=None)
    return first and Subject("job", f"{first[0]}.{first[1]}", first[2])


def user_stories(
    asked: UserQuery, report: public.Report, parts: Sequence[PartialUser], idle: public.Stories
) -> public.Stories:
    """`idle` is the story of `first_idle_job`."""
    queued, lost = Counter[str](), Counter[str]()
    for part in parts:
        queued.update(part.queued)
        lost.update(part.lost)
    assert report.jobs
    jobs = with_queue(report.jobs, queued)
    if not (jobs.summary or report.incidents or lost):
        return public.Stories([], report.missing_partitions)
    setbacks = sorted(_setbacks(report), key=lambda setback: _ORDER.index(setback.who))
    total = sum(seconds for key, seconds in lost.items() if key.startswith("lost_seconds|"))
    summary = [f"{asked.name} has {jobs.summary}" if jobs.summary else ""]
    summary += ["More may be queued: only the latest were searched."] * (
        not all(part.is_whole for part in parts)
    )
    # The sums begin with the release that keeps them, and may lack an older incident.
    if total or not any(incident.lost_seconds for incident in report.incidents):
        summary.append(_lost_in_words(total, lost))
    is_unfinished = bool(jobs.waiting or jobs.held or jobs.without_status)
    summary.append(_verdict(asked.name, setbacks, is_unfinished or bool(report.blind_spots)))
    summary += [text for story in idle.stories for text in story.summary]
    summary += report.blind_spots
    if asked.span:
        summary.append(f"This is {asked.span}; jobs and time are summed by whole days in UTC.")
    if more := setbacks[_MOST_SETBACKS:]:
        summary.append(f"The list leaves out {plural(len(more), 'lesser setback')}.")
    story = public.Story(
        subject={"owner": asked.name},
        summary=list(filter(None, summary)),
        owner=asked.name,
        now=report.read_to,
        findings=[incident.examples[0] for incident in report.incidents[:_MOST_SETBACKS]],
        jobs=jobs,
        setbacks=setbacks[:_MOST_SETBACKS],
        lost_seconds=total,
    )
    return public.Stories([story], report.missing_partitions)


def _setbacks(report: public.Report) -> Iterator[public.Setback]:
    assert report.jobs
    groups = [group for group in report.jobs.groups if group.advice]
    for incident in report.incidents:
        worst = incident.examples[0]
        if any(_is_told_by(group, incident) for group in groups):
            continue  # The group has this owner's own count, where a surge has everybody's.
        who = for_incident(incident)
        state = "" if incident.state == "open" else " That has ended."
        # The remedy of a site's fault is no use to the owner, and may quote its configuration.
        advice = worst.advice if who == "owner" else ""
        has_ended = who != "owner" and incident.state != "open"
        yield public.Setback(who, incident.summary + state, advice, has_ended)
    for group in groups:
        who = for_group(group, report.incidents)
        names = [job["job"] for job in group.jobs[:3]]
        examples = f" See {listed(names)}." if names else ""
        again = "The machine was at fault, so submit them again." * (group.outcome == "failed")
        advice = again if who == "site" else group.advice
        yield public.Setback(who, group.summary + examples, advice, False)


def _is_told_by(group: public.JobGroup, incident: public.Incident) -> bool:
    if incident.detector == "removal_surge":
        return group.outcome == "removed" and group.cause == incident.cause
    has_groups = incident.detector in ("hold_loop", "hold_surge", "failing_jobs")
    return has_groups and incident.cause in (group.cause, group.after)


def _lost_in_words(total: float, lost: Counter[str]) -> str:
    if total < 1:
        return "No run time was lost to evictions, holds or restarts."
    parts: dict[str, float] = {}
    for outcome, words in _OTHERWISE_LOST.items():
        causes = {"evicted": EVICTION_CAUSES, "lost": LOSS_CAUSES}.get(outcome, {})
        known = {told: lost[f"cause_lost_seconds|{cause}"] for cause, told in causes.items()}
        parts |= known | {words: lost[f"lost_seconds|{outcome}"] - sum(known.values())}
    shares = [
        f"{duration(timedelta(seconds=seconds))} in runs {words}"
        for words, seconds in sorted(parts.items(), key=lambda part: -part[1])
        if seconds >= 1
    ]
    return f"{duration(timedelta(seconds=total))} of run time went to waste: {listed(shares, 4)}."


def _verdict(name: str, setbacks: list[public.Setback], in_doubt: bool) -> str:
    actors = {setback.who for setback in setbacks if not setback.ended}
    told = []
    if "owner" in actors:
        told.append(f"{name} must act" + (", and so must the site." if "site" in actors else "."))
    elif "site" in actors:
        told.append("The site must act." + " The jobs need no change." * ("unknown" not in actors))
    if "unknown" in actors:
        told.append(f"For {'the rest' if told else 'this'}, the logs do not show who must act.")
    if told or in_doubt:
        return " ".join(told)
    return "What held the jobs up needs no action now." if setbacks else "Nothing held them up."
