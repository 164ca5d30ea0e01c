"""What an event makes of the waits, slot use, troubles and clusters that the pool's rows hold."""

from collections.abc import Mapping
from datetime import datetime
from itertools import pairwise
from operator import itemgetter

from msgspec.structs import replace

from poolwatch.model import events as e
from poolwatch.model.facts import JobTroubled
from poolwatch.model.history import BEGINNING
from poolwatch.model.idle import MOST_SKEW, MachineUse
from poolwatch.model.pool import Cluster, TroubledJob, Wait, WaitingJob
from poolwatch.state.pool.rows import MOST_UNSEEN, NEW_WAIT_AFTER

_MOST_LEAD = 4
_MACHINES_KEPT = 64
_STRETCHES_KEPT = 4


def rejected(job: WaitingJob, event: e.RejectedEvent) -> WaitingJob | None:
    """None if the job was already rejected or matched in this cycle."""
    line, waits = event.quote(), job.waits
    last = waits[-1] if waits else None
    if event.after_match or (last and last.cycles[-1] == event.cycle):
        return None
    if last is None or last.matched or abs(event.cycle - last.cycles[-1]) > NEW_WAIT_AFTER:
        # Short waits are routine, and must not push a long one out.
        kept = [wait for wait in waits if wait.total > 2][-MOST_UNSEEN:]
        waits = (*kept, Wait((event.cycle,), 1, line, line, event.reason))
    else:
        cycles = (*last.cycles[-MOST_UNSEEN:], event.cycle)
        # The reason changes with what else is going on, so one odd cycle must not decide it.
        lead = min(last.reason_lead + (1 if event.reason == last.reason else -1), _MOST_LEAD)
        reason = event.reason if lead < 0 else last.reason
        wait = Wait(cycles, last.total + 1, last.first, line, reason, reason_lead=max(lead, 0))
        waits = (*waits[:-1], wait)
    return replace(job, owner=event.owner, waits=waits, group=event.group)


def matched(job: WaitingJob, event: e.MatchedEvent) -> WaitingJob | None:
    if not job.waits or job.waits[-1].matched:
        return None
    ended = replace(job.waits[-1], matched=event.quote(), matched_machine=event.machine)
    return replace(job, waits=(*job.waits[:-1], ended))


def used(known: MachineUse | None, update: MachineUse) -> MachineUse:
    closed = [spell for use in (known, update) if use for spell in use.spells if spell.until]
    still_open = [spell for spell in update.spells if not spell.until]
    # A machine that keeps dropping out forgets the first times, which may explain a job's wait.
    first = update.absences[0].line.time if update.absences else BEGINNING
    before = known.absences if known else ()
    earlier = [gone for gone in before if gone.until and gone.line.time < first]
    return replace(
        update,
        spells=(*closed[-MOST_UNSEEN:], *still_open),
        absences=(*earlier, *update.absences),
    )


def news_in(known: MachineUse | None, update: MachineUse, time: datetime) -> datetime:
    """The earliest time at which the update says that something changed."""
    spells, absences = (known.spells, known.absences) if known else ((), ())
    still_open = {spell for spell in spells if not spell.until}
    times = [spell.until or spell.since for spell in update.spells if spell not in still_open]
    times += [gone.until or gone.line.time for gone in update.absences if gone not in absences]
    if known and known.offset != update.offset:
        # Its clock was misjudged, so each of its spells was at another time than was thought.
        times += [spell.since - MOST_SKEW for spell in spells]
    return min([time, *times])


def split_trouble(job: TroubledJob, time: datetime) -> tuple[TroubledJob, TroubledJob]:
    """What happened before that time, and what from then on."""
    early = replace(
        job,
        holds=tuple(hold for hold in job.holds if hold.time < time),
        failures=tuple(failure for failure in job.failures if failure.time < time),
    )
    return early, replace(
        job,
        holds=tuple(hold for hold in job.holds if hold.time >= time),
        failures=tuple(failure for failure in job.failures if failure.time >= time),
    )


def troubled(known: TroubledJob | None, fact: JobTroubled) -> TroubledJob:
    """The job's own stage keeps only its latest runs, so the first signs are kept here."""
    job, since = fact.trouble, fact.since
    if known is None or since is None:
        return job
    holds = {hold.cause: hold for hold in known.holds[::-1] if hold.time <= since}
    failures = {
        failure.machine: failure for failure in known.failures[::-1] if failure.time <= since
    }
    return replace(
        job,
        holds=(*(hold for hold in holds.values() if hold not in job.holds), *job.holds),
        failures=(
            *[old for old in failures.values() if old not in job.failures][:_MACHINES_KEPT],
            *job.failures,
        ),
    )


def with_success(
    known: Cluster, machine: str, started: datetime, suspects: Mapping[str, list[datetime]]
) -> Cluster:
    stretches = known.stretches
    others = [stretch for stretch in stretches if stretch[0] != machine]
    own = [stretch for stretch in stretches if stretch[0] == machine]
    if not any(since <= started <= until for _, since, until in own):
        own = sorted([*own, (machine, started, started)])
    if len(own) > _STRETCHES_KEPT:
        # The machine may have been broken in a gap with failures, or in a long one.
        failures = suspects.get(machine, ())
        gaps = [
            (sum(since < time < until for time in failures), until - since)
            for (_, _, since), (_, until, _) in pairwise(own)
        ]
        at = gaps.index(min(gaps))
        own[at : at + 2] = [(machine, own[at][1], own[at + 1][2])]
    if len(others) > _MACHINES_KEPT * 2:
        plain = [stretch for stretch in others if stretch[0] not in suspects]
        for stretch in sorted(plain, key=itemgetter(2, 0))[: -_MACHINES_KEPT * 2]:
            others.remove(stretch)
    return Cluster(known.successes + 1, (*others, *own))
