"""What became of the jobs: the tally of a report, with each reason put into words."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.engine.context import WEEK
from poolwatch.engine.stage import Stage
from poolwatch.model import advice
from poolwatch.model.ids import is_user
from poolwatch.model.outcomes import SUCCESS, Example, JobEnding, Outcomes
from poolwatch.model.span import Span
from poolwatch.model.words import duration, listed, plural
from poolwatch.reports import public
from poolwatch.reports.schedds import schedds_down
from poolwatch.state.jobs.hold_reasons import limit_named
from poolwatch.state.pool.outcomes import added, job_order
from poolwatch.state.pool.rows import SumsRow

_DAY = 86400
_MOST_GROUPS, _MOST_JOBS, _MOST_NAMES = 100, 20, 10
_ORDER = ("held", "failed", "removed", "waiting", "completed")
_HEADROOM = 1.5
_UNITS = {"memory": "MB", "disk": "KB"}
_REMOVED = {
    "requested": "removed by request",
    "dag": "removed with the DAG",
    "policy": "removed by a policy",
    "replaced": "gone from the queue, with no event that says how",
    "unknown": "removed, for a reason that these logs do not give",
}
_PRONOUNS = ("around it", "around them"), (" its ", " their "), (" it ", " they ")


class OwnOutcomes(Struct):
    """Jobs of one schedd and owner."""

    schedd: str
    owner: str
    outcomes: Outcomes


class PartialTally(Struct):
    """What one process knows. Only the pool's owner has `sums`."""

    queued: dict[str, int] = {}
    sums: list[OwnOutcomes] = []
    since: datetime | None = None
    schedds_down: list[str] = []


def partial_tally(
    stages: Iterable[Stage], read_to: datetime | None, span: Span, owner: str
) -> PartialTally:
    """The queue is that of the present and of all owners, so a filter leaves it out."""
    tally = PartialTally()
    for stage in stages:
        tally.schedds_down += [] if span.until else schedds_down([stage])
        for state in () if span.until or owner else ("idle", "running", "held"):
            count = round(stage.store.saved.gauges.get(f"jobs|{state}", 0))
            tally.queued[state] = tally.queued.get(state, 0) + count
        if stage.name == "pool" and read_to:
            # Jobs that have ended are shown for as long as findings are, in whole days.
            first_day = int((read_to.timestamp() - stage.context.findings) // _DAY)
            if span or owner:
                oldest = int((read_to.timestamp() - max(4 * WEEK, stage.context.findings)) // _DAY)
                first_day = max(int(span.since.timestamp() // _DAY) if span.since else 0, oldest)
            tally.since = datetime.fromtimestamp(first_day * _DAY, UTC) if first_day > 0 else None
            tally.sums = [
                OwnOutcomes(row.sums.schedd, row.sums.owner, outcomes)
                for key, row in stage.store.unpacked()
                if isinstance(row, SumsRow) and key.startswith("day/")
                if not owner or is_user(row.sums.owner, owner)
                for outcomes in row.sums.outcomes
                for is_queued in [outcomes.ending.outcome in ("held", "waiting")]
                if row.sums.period >= first_day or is_queued
                if span.overlaps(outcomes.first, None if is_queued else outcomes.last)
            ]
    return tally


def job_tally(parts: Sequence[PartialTally]) -> public.Jobs:
    queued, counts = Counter[str](), Counter[str]()
    alike: dict[JobEnding, list[OwnOutcomes]] = {}
    for part in parts:
        queued.update(part.queued)
        for own in part.sums:
            counts[own.outcomes.ending.outcome] += own.outcomes.count
            alike.setdefault(own.outcomes.ending, []).append(own)
    alike.pop(SUCCESS, None)
    no_status = alike.pop(JobEnding("completed", "no_status"), [])
    groups = [_group(some) for some in alike.values()]
    groups.sort(
        key=lambda g: (
            g.outcome == "completed",
            not g.advice,
            _ORDER.index(g.outcome),
            -g.count,
            g.first_seen,
        )
    )
    jobs = public.Jobs(
        summary="",
        completed=counts["completed"],
        failed=counts["failed"],
        held=max(queued["held"], counts["held"]),
        removed=counts["removed"],
        waiting=queued["idle"],
        running=queued["running"],
        without_status=sum(own.outcomes.count for own in no_status),
        since=max(filter(None, (part.since for part in parts)), default=None),
        groups=groups[:_MOST_GROUPS],
        omitted_groups=len(groups[_MOST_GROUPS:]),
    )
    down = sorted(schedd for part in parts for schedd in part.schedds_down)
    return replace(jobs, summary=_summary(jobs, down))


def with_queue(jobs: public.Jobs, queued: Counter[str]) -> public.Jobs:
    """For a tally of one owner, whose queued jobs are counted apart."""
    held = max(jobs.held, queued["held"])
    jobs = replace(jobs, held=held, waiting=queued["idle"], running=queued["running"])
    return replace(jobs, summary=_summary(jobs))


def _summary(jobs: public.Jobs, schedds_down: Sequence[str] = ()) -> str:
    counts = {
        "completed": jobs.completed - jobs.without_status,
        "ended with an exit code that these logs do not give": jobs.without_status,
        "failed": jobs.failed,
        "held": jobs.held,
        "removed": jobs.removed,
        "waiting": jobs.waiting,
        "last seen running" if schedds_down else "running": jobs.running,
    }
    parts = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    if schedds_down and parts:
        parts += f". The schedd on {listed(schedds_down)} is down, and logs no more of its jobs"
    return f"{plural(sum(counts.values()), 'job')}: {parts}." if parts else ""


def _group(parts: list[OwnOutcomes]) -> public.JobGroup:
    whole, owners = added([own.outcomes for own in parts]), Counter[str]()
    for own in parts:
        owners[own.owner] += own.outcomes.count
    named = [(job, own.schedd) for own in parts for job in own.outcomes.jobs[:_MOST_JOBS]]
    named.sort(key=lambda item: (job_order(item[0]), item[1]))
    ending, example = whole.ending, whole.example or Example("", None)
    what, remedy = _explained(ending, example)
    for one, several in _PRONOUNS if whole.count > 1 else ():
        what = what.replace(one, several)
    need = _need(ending, example)
    if need:
        what += _use_in_words(need, example, whole.count)
        remedy = _raise_request(need, ending) or remedy
    return public.JobGroup(
        outcome=ending.outcome,
        cause=ending.cause,
        after=ending.after,
        count=whole.count,
        summary=f"{plural(whole.count, 'job')} {what}.",
        reason=example.hold.reason if example.hold else example.reason,
        advice=remedy,
        jobs=[{"job": job, "schedd": schedd} for job, schedd in named[:_MOST_JOBS]],
        owners={name: n for name, n in owners.most_common(_MOST_NAMES) if name},
        machines=dict(list(whole.machines.items())[:_MOST_NAMES]),
        first_seen=whole.first,
        last_seen=whole.last,
        need=need,
        evidence=[public.Quote.of(example.line)] if example.line else [],
    )


def _explained(ending: JobEnding, example: Example) -> tuple[str, str]:
    """What happened to the jobs, and what to change."""
    if ending.outcome == "failed":
        how, remedy = advice.for_failure(ending.cause, ending.detail, example.reason)
        return f"failed with {how}", remedy
    if ending.outcome == "waiting":
        how, remedy = advice.for_failure(ending.cause, ending.detail, example.reason)
        return f"waiting to be tried again after {how}", remedy
    lead = _REMOVED[ending.cause] if ending.outcome == "removed" else ending.outcome
    if hold := example.hold:
        if hold.deliberate:
            return f"held {'by request' if hold.cause == 'requested' else 'since submission'}", ""
        lead += {"removed": " while held", "completed": " after a hold"}.get(ending.outcome, "")
        return f"{lead}: {hold.meaning}" if hold.meaning else lead, hold.advice
    if ending.after:
        how, remedy = advice.for_failure(ending.after, ending.detail, example.reason)
        return f"{lead}, after {how}", "" if ending.outcome == "completed" else remedy
    if ending.outcome == "held":
        return lead, "`condor_q -hold` gives the reason."
    if ending.cause != "policy":
        return lead, ""
    limit = limit_named(example.reason)
    if limit == "run_time" and example.seconds:
        lead += f" after {duration(timedelta(seconds=example.seconds))} of running"
    return lead, advice.for_removal(example.reason, limit)


def _need(ending: JobEnding, example: Example) -> public.Need | None:
    used, reason = example.used, example.reason
    had = example.requested or example.allocated
    if example.hold:
        resource, reason = example.hold.cause, example.hold.reason
    elif (ending.cause, ending.detail) in (("signal", "9"), ("exit_code", "137")):
        # Far from its limit, on either side, that limit is not what killed it.
        limit = example.allocated or example.requested
        resource = "memory" if used and limit and 0.9 <= used / limit <= 1.1 else ""
    else:
        resource = limit_named(reason) if ending.cause == "policy" else ""
    if resource not in _UNITS or not (used or had):
        return None
    # A measure may be minutes old, so by itself it could suggest less than the job had.
    known = had is not None and not advice.is_fixed_limit(reason)
    wanted = max(used or 0, had or 0) * _HEADROOM
    step = 2 ** max(int(math.log2(wanted)) - 2, 0)
    return public.Need(
        resource=resource,
        unit=_UNITS[resource],
        used=used,
        requested=example.requested,
        allocated=example.allocated,
        suggested=math.ceil(wanted / step) * step if known else None,
    )


def _use_in_words(need: public.Need, example: Example, count: int) -> str:
    had = "asked for" if need.requested else "was given", need.requested or need.allocated
    amounts = [("was last measured at", need.used), had]
    facts = [f"{words} {amount:,} {need.unit}" for words, amount in amounts if amount]
    facts[0] += f" of {need.resource}"
    return f". {'It' if count == 1 else f'Job {example.job}'} {listed(facts)}"


def _raise_request(need: public.Need, ending: JobEnding) -> str:
    if need.suggested is None:
        return ""
    knob = f"request_{need.resource} = {need.suggested}{need.unit}"
    if ending.outcome == "completed":
        return f"Next time, set {knob} in the submit file."
    queued = (
        f" For jobs in the queue, run `condor_qedit JOB Request{need.resource.title()} "
        f"{need.suggested}` and `condor_release JOB`."
    )
    return (
        "That is its limit, so it was most likely killed for memory. "
        * (ending.outcome == "failed")
        + f"Set {knob} in the submit file. The job was stopped before it finished, so it may need "
        "more yet." + queued * (ending.outcome == "held")
    )
