import re

import pytest

from poolwatch.metrics import definitions
from poolwatch.metrics.series import SITE_LINKS, steady
from scripts.devtools import ROOT, tool
from scripts.devtools.cache import run
from scripts.generate import built_in
from tests.monitoring.promtool import (
    ALWAYS,
    check,
    ever_fired,
    findings,
    firing,
    gives,
    named,
    on_machine,
    says,
    series,
    words_of,
    worker,
)
from tests.monitoring.shipped import ALERTS, RULE_FILES

ONE, ZERO = f"1{ALWAYS}", f"0{ALWAYS}"
SILENT = "silent_shipper_heartbeat_timestamp_seconds"


def beside_a_worker(name, bad, harmless, **labels):
    return [[*worker(), series(name, values, **labels)] for values in (bad, harmless)]


def counted(name, **labels):
    """A rise fires. An old total, as a worker finds it after a restart, does not."""
    return beside_a_worker(name, "0x9 2x30", "_x9 2x30", partition="0", **labels)


def of_detector(name):
    return (
        [*worker(), findings(name, "why", ONE)],
        [*worker(), findings(name, "why", ONE, "info"), findings(name, "why", ZERO)],
    )


def unrecognised(log, each_minute):
    return [
        *worker(),
        series("lines_read_total", "0+100x40", log=log, partition="0"),
        series("lines_unrecognised_total", f"0+{each_minute}x40", log=log, partition="0"),
    ]


def silent_manager(others):
    return [
        *worker(),
        series("manager_shippers", ONE, state="silent"),
        series("shippers", ONE, state="following"),
        series(SILENT, ONE, host="cm"),
        *others,
    ]


GONE = {"up": "1x4 stale", "owned": "17x4 stale"}
RESTARTED = {"up": "1x4 stale _x3 1x40", "owned": "17x4 stale _x3 0x2 17x40"}

# For each alert: what fires it and nothing else, and a near miss that fires nothing.
CASES = {
    **{name.title().replace("_", ""): of_detector(name) for name in built_in.detectors()},
    "SiteFinding": of_detector("gpu_lost"),
    "Absent": ([], worker(up="_x9 1x40", owned="_x9 17x40")),
    "NoWorker": (worker(**GONE), worker(**RESTARTED)),
    "PartitionsUnowned": (worker(owned=f"9{ALWAYS}"), worker(owned="17x4 9x9 17x40")),
    "PartitionsOwnedTwice": (worker() + worker("b"), worker() + worker("b", pool="q")),
    "UpgradeNeeded": beside_a_worker("partitions_awaiting_upgrade", ONE, "1x9 0x40"),
    "Lagging": beside_a_worker("lag_seconds", "400x40", "400x9 20x40"),
    "StateUnsaved": beside_a_worker("state_unsaved", ONE, "0 1 1 0x40"),
    "NoLogs": beside_a_worker("shippers", ZERO, "0x9 3x40", state="following"),
    "ManagerSilent": (
        silent_manager([]),
        beside_a_worker("manager_shippers", ONE, ONE, state="silent")[0],
    ),
    "ShipperSilent": beside_a_worker(SILENT, ONE, "_x4 1x9 stale", host="ep1"),
    "FilesUnreadable": beside_a_worker("unreadable_files", ONE, "0 1 1 0x40"),
    "LinesUnrecognised": (unrecognised("startd", 90), unrecognised("startd", 10)),
    "LogGap": counted("log_gaps_total", log="schedd"),
    "DeadLetters": counted("dead_letters_total", stage="jobs", reason="invalid"),
    "RecordsLost": counted("records_lost_total", stage="jobs"),
    "InternalErrors": counted("internal_errors_total", stage="jobs"),
    "DetectorOff": beside_a_worker("detector_up", ZERO, ONE, detector="mine"),
    "PatternMissing": beside_a_worker("shippers_lacking_pattern", ONE, "1x9 0x40", detector="mine"),
    "KeysDropped": counted("keys_dropped_total", detector="mine"),
    "NotesMissed": beside_a_worker("detector_notes_missed", ONE, ZERO, detector="mine"),
    "DetectorErrors": beside_a_worker("detector_errors_total", "0+1x40", "3x40", detector="mine"),
}
SEVERITY = {
    **dict.fromkeys(
        ["Absent", "NoWorker", "PartitionsUnowned", "UpgradeNeeded", "NoLogs"], "critical"
    ),
    "ManagerSilent": "critical",
    "DetectorErrors": "info",
}


def minutes_for(name):
    """Long enough for it to fire. Each further minute costs promtool time."""
    return 3 if ALERTS[f"Poolwatch{name}"].get("for") == "30s" else 20


def test_promtool_accepts_the_rules():
    report = run(tool("promtool"), "check", "rules", "--lint-fatal", *RULE_FILES)
    assert report.count("SUCCESS") == len(RULE_FILES) > 0


def test_each_alert_has_its_cases():
    tested_apart = {"PlannedEvictionsPersist", "Widespread"}
    assert {name.removeprefix("Poolwatch") for name in ALERTS} == CASES.keys() | tested_apart


def test_rules_use_only_metrics_that_exist():
    text = "".join(file.read_text() for file in RULE_FILES)
    used = set(re.findall(r"(?<![:\w])poolwatch_\w+", text)) - {SITE_LINKS}
    known = {f"poolwatch_{metric.name}" for metric in definitions.ALL}
    assert {re.sub("(?<=_seconds)_(bucket|sum|count)$", "", name) for name in used} <= known


@pytest.mark.parametrize("name", ALERTS)
def test_the_runbook_exists(name):
    link = ALERTS[name]["annotations"]["runbook_url"].rpartition("}}/")[2]
    link = link.removesuffix("{{ end }}")
    page, _, anchor = link.partition("#")
    text = (ROOT / "docs" / page).read_text()
    assert not anchor or f"### {anchor}\n" in text.lower()


@pytest.mark.parametrize("name", CASES)
def test_it_fires(name, tmp_path):
    check(
        tmp_path, CASES[name][0], firing(minutes_for(name), (name, SEVERITY.get(name, "warning")))
    )


@pytest.mark.parametrize("name", CASES)
def test_it_stays_quiet(name, tmp_path):
    check(tmp_path, CASES[name][1], ever_fired(minutes_for(name)))


def test_one_cause_is_one_alert_that_names_the_worst_subjects_of_all_workers(tmp_path):
    loop = "eviction_loop", "machine_rank"
    given = [
        *worker("a", f"9{ALWAYS}"),
        *worker("b", f"8{ALWAYS}"),
        findings(*loop, "4x9"),
        findings(*loop, "3x9", instance="b"),
        *(named(*loop, f"{n}.0@ap", f"{n}x9", instance="ab"[n % 2]) for n in range(3, 10)),
        words_of(*loop, "Job 9.0 was evicted.", "Change RANK."),
        words_of("eviction_loop", "drain", "Another.", "Another."),
        named("eviction_loop", "drain", "50.0@ap", "50x9"),
        named(*loop, "60.0@ap", "60x9", pool="q"),
    ]
    labels = {"pool": "p", "detector": loop[0], "cause": loop[1], "severity": "warning"}
    words = {
        "summary": "Jobs keep being evicted.",
        "description": "Pool p has 7 eviction_loop findings with the cause machine_rank. Worst: "
        "9.0@ap (9 evictions), 8.0@ap (8 evictions), 7.0@ap (7 evictions), "
        "6.0@ap (6 evictions), 5.0@ap (5 evictions).",
        "runbook_url": "http://127.0.0.1:9680/docs/detectors/eviction_loop.md",
        "why": "Job 9.0 was evicted.",
        "first_step": "Change RANK.",
        "findings_url": "http://127.0.0.1:9680/?detector=eviction_loop&cause=machine_rank",
    }
    check(tmp_path, given, says(5, "PoolwatchEvictionLoop", labels, words))


@pytest.mark.parametrize("own", [False, True])
def test_a_site_or_a_pool_sets_the_links(own, tmp_path):
    cause = 'a "b" & c'
    given = [
        *worker(),
        findings("mine", cause, ONE),
        named("mine", cause, "ep1", ONE),
        series("links_info", ONE, pool="", docs="https://d.example", page="https://all.example"),
        series("links_info", ONE, pool="p" if own else "q", page="https://own.example"),
    ]
    docs, page = ("https://own.example/docs", "own") if own else ("https://d.example", "all")
    labels = {"pool": "p", "detector": "mine", "cause": cause, "severity": "warning"}
    words = {
        "summary": "One of this site's own detectors has found something.",
        "description": f"Pool p has 1 mine finding with the cause {cause}. Worst: ep1.",
        "advice": "",
        "runbook_url": f"{docs}/alerts.md#poolwatchsitefinding",
        "findings_url": f"https://{page}.example/?detector=mine&cause=a+%22b%22+%26+c",
        "why": "",
        "first_step": "",
    }
    check(tmp_path, given, says(5, "PoolwatchSiteFinding", labels, words))


def test_an_alert_has_its_findings_severity_and_resolves_with_it(tmp_path):
    given = [*worker(), findings("crash_loop", "signal", "1x9 stale", "critical")]
    check(tmp_path, given, firing(5, ("CrashLoop", "critical")), firing(12))


def test_a_cause_that_arrives_late_gives_no_alert_for_unknown(tmp_path):
    given = [
        *worker(),
        findings("stale_ad", "unknown", "0 1x3 0x30"),
        findings("stale_ad", "updates_lost", "_x5 1x30"),
    ]
    check(tmp_path, given, ever_fired(20, "StaleAd"))


def test_a_cause_that_stays_unknown_fires(tmp_path):
    check(tmp_path, [*worker(), findings("stale_ad", "unknown", ONE)], firing(7, "StaleAd"))


def test_a_flapping_machine_keeps_one_alert_firing(tmp_path):
    lost, flaps = ("stale_ad", "updates_lost"), "{0}x2 stale _x6 {1}x2 stale _x6 {2}x2 stale"
    given = [
        *worker(),
        findings(*lost, flaps.format(1, 1, 1)),
        on_machine(*lost, "ep1", flaps.format(1, 1, 1)),
        named(*lost, "ep1", flaps.format(2, 3, 4)),
    ]
    check(tmp_path, given, *(firing(m, "StaleAd") for m in range(1, 30)), firing(42))
    silenced = series("muted_machine_info", "_x4 1x40", detector="stale_ad", machine="ep1")
    check(tmp_path, [*given, silenced], firing(4, "StaleAd"), firing(7))


def test_a_machines_alert_links_to_it_on_the_page_that_the_workers_name(tmp_path):
    loop, labels = ("crash_loop", "signal"), {"about": "machine", "machine": "ep1"}
    given = [
        *worker(),
        series("page_info", ONE, page="https://pw.example/site"),
        findings(*loop, ONE),
        on_machine(*loop, "ep1", ONE),
        words_of(*loop, "It died.", "Read its log.", **labels),
        words_of(*loop, "Another.", "Another.", machine="ep2"),
    ]
    labels |= {"pool": "p", "detector": loop[0], "cause": loop[1], "severity": "warning"}
    words = {
        "summary": built_in.detectors()["crash_loop"].alert_summary,
        "description": "Pool p has 1 crash_loop finding with the cause signal on ep1.",
        "why": "It died.",
        "first_step": "Read its log.",
        "runbook_url": "https://pw.example/site/docs/detectors/crash_loop.md",
        "findings_url": "https://pw.example/site/?detector=crash_loop&cause=signal&search=ep1",
    }
    check(tmp_path, given, says(5, "PoolwatchCrashLoop", labels, words))


def test_planned_evictions_fire_only_if_they_go_on_for_hours(tmp_path):
    given = [
        *worker(),
        # An hour's work on 150 jobs, and the hour for which the findings outlast it.
        findings("eviction_loop", "drain", "150x120 stale"),
        findings("eviction_loop", "startd_shutdown", ONE),
    ]
    check(tmp_path, given, ever_fired(179), ever_fired(181, "PlannedEvictionsPersist"))


def test_a_cause_with_very_many_findings_is_critical(tmp_path):
    given = [*worker(), findings("stale_ad", "updates_lost", "99x9 100x9")]
    check(
        tmp_path,
        given,
        ever_fired(9, "StaleAd"),
        firing(15, "StaleAd", ("Widespread", "critical")),
    )


def test_a_rolling_restart_neither_raises_nor_ends_nor_revives_an_alert(tmp_path):
    loop = "hold_loop", "memory"
    given = [
        *worker("a", "9x9 stale _x2 0x2 9x40", "1x9 stale _x2 1x40"),
        *worker("b", "8x15 stale _x2 0x2 8x40", "1x15 stale _x2 1x40"),
        findings(*loop, "1x9 stale _x5 1x5 stale"),
        findings(*loop, "_x22 1x9 stale", instance="b"),
        findings("black_hole", "starter_fails", "1x4 stale"),
        series("shippers", "2x9 stale _x2 0x2 2x40", state="following"),
        series("shippers", "0x15 stale _x2 0x40", state="following", instance="b"),
    ]
    throughout = [firing(minute, "HoldLoop") for minute in range(8, 31)]
    check(tmp_path, given, *throughout, firing(35), ever_fired(40, "HoldLoop", "BlackHole"))


def test_a_partition_that_leaves_and_comes_back_is_counted_once(tmp_path):
    given = [
        series("runs_started_total", "0+10x9 stale _x9 200+10x10", partition="3"),
        series("runs_started_total", "_x10 100+10x9 stale", partition="3", instance="b"),
    ]
    rise = f"round(sum(increase({steady('runs_started_total')}[30m])))"
    check(tmp_path, given, gives(30, rise, 300))


def test_silent_hosts_are_named_unless_they_are_down_and_have_their_own_alert(tmp_path):
    down = "stale_ad", "host_unreachable"
    given = [
        *worker(),
        findings(*down, ONE),
        named(*down, "ep1", ONE),
        series(SILENT, ONE, host="ep1"),
        series(SILENT, "_x25 5x40", host="ep2"),
    ]
    words = {
        "summary": "Hosts have stopped sending their logs.",
        "description": "The shipper of ep2 in pool p has stopped sending heartbeats. Read its log "
        "there.",
        "runbook_url": "http://127.0.0.1:9680/docs/alerts.md#poolwatchshippersilent",
    }
    labels = {"pool": "p", "machine": "ep2", "severity": "warning"}
    silent = says(45, "PoolwatchShipperSilent", labels, words)
    check(tmp_path, given, ever_fired(24, "StaleAd"), silent)


def test_a_dead_central_manager_gives_one_alert(tmp_path):
    down = findings("collector_down", "host_unreachable", ONE, "critical")
    check(tmp_path, silent_manager([down]), ever_fired(25, ("CollectorDown", "critical")))


def test_logs_that_poolwatch_has_no_parser_for_may_be_unrecognised(tmp_path):
    check(tmp_path, unrecognised("other", 90), ever_fired(20))
