"""Which partitions each event goes to, by the route that its type states."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any
from zlib import crc32

from msgspec.structs import replace

from poolwatch.model.events import (
    Event,
    FileReadEvent,
    NotedEvent,
    Route,
    SlotAdsLapsedEvent,
    StageName,
    Watermark,
)
from poolwatch.model.wire import ALL_TYPES

STAGES: tuple[StageName, ...] = ("slots", "jobs", "pool")
StagePartition = tuple[StageName, int]
POOL: StagePartition = ("pool", 0)
SUBMIT_LOGS = frozenset({"events", "schedd", "shadow", "dagman"})
MANAGER_LOGS = frozenset({"collector", "negotiator", "match"})
STAGE_OF_KIND: dict[str, StageName] = {
    "job": "jobs",
    "machine": "slots",
    "pool": "pool",
    "key": "slots",
}


def _key_getter(route: Route) -> Callable[[Any], str]:
    if route.key == "host":
        return lambda event: event.host.lower()
    return attrgetter(route.key) if route.key else lambda event: ""


# A type that states no route fails here, when poolwatch is imported.
_ROUTES = {
    kind: (own.stage, _key_getter(own), kind.is_also_for_pool is not Event.is_also_for_pool)
    for kind in ALL_TYPES
    if (own := kind.route)
}


def key_of(event: Event) -> str:
    """The job, machine or address that the event is about."""
    return event.subject if type(event) is NotedEvent else _ROUTES[type(event)][1](event)


def partition_of(key: str, partitions: int) -> int:
    return crc32(key.encode()) % partitions


def route(events: Iterable[Event], partitions: int) -> dict[StagePartition, list[Event]]:
    """The events for each partition, in the order given."""
    routed: dict[StagePartition, list[Event]] = defaultdict(list)
    for event in events:
        if known := _ROUTES.get(type(event)):
            stage, key, may_be_for_pool = known
            # The pool's key is empty, and the checksum of that is 0.
            number = crc32(key(event).encode()) % partitions if partitions > 1 else 0
            routed[stage, number].append(event)
            if may_be_for_pool and event.is_also_for_pool():
                routed[POOL].append(event)
        elif isinstance(event, NotedEvent):
            subject = "" if event.kind == "pool" else event.subject
            routed[STAGE_OF_KIND[event.kind], partition_of(subject, partitions)].append(event)
        elif isinstance(event, Watermark):
            for place in _places_of_watermark(event, partitions):
                routed[place].append(event)
        elif isinstance(event, SlotAdsLapsedEvent):
            # Copies have no file, so that the line is counted once.
            for number in range(partitions):
                routed["slots", number].append(replace(event, file="") if number else event)
    return routed


def own_and_stray(
    events: list[Event], place: StagePartition, partitions: int
) -> tuple[list[Event], list[Event]]:
    """The events that belong in the partition, and those that were sent there by mistake."""
    stage, number = place
    strays, own = [], None
    for event in events:
        if type(event) is Watermark:  # It is about no one subject, so it does no harm anywhere.
            continue
        known = _ROUTES.get(type(event))
        key = known[1](event) if known and known[0] == stage else None
        # The events of a record are mostly about one machine, or a few jobs.
        if key is not None and (key == own or partition_of(key, partitions) == number):
            own = key
            continue
        to_all = type(event) is FileReadEvent and event.elsewhere and stage == "slots"
        if not (to_all or place in route([event], partitions)):
            strays.append(event)
    if not strays:
        return events, strays
    ids = set(map(id, strays))
    return [event for event in events if id(event) not in ids], strays


def _places_of_watermark(watermark: Watermark, partitions: int) -> list[StagePartition]:
    """An execute host's goes to few partitions, as there may be ten thousand of them."""
    logs = watermark.logs
    if not (SUBMIT_LOGS.isdisjoint(logs) and MANAGER_LOGS.isdisjoint(logs)):
        return [POOL, *_all_of("slots", partitions), *_all_of("jobs", partitions)]
    own: StagePartition = "slots", partition_of(watermark.host.lower(), partitions)
    if logs and (partitions == 1 or watermark.basis == "end"):
        return [own, *_all_of("jobs", partitions)]
    return [own]


def _all_of(stage: StageName, partitions: int) -> list[StagePartition]:
    return [(stage, number) for number in range(partitions)]
