"""A pool whose machines get new names and addresses daily keeps nothing large of the old ones."""

from collections import Counter
from datetime import timedelta

import pytest

from benchmarks.churn import Churn
from poolwatch.model import events as e
from tests.support import engine
from tests.support.logs import CM, START


class Pool(engine.Replay):
    def __init__(self):
        super().__init__(partitions=3)
        self.now, self._offset = START, 0

    def at(self, host, source=""):
        self._offset += 1
        return self.now, host, "Log", source or host, self._offset, "a line"

    def mark(self, host, log):
        return e.Watermark(self.now, host, "", "", 0, "", "clock", self.now, (log,))

    def start(self, name, address):
        return [
            e.AddressNamedEvent(*self.at(name), address, name),
            e.ConfigurationReadEvent(*self.at(name, f"config-{name}"), {}),
            *(e.FileReadEvent(*self.at(name, f"{name}/{n}"), "starter", 1, 0, 0) for n in range(9)),
            e.FileReadEvent(*self.at(name), "startd", 1, 0, 0),
            self.mark(name, "startd"),
        ]

    def live(self, events=(), days=1):
        self.arrived = self.now.timestamp()
        self.feed([self.mark(CM, "collector"), *events]).pipeline.review()
        self.now += timedelta(days=days, minutes=1)

    def kept(self, table):
        stages = self.pipeline.stages.values()
        return [key for stage in stages for key in getattr(stage.store, table)]


def test_what_is_kept_levels_off():
    pool, sizes = Pool(), []
    for day in range(40):
        pool.live([new for n in range(3) for new in pool.start(f"d{day}n{n}", f"10.0.{day}.{n}")])
        sources = Counter(name.startswith("gone/") for name in pool.kept("sources"))
        sizes.append((len(pool.kept("entries")), len(pool.kept("watermarks")), sources[False]))
    assert sizes[-1] == sizes[20]
    assert sources[True] == 3 * (40 - 7)


def test_a_machine_that_takes_a_new_address_daily_lets_the_old_ones_go():
    pool = Pool()
    for day in range(40):
        pool.live(pool.start("node", f"10.0.0.{day}"))
    addresses = {key for key in pool.kept("entries") if key.startswith("10.")}
    assert {f"10.0.0.{day}" for day in range(32, 40)} <= addresses
    assert not {f"10.0.0.{day}" for day in range(15)} & addresses


@pytest.mark.parametrize("sign", ["its shipper", "its updates", "none, as nothing was shipped"])
def test_an_address_keeps_the_name_of_a_machine_that_lives(logs, sign):
    pool = Pool()
    pool.live(pool.start("node", "10.0.0.1") + pool.start("other", "10.0.0.2"))
    for _ in range(60):
        if sign == "its shipper":
            pool.live([pool.mark("node", "startd")], days=0.9)
        elif sign == "its updates":
            pool.live([e.AdHeardEvent(*pool.at(CM), "node", "MASTER", "node", False)], days=0.9)
    if sign.startswith("none"):
        pool.now += timedelta(days=30)
        for stage in pool.pipeline.stages.values():
            stage.apply([], stage.store.ledger.next_offset, pool.now.timestamp())
        for _ in range(20):
            pool.live()
    else:
        assert "10.0.0.2" not in pool.kept("entries")
    denied = "PERMISSION DENIED to x@y from host 10.0.0.1 for command 0 (UPDATE_STARTD_AD)"
    for second in range(6):
        logs.line(CM, "CollectorLog", (pool.now - START).total_seconds() + second, denied)
    pool.live(logs.events())
    assert [f.subject for f in pool.restart().report().findings] == [{"machine": "node"}]


def test_a_machine_whose_last_ad_to_go_was_a_dynamic_slot_s_is_dropped():
    pool = Pool()
    for slot, what in [(s, w) for w in ("heard", "withdrawn") for s in ("slot1", "slot1_1")]:
        pool.live([e.SlotAdEvent(*pool.at(CM), "node", slot, what, "")], days=0)
    for _ in range(3):
        pool.live()
    assert "node" not in pool.kept("entries")


def test_the_benchmark_s_pool_has_its_findings(tmp_path):
    churn = Churn(100, tmp_path)
    for _ in range(2):
        churn.live_a_day()
    churn.ship_the_first_day_again()
    saved = [shard.stage.store.saved for shard in churn.worker.shards.values()]
    found = sorted(header.subject["machine"] for each in saved for header in each.headers.values())
    assert found == ["ep1.example.org", "ep6.example.org"]
