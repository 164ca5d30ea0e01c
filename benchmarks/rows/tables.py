"""Pages of the slot and job tables, from two workers that hold the largest pool."""

import json
import time
from typing import Any

from benchmarks.bench import Bench
from benchmarks.checks import WrongFindings
from benchmarks.generator import TICKS, Pool, seconds_for
from benchmarks.measure import Figure, at_most
from benchmarks.stream import Shippers
from benchmarks.workers import Workers, workers
from poolwatch.reports.tables import JobQuery, MachineQuery, SlotQuery, TableQuery

_PAGE, _ROUNDS = 500, 3


def measure(bench: Bench) -> list[Figure]:
    jobs, seconds = bench.size(200_000, 1000), seconds_for(1)
    pool = Pool(jobs, jobs, start=int(time.time()) - seconds)
    with workers(bench.new_pool(), 2) as crew:
        crew.feed.send_backlog(Shippers(pool).backlog(range(seconds * TICKS)))
        crew.check_no_faults()
        owner = _get(crew, "jobs?limit=1")["jobs"][0]["owner"]
        every = "state=idle,running,held"
        return [
            *_figures(crew, "jobs", JobQuery, pool.slots, [every, f"{every}&owner={owner}"]),
            *_figures(crew, "slots", SlotQuery, pool.slots, ["state=claimed", "search=e"]),
            *_figures(crew, "machines", MachineQuery, pool.machines, ["search=e"]),
        ]


def _figures(
    crew: Workers, name: str, kind: type[TableQuery], least: int, filters: list[str]
) -> list[Figure]:
    """The last page of each order and filter is tried once, and the costliest is timed."""
    if (total := _get(crew, f"{name}?limit=0")["total"]) < 0.9 * least:
        raise WrongFindings(f"only {total:,} {name} are listed, of about {least:,}")
    times = {}
    for fitting in "", *filters:
        last = max(_get(crew, f"{name}?{fitting}&limit=0")["total"] - _PAGE, 0)
        for order in kind.orders():
            asked = f"{fitting}&order={order}&offset={last}".lstrip("&")
            times[asked] = _seconds(crew, name, asked)[1]
    worst = max(times, key=times.__getitem__)
    figures = []
    for what, asked in ("The first", ""), (f"The costliest (`{worst}`)", worst):
        seconds, cpu = sorted(_seconds(crew, name, asked) for _ in range(_ROUNDS))[_ROUNDS // 2]
        detail = f"{cpu:.2f} CPU-s in both workers"
        figures.append(at_most(f"{what} page of {total:,} {name}", seconds, 1, " s", detail))
    return figures


def _seconds(crew: Workers, name: str, asked: str) -> tuple[float, float]:
    """By the clock, and of the workers' CPU."""
    used, began = crew.cpu_seconds(), time.monotonic()
    table = _get(crew, f"{name}?{asked}")
    taken = time.monotonic() - began, crew.cpu_seconds() - used
    if not 0 < len(table[name]) == min(table["total"], _PAGE):
        raise WrongFindings(f"{name}?{asked} gave {len(table[name])} of {table['total']}")
    return taken


def _get(crew: Workers, route: str) -> Any:
    table = json.loads(crew.get(f"/api/{route}"))
    if table["missing_partitions"]:
        raise WrongFindings(f"no answer for {', '.join(table['missing_partitions'])}")
    return table
