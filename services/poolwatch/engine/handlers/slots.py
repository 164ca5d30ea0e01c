"""The slot stage: slots, ads and daemons by machine."""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cache, partial

from msgspec.structs import replace

from poolwatch.engine.context import DAY, WEEK
from poolwatch.engine.detectors.checks import ids_in, periods, summarise
from poolwatch.engine.detectors.episodes import OWN_TIME, Scope
from poolwatch.engine.detectors.installed import BIT, REVIEW, WAKES, Installed
from poolwatch.engine.handler import Handler, Workspace
from poolwatch.engine.handlers.keys import Keys
from poolwatch.engine.subjects import Subjects
from poolwatch.engine.timers import stand_ins
from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model import facts as f
from poolwatch.model.events import log_label
from poolwatch.model.history import BEGINNING, EPISODE_GAP, FOREVER, History
from poolwatch.model.idle import MOST_SKEW, MachineUse
from poolwatch.model.ids import is_address
from poolwatch.model.keys import ROW_PREFIX
from poolwatch.model.machine import UNKNOWN_HOST, Refusal
from poolwatch.model.outages import CollectorMiss
from poolwatch.model.routing import key_of
from poolwatch.model.watermarks import HostWatermark
from poolwatch.state import histories
from poolwatch.state.detector_state import DetectorState
from poolwatch.state.keys import KeyState
from poolwatch.state.machines import slot_ads
from poolwatch.state.machines.addresses import CLAIM_EVERY, add_claim, release
from poolwatch.state.machines.ads import DEFAULT_LIFETIME, Ads
from poolwatch.state.machines.dropouts import remember_hosts
from poolwatch.state.machines.listing import MachineListing, machine_listings
from poolwatch.state.machines.machine import MachineState
from poolwatch.state.machines.misses import MissSample
from poolwatch.state.machines.skew import is_far
from poolwatch.state.machines.slots import Slots
from poolwatch.state.machines.view import (
    absences,
    latest_manager,
    machine_view,
    restarts,
    whole_since,
)
from poolwatch.storage.checkpoint import IndexEntry

_SLOT_EVENTS = frozenset(
    {e.SlotChangedEvent, e.SlotSignalledEvent, e.SlotActivatedEvent, e.SlotSizedEvent}
)
_AD_EVENTS = (e.AdEvent, e.SweepEndedEvent)
_DAEMON_EVENTS = (e.DaemonStartedEvent, e.DaemonExitedEvent)
_GAUGES = {
    f"{state}|{activity}": f"slots|{state}|{activity}"
    for state in ("Owner", "Unclaimed", "Matched", "Claimed", "Preempting", "Backfill", "Drained")
    for activity in (
        "Idle",
        "Busy",
        "Retiring",
        "Vacating",
        "Suspended",
        "Benchmarking",
        "Killing",
        "Cleaning",
    )
}
_DAEMONS = ("STARTD", "MASTER", "SCHEDD", "NEGOTIATOR")
_REPORT_EVERY = timedelta(seconds=50)
_MOST_ADDRESSES = 8
_SILENT_LIFE = 26 * WEEK
"""How long something is kept that logs name only when it begins."""


class SlotHandler(Handler[MachineState]):
    state_type = MachineState
    other_types = {ROW_PREFIX: KeyState}
    unpacked = 2000

    def __init__(self, work: Workspace[MachineState]) -> None:
        self._work, self._store, self._context = work, work.store, work.context
        self._checks, self._subjects = work.checks, Subjects(work)
        self._keys = Keys(work)

    def end_record(self, advanced: Collection[str]) -> None:
        self._subjects.finish(advanced, self._finish)
        self._keys.end_record(advanced)

    def catch_up(self) -> None:
        self._subjects.timers.tidy()
        self._keys.catch_up()

    def may_drop(self, key: str) -> bool:
        if key.startswith(ROW_PREFIX):
            self._keys.forget(key)
        elif machine := self._store.get(key):
            self._release_addresses(key, machine)
        return True

    def detector_states(self, state: MachineState) -> list[dict[str, DetectorState]]:
        return [state.detector_states]

    def listing(self, key: str, state: MachineState) -> list[MachineListing]:
        return [] if key.startswith(ROW_PREFIX) else machine_listings(state)

    def fold(self, event: e.Event) -> None:
        kind = type(event)
        if kind in _SLOT_EVENTS:
            key = event.host.lower()
            machine = self._subjects.touched.get(key) or self._machine(key, event)
            woken = machine.apply_slot_event(event)
        elif type(event) is e.SlotAdEvent:
            self._fold_slot_ad(event)
            return
        elif type(event) is e.SlotAdsLapsedEvent:
            self._lapse_slot_ads(event)
            return
        elif type(event) is f.KeyNoted:
            self._keys.fold(event)
            return
        elif type(event) is e.HostLineEvent:
            self._keys.pass_on(event)
            return
        elif isinstance(event, e.LogGapEvent):
            self._store.count(f"log_gaps|{log_label(event.log)}")
            return
        else:
            key = key_of(event)
            if self._is_of_no_use(key, event):
                return
            machine = self._machine(key, event)
            if isinstance(event, _AD_EVENTS):
                woken, expired = machine.apply_ad_event(event)
                if expired and isinstance(event, e.AdExpiredEvent):
                    self._store.count(
                        f"ads_expired|{event.daemon if event.daemon in _DAEMONS else 'other'}"
                    )
            elif isinstance(event, f.AddressClaimed):
                woken = changes.PeerRefused
                if add_claim(machine.holders, event.machine, event.time):
                    self._subjects.hear_of(key, event.time - EPISODE_GAP)
            elif isinstance(event, f.AddressReleased):
                woken = changes.Change
                release(machine.holders, event.machine)
            elif isinstance(event, e.CollectorMissedEvent):
                self._pass_on_miss(machine, event)
                return
            else:
                woken = machine.apply_other(event)
                if isinstance(event, _DAEMON_EVENTS) and event.daemon == "COLLECTOR":
                    self._work.facts.append(_collector_fact(key, event))
                if isinstance(event, f.RefusalsTraced) and not event.refusals:
                    self._subjects.hear_of(key, event.refusals.first or BEGINNING)
            self._learn_address(key, machine, event)
        if event.time < self._subjects.news.get(key, FOREVER):
            self._subjects.news[key] = event.time
        if event.time > machine.changed and event.host:
            machine.changed, machine.host = event.time, event.host.lower()
        self._subjects.woken[key] |= WAKES[woken]

    def _fold_slot_ad(self, event: e.SlotAdEvent) -> None:
        """Only the tables read it, so it wakes no detector, unless it ends an outage."""
        key, store = event.machine, self._store
        # Dynamic slots are many, and change nothing in the index entry.
        if "_" in event.slot and (machine := store.get(key)):
            store.put(key, machine, store.entries[key])
        else:
            machine = self._machine(key, event)
        ads = machine.ads.get(event.host) or machine.ads.setdefault(event.host, Ads())
        slot_ads.apply(ads.slot_ads, event)
        name = f"{event.slot}@{key}".lstrip("@") if ads.outages and event.what == "heard" else ""
        if name and (ad := ads.awaited("STARTD", name, event.time)):
            line = event.time, event.host, event.file, event.source, event.offset, event.text
            self.fold(e.AdHeardEvent(*line, key, "STARTD", ad, new=True))
        # But the last one to go may have been all that the machine was kept for.
        if event.what != "heard" and not (ads.every_update or ads.holds_in_silence()):
            self._subjects.touch(key)

    def _lapse_slot_ads(self, event: e.SlotAdsLapsedEvent) -> None:
        store, touched = self._store, self._subjects.touched
        store.ledger.whole_since.setdefault("slot_ads", event.time)
        for key in sorted({*store.entries, *touched}):
            machine = None if key.startswith(ROW_PREFIX) else touched.get(key) or store.get(key)
            ads = machine and machine.ads.get(event.host)
            if ads and ads.lapse(event):
                self._subjects.touch(key)

    def _pass_on_miss(self, machine: MachineState, event: e.CollectorMissedEvent) -> None:
        machine.collector_misses = machine.collector_misses or MissSample()
        if machine.collector_misses.admit(event):
            miss = CollectorMiss(event.quote(), event.daemon, event.how)
            self._work.facts.append(
                f.CollectorMissed(
                    *f.origin(event.time, event.host), event.machine, event.address, miss
                )
            )

    def _is_of_no_use(self, key: str, event: e.Event) -> bool:
        """Whether it would only make a subject of which nothing is known."""
        if key in self._store.entries or key in self._subjects.touched:
            return False
        if isinstance(event, f.RefusalsTraced):
            return not event.refusals
        return isinstance(event, f.SeenAtWork | f.AddressReleased) and is_address(key)

    def _machine(self, key: str, event: e.Event) -> MachineState:
        known = self._subjects.touch(key)
        return known or self._subjects.add(key, MachineState(event.time, event.host.lower()))

    def _learn_address(self, key: str, machine: MachineState, event: e.Event) -> None:
        """Refusals give only an address, so they wait under it until some log names it."""
        own = isinstance(event, e.AddressNamedEvent) and event.name == key
        if own or isinstance(event, e.MatchedEvent | e.AdHeardEvent):
            address = getattr(event, "address", "")
            claimed = machine.addresses.get(address, BEGINNING)
            if (
                address not in ("", key)
                and abs(event.time - claimed) > CLAIM_EVERY
                and not key.startswith(UNKNOWN_HOST)
            ):
                machine.slots.idle_changed |= address not in machine.addresses
                machine.addresses[address] = event.time
                if len(machine.addresses) > _MOST_ADDRESSES:
                    oldest = min(machine.addresses, key=machine.addresses.__getitem__)
                    del machine.addresses[oldest]
                    self._work.facts.append(f.AddressReleased(*f.origin(event.time), oldest, key))
                self._work.facts.append(
                    f.AddressClaimed(*f.origin(event.time, event.host), address, key)
                )

    def _release_addresses(self, key: str, machine: MachineState) -> None:
        watermarks = self._store.watermarks
        manager = latest_manager(watermarks) if machine.addresses else ""
        time = watermarks[manager].time if manager else machine.changed
        # If the central manager's logs broke off with the machine's, it may well be there still.
        if not manager or (time - machine.changed).total_seconds() > DAY / 2:
            self._work.facts += [
                f.AddressReleased(*f.origin(time, manager), address, key)
                for address in machine.addresses
            ]

    def on_watermark(self, host: str, before: HostWatermark | None, now: HostWatermark) -> None:
        entry = self._store.entries.get(host)
        if entry is None:
            return
        same = before and (before.basis, before.logs) == (now.basis, now.logs)
        # Watermarks are frequent, so unpack a healthy machine only for some of them.
        stale = now.time - entry.changed >= _REPORT_EVERY
        if (not same or stale or entry.headers) and (machine := self._subjects.touch(host)):
            if now.time > machine.changed:
                machine.changed, machine.host = now.time, host
            self._subjects.woken[host] |= REVIEW
            # The host's silence since its last watermark is evidence about that time.
            self._subjects.hear_of(host, before.time if before else machine.read_until or BEGINNING)
            machine.read_until = now.time

    def _finish(self, key: str, state: MachineState, woken: int) -> IndexEntry:
        news = self._subjects.news.pop(key, FOREVER)
        every_startd = state.all_slots()
        for slots in every_startd:
            if slots.ended:
                self._send_startd_runs(state, slots)
        if state.holders and woken & BIT[changes.PeerRefused]:
            self._send_refusals(key, state, news)
        before = state.reported_offset
        self._report_use(key, state, woken)
        if before != state.reported_offset and (is_far(before) or is_far(state.reported_offset)):
            woken |= WAKES[changes.ClockMoved]
        state.skew.changed = False
        watermarks = self._store.watermarks
        clock = key if key in watermarks else state.host
        if clock not in watermarks:
            clock = _witness(state)
        if clock not in watermarks and state.refusals:
            clock = latest_manager(watermarks) or clock
        if detectors := self._checks.due("machine", state.detector_states, woken, clock):
            self._check(key, state, detectors, woken, news)
            for known in state.histories():
                histories.trim(known)
        if state.detector_states:
            self._checks.expire(state.detector_states, state.changed)
        self._trim(key, state)
        due: list[tuple[str, datetime]] = []
        headers, gauges = summarise(state.detector_states.values(), clock, due)
        if state.refusals and clock not in watermarks:
            due += stand_ins(due, watermarks)
        if not (state.ads and any(ads.missing("STARTD") for ads in state.ads.values())):
            for slots in every_startd:
                for name, count in slots.counts.items():
                    if count and name in _GAUGES:
                        gauges += ((_GAUGES[name], count),)
        keep = WEEK if headers and any(header.open for header in headers) else DAY
        if state.holders:
            # An address is named only when a daemon starts, maybe months before it is needed.
            keep = WEEK if all(holder.released for holder in state.holders) else _SILENT_LIFE
        for ads in state.ads.values():
            if ads.holds_in_silence():
                keep = _SILENT_LIFE
        keep = max(keep, self._context.findings) if headers else keep
        return IndexEntry(
            state.host, state.changed, self._work.arrived, keep, tuple(due), gauges, headers
        )

    def _check(
        self, key: str, state: MachineState, detectors: list[Installed], woken: int, news: datetime
    ) -> None:
        view = cache(partial(machine_view, key, state, self._store.watermarks))
        times, whole = restarts(state), whole_since(state)
        for found in detectors:
            began, ends = periods(times, news, state.detector_states.get(found.name))
            scope = Scope(
                news=news,
                whole_since=max(whole, began),
                exact=False,
                ids_in_use=lambda: ids_in(state.detector_states.values()),
                ids_forgotten=self._store.ledger.has_forgotten,
            )
            views = list(map(view, ends))
            self._checks.run(found, views, {"machine": key}, state.detector_states, woken, scope)

    def _send_startd_runs(self, state: MachineState, slots: Slots) -> None:
        for job, startd_run in slots.ended:
            if name := state.submitters.get(startd_run.submitter_address):
                startd_run = replace(startd_run, submitter_name=name)
            self._work.facts.append(f.StartdRunEnded(*f.origin(startd_run.end), job, startd_run))
        slots.ended = []

    def _send_refusals(self, address: str, state: MachineState, news: datetime) -> None:
        known = state.refusals.get(address, [])
        for refusals in [history for history in known if history[-1].time >= news - OWN_TIME]:
            owner, taken_back = state.owner_of(refusals), History[Refusal](first=refusals.first)
            origin = f.origin(refusals[-1].time, refusals[-1].line.host)
            self._work.facts += [
                f.RefusalsTraced(*origin, name, address, refusals if name == owner else taken_back)
                for name in sorted({holder.machine for holder in state.holders})
            ]

    def _report_use(self, key: str, state: MachineState, woken: int) -> None:
        own, changed, idle = self._store.watermarks.get(key), False, False
        for slots in state.all_slots():
            changed, idle = changed or slots.idle_changed, idle or bool(slots.idle)
        known = FOREVER if own and own.basis == "end" else own.time if own else state.changed
        news = changed or (
            woken & BIT[changes.AdChanged] and any(ads.outages for ads in state.ads.values())
        )
        behind = idle and abs(known - (state.reported_until or known)) >= _REPORT_EVERY
        if not (news or behind or (state.reported_until and state.skew.changed)):
            return
        offset = state.clock_offset()
        seconds = offset.total_seconds() if offset is not None else None
        if news or behind or seconds != state.reported_offset:
            spells = state.take_spells()
            use = MachineUse(spells, absences(key, state), offset, known, tuple(state.addresses))
            self._work.facts.append(f.MachineUsed(*f.origin(state.changed, state.host), key, use))
            state.reported_until, state.reported_offset = known, seconds

    def _trim(self, key: str, state: MachineState) -> None:
        del state.timeline[: -self._context.timeline]
        if state.schedd_heard and state.schedd_heard.too_long():
            misses = [known[-1].time for known in state.schedd_misses]
            state.schedd_heard.trim(misses, DEFAULT_LIFETIME)
        for activity in state.activity, state.seen_at_work:
            if activity.too_long():
                remember_hosts(state, key, self._store.watermarks.get(key))
                outages = [outage.time for ads in state.ads.values() for outage in ads.outages]
                activity.trim(outages, 2 * DEFAULT_LIFETIME + MOST_SKEW)


def _collector_fact(host: str, event: e.DaemonStartedEvent | e.DaemonExitedEvent) -> f.Fact:
    origin = f.origin(event.time, host)
    if isinstance(event, e.DaemonStartedEvent):
        return f.CollectorStarted(*origin)
    return f.CollectorExited(*origin, event.quote())


def _witness(state: MachineState) -> str:
    """Use the refusing host's clock: the naming host's watermarks do not reach this partition."""
    lines = [known[-1][-1].line for known in state.refusals.values()]
    return max(lines, key=lambda line: line.time).host.lower() if lines else state.host
