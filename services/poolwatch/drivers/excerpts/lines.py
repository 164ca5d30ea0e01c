"""What single lines say that no detector makes a finding of."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from poolwatch.files.pastes import Paste
from poolwatch.model import events as e
from poolwatch.model.causes import CAUSES
from poolwatch.model.idle import MOST_SKEW
from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.words import listed, plural, times
from poolwatch.redaction import redact
from poolwatch.reports import public
from poolwatch.reports.knobs import Knobs
from poolwatch.state.machines.slots import parent_of

_MOST_JOBS = 3
# A row of condor_status. A partitionable slot with nothing left shows no memory.
_FREE_SLOT = re.compile(r"\s*([\w.@-]+)\s.*\bUnclaimed +Idle +[\d.]+ +[1-9]")
_REMEDIES = {
    "machine_rank": "A machine's RANK preempts whatever PREEMPT and PREEMPTION_REQUIREMENTS say. "
    "Make RANK flat, or give jobs time with MAXJOBRETIREMENTTIME.",
    "user_priority": "PREEMPTION_REQUIREMENTS allowed it, and MAXJOBRETIREMENTTIME delays it.",
    "preempt_policy": "`condor_config_val -startd -name HOST PREEMPT` shows the expression.",
}


def rejections(
    events: list[e.Event], findings: Sequence[public.Finding], pastes: Sequence[Paste], knobs: Knobs
) -> Iterator[public.Observation]:
    by_job: dict[str, list[e.RejectedEvent]] = defaultdict(list)
    for event in events:
        if isinstance(event, e.RejectedEvent):
            by_job[event.job].append(event)
        elif isinstance(event, e.MatchedEvent):
            by_job.pop(event.job, None)
    for event in events:
        # A rejection stands for a group of like jobs, and the one that it names may have moved on.
        if isinstance(event, e.RunStartedEvent | e.RunEndedEvent | e.JobRemovedEvent):
            rejected = by_job.get(event.job, [])
            is_done = getattr(event, "outcome", "") == "completed"
            if rejected and (is_done or event.time >= rejected[-1].time):
                del by_job[event.job]
    for finding in findings:
        if finding.detector == "unmatched_job":
            by_job.pop(finding.subject["job"], None)
    for job, rejected in list(by_job.items())[:_MOST_JOBS]:
        last, idle = rejected[-1], _idle_slots(events, rejected[-1])
        names = [_slot_name(line) for line in idle]
        rows = (_FREE_SLOT.match(line.text) for paste in pastes for line in paste.others)
        names += [redact(row[1]) for row in rows if row]
        summary = f'The negotiator rejected job {job} {times(len(rejected))}: "{last.reason}".'
        if names:
            summary += (
                f" {listed(names)} {'were' if len(set(names)) > 1 else 'was'} last seen idle."
            )
        if (others := len(by_job) - _MOST_JOBS) > 0 and job == list(by_job)[_MOST_JOBS - 1]:
            summary += f" It rejected {plural(others, 'more job')}."
        yield public.Observation(
            topic="unmatched_job",
            summary=summary,
            advice=_on_rejection(last, bool(names), knobs.get("", {}).get("START", "")),
            evidence=[public.Quote.of(line.quote()) for line in (*idle[:2], last)],
        )


def _idle_slots(events: list[e.Event], rejected: e.RejectedEvent) -> list[e.SlotChangedEvent]:
    """The lines that left a slot unclaimed, where no line says that it was taken near that time."""
    last: dict[tuple[str, str], e.SlotChangedEvent] = {}
    taken = set()
    for event in events:
        near = event.time <= rejected.time + MOST_SKEW
        if isinstance(event, e.SlotChangedEvent) and event.state and near:
            last[event.host.lower(), event.slot] = event
        elif isinstance(event, e.MatchedEvent) and near and rejected.cycle <= event.time:
            taken.add((event.machine.partition(".")[0], event.slot))
    parents = {(host, parent_of(slot)) for host, slot in last if parent_of(slot) != slot}
    return [
        line
        for (host, slot), line in last.items()
        if line.state == "Unclaimed"
        and (host, slot) not in parents
        and not any(
            slot == theirs and (host.startswith(UNKNOWN_HOST) or host.partition(".")[0] == machine)
            for machine, theirs in taken
        )
    ]


def _on_rejection(rejected: e.RejectedEvent, beside_idle: bool, start: str) -> str:
    analyse = f"`condor_q -better-analyze {rejected.job}`"
    if not rejected.reason.startswith("no match"):
        return f"That is a limit or a policy at work, and may be meant. {analyse} says more."
    suspect = f" START = {start} is a suspect, but logs cannot prove it." if start else ""
    why = (
        "Either the job's Requirements or that slot's START is false, or the collector's ad of "
        "the slot was missing or out of date."
        if beside_idle
        else "That is routine while the slots that fit are busy, and nothing here shows an idle "
        "one. Otherwise the job's Requirements or the slots' START is false."
    )
    return (
        f"{why}{suspect} To settle it, run {analyse}, or give poolwatch the output of `condor_q "
        "-json` and `condor_status -json`."
        + " `condor_status -direct HOST` shows whether the collector is behind."
        * beside_idle
    )


def lone_lines(
    events: list[e.Event], told: set[tuple[str, int]], findings: Sequence[public.Finding]
) -> Iterator[public.Observation]:
    """Trouble whose beginning or end the excerpt lacks."""
    alike: dict[tuple[str, str, str], list[e.Event]] = defaultdict(list)
    last_of_job = {x.job: x for x in events if isinstance(x, e.JobEvent)}
    for event in events:
        is_last = isinstance(event, e.JobEvent) and last_of_job[event.job] is event
        if said := _meaning(event, is_last):
            alike[said].append(event)
    causes = {finding.cause for finding in findings}
    for (topic, summary, advice), found in alike.items():
        is_told = any((x.file, x.offset) in told or getattr(x, "what", 0) in causes for x in found)
        if not is_told:
            yield public.Observation(
                topic=topic,
                summary=summary + (f" It is there {times(len(found))}." if found[1:] else ""),
                advice=advice,
                evidence=[public.Quote.of(event.quote()) for event in found[-2:]],
            )


def _meaning(event: e.Event, is_last: bool) -> tuple[str, str, str] | None:
    host = "the machine" if event.host.startswith(UNKNOWN_HOST) else event.host
    match event:
        case e.SlotSignalledEvent(what=what) if what in _REMEDIES:
            return (
                "eviction_loop",
                f"The job on {_slot_name(event)} was to be {CAUSES['evicted'][what]}.",
                f"{_REMEDIES[what]} The StartLog from the last `Remote job ID` to `starter exited` "
                "says which job it was, and whether it finished first.",
            )
        case e.MatchedEvent(victim=victim) if victim:
            return (
                "eviction_loop",
                f"The negotiator gave a busy slot of {event.machine} to job {event.job}.",
                f"The StartLog of {event.machine} says whether by RANK or by user priority.",
            )
        case e.UpdateFailedEvent():
            return (
                "stale_ad",
                f"The {event.daemon.lower()} on {host} could not send its ad to the collector.",
                "After three in a row the ad expires. The CollectorLog of that time says whether "
                "the collector was up, and whether it refused.",
            )
        case e.RunEndedEvent(outcome="lost") | e.RunDisturbedEvent(what="disconnected") if is_last:
            return (
                "job_restart",
                f"The submit host lost touch with job {event.job}.",
                "Unless it reconnects within its lease, the job starts over. The machine's "
                "StartLog and StarterLog of that time say whether it was up.",
            )
        case e.RunEndedEvent() if event.source.endswith(".grep"):
            return (
                "job_restart",
                f"Job {event.job} started again, and grep has left out what ended the run before.",
                "Give the job's whole log.",
            )
        case e.StarterFailedEvent():
            return (
                "shadow_exception_loop",
                f"The starter on {host} could not start job {event.job}.",
                "The job's own log says what became of it.",
            )
    return None


def _slot_name(event: e.SlotChangedEvent | e.SlotSignalledEvent) -> str:
    return event.slot if event.host.startswith(UNKNOWN_HOST) else f"{event.slot}@{event.host}"
