"""Tells a job that smaller jobs keep out from one that only waits for its turn."""

from collections.abc import Sequence

from poolwatch.ads import slots
from poolwatch.ads.pool import Pool, Test, mask_of, members, passing
from poolwatch.ads.table import Row, number
from poolwatch.model.words import plural

_UNITS = {"cpus": "cores", "memory": "MB of memory", "disk": "KB of disk", "gpus": "GPUs"}


def fragmentation(
    pool: Pool, job: Row, tests: Sequence[Test]
) -> tuple[str, tuple[str, ...]] | None:
    """A sentence and the machines, if some would take the job but for smaller jobs on them."""
    partly_free = mask_of(copy for copy, slot in pool.originals.items() if pool.idle >> slot & 1)
    split: dict[int, dict[str, float]] = {}
    for copy in members(passing(tests, partly_free)):
        index = pool.originals[copy]
        slot, short = pool.rows[index], _shortfall(pool, job, index)
        # With none of it left the slot is simply busy, and a job as large frees enough at once.
        if short and all(
            number(slot, name) and slots.per_job(slot, name) < amount
            for name, amount in short.items()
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


def _shortfall(pool: Pool, job: Row, index: int) -> dict[str, float]:
    """What the job asks for of each resource of which the slot has too little left."""
    slot, short = pool.rows[index], {}
    for name in slots.taken(slot):
        if f"request{name}" in job:
            amount = pool.test("job", f"MY.'request{name}'", job).value(index)
            if type(amount) in (int, float) and amount > (number(slot, name) or 0):
                short[name] = amount
    return short
