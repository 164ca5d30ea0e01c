"""Which stage and partition each event belongs to."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Literal
from zlib import crc32

from poolwatch.model import events as e
from poolwatch.model import facts as f
from poolwatch.model.wire import ALL_TYPES

StageName = Literal["slots", "jobs", "pool"]
STAGES: tuple[StageName, ...] = ("slots", "jobs", "pool")
Place = tuple[StageName, int]
POOL: Place = ("pool", 0)
SUBMIT_LOGS = frozenset({"events", "schedd", "shadow"})
MANAGER_LOGS = frozenset({"collector", "negotiator", "match"})

_Key = Callable[[Any], str]


def _host(event: e.Event) -> str:
    return event.host.lower()


def _field(name: str) -> _Key:
    return lambda event: str(getattr(event, name))


_MACHINE_KEYS: dict[type[e.Event], _Key] = {
    **dict.fromkeys(
        (e.SlotChanged, e.SlotActivated, e.SlotSignalled, e.SlotSized, e.PolicyFailed), _host
    ),
    **dict.fromkeys((e.DaemonStarted, e.DaemonExited, e.AddressNamed, e.UpdateFailed), _host),
    **dict.fromkeys((e.FileRead, e.LogGap), _host),
    **dict.fromkeys(
        (e.AdHeard, e.AdExpired, e.AdWithdrawn, e.SweepEnded, e.Matched), _field("machine")
    ),
    **dict.fromkeys((f.RefusalsTraced, f.SeenAtWork), _field("machine")),
    **dict.fromkeys((e.PeerRefused, f.AddressClaimed), _field("address")),
}
_JOB_TYPES: frozenset[type[e.Event]] = frozenset(
    {*e.JobEvent.__subclasses__(), e.StarterFailed, f.VisitEnded}
)


def machine_key(event: e.Event) -> str:
    return event.subject if isinstance(event, e.Noted) else _MACHINE_KEYS[type(event)](event)


def partition_of(key: str, partitions: int) -> int:
    return crc32(key.encode()) % partitions


def route(events: Iterable[e.Event], partitions: int) -> dict[Place, list[e.Event]]:
    """The events for each partition, in the order given."""
    routed: dict[Place, list[e.Event]] = defaultdict(list)
    event: Any
    for event in events:
        kind = type(event)
        if kind in _JOB_TYPES:
            routed["jobs", crc32(event.job.encode()) % partitions].append(event)
        elif key := _MACHINE_KEYS.get(kind):
            routed["slots", crc32(key(event).encode()) % partitions].append(event)
            if kind is e.Matched or (
                kind in (e.DaemonExited, e.AdExpired) and event.daemon == "NEGOTIATOR"
            ):
                routed[POOL].append(event)
        elif kind is e.Mark:
            for place in _places_of_mark(event, partitions):
                routed[place].append(event)
        elif kind is e.Noted and event.kind != "pool":
            stage: StageName = "jobs" if event.kind == "job" else "slots"
            routed[stage, partition_of(event.subject, partitions)].append(event)
        else:
            routed[POOL].append(event)
    return routed


def _places_of_mark(mark: e.Mark, partitions: int) -> list[Place]:
    """An execute host marks only its own partition, as there may be ten thousand of them."""
    submits, manages = not SUBMIT_LOGS.isdisjoint(mark.logs), not MANAGER_LOGS.isdisjoint(mark.logs)
    if not (submits or manages):
        return [("slots", partition_of(_host(mark), partitions))]
    stages: list[StageName] = ["slots", "jobs"] if submits else ["slots"]
    return [POOL, *((stage, number) for stage in stages for number in range(partitions))]


def belongs_to(stage: StageName) -> frozenset[type[e.Event]]:
    """The kinds of event that `route` may give to the stage."""
    return _TYPES_OF[stage]


_ANYWHERE: tuple[type[e.Event], ...] = (e.Mark, e.Noted)
_TYPES_OF: dict[StageName, frozenset[type[e.Event]]] = {
    "slots": frozenset({*_MACHINE_KEYS, *_ANYWHERE}),
    "jobs": _JOB_TYPES.union(_ANYWHERE),
    "pool": frozenset(ALL_TYPES)
    .difference(_JOB_TYPES, _MACHINE_KEYS)
    .union((e.Matched, e.DaemonExited, e.AdExpired)),
}
