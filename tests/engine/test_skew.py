"""A machine's clock offset, from matches and claims."""

from datetime import timedelta
from itertools import count

import pytest

from poolwatch.model.events import RejectedEvent
from poolwatch.model.facts import MachineUsed
from poolwatch.model.idle import MachineUse, Spell
from poolwatch.state.machines.skew import Skew
from tests.support import engine
from tests.support.logs import START

TIMES = [0, 25, 56, 90, 116, 159, 189, 240, 262, 305, 333, 390]


def paired(skew, moments, times, ahead=0):
    for time in times:
        skew.note(moments, START + timedelta(seconds=time + ahead), "slot1")


@pytest.mark.parametrize("ahead", [0, 47, -480])
def test_the_offset_holds_while_one_log_runs_ahead_of_the_other(ahead):
    skew = Skew()
    paired(skew, skew.matches, TIMES)
    paired(skew, skew.claims, TIMES, ahead)
    assert skew.offset([]) == timedelta(seconds=ahead)
    # Four of these later claims happen to be spaced as four of the old matches are.
    paired(skew, skew.claims, [500, 525, 556, 590, *range(700, 780, 10)], ahead)
    assert skew.offset([]) == timedelta(seconds=ahead)


def test_the_claims_of_one_cycle_are_one_coincidence():
    skew = Skew()
    paired(skew, skew.matches, TIMES)
    paired(skew, skew.claims, TIMES)
    assert skew.offset([]) == timedelta()
    # A partitionable slot is claimed four times at once. Later its matches come to nothing.
    paired(skew, skew.claims, [*[500] * 3, *[1000] * 4, *[1046] * 4, 2220])
    paired(skew, skew.matches, [*range(1882, 2010, 15), 2220, 2280, 2367])
    assert skew.offset([]) == timedelta()


def test_a_few_chance_pairs_prove_no_offset():
    skew = Skew()
    paired(skew, skew.matches, TIMES)
    paired(skew, skew.claims, [500, 525, 556, 590, *range(1500, 1580, 10)])
    assert skew.offset([]) is None


def at(seconds):
    return START + timedelta(seconds=seconds)


def busy_machine(times):
    skew = Skew()
    for time in times:
        skew.note(skew.matches, at(time), "slot1")
        skew.note(skew.claims, at(time), "slot1")
    assert skew.offset([]) == timedelta()
    return skew


UNEVEN = [0, 7, 23, 31, 52, 58, 77, 90, 95, 114, 131, 139]


def test_a_log_that_is_ahead_is_not_taken_for_a_clock_that_is():
    skew = busy_machine(UNEVEN)
    for time in UNEVEN:
        skew.note(skew.claims, at(time + 232), "slot1")
        assert skew.offset([]) == timedelta()


@pytest.mark.parametrize("pace", [1, 100], ids=["busy", "quiet"])
def test_a_clock_that_is_set_wrong_later_is_noticed(pace):
    skew = busy_machine([time * pace for time in UNEVEN])
    for time in [(n * 150 + time + n * time % 7) * pace for n in (1, 2, 3) for time in UNEVEN]:
        skew.note(skew.matches, at(time), "slot1")
        skew.note(skew.claims, at(time + 232), "slot1")
        offset = skew.offset([])
    assert offset.total_seconds() == pytest.approx(232, abs=5)


def test_a_finding_that_rests_on_a_misjudged_clock_is_withdrawn_however_busy_the_machine():
    offsets = count()

    def used(spells, offset):
        use = MachineUse(tuple(spells), (), timedelta(seconds=offset), at(3000), ())
        return MachineUsed(at(3000), "ep1", "", "slots/0", next(offsets), "", "ep1", use)

    def spell(since, until):
        return Spell("slot1", at(since), True, at(until))

    rejections = [
        RejectedEvent(at(t), "cm", "Log", "Log", t, "", "7.0", "ap", "ada", "no match found", at(t))
        for t in range(0, 240, 20)
    ]
    replay = engine.Replay().feed([*rejections, used([spell(600, 900)], offset=620)])
    assert [finding.detector for finding in replay.report().findings] == ["unmatched_job"]
    replay.feed([used([spell(t, t + 15) for t in range(1000, 3000, 20)], offset=620)]).report()
    assert replay.feed([used([], offset=0)]).report().findings == []
