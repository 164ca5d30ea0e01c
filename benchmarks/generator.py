"""A seeded pool of any size, in which every slot is busy and the incidents are known."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

from benchmarks.steps import RECORDED, Names, Piece, stamps, steps

TICKS = 2
"""In a second. A shipper polls once in each."""
ROUND = 200
"""Seconds from one start to the next on a slot: three starts in ten minutes."""
SLOTS_EACH = 20
RACK = 5
"""A job that is evicted goes on to the next machine of its rack."""
RACK_SLOTS = RACK * SLOTS_EACH
ROLES = ("manager", "submit", "execute")
_FIRST_START, _RUN_LENGTH = 20, ROUND - 4
_UPDATE_INTERVAL, _NEGOTIATOR_INTERVAL = 300, 60
_JOBS_PER_SCHEDD, _OWNERS = 10_000, 200
_NEW_YEAR_2026 = 1_767_225_600

Writing = tuple[list[Piece], Names]


def seconds_for(evictions: int) -> int:
    """The length of log in which every looping job is evicted so often."""
    return _FIRST_START + (evictions + 1) * ROUND


class Pool:
    """Each of `slots` lanes starts a run every round.

    In `looping` of them it is always the same job, and the machine's PREEMPT evicts it. In the
    others it is a new job, which completes.
    """

    def __init__(
        self, slots: int, looping: int, seed: int = 1, start: int = _NEW_YEAR_2026
    ) -> None:
        self.racks = max(round(slots / RACK_SLOTS), 1)
        self.slots, self.machines = self.racks * RACK_SLOTS, self.racks * RACK
        self.schedds = max(self.slots // _JOBS_PER_SCHEDD, 1)
        self.start = start
        chance = random.Random(seed)
        self.looping = frozenset(chance.sample(range(self.slots), min(looping, self.slots)))
        self._phases = [chance.randrange(ROUND * TICKS) for _ in range(self.racks * SLOTS_EACH)]
        self._clusters = max(self.racks, self.schedds)

    def incidents(self, seconds: int) -> dict[tuple[str, str], int]:
        """The evictions of each job, by schedd and id, that has three in so much log."""
        found = {}
        for lane in self.looping:
            if (count := len(self.evictions(lane, seconds))) >= 3:
                names = self.run_names(lane, 0)
                found[str(names["submit"]), str(names["job"])] = count
        return found

    def evictions(self, lane: int, seconds: int) -> range:
        """The ticks at which a looping job is evicted."""
        return range(self.phase(lane) + _RUN_LENGTH * TICKS, seconds * TICKS, ROUND * TICKS)

    def phase(self, lane: int) -> int:
        """The tick of its first start."""
        position = lane // RACK_SLOTS * SLOTS_EACH + lane % SLOTS_EACH
        return _FIRST_START * TICKS + self._phases[position]

    def schedd_of(self, lane: int) -> int:
        return lane % self._clusters % self.schedds

    def run_names(self, lane: int, turn: int) -> Names:
        proc, batch = divmod(lane, self._clusters)
        cluster = 1000 + batch + (0 if lane in self.looping else (turn + 1) * self._clusters)
        machine = lane // RACK_SLOTS * RACK + (lane // SLOTS_EACH + turn) % RACK
        return {
            **host_names(batch % self.schedds, machine),
            "job": f"{cluster}.{proc}",
            "event_job": f"{cluster}.{proc:03}.000",
            "request": f"{cluster:05}.{proc:05}",
            "owner": f"user{batch % _OWNERS}",
            "slot": f"slot1_{lane % SLOTS_EACH + 1}",
            "shadow_pid": 10_000 + (turn * self.slots + lane) % 4_000_000,
            "starter_pid": 10_000 + turn * RACK_SLOTS + lane % RACK_SLOTS,
            "turn": turn,
        }


def host_names(schedd: int, machine: int) -> Names:
    return {**_schedd_names(schedd), **_machine_names(machine)}


@cache
def _schedd_names(number: int) -> Names:
    return {
        "manager": RECORDED["manager"],
        "submit": f"ap{number + 1}.example.org",
        "submit_address": f"10.0.{number // 250}.{number % 250 + 1}",
        "turn": 0,
    }


@cache
def _machine_names(number: int) -> Names:
    return {
        "execute": f"ep{number + 1}.example.org",
        "execute_address": f"10.{number // 62_500 + 1}.{number // 250 % 250}.{number % 250 + 1}",
    }


class Timetable:
    """What a pool, or a part of it, writes in each tick."""

    def __init__(
        self,
        pool: Pool,
        lanes: Iterable[int],
        machines: Iterable[int] = (),
        schedds: Iterable[int] = (),
        negotiates: bool = False,
        roles: Collection[str] = ROLES,
    ) -> None:
        self._pool, self._schedds, self._negotiates = pool, list(schedds), negotiates
        self._machines = list(machines)
        self._lanes: dict[int, list[int]] = defaultdict(list)
        for lane in lanes:
            self._lanes[pool.phase(lane) % (ROUND * TICKS)].append(lane)
        self._updates: dict[int, list[int]] = defaultdict(list)
        for machine in self._machines:
            self._updates[machine * 7 % (_UPDATE_INTERVAL * TICKS)].append(machine)
        self._steps: dict[str, dict[int, list[Piece]]] = defaultdict(dict)
        for step, pieces in steps().items():
            for piece in pieces:
                if piece.role in roles:
                    self._steps[step].setdefault(piece.delay * TICKS, []).append(piece)

    @classmethod
    def whole(cls, pool: Pool, roles: Collection[str] = ROLES) -> "Timetable":
        everyone = range(pool.slots), range(pool.machines), range(pool.schedds)
        return cls(pool, *everyone, negotiates=True, roles=roles)

    def at(self, tick: int) -> Iterator[Writing]:
        now = stamps(self._pool.start + tick // TICKS)
        for pieces, names in self._routine(tick):
            yield pieces, names | now
        pool = self._pool
        for step, after in (
            ("evicted", _RUN_LENGTH),
            ("completed", _RUN_LENGTH),
            ("submitted", -2),
            ("started", 0),
        ):
            for delay, pieces in self._steps[step].items():
                began = tick - delay - after * TICKS
                for lane in self._lanes.get(began % (ROUND * TICKS), ()):
                    turn = (began - pool.phase(lane)) // (ROUND * TICKS)
                    if turn >= 0 and _takes(step, lane in pool.looping, turn):
                        yield pieces, pool.run_names(lane, turn) | now

    def _routine(self, tick: int) -> Iterator[Writing]:
        if self._negotiates:
            if pieces := self._steps["manager_up"].get(tick):
                yield pieces, host_names(0, 0)
            if pieces := self._steps["cycle"].get((tick - 10) % (_NEGOTIATOR_INTERVAL * TICKS)):
                yield pieces, RECORDED | host_names(0, 0)
        if pieces := self._steps["submit_up"].get(tick):
            yield from ((pieces, host_names(schedd, 0)) for schedd in self._schedds)
        if pieces := self._steps["execute_up"].get(tick):
            yield from ((pieces, host_names(0, machine)) for machine in self._machines)
        for delay, pieces in self._steps["ads_sent"].items():
            if (since := tick - delay - _FIRST_START * TICKS) >= 0:
                for machine in self._updates.get(since % (_UPDATE_INTERVAL * TICKS), ()):
                    yield pieces, host_names(0, machine)


def _takes(step: str, loops: bool, turn: int) -> bool:
    if loops:
        return step in ("started", "evicted") or (step == "submitted" and turn == 0)
    return step != "evicted"


def write_logs(timetable: Timetable, ticks: range, folder: Path) -> None:
    """Add to a folder for each host, which has its logs in UTC."""
    for first in range(0, len(ticks), ROUND * TICKS):
        texts: dict[tuple[str, str], list[str]] = defaultdict(list)
        for tick in ticks[first : first + ROUND * TICKS]:
            for pieces, names in timetable.at(tick):
                for piece in pieces:
                    texts[str(names[piece.role]), piece.file % names].append(piece.text % names)
        for (host, file), parts in texts.items():
            append(folder / host / file, "".join(parts))


def append(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as stream:
        stream.write(text)
