"""A month of a pool whose machines all get new names and addresses each day."""

import gc
import sys
from collections import Counter
from dataclasses import dataclass
from types import FunctionType, ModuleType

from msgspec import Struct
from msgspec.structs import astuple

from benchmarks.bench import Bench
from benchmarks.churn import Churn
from benchmarks.measure import Figure, at_most
from poolwatch.metrics.collector import Metrics

_DAYS, _LEVEL = (20, 30), 1.1


@dataclass(frozen=True)
class _Size:
    memory: int
    stored: Counter[str]
    series: int


def measure(bench: Bench) -> list[Figure]:
    churn, sizes = Churn(bench.size(1000, 100), bench.folder()), []
    metrics = Metrics(churn.worker.source)
    while churn.days < _DAYS[-1]:
        churn.live_a_day()
        series = sum(line.startswith(b"poolwatch_") for line in metrics.render().splitlines())
        if churn.days in _DAYS:
            sizes.append(_Size(_reachable_bytes(metrics), churn.stored_bytes(), series))
    churn.ship_the_first_day_again()
    then, now = sizes
    what = f"{churn.machines} machines with new names daily, day {_DAYS[1]} against day {_DAYS[0]}"

    def compared(name: str, before: int, after: int, detail: str) -> Figure:
        return at_most(f"{what}: {name}", after / before, _LEVEL, " times", detail)

    stored = then.stored.total(), now.stored.total()
    summaries = now.stored["past"] - then.stored["past"]
    return [
        compared("memory", then.memory, now.memory, _both(then.memory, now.memory)),
        compared(
            "stored state",
            *stored,
            f"{_both(*stored)}; {summaries / 1e6:.2f} MB of the gain is summaries of findings",
        ),
        compared("series", then.series, now.series, f"{then.series:,} and {now.series:,}"),
    ]


def _both(before: int, after: int) -> str:
    return f"{before / 1e6:.2f} and {after / 1e6:.2f} MB"


def _reachable_bytes(root: object) -> int:
    """The process's size would hide a slow growth behind the interpreter's and the generator's."""
    pending, sizes = [root], {}
    while pending:
        item = pending.pop()
        if id(item) not in sizes and not isinstance(item, type | ModuleType | FunctionType):
            sizes[id(item)] = sys.getsizeof(item)
            if isinstance(item, dict):  # The collector passes over keys that are strings.
                pending += item
            pending += astuple(item) if isinstance(item, Struct) else gc.get_referents(item)
    return sum(sizes.values())
