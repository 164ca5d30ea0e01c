"""One job's or one machine's story, from what the stages keep."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from msgspec import Struct

from poolwatch.engine.stage import Stage
from poolwatch.model.evidence import Evidence, in_order
from poolwatch.model.findings import StoredFinding
from poolwatch.model.ids import is_address, is_called, may_be_one_host
from poolwatch.model.job import Job, Run
from poolwatch.model.keys import ROW_PREFIX
from poolwatch.model.pool import Pool
from poolwatch.model.span import Span
from poolwatch.model.subjects import Subject
from poolwatch.model.words import when
from poolwatch.reports import public
from poolwatch.reports.job_search import JobSearch
from poolwatch.reports.knobs import Knobs
from poolwatch.reports.lookups import Related, RelatedQuery, look_up, pool_of
from poolwatch.reports.narrative import ending, of_job, of_job_runs, of_machine, of_reuse, of_waits
from poolwatch.reports.overruled import of_untrue_line
from poolwatch.reports.partitions import Stages, place_name
from poolwatch.reports.policy import Policy
from poolwatch.reports.report import Presenter, related_query
from poolwatch.reports.schedds import note_schedd_down, schedds_down
from poolwatch.reports.unnamed import in_words
from poolwatch.reports.why_idle import Waits, of_unknown_job, waits_near, why_idle
from poolwatch.state.jobs.view import job_views
from poolwatch.state.machines.addresses import holders_during
from poolwatch.state.machines.machine import MachineState
from poolwatch.state.machines.slots import SlotState
from poolwatch.state.machines.view import machine_view
from poolwatch.storage.store import unpack_finding

_MOST_RUNS = 200
_EVENT_HEAD = re.compile(r"\d{3} \([\d.]+\)")


class PartialStory(Struct):
    """What one partition knows of a subject."""

    story: public.Story
    lines: list[Evidence]
    findings: list[StoredFinding]
    group: str = ""
    """A job's accounting group."""


class PartialStories(Struct):
    parts: list[PartialStory]
    partitions: list[str]
    waits: Waits | None = None
    job_runs: list[public.JobRun] = []
    """On the machine that was asked for."""
    schedds_down: list[str] = []


class StoryReader:
    """What this process knows. Good for as long as the stages do not change."""

    def __init__(self, stages: Stages, bounded: bool = True) -> None:
        """Unless it is `bounded`, a search goes through every job, however long that takes."""
        self._stages, self._bounded = stages, bounded
        self._jobs: list[Job] = []

    def expect_many(self) -> None:
        """Reads the latest jobs once, in place of a search for each machine."""
        self._jobs = list(JobSearch(self._stages, "", bounded=True))

    def parts(self, subject: Subject) -> PartialStories:
        found: list[PartialStory] = []
        for stage in self._stages.values():
            if stage.name == "jobs" and subject.kind == "job":
                found += _job_parts(stage, subject.name)
            elif stage.name == "slots" and subject.kind == "machine":
                found += _machine_parts(stage, subject.name.lower())
            if stage.name == "slots":
                found += _findings_from_elsewhere(stage, subject, ROW_PREFIX)
            elif stage.name == "pool":
                found += _pool_parts(stage, self._pool if subject.kind == "job" else None, subject)
            found += _past_parts(stage, subject)
        if wanted := subject.schedd.lower():
            found = [c for c in found if is_called(c.story.subject.get("schedd", ""), wanted)]
        pool = self._pool if subject.kind == "job" else None
        waits = waits_near(subject.name, pool) if pool else None
        if waits and wanted:
            waits.waiters = [w for w in waits.waiters if may_be_one_host(w.schedd, wanted)]
        answer = PartialStories(found, [place_name(place) for place in self._stages], waits)
        if subject.kind == "job":
            answer.schedds_down = schedds_down(self._stages.values())
        if subject.kind == "machine":
            search = self._jobs or JobSearch(self._stages, subject.name, self._bounded)
            runs = sorted(_runs_on(subject.name, search), key=_by_start)
            answer.job_runs = runs[-_MOST_RUNS:] if self._bounded else runs
        return answer

    def stories(
        self,
        policy: Policy,
        subject: Subject,
        more: Sequence[PartialStory] = (),
        knobs: Knobs | None = None,
    ) -> public.Stories:
        answer = self.parts(subject)
        answer.parts += more
        related = look_up(self._stages, related_query_of([answer]), lambda: self._pool)
        return assemble([answer], [related], policy, (), knobs)

    def machines(self) -> list[str]:
        stages = [stage for stage in self._stages.values() if stage.name == "slots"]
        names = (name for stage in stages for name in stage.store.saved.rows)
        return sorted(name for name in names if not name.startswith(ROW_PREFIX))

    @cached_property
    def _pool(self) -> Pool | None:
        return pool_of(self._stages)


def related_query_of(answers: Sequence[PartialStories]) -> RelatedQuery:
    return related_query(r for answer in answers for part in answer.parts for r in part.findings)


def assemble(
    answers: Sequence[PartialStories],
    related: Sequence[Related],
    policy: Policy,
    expected: Iterable[str] = (),
    knobs: Knobs | None = None,
) -> public.Stories:
    presenter = Presenter(policy, related_query_of(answers), related, knobs)
    parts = [part for answer in answers for part in answer.parts]
    parts.sort(key=lambda part: not part.story.state)
    stories: dict[tuple[str, ...], public.Story] = {}
    lines: dict[tuple[str, ...], list[Evidence]] = {}
    groups: dict[tuple[str, ...], str] = {}
    changed: dict[tuple[str, ...], datetime | None] = {}
    for part in parts:
        key = _key_for(part.story, stories)
        story = stories.setdefault(key, part.story)
        if story is not part.story:
            story.summary += part.story.summary
            story.owner = story.owner or part.story.owner
        findings = [r for r in part.findings if r.header.detector not in policy.hidden]
        story.findings += [presenter.finding(finding) for finding in findings]
        lines.setdefault(key, []).extend([*part.lines, *(x for r in findings for x in r.evidence)])
        groups[key] = groups.get(key) or part.group
        if part.story.state:
            changed[key] = max((line.time for line in part.lines), default=None)
    _add_job_runs(stories, answers)
    waits = next((answer.waits for answer in answers if answer.waits), Waits())
    down = {schedd for answer in answers for schedd in answer.schedds_down}
    for key, story in stories.items():
        if story.subject.get("schedd") in down and story.state in ("idle", "running"):
            note_schedd_down(story)
        elif job := story.subject.get("job"):
            # With no submit host's log, only the negotiator can show that it still waits.
            unsettled = story.state in ("", "unknown") and any(w.job == job for w in waits.waiters)
            if story.state == "idle" or unsettled:
                schedd = story.subject.get("schedd", "")
                story.summary += why_idle(
                    waits, job, schedd, story.owner, groups[key], changed.get(key)
                )
        if (machine := story.subject.get("machine")) in policy.retired:
            story.state, since = "retired", when(policy.retirements[machine].created)
            story.summary.append(f"It was retired at {since}, and is not missed until it is back.")
        said = [finding.summary for finding in story.findings]
        told = [in_words(text, story.subject.get("schedd", "")) for text in story.summary]
        story.summary = [text for text in told if not any(text in s for s in said)]
        story.timeline = [public.Quote.of(line) for line in _once(lines.get(key, []))]
    if not stories:
        for schedd, summary in of_unknown_job(waits).items():
            named = {"job": waits.job, "schedd": schedd}
            stories[waits.job, schedd] = public.Story(subject=named, summary=summary)
    answered = {name for answer in answers for name in answer.partitions}
    return public.Stories(
        [stories[key] for key in sorted(stories)],
        [name for name in expected if name not in answered],
    )


def within(told: public.Stories, span: Span) -> public.Stories:
    """Keeps what overlaps the span. Summaries go on telling of all that is known."""
    for story in told.stories if span else ():
        if "owner" in story.subject:
            continue
        runs = [run for run in story.runs if span.overlaps(run.started, run.ended or story.now)]
        story.earlier_runs += story.runs.index(runs[0]) if runs else len(story.runs)
        story.runs = runs
        story.job_runs = [j for j in story.job_runs if span.overlaps(j.run.started, j.run.ended)]
        story.absences = [a for a in story.absences if span.overlaps(a.since, a.until or story.now)]
        story.timeline = [line for line in story.timeline if span.overlaps(line.time, line.time)]
        story.findings = [
            found
            for found in story.findings
            if span.overlaps(
                found.first_seen, story.now if found.state == "open" else found.last_seen
            )
        ]
        story.summary.append(f"What follows is only {span}.")
    return told


def _add_job_runs(
    stories: dict[tuple[str, ...], public.Story], answers: Sequence[PartialStories]
) -> None:
    by_machine: dict[str, list[public.JobRun]] = {}
    for each in sorted((each for answer in answers for each in answer.job_runs), key=_by_start):
        name = each.run.machine
        alike = [key[0] for key in stories if is_called(key[0], name) or is_called(name, key[0])]
        by_machine.setdefault(alike[0] if len(alike) == 1 else name, []).append(each)
    for machine, runs in by_machine.items():
        story = stories.setdefault((machine,), public.Story(subject={"machine": machine}))
        story.job_runs = runs
        story.summary.append(of_job_runs(runs))
        for slot in story.slots:
            # The startd knows a schedd only by its address, unless it has logged the name.
            schedds = {
                j.schedd for j in runs if j.job == slot.job and j.run.slot in ("", slot.name)
            }
            slot.schedd = schedds.pop() if len(schedds) == 1 else slot.schedd


def _runs_on(machine: str, jobs: Iterable[Job]) -> Iterable[public.JobRun]:
    for job in jobs:
        for run in job.runs:
            if is_called(run.machine, machine):
                told = _story_run(run, job.now - run.started)
                yield public.JobRun(job.id, job.schedd, job.owner, told)


def _by_start(each: public.JobRun) -> tuple[datetime, str, str]:
    return each.run.started, each.schedd, each.job


def _past_parts(stage: Stage, subject: Subject) -> Iterable[PartialStory]:
    saved = stage.store.saved
    for name, past in saved.past.items():
        about = past.header.subject
        if name not in saved.headers and is_called(about.get(subject.kind, ""), subject.name):
            named = {key: about[key] for key in (subject.kind, "schedd") if key in about}
            yield PartialStory(public.Story(subject=named), [], [unpack_finding(past)])


def _key_for(story: public.Story, known: dict[tuple[str, ...], public.Story]) -> tuple[str, ...]:
    """Old negotiators give only the schedd's address, which one job of that number must be."""
    schedd = story.subject.get("schedd")
    if schedd is not None and not story.state and len(known) == 1:
        ((key, only),) = known.items()
        if is_address(schedd) or may_be_one_host(schedd, only.subject["schedd"]):
            return key
    return tuple(story.subject.values())


def _once(lines: list[Evidence]) -> list[Evidence]:
    """In order, and without the EventLog's copy of each event in a job's own log."""
    kept: dict[tuple[object, ...], Evidence] = {}
    repeats = Counter[tuple[object, ...]]()
    for _, line in sorted({in_order(line): line for line in lines}.items()):
        place: tuple[object, ...] = line.file, line.offset
        if event := _EVENT_HEAD.match(line.text):
            # One log may have an event twice in a second, and then both count.
            same = event[0], line.host, line.time.replace(microsecond=0)
            repeats[same, line.file] += 1
            place = same, repeats[same, line.file]
        kept.setdefault((line.host, line.time.replace(microsecond=0), *place), line)
    return list(kept.values())


def _job_parts(stage: Stage, job: str) -> Iterable[PartialStory]:
    number, findings = stage.store.saved_state(job), stage.findings(job)
    for view in job_views(job, number, stage.store.saved.watermarks) if number else ():
        assert number
        queued = number.queues.get(view.schedd)
        logs = queued.logs.values() if queued else ()
        lines = [line for run in view.runs for line in run.evidence]
        lines += [line for log in logs for line in (*log.other_lines, *(h.line for h in log.holds))]
        lines += [note.line for notes in view.notes.values() for note in notes]
        story = public.Story(
            subject={"job": job, "schedd": view.schedd},
            summary=of_job(view, known_to_schedd=queued is not None),
            state=view.state if queued else "unknown",
            owner=view.owner,
            now=view.now,
            runs=[_story_run(run, view.now - run.started) for run in view.runs],
            earlier_runs=sum(view.totals.runs.values()) - sum(bool(run.ended) for run in view.runs),
        )
        if queued and (earlier := sum(job.schedd == view.schedd for job in number.earlier)):
            story.summary.append(of_reuse(earlier, queued.submitted))
        story.summary += map(of_untrue_line, ((queued and queued.overruled) or {}).values())
        yield PartialStory(
            story,
            lines,
            [r for r in findings if r.header.subject["schedd"] == view.schedd],
            view.accounting_group,
        )


def _story_run(run: Run, so_far: timedelta) -> public.StoryRun:
    return public.StoryRun(
        run.started,
        run.ended,
        max((run.duration if run.ended else so_far).total_seconds(), 0),
        run.machine,
        run.slot,
        run.outcome,
        run.cause,
        run.reason,
        run.exit_code,
        run.signal,
        ending(run.outcome, run.cause, run.exit_code, run.signal),
    )


def _machine_parts(stage: Stage, name: str) -> Iterable[PartialStory]:
    for key in [key for key in stage.store.saved.rows if is_called(key, name)]:
        state = stage.store.saved_state(key)
        assert state
        view = machine_view(key, state, stage.store.saved.watermarks)
        occurrences = [*view.policy_errors, *view.refusals, *state.update_errors]
        occurrences += [note for notes in view.notes.values() for note in notes]
        story = public.Story(
            subject={"machine": key},
            summary=of_machine(
                view, holders_during(state.holders, view.now, view.now), state.clock_offset()
            ),
            state="missing" if any(d.returned is None for d in view.dropouts) else "present",
            now=view.now,
            absences=[
                public.Absence(d.time, d.returned, list(d.daemons), len(d.ads))
                for d in view.dropouts
            ],
            slots=[
                public.StorySlot(name, at.state, at.activity, at.since, *_job_on(at, state))
                for slots in state.all_slots()
                for name, at in slots.slots.items()
            ],
        )
        lines = [*state.timeline, *(item.line for item in occurrences)]
        yield PartialStory(story, lines, stage.findings(key))


def _job_on(slot: SlotState, machine: MachineState) -> tuple[str, str]:
    job = slot.slot_job
    return (job.job, machine.submitters.get(job.address, "")) if job else ("", "")


def _pool_parts(stage: Stage, view: Pool | None, subject: Subject) -> Iterable[PartialStory]:
    name = subject.name.lower()
    for job in view.waiting if view else ():
        if view and job.id == name:
            story = public.Story(
                subject={"job": job.id, "schedd": job.schedd},
                summary=of_waits(job, view.idle),
                owner=job.owner,
            )
            lines = [x for wait in job.waits for x in (wait.first, wait.last, wait.matched) if x]
            yield PartialStory(story, lines, [])
    yield from _findings_from_elsewhere(stage, subject)


def _findings_from_elsewhere(
    stage: Stage, subject: Subject, prefix: str = ""
) -> Iterable[PartialStory]:
    """The findings that name the subject, in the rows whose keys start with `prefix`."""
    saved, name = stage.store.saved, subject.name.lower()
    keys = {
        key
        for header in saved.headers.values()
        if (key := saved.key_of_finding[header.id]).startswith(prefix)
        and is_called(header.subject.get(subject.kind, ""), name)
    }
    for finding in (finding for key in sorted(keys) for finding in stage.findings(key)):
        about = finding.header.subject
        if is_called(about.get(subject.kind, ""), name):
            named = {key: about[key] for key in (subject.kind, "schedd") if key in about}
            yield PartialStory(public.Story(subject=named), [], [finding])
