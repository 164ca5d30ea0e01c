"""Says which event logs were not believed, because the daemons' logs show otherwise."""

from collections import Counter
from collections.abc import Iterable

from poolwatch.model.evidence import Evidence
from poolwatch.model.words import listed, plural, when
from poolwatch.storage.checkpoint import SavedState

_GAUGE = "overruled|"
_MOST_FILES = 50


def overruled_in(saved: Iterable[SavedState]) -> dict[str, int]:
    """Of how many jobs, for the files with the most."""
    jobs = Counter[str]()
    for partition in saved:
        for name, count in partition.gauges.items():
            if name.startswith(_GAUGE):
                jobs[name.removeprefix(_GAUGE)] += round(count)
    return dict((+jobs).most_common(_MOST_FILES))


def overruled_notes(parts: Iterable[dict[str, int]]) -> list[str]:
    jobs = sum(map(Counter, parts), Counter[str]())
    if not jobs:
        return []
    # Several files may tell of one job.
    count = "at least " * (len(jobs) > 1) + plural(max(jobs.values()), "job")
    return [
        f"The ShadowLog or SchedLog contradicts what {listed(sorted(jobs))} said of {count}, and "
        "was believed instead. Any user can write job events."
    ]


def of_untrue_line(line: Evidence) -> str:
    return (
        f"What {line.file} says of this job was set aside, as the daemons' logs contradict its "
        f"entry of {when(line.time)}: {line.text.splitlines()[0]}"
    )
