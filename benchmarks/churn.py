"""A pool whose machines come each day under new names and addresses, run their jobs, and go.

Its logs are written a day at a time, and read by the real parsers from their saved positions.
"""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmarks.checks import WrongFindings
from benchmarks.generator import (
    ROUND,
    TICKS,
    Pool,
    Timetable,
    Writing,
    append,
    host_names,
    write_logs,
)
from benchmarks.steps import Names, stamps, steps
from benchmarks.storm_profile import LocalWorker
from benchmarks.stream import PARTITIONS
from poolwatch.files.saved import saved_logs
from poolwatch.model import wire
from poolwatch.model.events import ConfigurationReadEvent, Event, Watermark
from poolwatch.model.routing import StagePartition
from poolwatch.settings.schema import Settings
from poolwatch.shipper.aliases import Aliases
from poolwatch.storage.positions import Position

DAY, _HOUR = 86_400, 3600
_LEAVE, _SWEEP = 2 * ROUND + 40, 900
_EXPIRING = 5
"""One machine in so many vanishes without a word."""
_MANAGER, _SUBMIT = (str(host_names(0, 0)[role]) for role in ("manager", "submit"))
_EXITED = "**** condor_startd (condor_STARTD) pid 7164 EXITING WITH STATUS 0"
_WITHDRAWN = """\
Got INVALIDATE_STARTD_ADS
\t\t**** Removed(1) Machine ad(s): "< slot1@{0} >"
\t\t**** Removed(1) StartD ad(s): "< {0} >"
Got INVALIDATE_MASTER_ADS
\t\t**** Removed(1) DaemonMaster ad(s): "< {0} >"
"""
_CYCLE = ("Started", "Finished")
_TABLES = {"StartdSlotAds": "slot1@", "StartdDaemonAds": "", "MasterAds": ""}


class _Day(Timetable):
    """Each slot runs one job. Only the first day has the starts of the hosts that stay."""

    def __init__(self, pool: Pool, day: int) -> None:
        schedds = [0] * (day == 0)
        super().__init__(pool, range(pool.slots), range(pool.machines), schedds, negotiates=True)
        self._day = day
        self.machines = {
            host_names(0, number)["execute"]: host_names(0, day * pool.machines + number)
            for number in range(pool.machines)
        }

    def at(self, tick: int) -> Iterator[Writing]:
        for pieces, names in super().at(tick):
            if not (names["turn"] or (self._day and pieces[0] in steps()["manager_up"])):
                yield pieces, names | self._renamed(names)

    def _renamed(self, names: Names) -> Names:
        machine = self.machines[names["execute"]]
        renamed = {key: machine[key] for key in ("execute", "execute_address")}
        if "event_job" in names:
            cluster, proc = map(int, str(names["job"]).split("."))
            cluster += self._day * self._pool.slots
            renamed["job"], renamed["event_job"] = f"{cluster}.{proc}", f"{cluster}.{proc:03}.000"
            renamed["request"] = f"{cluster:05}.{proc:05}"
        return renamed


class Churn:
    def __init__(self, slots: int, folder: Path) -> None:
        self.worker, self.days = LocalWorker(), 0
        self._pool, self._logs, self._first = Pool(slots, 0), folder / "logs", folder / "first"
        self._start, self.machines = self._pool.start, self._pool.machines
        self._positions: list[Position] = []

    def live_a_day(self) -> None:
        """Fails unless each machine that vanished has its finding, and nothing else has one."""
        start = self._pool.start = self._start + self.days * DAY
        machines = self._write(start)
        hours: dict[int, list[Event]] = defaultdict(list)
        marks: dict[str, Watermark] = {}
        with saved_logs([str(self._logs)], Settings(timezone=["UTC"]), (), self._positions) as logs:
            aliases = Aliases(logs.catalogue.files, PARTITIONS)
            for event in (event for batch in logs.batches() for event in batch):
                if isinstance(event, Watermark):
                    marks[event.host] = event
                else:
                    hours[max(int(event.time.timestamp()) - start, 0) // _HOUR].append(event)
            self._positions = [at for at in logs.positions() if at.host in (_MANAGER, _SUBMIT)]
        began = datetime.fromtimestamp(start, UTC)
        hours[0] += [
            ConfigurationReadEvent(began, name, "dump", f"config-{name}", 0, "", {"START": "true"})
            for name in machines
        ]
        for hour in range(DAY // _HOUR):
            self.worker.now = start + (hour + 1) * _HOUR
            now = datetime.fromtimestamp(self.worker.now - 1, UTC)
            events = hours[hour]
            events += [replace(marks[h], time=now, basis="clock") for h in (_MANAGER, _SUBMIT)]
            events += [replace(marks[name], basis="clock") for name in machines if not hour]
            self._send(aliases.route(events))
            if not hour:
                self._send(aliases.progress(now=True))
            if hour % 12 == 11:
                self.worker.checkpoint(of_all=True)
        self.worker.publish()
        self._check(set(machines[::_EXPIRING]))
        for name in machines:
            if not self.days:
                shutil.copytree(self._logs / name, self._first / name)
            shutil.rmtree(self._logs / name)
        self.days += 1

    def ship_the_first_day_again(self) -> None:
        """Fails if any line of its machines counts again."""
        before = self._counters()
        with saved_logs([str(self._first)], Settings(timezone=["UTC"]), ()) as logs:
            aliases = Aliases(logs.catalogue.files, PARTITIONS)
            for events in logs.batches():
                self._send(aliases.route(events))
        self.worker.checkpoint(of_all=True)
        if again := self._counters() - before:
            raise WrongFindings(f"logs that were shipped again added {dict(again)}")

    def stored_bytes(self) -> Counter[str]:
        """What snapshots of all partitions hold, and the positions of the hosts that stay."""
        sizes = Counter(positions=len(msgspec.msgpack.encode(self._positions)))
        for (stage, _), shard in self.worker.shards.items():
            saved = shard.stage.store.saved
            sizes[stage] += len(msgspec.msgpack.encode(saved.rows))
            for table in "ledger", "sources", "watermarks", "past", "published":
                sizes[table] += len(msgspec.msgpack.encode(getattr(saved, table)))
        return sizes

    def _write(self, start: int) -> list[str]:
        day = _Day(self._pool, self.days)
        write_logs(day, range(_LEAVE * TICKS), self._logs)
        machines = [str(names["execute"]) for names in day.machines.values()]
        for number, name in enumerate(machines):
            if number % _EXPIRING:
                self._log(name, "StartLog", start + _LEAVE, [_EXITED])
                lines = _WITHDRAWN.format(name).splitlines()
                self._log(_MANAGER, "CollectorLog", start + _LEAVE, lines)
        for second in range(_SWEEP, DAY, _SWEEP):
            gone = machines[::_EXPIRING] if second == 2 * _SWEEP else []
            lines = ["Housekeeper:  Ready to clean old ads"]
            for table, slot in _TABLES.items():
                lines.append(f"\tCleaning {table} ...")
                for name in gone:
                    lines += 2 * [f'\t\t**** Removing stale ad: "< {slot}{name} >"']
            lines += ["Housekeeper:  Done cleaning", f'ScheddAd     : Updating ... "< {_SUBMIT} >"']
            self._log(_MANAGER, "CollectorLog", start + second, lines)
            cycle = [f"---------- {verb} Negotiation Cycle ----------" for verb in _CYCLE]
            rhythm = [f"NEGOTIATOR_INTERVAL = {_SWEEP} sec"] * (second == _SWEEP)
            self._log(_MANAGER, "NegotiatorLog", start + second, rhythm + cycle)
        return machines

    def _log(self, host: str, file: str, second: int, lines: Iterable[str]) -> None:
        stamp = stamps(second)["daemon_time"]
        append(self._logs / host / file, "".join(f"{stamp} {line}\n" for line in lines))

    def _send(self, routed: dict[StagePartition, list[Event]]) -> None:
        self.worker.take((place, r) for place, some in routed.items() for r in wire.records(some))
        for _ in range(3):
            self.worker.pass_facts()

    def _counters(self) -> Counter[str]:
        ledgers = (shard.stage.store.saved.ledger for shard in self.worker.shards.values())
        return sum((Counter(ledger.counters) for ledger in ledgers), Counter())

    def _check(self, vanished: set[str]) -> None:
        found = {
            (header.detector, *header.subject.values())
            for shard in self.worker.shards.values()
            for header in shard.stage.store.saved.headers.values()
            if header.last_seen.timestamp() >= self._pool.start
        }
        if wrong := found ^ {("stale_ad", name) for name in vanished}:
            raise WrongFindings(f"on day {self.days + 1}, {min(wrong)} is false or missing")
        if self._counters()["internal_errors"]:
            raise WrongFindings("the worker has counted internal errors")
