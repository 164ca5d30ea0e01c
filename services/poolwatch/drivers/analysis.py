"""Runs the engine over saved logs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from poolwatch.ads.joining import ADS
from poolwatch.ads.snapshots import Snapshot
from poolwatch.drivers.coverage import Coverage, unread
from poolwatch.drivers.dag_nodes import DagNodes
from poolwatch.drivers.excerpts.reader import ExcerptReader
from poolwatch.drivers.zones import MOST_NOTES, OddHost
from poolwatch.engine.pipeline import Pipeline
from poolwatch.files.first_look import NOT_A_LOG
from poolwatch.files.impostors import why_users
from poolwatch.files.listing import STANDARD_INPUT
from poolwatch.files.log_file import printable
from poolwatch.files.saved import SavedLogs, saved_logs
from poolwatch.files.snapshots import claim_skipped, saved_ads, with_ads
from poolwatch.model.errors import UserError
from poolwatch.model.events import Event, Watermark
from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.routing import POOL
from poolwatch.model.span import Span
from poolwatch.model.words import plural
from poolwatch.registry.plugins import Plugins
from poolwatch.reports import public
from poolwatch.reports.headline import set_headline
from poolwatch.reports.knobs import Knobs
from poolwatch.reports.overruled import overruled_in, overruled_notes
from poolwatch.reports.policy import Policy
from poolwatch.reports.queries import FindingQuery
from poolwatch.reports.report import local_report
from poolwatch.reports.shortfalls import shortfalls
from poolwatch.reports.waiting import waiting_groups
from poolwatch.settings.schema import Settings

Progress = Callable[[int, int], None]
"""Called with the bytes that have been read, and the bytes that there are."""

# Pool detectors must see each stretch of the logs before its details are dropped.
_REVIEW_EVERY, _LONGEST_UNSEEN = 300, 3600
_EVENTS_PER_ROW = 10
# Machines and keys are needed again and again, but most jobs are not.
_MOST_UNPACKED = {"jobs": 2000, "slots": 20_000}


@dataclass
class Analysis:
    plugins: Plugins
    pipeline: Pipeline
    input: public.Input
    knobs: Knobs
    ads: Snapshot
    blind_spots: list[str]
    excerpts: ExcerptReader
    nodes: DagNodes
    odd_hosts: dict[OddHost, str]
    """Each with the value of --timezone that would put it right."""

    def report(self, span: Span | None = None) -> public.Report:
        pool, policy = self.plugins.settings.pool, Policy(self.plugins)
        query = FindingQuery(since=span.since, until=span.until) if span else FindingQuery()
        report = local_report(pool, self.pipeline.stages, policy, query, self.knobs)
        report.input, report.blind_spots = self.input, self.blind_spots
        first, last = self.input.first, self.input.last
        if span and first and last and not span.overlaps(first, last):
            outside = f"These logs are {Span(first, last)}, and so tell nothing of that time."
            report.blind_spots = [*self.blind_spots, outside]
            report.input = msgspec.structs.replace(self.input, notes=[*self.input.notes, outside])
        if self.ads.jobs:
            report.waiting = waiting_groups(self.pipeline.stages)
        report.observations = self.nodes.observations(report.findings)
        self.excerpts.add_to(report, self.plugins, self.knobs)
        set_headline(report)
        return report


def analyse(
    paths: Sequence[str],
    plugins: Plugins,
    progress: Progress = lambda done, size: None,
    sift: Callable[[list[Event]], list[Event]] = lambda events: events,
    history: int | None = None,
    pipeline: Pipeline | None = None,
) -> Analysis:
    """`sift` sees each batch first. With `history`, that many runs are kept, and every job.

    If some host's times turn out to be hours off, the logs are read again with those put right.
    """
    analysis = _read(paths, plugins, plugins.settings, progress, sift, history, pipeline)
    # Neither standard input nor the caller's own pipeline can be used twice.
    if not analysis.odd_hosts or pipeline or STANDARD_INPUT in paths:
        return analysis
    odd_hosts, zones = (
        analysis.odd_hosts,
        [*plugins.settings.timezone, *analysis.odd_hosts.values()],
    )
    del analysis
    settings = msgspec.structs.replace(plugins.settings, timezone=zones)
    again = _read(paths, plugins, settings, progress, sift, history, None)
    again.input.notes[:0] = [host.note("they were moved to fit") for host in odd_hosts][:MOST_NOTES]
    return again


def _read(
    paths: Sequence[str],
    plugins: Plugins,
    settings: Settings,
    progress: Progress,
    sift: Callable[[list[Event]], list[Event]],
    history: int | None,
    pipeline: Pipeline | None,
) -> Analysis:
    context = plugins.context(keep_findings=True)
    if history:
        context = replace(context, history=history, every_line=True, finished_jobs=context.findings)
    with saved_logs(paths, settings, plugins.patterns) as logs:
        ads = saved_ads(logs)
        if ads.jobs:  # They come after the logs, and must find every job that those told of.
            context = replace(context, finished_jobs=context.findings)
        pipeline = pipeline or Pipeline(context)
        knobs, coverage = _read_configuration(logs), Coverage()
        excerpts, nodes = ExcerptReader(logs), DagNodes(logs)
        knobs = excerpts.with_pasted(knobs)
        now = reviewed = 0.0
        unseen = 0
        for events in excerpts.passing(with_ads(logs, ads)):
            coverage.observe(events)
            nodes.observe(events)
            # Ads may be weeks newer than the logs, and must not age what those told of.
            marks = [event for event in events if type(event) is Watermark and event.file != ADS]
            now = max([now, *(mark.time.timestamp() for mark in marks)])
            pipeline.feed(sift(events), now)
            unseen += len(events)
            # A review reads every row of the pool, so it waits until it has as much that is new.
            is_worth_it = unseen >= _EVENTS_PER_ROW * len(pipeline.stages[POOL].store.entries)
            if now - reviewed >= (_REVIEW_EVERY if is_worth_it else _LONGEST_UNSEEN):
                pipeline.review()
                reviewed, unseen = now, 0
            pipeline.pack(beyond=_MOST_UNPACKED)
            progress(logs.done, logs.size)
        pipeline.commit()
        too_few = shortfalls(plugins, pipeline.stages)
        untrue = overruled_notes(overruled_in([s.store.saved]) for s in pipeline.stages.values())
        read = coverage.describe(logs, plugins, [*untrue, *too_few, *ads.notes])
        odd_hosts = _with_choices(coverage.zones.odd_hosts(), logs, read.last)
        blind_spots = [*unread(logs, plugins), *untrue]
    _add_ad_files(read, ads)
    blind_spots += ["Some ads could not be used."] * bool(ads.notes)
    blind_spots += ["A plugin may have counted too few: see the notes."] * bool(too_few)
    if nameless := coverage.without_job:
        blind_spots.append(
            f"No job id is given in {plural(nameless, 'event')}; those are left out."
        )
        read.notes.append(blind_spots[-1])
    return Analysis(plugins, pipeline, read, knobs, ads, blind_spots, excerpts, nodes, odd_hosts)


def _with_choices(hosts: list[OddHost], logs: SavedLogs, at: datetime | None) -> dict[OddHost, str]:
    choices = {}
    for host in hosts:
        assumed = at.astimezone(logs.catalogue.zones.of(host.name)).utcoffset() if at else None
        if host.sure and assumed is not None and abs(assumed + host.ahead) < timedelta(days=1):
            choices[host] = host.choice(assumed)
    return choices


def _add_ad_files(read: public.Input, ads: Snapshot) -> None:
    hosts = {ad.source: ad.schedd for ad in ads.jobs}
    for file in ads.files:
        name, host = printable(file.table.name), hosts.get(file.source, "")
        read.files.append(public.FileRead(name, host, "ads", file.lines, 0, 0, ""))
    if ads.jobs and not read.first:
        read.notes.append(
            "Ads show only each job's present state and last run. Its log would show the runs "
            "before, and the daemons' logs any fault of the pool."
        )
    elif ads.slots and not read.first:
        read.notes.append(
            f"The ads show {ads.events[0].text}. To learn why a job waits, add the output of "
            "`condor_q -json`.",
        )


def _read_configuration(logs: SavedLogs) -> Knobs:
    """Dumps of `condor_config_val` that lie beside the logs, by the host of those logs."""
    if not any(skipped.reason == NOT_A_LOG for skipped in logs.catalogue.skipped.values()):
        return {}
    from poolwatch.config_check.reader import is_config, is_dump, knobs_in, read_file

    knobs: dict[str, dict[str, str]] = {}
    dumped: set[str] = set()
    for found in sorted(claim_skipped(logs.catalogue, is_config), key=why_users):
        beside = {
            h
            for h, files in logs.by_host.items()
            if any(f.at.folder == found.folder for f in files)
        }
        host = (
            beside.pop().lower()
            if len(beside) == 1
            else found.folders[-1].lower()
            if found.folders and not beside
            else ""
        )
        if (why := why_users(found)) and host in dumped:
            logs.catalogue.notes.append(
                f"{printable(found.name)} was not read: it {why}, and its host has another dump."
            )
            continue
        try:
            data = read_file(Path(found.path))
            knobs.setdefault("" if host == UNKNOWN_HOST else host, {}).update(
                knobs_in(data, Path(found.path).name)
            )
            dumped.update([host] if not why and is_dump(data) else [])
        except UserError as error:
            logs.catalogue.unreadable[found.shown] = str(error)
    return knobs
