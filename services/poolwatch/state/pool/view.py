"""Builds the view of the pool that detectors get."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from types import MappingProxyType

from msgspec.structs import replace

from poolwatch.model.evidence import in_order
from poolwatch.model.idle import MOST_SKEW, IdleSlots, MachineUse, Poll
from poolwatch.model.ids import is_address
from poolwatch.model.pool import Cluster, Negotiator, Pause, Pool, TroubledJob, WaitingJob
from poolwatch.model.waits import Stretch
from poolwatch.model.watermarks import HostWatermark
from poolwatch.state.notes import notes_view
from poolwatch.state.pool import rows, updates
from poolwatch.state.pool.collectors import collectors_view
from poolwatch.state.pool.outcomes import Sums, clusters_view, removals_view


def pool_view(
    name: str,
    now: datetime,
    state: Iterable[tuple[str, rows.PoolRow]],
    watermarks: Mapping[str, HostWatermark],
    arrived: float,
) -> Pool:
    """`arrived` is when the partition's latest record was stored."""
    collectors: dict[str, rows.CollectorRow] = {}
    uses: dict[str, MachineUse] = {}
    clusters: dict[tuple[str, str], Cluster] = {}
    renewed: dict[tuple[str, str], datetime] = {}
    waiting, troubled, negotiators = list[WaitingJob](), list[TroubledJob](), list[Negotiator]()
    polls, general = list[Poll](), rows.GeneralRow()
    stretches: list[Stretch] = []
    sums: dict[str, list[Sums]] = {"day": [], "batch": [], "minute": []}
    for key, row in state:
        kind, _, subject = key.partition("/")
        if type(row) is rows.UseRow:
            uses[subject] = row.use
        elif type(row) is rows.TroubleRow:
            troubled.append(row.job)
        elif type(row) is rows.WaitingRow:
            waiting.append(row.job)
        elif type(row) is rows.ClusterRow:
            schedd, _, cluster = subject.rpartition("/")
            if row.cluster.successes:
                clusters[schedd, cluster] = row.cluster
            if row.since:
                renewed[schedd, cluster] = row.since
        elif type(row) is rows.NegotiatorRow and row.cycle:
            negotiators.append(_negotiator(subject, row, watermarks.get(subject)))
        elif type(row) is rows.CollectorRow:
            collectors[subject] = row
        elif type(row) is rows.PollRow:
            polls = row.polls
        elif type(row) is rows.GeneralRow:
            general = row
        elif type(row) is rows.SumsRow:
            sums[kind].append(row.sums)
        elif type(row) is rows.StretchRow:
            stretches += (_stretch(s, now, watermarks.get(s.host)) for s in row.stretches)
    stretches.sort(key=lambda stretch: (stretch.first.time, stretch.name, in_order(stretch.last)))
    if renewed:
        # How a new cluster fares says nothing of the failures of an old one of the same number.
        troubled = [
            replace(job, failures=updates.split_trouble(job, renewed[job.cluster])[1].failures)
            if job.cluster in renewed
            else job
            for job in troubled
        ]
    names: dict[str, str] = {}
    if any(row.misses for row in collectors.values()) or any(is_address(j.schedd) for j in waiting):
        names = {address: host for host in sorted(uses) for address in uses[host].addresses}
        # Old versions log only a schedd's address.
        renamed = (replace(job, schedd=names.get(job.schedd, job.schedd)) for job in waiting)
        waiting = list({(job.schedd, job.id): job for job in renamed}.values())
    return Pool(
        name,
        now,
        IdleSlots(uses.items(), polls),
        tuple(sorted(negotiators, key=lambda negotiator: negotiator.host)),
        tuple(sorted(waiting, key=lambda job: (job.schedd, job.id))),
        tuple(sorted(troubled, key=lambda job: (job.schedd, job.id))),
        MappingProxyType(clusters),
        tuple(general.run_time[hour] for hour in sorted(general.run_time)),
        notes_view(general.notes),
        failing=clusters_view(sums["batch"]),
        removals=removals_view(sums["minute"]),
        limits=tuple(stretch for stretch in stretches if stretch.kind != "flocking"),
        flocking=tuple(stretch for stretch in stretches if stretch.kind == "flocking"),
        collectors=collectors_view(collectors, names, watermarks, arrived),
    )


def _stretch(stretch: Stretch, now: datetime, watermark: HostWatermark | None) -> Stretch:
    """It ends by its own host's clock, or by the pool's if that host has fallen silent."""
    reached = max(watermark.time, now - MOST_SKEW) if watermark else now
    return replace(stretch, ongoing=reached < stretch.over)


def _negotiator(host: str, row: rows.NegotiatorRow, watermark: HostWatermark | None) -> Negotiator:
    assert row.cycle
    # While a backlog is read, the negotiator's own log may simply not have been reached yet.
    last = min(watermark.logged, watermark.time) if watermark and watermark.logged else None
    logged = [time for time in row.host_logged if watermark and time <= watermark.time]
    return Negotiator(
        host,
        (*row.pauses, Pause(row.cycle, None, row.usual_gap())),
        (*logged, last) if last else tuple(logged),
        tuple(row.exits),
        tuple(row.ad_expiries),
        watermark.logs if watermark else (),
        tuple(row.aborted),
        tuple(row.waited),
    )
