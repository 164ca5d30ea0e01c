"""A collector that is out of reach, with HTCondor's default timers."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from poolwatch.model import facts
from poolwatch.model.events import Watermark
from tests.support import engine
from tests.support.logs import AP, CM, START, sinful

NO_ROUTE = "No route to host (connect errno = 113)."
REFUSED = "Connection refused (connect errno = 111)."
NODES = "n1.pool.test", "n2.pool.test"


def serve(logs, start, end, hears=True):
    for time in range(start, end, 60):
        logs.cycle(time)
        logs.line(CM, "CollectorLog", time, "Got QUERY_STARTD_PVT_ADS")
        if hears:
            logs.line(CM, "CollectorLog", time, 'MasterAd     : Updating ... "< n9.pool.test >"')


def miss(logs, host, times, why=NO_ROUTE, log="MasterLog", name=CM):
    for time in times:
        address = f"{sinful(name).partition('?')[0]}>"
        logs.line(host, log, time, f"attempt to connect to {address} failed: {why}")
        logs.line(host, log, time, f"ERROR: SECMAN:2003:TCP connection to collector {name} failed.")


def down(report):
    return [
        (f.cause, f.severity, f.state) for f in report.findings if f.detector == "collector_down"
    ]


@pytest.mark.parametrize("name", [CM, "manager", "condor.pool.test"])
def test_a_dead_manager_is_seen_by_the_others_under_any_of_its_names(logs, name):
    serve(logs, 0, 1200)
    for node in NODES:
        miss(logs, node, [1600, 1900], name=name)
    (finding,) = logs.report().findings
    assert (finding.cause, finding.severity) == ("host_unreachable", "critical")
    assert finding.first_seen == START + timedelta(seconds=1140)
    assert CM in finding.summary


def test_a_long_outage_keeps_its_cause_and_its_start(logs):
    serve(logs, 0, 1200)
    for node in NODES:
        miss(logs, node, range(1600, 70_000, 300))
    events = sorted(logs.events(), key=lambda event: event.time)
    replay = engine.Replay()
    for start in range(0, len(events), 200):
        replay.feed(events[start : start + 200]).restart()
    (finding,) = replay.report().findings
    assert (finding.cause, finding.state) == ("host_unreachable", "open")
    assert finding.first_seen <= START + timedelta(seconds=1600)


@pytest.mark.parametrize("hosts", [NODES[:1], NODES])
def test_hosts_that_fail_while_it_serves_others_are_no_outage(logs, hosts):
    serve(logs, 0, 3600)
    for node in hosts:
        miss(logs, node, range(600, 4500, 300))
    assert logs.found() == []


def test_a_firewall_that_shuts_every_host_out(logs):
    serve(logs, 0, 600)
    serve(logs, 600, 1800, hears=False)
    for node in NODES:
        miss(logs, node, range(900, 1800, 300), "timed out after 20 seconds.")
    assert down(logs.report()) == [("host_unreachable", "critical", "open")]


def test_two_restarts_some_minutes_apart_are_no_outage(logs):
    serve(logs, 0, 1800)
    for time in 610, 1030:
        logs.line(CM, "MasterLog", time, "The COLLECTOR (pid 7) exited with status 0")
        for node in NODES:
            miss(logs, node, [time + 2, time + 5], REFUSED)
    assert logs.found() == []


def test_a_restart_does_not_hide_an_outage_that_follows(logs):
    serve(logs, 0, 1200)
    for node in NODES:
        miss(logs, node, [900], REFUSED)
        miss(logs, node, [1400, 1700])
    assert down(logs.report()) == [("host_unreachable", "critical", "open")]


def test_aborted_cycles_are_no_cycles_and_the_stall_is_an_effect(logs):
    serve(logs, 0, 1200)
    for time in range(1200, 1800, 60):
        logs.line(CM, "NegotiatorLog", time, "---------- Started Negotiation Cycle ----------")
        miss(logs, CM, [time], REFUSED, "NegotiatorLog")
        logs.line(CM, "NegotiatorLog", time, "Aborting negotiation cycle")
    outage, stall = logs.report().findings
    assert (outage.detector, outage.cause, outage.severity) == (
        "collector_down",
        "stopped",
        "critical",
    )
    assert (stall.cause, stall.severity, stall.caused_by) == (
        "no_collector",
        "warning",
        [outage.id],
    )
    assert stall.first_seen == START + timedelta(seconds=1140)
    serve(logs, 1800, 2000)
    after = {(finding.id, finding.cause, finding.state) for finding in logs.report().findings}
    assert after == {(outage.id, "stopped", "resolved"), (stall.id, "no_collector", "resolved")}


def test_a_pool_that_a_schedd_flocks_to_is_not_this_one(logs):
    serve(logs, 0, 3600)
    miss(logs, AP, range(300, 3600, 300), log="SchedLog", name="cm.partner.test")
    assert logs.found() == []


def test_one_host_that_gets_nowhere_blames_nobody(logs):
    miss(logs, AP, range(0, 1000, 300))
    assert down(logs.report()) == [("unknown", "warning", "open")]


def test_the_pools_clock_goes_on_when_the_managers_stops(logs):
    serve(logs, 0, 1200)
    miss(logs, AP, [1260], log="SchedLog")
    replay = engine.Replay()
    replay.arrived = START.timestamp()

    def hear(host, seconds, *kinds):
        replay.arrived = (time := START + timedelta(seconds=seconds)).timestamp()
        return down(
            replay.feed([Watermark(time, host, "", "", 0, "", "clock", None, kinds)]).report()
        )

    replay.feed([event for event in logs.events() if type(event) is not Watermark])
    assert hear(CM, 1200, "collector", "negotiator") == []
    assert hear(AP, 1400, "schedd") == []
    assert hear(AP, 1510, "schedd") == [("host_unreachable", "critical", "open")]


def test_thousands_of_hosts_send_the_pool_a_few_facts(logs):
    miss(logs, NODES[0], [0])
    (event,) = [event for event in logs.events() if hasattr(event, "how")]
    events = [replace(event, host=f"n{number}", source=f"s{number}") for number in range(2000)]
    sent = engine.Replay().pipeline.stages["slots", 0].apply(events, 0, 1e9)
    assert sum(isinstance(fact, facts.CollectorMissed) for fact in sent) == 3


def test_ads_that_a_stuck_collector_drops_are_put_down_to_it(logs):
    serve(logs, 0, 1200)
    logs.sweep(100)
    logs.sweep(1000)
    logs.sweep(3000, [f"slot1@{node}" for node in NODES], NODES)
    assert {f.cause for f in logs.report().findings if f.detector == "stale_ad"} == {
        "collector_down"
    }


def test_scattered_misses_are_no_outage(logs):
    miss(logs, NODES[0], [0, 1500])
    miss(logs, NODES[1], [700])
    assert logs.found() == []


@pytest.mark.parametrize("abort_after", [0, 30])
def test_an_old_outage_keeps_its_cause_when_its_misses_are_forgotten(logs, abort_after):
    week = 7 * 86400
    serve(logs, 0, 1200)
    for time in range(1200, 1800, 60):
        logs.line(CM, "NegotiatorLog", time, "---------- Started Negotiation Cycle ----------")
        why = "condor_read(): timeout reading 5 bytes from collector at <192.0.2.99:9618>."
        logs.line(CM, "NegotiatorLog", time, why)
        logs.line(CM, "NegotiatorLog", time + abort_after, "Aborting negotiation cycle")
    for start in range(1800, 3 * week, week // 2):
        serve(logs, start, start + 300)
    miss(logs, NODES[0], [100])
    events = sorted(logs.events(), key=lambda event: event.time)
    replay = engine.Replay()
    for event in events:
        if event.host == CM and type(event) is not Watermark:
            replay.arrived = event.time.timestamp()
            mark = Watermark(event.time, CM, "", "", 0, "", "clock", None, ("negotiator",))
            replay.feed([event, mark]).pipeline.commit()
    before = down(replay.report())
    assert before == [("unresponsive", "warning", "resolved")]
    replay.feed([event for event in events if event.host != CM])
    assert down(replay.report()) == before


@pytest.mark.parametrize("later", [0, 20])
def test_later_restarts_change_nothing_about_an_old_outage(logs, later):
    def start(time):
        logs.line(CM, "CollectorLog", time, "** condor_collector (CONDOR_COLLECTOR) STARTING UP")

    serve(logs, 0, 1200)
    for node in NODES:
        miss(logs, node, [1600, 1900])
    start(2000)
    serve(logs, 2000, 4000)
    for number in range(later):
        start(2500 + 60 * number)
    (finding,) = logs.report().findings
    assert (finding.cause, finding.first_seen) == (
        "host_unreachable",
        START + timedelta(seconds=1140),
    )
