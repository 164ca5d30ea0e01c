"""Tells a job that smaller jobs keep out from one that only waits for its turn."""

from collections.abc import Sequence
from functools import cache

from poolwatch.ads.pool import Pool, Test, mask_of, members, passing
from poolwatch.ads.table import Row, number
from poolwatch.model.words import plural

_UNITS = {"cpus": "cores", "memory": "MB of memory", "disk": "KB of disk", "gpus": "GPUs"}


def fragmentation(
    pool: Pool, job: Row, tests: Sequence[Test]
) -> tuple[str, tuple[str, ...]] | None:
    """A sentence and the machines, if some would take the job but for smaller jobs on them."""
    request = cache(lambda name: pool.test("job", f"MY.'request{name}'", job))
    split: dict[int, dict[str, float]] = {}
    for copy in members(passing(tests, mask_of(pool.remains))):
        index, remains, short = pool.originals[copy], pool.remains[copy], {}
        for name, (left, _) in remains.items():
            amount = request(name).value(index) if f"request{name}" in job else None
            if amount is not None and type(amount) in (int, float) and amount > left:
                short[name] = amount
        # With none of it left the slot is simply busy, and a job as large frees enough at once.
        if short and all(
            remains[name].left and remains[name].per_job < amount for name, amount in short.items()
        ):
            split[index] = short
    if not split:
        return None
    name, amount = next(iter(split[min(split)].items()))
    most = max(number(pool.rows[i], name) or 0 for i, short in split.items() if name in short)
    said = (
        f"The job asks for {amount:.0f} {_UNITS.get(name, name)}. "
        f"{plural(len(split), 'machine')} would take it if empty, but smaller jobs leave at most "
        f"{most:.0f} free on {'it' if len(split) == 1 else 'each'}."
    )
    return said, pool.machines(mask_of(split))
