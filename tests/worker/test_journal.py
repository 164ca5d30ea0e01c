"""Recovery from whatever rows a crash or a replaced worker has left in the changelog."""

from datetime import UTC, datetime
from itertools import combinations
from random import Random

import pytest

from poolwatch.model.errors import UserError
from poolwatch.storage.checkpoint import Checkpoint, IndexEntry, Ledger, PackedSubject, SavedState
from poolwatch.storage.journal import BYTES_EACH, BrokenChangelog, Journal, partition_of_row

ENTRY = IndexEntry("ap1", datetime(2026, 1, 1, tzinfo=UTC), 0, 60)
LARGE = bytes(BYTES_EACH)


class Owner:
    """A worker's part in one partition."""

    def __init__(self, changelog):
        self.journal = Journal(3, 8, changelog.values())
        self.saved = self.journal.recovered

    def change(self, offset, **subjects):
        rows = {key: packed and PackedSubject(ENTRY, packed) for key, packed in subjects.items()}
        checkpoint = Checkpoint(Ledger(next_offset=offset, counters={"events": offset}), rows)
        self.saved.apply(checkpoint)
        return dict(self.journal.change(checkpoint).rows)

    def snapshot(self):
        return dict(self.journal.snapshot(self.saved).rows)


def state_of(saved: SavedState):
    return saved.ledger.next_offset, {key: row.packed for key, row in saved.rows.items()}


def recovered(changelog):
    return state_of(Owner(changelog).saved)


def test_changes_and_deletions_add_up_over_owners():
    assert recovered({}) == (0, {})
    first = Owner({})
    changelog = first.change(1, a=b"1", b=b"1") | first.change(2, a=b"2")
    changelog |= Owner(changelog).change(3, b=None, c=b"3")
    assert recovered(changelog) == (3, {"a": b"2", "c": b"3"})
    assert set(map(partition_of_row, changelog)) == {3}


@pytest.mark.parametrize("first", [True, False], ids=["first", "later"])
def test_a_checkpoint_that_lacks_any_row_does_not_count(first):
    owner = Owner({})
    changelog = {} if first else owner.change(1, a=b"1")
    before, torn = recovered(changelog), owner.change(2, a=LARGE, b=LARGE, c=LARGE)
    assert len(torn) == 3
    for rows in [*combinations(torn.items(), 1), *combinations(torn.items(), 2)]:
        left = changelog | dict(rows)
        assert recovered(left) == before
        assert recovered(left | Owner(left).change(2, a=b"2")) == (2, {"a": b"2"})
    assert recovered(changelog | torn) == state_of(owner.saved)


def test_a_subject_of_any_size_is_written_in_rows_that_a_stock_broker_takes():
    owner, huge = Owner({}), Random(1).randbytes(2_500_000)
    before = owner.change(1, a=b"1")
    rows = owner.change(2, a=huge)
    for link in rows, owner.snapshot():
        assert max(len(key + row) for key, row in link.items()) < 999_000
        assert recovered(before | link) == (2, {"a": huge})
    for lost in rows:
        assert recovered(before | {k: v for k, v in rows.items() if k != lost}) == (1, {"a": b"1"})


def test_a_snapshot_replaces_the_rows_before_it_only_when_whole():
    owner = Owner({})
    changelog = owner.change(1, a=LARGE, b=LARGE, gone=b"1") | owner.change(2, gone=None)
    state, snapshot = state_of(owner.saved), owner.snapshot()
    assert len(snapshot) > 1
    assert recovered(changelog | dict([*snapshot.items()][:-1])) == state
    assert recovered(snapshot) == state


def test_the_next_owner_builds_on_a_snapshot_whose_deletion_is_still_to_come():
    old = Owner({})
    changelog = old.change(1, a=b"1")
    snapshot = old.snapshot()
    later = Owner(changelog | snapshot).change(2, b=b"2")
    assert recovered(snapshot | later) == (2, {"a": b"1", "b": b"2"})


@pytest.mark.parametrize(("offset", "state"), [(2, {"a": b"new"}), (9, {"a": b"1", "b": b"old"})])
def test_a_replaced_workers_rows_never_mix_with_its_successors(offset, state):
    old = Owner({})
    changelog = old.change(1, a=b"1")
    changelog |= Owner(changelog).change(5, a=b"new")
    changelog |= old.change(offset, b=b"old")
    assert recovered(changelog) == (max(offset, 5), state)


def test_a_replaced_workers_rows_are_ignored_once_their_base_is_deleted():
    old = Owner({})
    new = Owner(old.change(1, a=b"1"))
    new.change(2, a=b"2")
    assert recovered(new.snapshot() | old.change(9, b=b"old")) == (2, {"a": b"2"})


def test_rows_may_come_twice_and_in_any_order():
    owner = Owner({})
    values = [row for n in range(1, 20) for row in owner.change(n, a=b"%d" % n).values()] * 2
    Random(1).shuffle(values)
    assert state_of(Journal(3, 8, values).recovered) == (19, {"a": b"19"})


def test_a_lost_base_is_not_taken_for_an_empty_state():
    owner = Owner({})
    owner.change(1, a=b"1")
    with pytest.raises(BrokenChangelog, match="another --pool"):
        recovered(owner.change(2, a=b"2"))


def test_topics_that_were_all_resized_alike_are_refused():
    with pytest.raises(UserError, match="had 8 partitions and now have 16"):
        Journal(3, 16, Owner({}).change(1, a=b"1").values())


def test_a_snapshot_is_due_when_the_journal_is_long_however_often_it_changed_hands():
    changelog = {}
    for _ in range(6):
        owner = Owner(changelog)
        assert not owner.journal.wants_snapshot()
        for _ in range(100):
            changelog |= owner.change(len(changelog) + 1, a=b"1")
    assert owner.journal.wants_snapshot()
    owner.snapshot()
    assert not owner.journal.wants_snapshot()
