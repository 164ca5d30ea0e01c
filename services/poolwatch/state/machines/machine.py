"""All that is known of one machine, or of one address that no log has named yet."""

import re
from bisect import insort
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from poolwatch.model import changes
from poolwatch.model import events as e
from poolwatch.model import facts as f
from poolwatch.model.changes import Woken
from poolwatch.model.evidence import Evidence, in_order
from poolwatch.model.history import BEGINNING, FOREVER, History, Occurrence
from poolwatch.model.idle import Spell
from poolwatch.model.machine import Death, PolicyError, Refusal
from poolwatch.model.outages import FailedClaim, FullDisk, ScheddMiss
from poolwatch.model.rotation import family_of
from poolwatch.state import histories
from poolwatch.state.detector_state import DetectorState
from poolwatch.state.machines.activity import Activity
from poolwatch.state.machines.addresses import Holder, holders_during
from poolwatch.state.machines.ads import Ads
from poolwatch.state.machines.misses import MissSample
from poolwatch.state.machines.skew import Skew
from poolwatch.state.machines.slots import Slots, parent_of
from poolwatch.state.machines.upkeep import UpkeepLog
from poolwatch.state.notes import Notes, add_note

_KEPT = 32
_STARTS_KEPT = 8
_MOST_NAMES = 64
# A further startd logs to StartLog.NAME. The other endings are those that people give a copy.
_NAMED_LOG = re.compile(r"StartLog\.(?!(?:txt|log|bak|copy|saved?|part\d*)$)\w+")


class DaemonState(Struct, array_like=True, gc=False):
    by_master: list[History[Death]] = []
    by_itself: list[History[Death]] = []
    exits: list[Occurrence] = []
    starts: list[Occurrence] = []

    def deaths(self) -> list[History[Death]]:
        """The master sees every death. The daemon's own log stands in where it was not read."""
        return self.by_master or self.by_itself


class MachineState(Struct, array_like=True, gc=False):
    changed: datetime
    host: str
    """The host whose log last told of it. Its watermarks age the machine."""
    slots: Slots = field(default_factory=Slots)
    ads: dict[str, Ads] = {}
    """By collector."""
    daemons: dict[str, DaemonState] = {}
    policy_errors: list[History[PolicyError]] = []
    update_errors: list[Occurrence] = []
    refusals: dict[str, list[History[Refusal]]] = {}
    """By the address that was refused."""
    addresses: dict[str, datetime] = {}
    """And when it last claimed each."""
    holders: list[Holder] = []
    """If this is an address: the machines that have had it."""
    submitters: dict[str, str] = {}
    activity: Activity = field(default_factory=Activity)
    seen_at_work: Activity = field(default_factory=Activity)
    skew: Skew = field(default_factory=Skew)
    timeline: list[Evidence] = []
    notes: Notes = {}
    detector_states: dict[str, DetectorState] = {}
    reported_until: datetime | None = None
    reported_offset: float | None = None
    collector_misses: MissSample | None = None
    schedd_misses: list[History[ScheddMiss]] = []
    schedd_cleared: list[Occurrence] = []
    failed_claims: list[History[FailedClaim]] = []
    refused_claims: list[History[FailedClaim]] = []
    """By its own startd's account. `failed_claims` are by the schedds'."""
    full_disks: list[History[FullDisk]] = []
    renamed: tuple[datetime, str] | None = None
    """When it last took another name, and which."""
    upkeep: UpkeepLog = field(default_factory=UpkeepLog)
    schedd_heard: Activity | None = None
    other_startds: dict[str, Slots] = {}
    """The slots of further startds, which have the same names, by the name of each one's log."""
    read_until: datetime | None = None
    """Its own last watermark, which the partition forgets after a day of silence."""

    def all_slots(self) -> tuple[Slots, ...]:
        return self.slots, *self.other_startds.values()

    def named_startds(self) -> list[tuple[str, Slots]]:
        """The further startds, each called by the suffix of its StartLog."""
        return [(log.partition(".")[2].lower(), s) for log, s in self.other_startds.items()]

    def take_spells(self) -> tuple[Spell, ...]:
        """The idle spells that are open, or have closed since the last call."""
        spells = self.slots.take_spells()
        for startd, slots in self.named_startds():
            spells += tuple(replace(s, slot=f"{s.slot}@{startd}") for s in slots.take_spells())
        return spells

    def _slots_of(self, event: e.Event) -> Slots:
        return self.other_startds.get(family_of(event.file), self.slots)

    def clock_offset(self) -> timedelta | None:
        return self.skew.offset(self.silences())

    def silences(self) -> list[tuple[float, float]]:
        return [span for ads in self.ads.values() for span in ads.silences()]

    def owner_of(self, refusals: History[Refusal]) -> str | None:
        """The machine whose they are. Behind a shared address nobody can say."""
        holders = holders_during(self.holders, *histories.span(refusals))
        return holders[0] if len(holders) == 1 else None

    def histories(self) -> list[list[History[Any]]]:
        deaths = [
            h for daemon in self.daemons.values() for h in (daemon.by_master, daemon.by_itself)
        ]
        return [
            *deaths,
            *self.outage_histories(),
            self.policy_errors,
            *self.refusals.values(),
            *self.notes.values(),
        ]

    def outage_histories(self) -> list[list[History[Any]]]:
        return [self.schedd_misses, self.failed_claims, self.refused_claims, self.full_disks]

    def apply_slot_event(self, event: e.Event) -> Woken:
        if event.time != self.activity.latest:
            self.activity.add(event.time)
        slots = self._slots_of(event) if self.other_startds else self.slots
        if type(event) is e.SlotChangedEvent:
            if slots.change(event):
                skew = self.skew
                skew.note(skew.claims, event.time, parent_of(event.slot), skew.matches)
        elif type(event) is e.SlotSignalledEvent:
            slots.signal(event)
            if event.what not in ("released", "starter_exited"):
                self._note(event)
        elif type(event) is e.SlotActivatedEvent:
            slots.activate(event)
            self._note(event)
        elif type(event) is e.SlotSizedEvent:
            slots.size(event)
        return changes.SlotChanged

    def apply_ad_event(self, event: e.AdEvent | e.SweepEndedEvent) -> tuple[Woken, bool]:
        """Also says whether an ad expired that had not been counted."""
        ads = self.ads.get(event.host) or self.ads.setdefault(event.host, Ads())
        if isinstance(event, e.SweepEndedEvent):
            ads.end_sweep(event)
        elif isinstance(event, e.AdExpiredEvent):
            if ads.expire(event):
                ads.outages[-1].read_late |= self._may_have_dropped_starts(event.time)
                self._note(event)
                return changes.AdChanged, True
        elif isinstance(event, e.AdWithdrawnEvent):
            ads.withdraw(event)
            self._note(event)
        elif isinstance(event, e.AdHeardEvent):
            returned = ads.hear(event)
            if event.daemon == "SCHEDD":
                self.schedd_heard = self.schedd_heard or Activity()
                self.schedd_heard.add(event.time)
            if not (event.new or returned):
                return changes.Change, False
            # A spare collector logs its own master by its own clock, not the central manager's.
            if event.daemon != "MASTER" or event.host.lower() != event.machine:
                self.skew.note_ad(event.time, event.daemon, returned)
            self._note(event)
        return changes.AdChanged, False

    def apply_other(self, event: e.Event) -> Woken:
        match event:
            case e.MatchedEvent():
                self.skew.note(self.skew.matches, event.time, event.slot, self.skew.claims)
                if event.victim:
                    self._note(event)
            case f.SeenAtWork():
                self.seen_at_work.add(event.time)
            case e.DaemonStartedEvent() | e.DaemonExitedEvent():
                self._note(event)
                self.upkeep.note_life(event)
                return self._daemon_event(event)
            case e.DaemonConfiguredEvent():
                self.upkeep.apply(event)
                if not event.version:
                    self._note(event)
            case e.PolicyFailedEvent():
                error = PolicyError(event.quote(), event.knob, event.expression)
                histories.add(self.policy_errors, error, _KEPT)
                return changes.PolicyFailed
            case e.UpdateFailedEvent():
                self._insert(self.update_errors, event.quote(), 2 * _KEPT)
            case e.PeerRefusedEvent():
                refusal = Refusal(
                    event.quote(), event.why, event.daemon, event.address, event.command,
                    event.level, event.user, event.limited_token,
                )  # fmt: skip
                histories.add(self.refusals.setdefault(event.address, []), refusal, _KEPT)
                return changes.PeerRefused
            case f.RefusalsTraced():
                self._trace(event.address, event.refusals)
                return changes.PeerRefused
            case e.AddressNamedEvent() if event.name != event.host.lower():
                if len(self.submitters) < _MOST_NAMES:
                    self.submitters[event.address] = event.name
            case e.NotedEvent():
                add_note(self.notes, event)
                return changes.Noted
            case _:
                return self._outage_event(event)
        return changes.Change

    def _outage_event(self, event: e.Event) -> Woken:
        match event:
            case e.ScheddMissedEvent():
                miss = ScheddMiss(
                    line=event.quote(),
                    how=event.how,
                    owner=event.owner,
                    since=event.since,
                    in_a_row=event.in_a_row,
                    others_too=event.others_too,
                )
                histories.add(self.schedd_misses, miss, _KEPT)
                return changes.ContactFailed
            case e.HostRenamedEvent():
                self.renamed = max((event.time, event.name), self.renamed or (BEGINNING, ""))
                self._note(event)
                return changes.AdChanged
            case e.ScheddClearedEvent():
                self._insert(self.schedd_cleared, event.quote(), 4 * _KEPT)
            case e.ClaimFailedEvent():
                claim = FailedClaim(
                    event.quote(), event.how, event.job, event.in_a_row, event.clause
                )
                known = self.failed_claims if event.witness == "schedd" else self.refused_claims
                histories.add(known, claim, _KEPT)
                return changes.ContactFailed
            case e.DiskFullEvent():
                disk = FullDisk(event.quote(), event.volume, event.path, event.daemon, event.stated)
                histories.add(self.full_disks, disk, _KEPT)
                return changes.DiskFilled
            case f.TransferFoundDiskFull():
                histories.add(self.full_disks, event.disk, _KEPT)
                return changes.DiskFilled
        return changes.Change

    def _daemon_event(self, event: e.DaemonStartedEvent | e.DaemonExitedEvent) -> Woken:
        daemon = self.daemons.setdefault(event.daemon, DaemonState())
        line = event.quote()
        if isinstance(event, e.DaemonStartedEvent):
            self._insert(daemon.starts, line, _STARTS_KEPT)
            self.skew.note(self.skew.banners, event.time, event.daemon)
            if event.daemon == "STARTD":
                log = family_of(event.file)
                if _NAMED_LOG.fullmatch(log) and len(self.other_startds) < _MOST_NAMES:
                    self.other_startds.setdefault(log, Slots())
                self._slots_of(event).clear(event)
            return changes.Change
        if event.daemon == "STARTD" and event.witness == "self":
            self._slots_of(event).clear(event)
        self._insert(daemon.exits, line, _KEPT // 2)
        if event.how == "planned":
            return changes.Change
        death = Death(line, event.how, event.detail)
        if event.witness == "master":
            histories.add(daemon.by_master, death, _KEPT)
        elif not _same_death(daemon, event.time):
            histories.add(daemon.by_itself, death, _KEPT)
        return changes.DaemonDied

    def _trace(self, address: str, episode: History[Refusal]) -> None:
        first = episode.first or BEGINNING
        last = episode[-1].time if episode else episode.first or FOREVER
        known = self.refusals.pop(address, [])
        known = [old for old in known if old[-1].time < first or histories.span(old)[0] > last]
        if known := known + [episode] * bool(episode):
            self.refusals[address] = sorted(known, key=histories.span)

    def _note(self, event: e.Event) -> None:
        line, timeline = event.quote(), self.timeline
        if timeline and line.time <= timeline[-1].time:
            insort(timeline, line, key=in_order)
        else:
            timeline.append(line)

    def _insert(self, known: list[Occurrence], line: Evidence, limit: int) -> None:
        insort(known, Occurrence(line), key=lambda each: in_order(each.line))
        histories.thin(known, limit, self._troubles(), lambda each: each.time)

    def _may_have_dropped_starts(self, time: datetime) -> bool:
        time += timedelta(seconds=self.reported_offset or 0)
        return any(
            len(daemon.starts) >= _STARTS_KEPT and time < daemon.starts[-_STARTS_KEPT].time
            for daemon in self.daemons.values()
        )

    def _troubles(self) -> Iterator[datetime]:
        """The moments that detectors explain, by its own clock."""
        ahead = timedelta(seconds=self.reported_offset or 0)
        yield from (outage.time + ahead for ads in self.ads.values() for outage in ads.outages)
        yield from (miss.time + ahead for history in self.schedd_misses for miss in history)
        for daemon in self.daemons.values():
            yield from (death.time for history in daemon.deaths() for death in history)


def _same_death(daemon: DaemonState, time: datetime) -> bool:
    """A fatal error may be followed by a stack dump or an exit line, with no start between."""
    return any(
        abs((time - death.time).total_seconds()) <= 5
        and not any(death.time < start.time <= time for start in daemon.starts)
        for history in daemon.by_itself
        for death in history.items[-1:]
    )
