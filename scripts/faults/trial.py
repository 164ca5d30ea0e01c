"""One fault run, from the first log line to the comparison with `analyze`."""

import json
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.client import HTTPException
from pathlib import Path
from random import Random
from typing import Any

from scripts.devtools import http_get, wait_until
from scripts.faults.history import join
from scripts.faults.published import topic_differences
from scripts.faults.replicated import Replicated, forgotten
from scripts.faults.systems import System
from scripts.faults.watch import Watch
from scripts.faults.writer import Writer

_TICK = 0.2
_SLICE_SECONDS = 4
_CATCH_UP_SECONDS = 120
_STEADY_SECONDS = 3


@dataclass
class Result:
    faults: Counter[str] = field(default_factory=Counter)
    rotations: Counter[str] = field(default_factory=Counter)
    findings: Counter[str] = field(default_factory=Counter)
    counters: dict[str, float] = field(default_factory=dict)
    watch: Watch = field(default_factory=Watch)
    deleted_up_to: list[int] | None = None
    mended: list[float] = field(default_factory=list)
    """Seconds until every partition was served, after each fault for which that was awaited."""
    aged: int = 0
    """Findings of which only a summary was left at the end."""
    problems: list[str] = field(default_factory=list)


def trial(
    kind: type[System],
    recordings: Sequence[str],
    faults: int,
    seed: int,
    folder: Path,
    say: Callable[[str], None] = print,
    only: str | None = None,
) -> Result:
    """The seed settles the logs and the order of faults. Where each lands is left to chance."""
    random, result = Random(seed), Result()
    start = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=2)
    history = join(random.sample(recordings, len(recordings)), start)
    writer = Writer(history, folder / "logs", folder / "clock", Random(seed))
    allowed = 0

    def write() -> None:
        # It nears the share of the present fault ever more slowly, so it never stands still.
        if left := allowed - writer.written:
            writer.write(max(int(left * _TICK / _SLICE_SECONDS), 1))

    def do(number: int, fault: str) -> None:
        time.sleep(random.uniform(0.3, 2))
        say(f"{time.strftime('%T')} {number}/{faults} {fault}")
        system.check_running()
        getattr(system, fault)()
        result.faults[fault.replace("_", " ")] += 1
        # The rest land on a system that is still recovering.
        if only or random.random() < 0.5:
            began = time.monotonic()
            system.wait_until_whole()
            result.mended.append(time.monotonic() - began)

    with ExitStack() as stack:
        system = kind(stack, folder, random)
        system.start(writer.folders)
        system.wait_until_whole()
        stack.enter_context(_repeating(lambda: _scrape(system, result.watch)))
        plan = [only] * faults if only else _plan(kind.FAULTS, faults, random)
        # The last tenth are done while findings are dropped for age.
        early = faults - (faults // 10 if isinstance(system, Replicated) else 0)
        with _repeating(write):
            for number, fault in enumerate(plan[:early], 1):
                allowed = len(history) * number // early
                do(number, fault)
        writer.finish()
        expected = analyze(writer.folders)
        system.wait_until_whole()
        differences = differences_that_last(system, expected)
        differences += unpublished(system)
        if isinstance(system, Replicated):
            before = _listed(system)
            system.age()
            for number, fault in enumerate(plan[early:], early + 1):
                do(number, fault)
            system.wait_until_whole()
            with suppress(AssertionError):
                wait_until(lambda: _aged(system), "findings to age", _CATCH_UP_SECONDS, interval=2)
            result.aged = _aged(system)
            differences += [] if result.aged else ["no finding has been dropped for age"]
            differences += forgotten(before, _listed(system)) + unpublished(system)
            system.check_silences()
        result.deleted_up_to = system.snapshots_deleted_up_to()
    result.rotations, result.counters = writer.rotations, _counters(expected)
    result.findings.update(f"{f['detector']} {f['state']}" for f in expected["findings"])
    result.problems = [*differences, *result.watch.problems, *system.complaints]
    return result


def differences(expected: dict[str, Any], seen: dict[str, Any]) -> list[str]:
    """Between two reports."""
    found = [f"no answer for {', '.join(p)}" for p in [seen["missing_partitions"]] if p]
    if len({finding["id"] for finding in seen["findings"]}) < len(seen["findings"]):
        found.append("a finding is listed twice")
    for view in _findings, _counters:
        wanted, got = view(expected), view(seen)
        found += [
            f"{name}: analyze has {wanted.get(name)}, the service {got.get(name)}"
            for name in sorted({*wanted, *got})
            if wanted.get(name) != got.get(name)
        ]
    return found


def _plan(shares: dict[str, int], count: int, random: Random) -> list[str]:
    """Each kind comes once before any comes again, so that a short run has them all."""
    first = random.sample(list(shares), len(shares))
    rest = [fault for fault, share in shares.items() for _ in range(share)]
    rest *= count // len(rest) + 1
    return (first + random.sample(rest, len(rest)))[:count]


@contextmanager
def _repeating(work: Callable[[], None]) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(_TICK):
            work()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        running.result()


def _scrape(system: System, watch: Watch) -> None:
    for url, process in list(system.servers.items()):
        scrape = ""
        if process is not system.frozen:
            with suppress(OSError, HTTPException):
                scrape = http_get(f"{url}/metrics", timeout=2)
        watch.see(url, scrape)


def analyze(logs: Sequence[Path]) -> Any:
    command = [sys.executable, "-m", "poolwatch", "analyze", "--timezone=UTC", "--format=json"]
    return json.loads(subprocess.check_output([*command, *logs]))


def differences_that_last(system: System, expected: dict[str, Any], leeway: int = 0) -> list[str]:
    """Equal counters must also stay equal, as an overshoot passes through the right value.

    The count of events may be off by `leeway`, as releases make different events of some lines.
    """
    deadline, url = time.monotonic() + _CATCH_UP_SECONDS, next(iter(system.servers))
    differed = time.monotonic()
    while True:
        try:
            seen = json.loads(http_get(f"{url}/api/findings?state=all&limit=5000"))
            if abs(expected["counters"]["events"] - seen["counters"].get("events", 0)) <= leeway:
                seen["counters"]["events"] = expected["counters"]["events"]
            found = differences(expected, seen)
        except OSError as error:
            found = [f"{url} does not answer: {error}"]
        now = time.monotonic()
        differed = now if found else differed
        if now - differed > _STEADY_SECONDS or (found and now > deadline):
            return found
        time.sleep(1)


def unpublished(system: System) -> list[str]:
    """Where the topic of findings differs from the API, in any field, once it has had time."""
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while (topic := system.published()) is not None:
        found = topic_differences(_listed(system), topic)
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(2)
    return []


def _listed(system: System, past: bool = True) -> list[Any]:
    def whole() -> Any:
        url = f"{next(iter(system.servers))}/api/findings?state=all&limit=5000&past={past}"
        report = json.loads(http_get(url.lower()))
        return None if report["missing_partitions"] else report

    return list(wait_until(whole, "every partition to answer")["findings"])


def _aged(system: System) -> int:
    return len({f["id"] for f in _listed(system)} - {f["id"] for f in _listed(system, past=False)})


def _findings(report: dict[str, Any]) -> dict[str, Any]:
    return {
        f"{f['id']} ({f['detector']} {' '.join(f['subject'].values())})": (
            f["state"],
            f["cause"],
            f["count"],
        )
        for f in report["findings"]
    }


def _counters(report: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, float] = {}
    for name, value in report["counters"].items():
        labelled = value if isinstance(value, dict) else {"": value}
        flat |= {f"{name} {label}".strip(): count for label, count in labelled.items() if count}
    return flat
