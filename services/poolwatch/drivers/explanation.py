"""One subject's story from saved logs, with every line that tells of it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from poolwatch.drivers.analysis import Progress, analyse
from poolwatch.engine.context import NEVER
from poolwatch.engine.pipeline import Pipeline
from poolwatch.model import events as e
from poolwatch.model.errors import UserError
from poolwatch.model.span import Span
from poolwatch.model.subjects import Subject
from poolwatch.model.words import listed, plural
from poolwatch.registry.plugins import Plugins
from poolwatch.reports import public, users
from poolwatch.reports.policy import Policy
from poolwatch.reports.report import local_report
from poolwatch.reports.stories import PartialStory, StoryReader

_RUNS_KEPT, _LINES_KEPT = 2000, 500
_MOST_MATCHES = 5000


def explain(
    subject: Subject, paths: Sequence[str], plugins: Plugins, progress: Progress
) -> public.Stories:
    matches: list[PartialStory] = []

    def only_this_job(events: list[e.Event]) -> list[e.Event]:
        for event in events:
            if (
                isinstance(event, e.MatchedEvent | e.RejectedEvent)
                and event.job == subject.name
                and event.schedd.startswith(subject.schedd.lower())
                and not (isinstance(event, e.RejectedEvent) and event.after_match)
                and len(matches) < _MOST_MATCHES
            ):
                story = public.Story(subject={"job": event.job, "schedd": event.schedd})
                matches.append(PartialStory(story, [event.quote()], []))
        return [x for x in events if not isinstance(x, e.JobEvent) or x.job == subject.name]

    if subject.kind == "job":
        analysis = analyse(paths, plugins, progress, only_this_job, _RUNS_KEPT)
    else:
        # Any job may have run on it, so none is dropped.
        context = replace(
            plugins.context(keep_findings=True), timeline=_LINES_KEPT, finished_jobs=NEVER
        )
        analysis = analyse(paths, plugins, progress, pipeline=Pipeline(context))
    told = StoryReader(analysis.pipeline.stages, bounded=False).stories(
        Policy(plugins), subject, matches, analysis.knobs
    )
    if not told.stories:
        hosts = listed(sorted({file.host for file in analysis.input.files}), 6)
        hint = (
            f"they are from {hosts}"
            if subject.kind == "machine"
            else "check the id, or add its own log"
        )
        raise UserError(f"these logs do not tell of {subject.kind} {subject.name}; {hint}")
    seen = analysis.report().observations if analysis.excerpts.is_pasted else []
    about = re.compile(rf"(?<![\w.]){re.escape(subject.name)}\b")
    for story in told.stories:
        story.summary += [
            f"{x.summary} {x.advice}".strip() for x in seen if about.search(x.summary)
        ]
        for ad in analysis.ads.jobs:
            if ad.job == subject.name and ad.starts > story.earlier_runs + len(story.runs):
                story.summary.insert(
                    1, f"Its ad counts {plural(ad.starts, 'start')}, which its log would tell of."
                )
        if not story.summary and story.timeline and not story.findings:
            story.summary.append("Only the negotiator's log tells of it. Add its submit host's.")
        story.summary += [
            note for note in analysis.input.notes if "--timezone" in note or " were not " in note
        ]
    return told


def explain_user(
    name: str, span: Span, paths: Sequence[str], plugins: Plugins, progress: Progress
) -> public.Stories:
    analysis, asked = analyse(paths, plugins, progress), users.UserQuery(name, span, bounded=False)
    stages, policy, pool = analysis.pipeline.stages, Policy(plugins), plugins.settings.pool
    parts = [users.user_part(stages, asked)]
    job = users.first_idle_job(parts)
    idle = StoryReader(stages).stories(policy, job) if job else public.Stories([])
    report = local_report(pool, stages, policy, asked.findings())
    report.blind_spots = analysis.blind_spots
    if not (told := users.user_stories(asked, report, parts, idle)).stories:
        raise UserError(
            f"these logs tell of no job of {name}{f' {span}' * bool(span)}; a job event log names "
            "no owner, so add the SchedLog or the output of `condor_q -json`"
        )
    return told
