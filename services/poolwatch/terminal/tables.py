"""A table as text. No row is wrapped or cut, so that grep and awk can take it."""

import sys
from collections.abc import Sequence
from datetime import datetime

from poolwatch.model.machine import UNKNOWN_HOST
from poolwatch.model.words import listed, plural, when
from poolwatch.reports import public, tables
from poolwatch.terminal.printer import make_console, safe


def print_table(table: tables.Table | public.Report) -> None:
    noun, titles, rows = _content(table)
    cells = [[_cell(value) for value in row] for row in rows]
    cells = [titles.split(), *cells] if cells else []
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    lines += [""] * bool(lines) + [safe(line) for line in _summary(table, noun, len(rows))]
    make_console()  # It has standard output replace what the terminal cannot show.
    sys.stdout.write("\n".join(lines) + "\n")


def _content(table: tables.Table | public.Report) -> tuple[str, str, Sequence[Sequence[object]]]:
    if isinstance(table, tables.SlotTable):
        return (
            "slot",
            "SLOT STATE ACTIVITY SINCE JOB OWNER",
            [(s.name, s.state, s.activity, s.since, s.job, s.owner) for s in table.slots],
        )
    if isinstance(table, tables.MachineTable):
        return (
            "machine",
            "MACHINE STATE ADVERTISED MISSING_SINCE SLOTS",
            [
                (m.name, m.state, m.collector and m.advertised, m.missing_since, _slots(m.slots))
                for m in table.machines
            ],
        )
    if isinstance(table, tables.JobTable):
        return (
            "job",
            "JOB SCHEDD OWNER STATE STARTS MACHINE SUBMITTED CHANGED",
            [
                (j.job, j.schedd, j.owner, j.state, j.starts, j.machine, j.submitted, j.changed)
                for j in table.jobs
            ],
        )
    assert isinstance(table, public.Report)
    return (
        "finding",
        "ID SEVERITY STATE DETECTOR CAUSE COUNT LAST_SEEN SUBJECT",
        [
            (f.id, f.severity, f.state, f.detector, f.cause, f.count, f.last_seen, _subject(f))
            for f in table.findings
        ],
    )


def _summary(table: tables.Table | public.Report, noun: str, shown: int) -> list[str]:
    states, notes = (
        (table.states, table.notes) if isinstance(table, tables.Table) else ({}, table.blind_spots)
    )
    first = plural(table.total, noun) + f": {_counts(states)}" * bool(states) + "."
    if isinstance(table, tables.MachineTable) and table.slots:
        first += f" Their slots: {_slots(table.slots)}."
    if table.read_to:
        first += f" Logs read to {when(table.read_to)}."
    lines = [first]
    if table.omitted:
        more = f" The next are at --offset {table.next_offset}." * bool(table.next_offset)
        lines.append(f"Shown: {shown:,}.{more}")
    if table.missing_partitions:
        silent = listed(table.missing_partitions, 8)
        lines.append(f"This is not the whole pool: no worker answered for {silent}.")
    return lines + notes


def _subject(finding: public.Finding) -> str:
    schedd = finding.subject.get("schedd", UNKNOWN_HOST)
    return finding.subject_name + f"@{schedd}" * (schedd != UNKNOWN_HOST)


def _slots(counts: dict[str, int]) -> str:
    return _counts(tables.in_order(counts, tables.SlotQuery.STATES))


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in counts.items())


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    return "-" if value in (None, "", UNKNOWN_HOST) else safe(str(value))
