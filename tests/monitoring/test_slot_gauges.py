"""The slots in the collector, from its log alone."""

import pytest

from poolwatch.drivers.analysis import analyse
from tests.monitoring.scrapes import Scraped, samples
from tests.support.logs import CM, Logs

BANNER = "** condor_collector (CONDOR_COLLECTOR) STARTING UP"
EXIT = "**** condor_collector (condor_COLLECTOR) pid 9 EXITING WITH STATUS 0"
SPARE, LIFETIME, DAY = "spare.pool.test", 900, 86400
GAUGES = ("slots_advertised", "slots_missing", "machines_advertised", "machines_missing")


class Collector(Logs):
    def says(self, time, *messages, host=CM):
        for message in messages:
            self.line(host, "CollectorLog", time, message)

    def hears(self, time, *ads, how="Inserting **", host=CM):
        self.says(time, *(f'MachineSlotAd: {how} "< {ad} >"' for ad in ads), host=host)

    def updates(self, time, *ads, host=CM):
        self.hears(time, *ads, how="Updating ...", host=host)

    def withdraws(self, time, *ads):
        for ad in ads:
            self.says(
                time, "Got INVALIDATE_STARTD_ADS", f'**** Removed(1) Machine ad(s): "< {ad} >"'
            )

    def sweeps(self, time, *ads, table="StartdSlotAds", each=2, host=CM):
        lines = [f'**** Removing stale ad: "< {ad} >"' for ad in ads for _ in range(each)]
        ready, done = "Housekeeper:  Ready to clean old ads", "Housekeeper:  Done cleaning"
        self.says(time, ready, f"\tCleaning {table} ...", *lines, done, host=host)

    def gauges(self, names=GAUGES):
        service = Scraped(partitions=3)
        analyse([str(self.write())], service.plugins, pipeline=service.pipeline)
        values = {sample.name: sample.value for sample in samples(service.scrape())}
        return tuple(values.get(f"poolwatch_{name}") for name in names)


@pytest.fixture
def log(tmp_path):
    """Two static slots on a, and a partitionable one with two jobs on b."""
    log = Collector(tmp_path)
    log.says(0, BANNER, 'StartDaemonAd: Inserting ** "< a.test >"')
    log.hears(5, "slot1@a.test", "slot2@a.test", *B)
    return log


B = ("slot1_2@b.test", "slot1@b.test", "slot1_1@b.test")


def test_slots_go_missing_one_by_one_and_come_back(log):
    assert log.gauges((*GAUGES, "dynamic_slots_advertised")) == (5, 0, 2, 0, 2)
    log.sweeps(900, "slot2@a.test")
    assert log.gauges() == (4, 1, 2, 0)
    log.sweeps(1800, "slot1@a.test")
    assert log.gauges() == (3, 2, 1, 1)
    log.hears(1900, "slot2@a.test")
    assert log.gauges() == (4, 1, 2, 0)


def test_a_dynamic_slot_is_missing_only_with_its_partitionable_slot(log):
    log.sweeps(900, *B)
    assert log.gauges() == (2, 3, 1, 1)
    log.hears(1000, "slot1@b.test", "slot1_2@b.test")
    assert log.gauges() == (4, 0, 2, 0)
    log.sweeps(2700, "slot1_2@b.test")
    assert log.gauges() == (3, 0, 2, 0)


def test_what_is_withdrawn_is_not_missing(log):
    log.withdraws(60, "slot1_1@b.test", "slot1@a.test", "slot2@a.test")
    assert log.gauges() == (2, 0, 1, 0)


@pytest.mark.parametrize("table", ["StartdPrivateAds", "StartdDaemonAds"])
def test_other_ads_of_a_startd_are_no_slots(log, table):
    log.sweeps(900, "slot1@a.test", "a.test", table=table)
    assert log.gauges() == (5, 0, 2, 0)


@pytest.mark.parametrize("line", [BANNER, EXIT])
def test_a_restart_empties_the_collector_and_loses_no_slot(log, line):
    log.sweeps(900, "slot2@a.test")
    log.says(1000, line)
    assert log.gauges() == (0, 1, 0, 1)
    log.hears(1100, "slot1@a.test", "slot2@a.test")
    assert log.gauges() == (2, 0, 1, 0)


def test_a_machine_that_comes_back_with_fewer_slots_is_whole_after_a_day(log):
    log.sweeps(900, "slot1@a.test", "slot2@a.test")
    log.hears(1000, "slot1@a.test")
    log.says(1000 + DAY, 'StartDaemonAd: Updating ... "< a.test >"')
    assert log.gauges()[1] == 0


def test_the_ads_of_an_old_address_are_not_those_of_the_new_one(log):
    log.hears(10, "slot1@c.test , 192.0.2.1", "slot1@c.test , 192.0.2.2")
    log.sweeps(1800, "slot1@c.test , 192.0.2.1", table="StartdAds")
    assert log.gauges() == (6, 0, 3, 0)


def test_an_ad_that_was_kept_as_absent_comes_back_with_an_update(log):
    log.sweeps(900, "slot2@a.test", each=1)
    log.updates(1000, "slot2@a.test")
    assert log.gauges() == (5, 0, 2, 0)


def test_machines_of_which_an_old_collector_says_nothing_are_kept(log):
    for day in range(1, 12):
        log.sweeps(day * DAY)
    assert log.gauges() == (5, 0, 2, 0)


def test_a_slot_is_in_the_pool_while_one_live_collector_has_it(log):
    log.hears(5, "slot1@a.test", "slot2@a.test", *B, host=SPARE)
    log.sweeps(900, "slot1@a.test", "slot2@a.test")
    assert log.gauges() == (5, 0, 2, 0)
    log.sweeps(1800)
    assert log.gauges() == (3, 2, 1, 1)


def test_a_log_that_begins_late_is_complete_after_a_lifetime(tmp_path):
    log, names = Collector(tmp_path), ("slots_advertised", "slot_count_complete")
    log.updates(10, "slot1@a.test")
    log.sweeps(100)
    assert log.gauges(names) == (1, 0)
    log.updates(300, "slot1@a.test", *B)
    log.sweeps(100 + LIFETIME)
    assert log.gauges(names) == (4, 1)


def test_a_roll_call_mends_what_a_gap_in_the_log_hid(log):
    for sweep in range(1, 50):
        log.updates(sweep * LIFETIME - 1, "slot1@a.test", "slot1@b.test", "slot1@new.test")
        log.sweeps(sweep * LIFETIME)
    assert log.gauges() == (3, 0, 3, 0)


def test_with_no_collector_log_there_is_no_value(tmp_path):
    log = Collector(tmp_path)
    log.run("1.0", 0, 60, "a.test", why="PREEMPT is TRUE")
    assert log.gauges() == (None,) * 4
