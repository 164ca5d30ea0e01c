"""A table from saved logs."""

from collections.abc import Sequence

from poolwatch.drivers.analysis import Progress, analyse
from poolwatch.registry.plugins import Plugins
from poolwatch.reports import public, tables
from poolwatch.reports.job_table import JobShare, job_selection, job_table
from poolwatch.reports.listings import make_listings
from poolwatch.reports.machine_table import machine_part, machine_table
from poolwatch.reports.policy import Policy
from poolwatch.reports.queries import FindingQuery
from poolwatch.reports.report import local_report
from poolwatch.reports.slot_table import SlotPage, fetch_slots

Query = tables.SlotQuery | tables.MachineQuery | tables.JobQuery | FindingQuery


def saved_table(
    query: Query, paths: Sequence[str], plugins: Plugins, progress: Progress
) -> tables.Table | public.Report:
    """Slots and machines are as the logs leave them. No job is forgotten."""
    history = plugins.context().history if isinstance(query, tables.JobQuery) else None
    analysis = analyse(paths, plugins, progress, history=history)
    stages = analysis.pipeline.stages
    table: tables.Table
    if isinstance(query, FindingQuery):
        report = local_report(plugins.settings.pool, stages, Policy(plugins), query, analysis.knobs)
        report.input, report.blind_spots = analysis.input, analysis.blind_spots
        return report
    if isinstance(query, tables.JobQuery):
        make_listings(stages, "jobs", None)
        table = job_table(query, [job_selection(stages, JobShare(query))()])
    else:
        make_listings(stages, "slots", None)
        parts = [machine_part(stages, query, ())]
        if isinstance(query, tables.MachineQuery):
            table = machine_table(query, parts)
        else:
            page = SlotPage(query, parts)
            table = page.table([fetch_slots(stages, page.machines, ())])
        if analysis.ads.slots:
            table.notes.append("Slots are listed from logs, and not from condor_status's output.")
    table.notes += analysis.blind_spots
    return table
