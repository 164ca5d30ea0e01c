"""The slot stage: slots, ads and daemons by machine."""

from datetime import datetime, timedelta
from functools import cache, partial

from msgspec.structs import replace

from poolwatch.engine.checks import ids_in, periods, summarise
from poolwatch.engine.episodes import OWN_TIME, Scope
from poolwatch.engine.installed import BIT, REVIEW, WAKES, Installed
from poolwatch.engine.stage import WEEK, Stage, log_label
from poolwatch.engine.store import Entry
from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model import facts as f
from poolwatch.model.history import BEGINNING, EPISODE_GAP, FOREVER, History
from poolwatch.model.idle import MOST_SKEW, MachineUse
from poolwatch.model.machine import UNKNOWN_HOST, Refusal
from poolwatch.model.routing import machine_key
from poolwatch.state import histories
from poolwatch.state.addresses import CLAIM_EVERY, add_claim
from poolwatch.state.ads import DEFAULT_LIFETIME
from poolwatch.state.machine_state import MachineState
from poolwatch.state.machine_view import absences, machine_view, restarts, whole_since
from poolwatch.state.pairing import is_address
from poolwatch.state.subject import Progress, Verdict

_SLOT_EVENTS = frozenset({e.SlotChanged, e.SlotSignalled, e.SlotActivated, e.SlotSized})
_AD_EVENTS = (e.AdEvent, e.SweepEnded)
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


class SlotStage(Stage[MachineState]):
    name = "slots"
    state_type = MachineState
    unpacked = 2000

    def _verdicts(self, state: MachineState) -> list[dict[str, Verdict]]:
        return [state.verdicts]

    def _fold(self, event: e.Event) -> None:
        kind = type(event)
        if kind in _SLOT_EVENTS:
            key = event.host.lower()
            machine = self._touched.get(key) or self._machine(key, event)
            woken = machine.apply_slot_event(event)
        elif isinstance(event, e.LogGap):
            self.count(f"log_gaps|{log_label(event.log)}")
            return
        else:
            key = machine_key(event)
            if self._is_of_no_use(key, event):
                return
            machine = self._machine(key, event)
            if isinstance(event, _AD_EVENTS):
                woken, expired = machine.apply_ad_event(event)
                if expired and isinstance(event, e.AdExpired):
                    self.count(
                        f"ads_expired|{event.daemon if event.daemon in _DAEMONS else 'other'}"
                    )
            elif isinstance(event, f.AddressClaimed):
                woken = changes.PeerRefused
                if add_claim(machine.holders, event.machine, event.time):
                    self._hear_of(key, event.time - EPISODE_GAP)
            else:
                woken = machine.apply_other(event)
                if isinstance(event, f.RefusalsTraced) and not event.refusals:
                    self._hear_of(key, event.refusals.first or BEGINNING)
            self._learn_address(key, machine, event)
        if event.time < self._news.get(key, FOREVER):
            self._news[key] = event.time
        if event.time > machine.changed and event.host:
            machine.changed, machine.host = event.time, event.host.lower()
        self._woken[key] |= WAKES[woken]

    def _is_of_no_use(self, key: str, event: e.Event) -> bool:
        """Whether it would only make a subject of which nothing is known."""
        if key in self.store.entries or key in self._touched:
            return False
        if isinstance(event, f.RefusalsTraced):
            return not event.refusals
        return isinstance(event, f.SeenAtWork) and is_address(key)

    def _hear_of(self, key: str, time: datetime) -> None:
        self._news[key] = min(time, self._news.get(key, time))

    def _machine(self, key: str, event: e.Event) -> MachineState:
        machine = self._touch(key)
        if machine is None:
            machine = self._touched[key] = MachineState(event.time, event.host.lower())
            self._woken[key] = 0
        return machine

    def _learn_address(self, key: str, machine: MachineState, event: e.Event) -> None:
        """Refusals give only an address, so they wait under it until some log names it."""
        own = isinstance(event, e.AddressNamed) and event.name == key
        if own or isinstance(event, e.Matched | e.AdHeard):
            address = getattr(event, "address", "")
            claimed = machine.addresses.get(address, BEGINNING)
            if (
                address not in ("", key)
                and abs(event.time - claimed) > CLAIM_EVERY
                and key != UNKNOWN_HOST
            ):
                machine.slots.idle_changed |= address not in machine.addresses
                machine.addresses[address] = event.time
                if len(machine.addresses) > _MOST_ADDRESSES:
                    del machine.addresses[next(iter(machine.addresses))]
                self._facts.append(
                    f.AddressClaimed(*f.origin(event.time, event.host), address, key)
                )

    def _marked(self, host: str, before: Progress | None, now: Progress) -> None:
        entry = self.store.entries.get(host)
        if entry is None:
            return
        same = before and (before.basis, before.logs) == (now.basis, now.logs)
        # Marks are many, so most of them leave a healthy machine packed.
        stale = now.time - entry.changed >= _REPORT_EVERY
        if (not same or stale or entry.briefs) and (machine := self._touch(host)):
            if now.time > machine.changed:
                machine.changed, machine.host = now.time, host
            self._woken[host] |= REVIEW
            # That the host was silent since its last mark is news too.
            self._hear_of(host, before.time if before else BEGINNING)

    def _finish(self, key: str, state: MachineState, woken: int) -> Entry:
        news = self._news.pop(key, FOREVER)
        if state.slots.ended:
            self._send_visits(state)
        if state.holders and woken & BIT[changes.PeerRefused]:
            self._send_refusals(key, state, news)
        self._report_use(key, state, woken)
        state.skew.changed = False
        progress = self.store.progress
        clock = key if key in progress else state.host
        if clock not in progress:
            clock = _witness(state)
        if detectors := self._checks.due("machine", state.verdicts, woken, clock):
            self._check(key, state, detectors, woken, news)
            for known in state.histories():
                histories.trim(known)
        if state.verdicts:
            self._checks.expire(state.verdicts, state.changed)
        self._trim(state)
        due: list[tuple[str, datetime]] = []
        briefs, gauges = summarise(state.verdicts.values(), clock, due)
        if not (state.ads and any(ads.missing("STARTD") for ads in state.ads.values())):
            for name, count in state.slots.counts.items():
                if count and name in _GAUGES:
                    gauges += ((_GAUGES[name], count),)
        # An address is named only when a daemon starts, which may be months before it is needed.
        keep = (
            26 * WEEK
            if state.holders
            else WEEK
            if briefs and any(b.open for b in briefs)
            else WEEK / 7
        )
        keep = max(keep, self.context.findings) if briefs else keep
        return Entry(state.host, state.changed, self._arrived, keep, tuple(due), gauges, briefs)

    def _check(
        self, key: str, state: MachineState, detectors: list[Installed], woken: int, news: datetime
    ) -> None:
        view = cache(partial(machine_view, key, state, self.store.progress))
        times, whole = restarts(state), whole_since(state)
        for found in detectors:
            began, ends = periods(times, news, state.verdicts.get(found.name))
            scope = Scope(
                news=news,
                whole_since=max(whole, began),
                exact=False,
                ids_in_use=lambda: ids_in(state.verdicts.values()),
                ids_forgotten=self.store.ledger.has_forgotten,
            )
            views = list(map(view, ends))
            self._checks.run(found, views, {"machine": key}, state.verdicts, woken, scope)

    def _send_visits(self, state: MachineState) -> None:
        for job, visit in state.slots.ended:
            if name := state.submitters.get(visit.submitter_address):
                visit = replace(visit, submitter_name=name)
            self._facts.append(f.VisitEnded(*f.origin(visit.end), job, visit))
        state.slots.ended = []

    def _send_refusals(self, address: str, state: MachineState, news: datetime) -> None:
        known = state.refusals.get(address, [])
        for refusals in [history for history in known if history[-1].time >= news - OWN_TIME]:
            owner, taken_back = state.owner_of(refusals), History[Refusal](first=refusals.first)
            origin = f.origin(refusals[-1].time, refusals[-1].line.host)
            self._facts += [
                f.RefusalsTraced(*origin, name, address, refusals if name == owner else taken_back)
                for name in sorted({holder.machine for holder in state.holders})
            ]

    def _report_use(self, key: str, state: MachineState, woken: int) -> None:
        slots, own = state.slots, self.store.progress.get(key)
        known = FOREVER if own and own.basis == "end" else own.time if own else state.changed
        news = slots.idle_changed or (
            woken & BIT[changes.AdChanged] and any(ads.outages for ads in state.ads.values())
        )
        behind = slots.idle and abs(known - (state.reported_until or known)) >= _REPORT_EVERY
        if not (news or behind or (state.reported_until and state.skew.changed)):
            return
        offset = state.clock_offset()
        seconds = offset.total_seconds() if offset is not None else None
        if news or behind or seconds != state.reported_offset:
            spells = (*slots.closed, *slots.idle.values())
            use = MachineUse(spells, absences(key, state), offset, known, tuple(state.addresses))
            self._facts.append(f.MachineUsed(*f.origin(state.changed, state.host), key, use))
            slots.closed, slots.idle_changed = [], False
            state.reported_until, state.reported_offset = known, seconds

    def _trim(self, state: MachineState) -> None:
        del state.timeline[: -self.context.timeline]
        for activity in state.activity, state.seen_at_work:
            if activity.too_long():
                outages = [outage.time for ads in state.ads.values() for outage in ads.outages]
                activity.trim(outages, 2 * DEFAULT_LIFETIME + MOST_SKEW)


def _witness(state: MachineState) -> str:
    """The host that named an address marks only its own partition, so the one that refused it."""
    lines = [known[-1][-1].line for known in state.refusals.values()]
    return max(lines, key=lambda line: line.time).host.lower() if lines else state.host
