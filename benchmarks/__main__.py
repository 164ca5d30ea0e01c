"""Measure poolwatch against its targets. Exits 1 if one is missed, or if a row fails."""

import argparse
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack

from benchmarks import page
from benchmarks.bench import Bench
from benchmarks.checks import WrongFindings
from benchmarks.measure import Figure
from benchmarks.rows import (
    ads,
    batches,
    event_log,
    growth,
    held,
    idle,
    keys,
    latency,
    mtail,
    relay,
    renamed,
    storm,
    tables,
)
from scripts.devtools import ToolError

_EVICTIONS = 18
"""They take an hour."""
ROWS: dict[str, Callable[[Bench], list[Figure]]] = {
    "mtail": mtail.measure,
    "event-log": event_log.measure,
    "relay": relay.measure,
    "batches": batches.measure,
    "storm": storm.measure,
    "tables": tables.measure,
    "latency": latency.measure,
    "idle": idle.measure,
    "keys": keys.measure,
    "held": held.measure,
    "ads": ads.measure,
    "long-analyze": growth.of_analyze,
    "long-worker": growth.of_worker,
    "renamed": renamed.measure,
}


def main() -> int:
    options = _options()
    print(f"{page.hardware()}; scale {options.scale:g}\n\n{page.HEADING}", flush=True)
    all_met = True
    with ExitStack() as stack:
        bench = Bench(stack, options.scale, options.evictions)
        for row in options.rows or ROWS:
            figures = _measure(row, bench)
            all_met &= bool(figures) and all(figure.met for figure in figures)
            lines = page.lines_of(row, figures)
            print(*lines or [f"| `{row}` | failed | | | **no** |"], sep="\n", flush=True)
            if options.write and lines:
                page.PAGE.write_text(page.with_results(page.PAGE.read_text(), {row: lines}, ROWS))
    return 0 if all_met else 1


def _measure(row: str, bench: Bench) -> list[Figure]:
    """Nothing if it fails, as that should not cost the other rows."""
    began = time.monotonic()
    try:
        return ROWS[row](bench)
    except (WrongFindings, ToolError) as error:
        print(f"{row}: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    finally:
        print(f"({row} took {time.monotonic() - began:.0f} s)", file=sys.stderr)
    return []


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; default all")
    parser.add_argument(
        "--scale", type=float, default=1, help="a share of the full sizes, such as 0.05"
    )
    parser.add_argument(
        "--evictions",
        type=int,
        default=_EVICTIONS,
        help="of each job in the storm; 3 are the fewest",
    )
    parser.add_argument("--write", action="store_true", help=f"put the results in {page.PAGE.name}")
    options = parser.parse_args()
    if unknown := [row for row in options.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(ROWS)}")
    if not 0 < options.scale <= 10 or options.evictions < 3:
        parser.error("give a --scale above 0 and up to 10, and at least 3 --evictions")
    if options.write and (options.scale, options.evictions) != (1, _EVICTIONS):
        parser.error("the page gives the standard sizes; leave out --scale and --evictions")
    return options


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
