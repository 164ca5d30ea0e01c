"""What the long fault run has found, in a form that is quick to check."""

from datetime import timedelta

from msgspec.structs import replace

from poolwatch.model.events import AddressNamedEvent, PeerRefusedEvent, Watermark
from poolwatch.model.facts import MachineUsed
from poolwatch.model.routing import partition_of
from poolwatch.state.pool import rows as pool_rows
from tests.support import engine


def states(replay, detector):
    return [finding.state for finding in replay.report().findings if finding.detector == detector]


def test_a_finding_outlives_its_idle_spells_however_fast_they_are_dropped():
    replay = engine.Replay().feed(engine.events_of("unmatched-requirements"))
    assert states(replay, "unmatched_job")
    later = []
    for key, row in replay.pipeline.stages["pool", 0].store.unpacked():
        if isinstance(row, pool_rows.UseRow) and row.use.spells:
            last = row.use.spells[-1]
            times = [last.since + timedelta(hours=1, minutes=n) for n in range(200)]
            spells = [replace(last, since=t, until=t) for t in times]
            use = replace(row.use, spells=tuple(spells))
            later.append(MachineUsed(times[-1], "", "", "later", len(later), "", key[4:], use))
    assert states(replay.feed(later), "unmatched_job")


def test_a_finding_resolves_though_its_address_was_last_named_in_another_partition():
    events = engine.events_of("auth-bad-token")
    refusals = [event for event in events if type(event) is PeerRefusedEvent]
    address, time = refusals[-1].address, refusals[-1].time + timedelta(seconds=1)
    hosts = [f"ep{number}" for number in range(9)]
    hosts = [host for host in hosts if partition_of(host, 4) != partition_of(address, 4)][:2]
    named = [
        AddressNamedEvent(time, h, "StartLog", h, 0, "", name=h, address=address) for h in hosts
    ]

    def mark(time):
        return Watermark(time, refusals[-1].host, "", "", 0, "", "clock", time, ("collector",))

    replay = engine.Replay(partitions=4).feed([*refusals, mark(time)]).feed(named)
    assert "open" in states(replay, "auth_failure")
    assert set(states(replay.feed([mark(time + timedelta(hours=1))]), "auth_failure")) == {
        "resolved"
    }
