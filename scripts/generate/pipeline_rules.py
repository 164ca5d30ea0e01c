"""Alerts on poolwatch itself. Each waits long enough for a restart to pass unnoticed."""

from poolwatch.metrics.rules import Rule, alert, listing
from poolwatch.metrics.series import UNOWNED, steady

_POOL = "{{ $labels.pool }}"
_COUNT = '{{ printf "%.0f" $value }}'
_LAG_SECONDS = 300
_UNRECOGNISED_SHARE, _UNRECOGNISED_LINES = 0.25, 100

# A host that is down has an alert of its own.
_SILENT = (
    "poolwatch_silent_shipper_heartbeat_timestamp_seconds unless on (pool, host) "
    'label_replace(poolwatch_finding_count{detector=~"stale_ad|schedd_unreachable", '
    'cause="host_unreachable"}, '
    '"host", "$1", "subject", "(.*)")'
)
_POOL_DOWN = 'poolwatch_findings{detector="collector_down", severity="critical"} > 0'
# If no other shipper is heard either, the fault is more likely Kafka's, or the workers'.
_MANAGER_SILENT = """
sum by (pool) (poolwatch_manager_shippers{state="silent"}) > 0
unless sum by (pool) (poolwatch_manager_shippers{state="heard"}) > 0
and sum by (pool) (poolwatch_shippers{state="following"}) > 0
"""


def rules() -> list[Rule]:
    return [*_workers(), *_shippers(), *_losses(), *_detectors()]


def _workers() -> list[Rule]:
    return [
        alert(
            "Absent",
            f"absent(poolwatch_build_info) unless on () {UNOWNED}",
            summary="Prometheus has no metrics from poolwatch.",
            description="No poolwatch process is being scraped, so no other alert can fire.",
            severity="critical",
            wait="15m",
        ),
        alert(
            "NoWorker",
            f"{UNOWNED} unless on (pool) poolwatch_build_info",
            summary="Nothing is watching a pool.",
            description=f"No worker or `run` process of pool {_POOL} answers Prometheus.",
            severity="critical",
            wait="10m",
        ),
        alert(
            "PartitionsUnowned",
            f"{UNOWNED} > 0 and on (pool) poolwatch_build_info",
            summary="Part of a pool is not being watched.",
            description=f"Partitions of pool {_POOL} with no worker that Prometheus can see: "
            f"{_COUNT}. Findings of their jobs and machines are missing.",
            severity="critical",
            wait="15m",
        ),
        alert(
            "PartitionsOwnedTwice",
            f"{UNOWNED} < 0",
            summary="A pool is counted more than once.",
            description=f"Pool {_POOL} has more partitions than it should: two installations share "
            "its name, or a process is scraped twice.",
            wait="15m",
        ),
        alert(
            "UpgradeNeeded",
            "sum by (pool) (poolwatch_partitions_awaiting_upgrade) > 0",
            summary="Workers have stopped at data from a newer poolwatch.",
            description=f"Partitions of pool {_POOL} that wait for their worker's upgrade: "
            f"{_COUNT}. Nothing new is found in them until then.",
            severity="critical",
            wait="15m",
            linger="5m",
        ),
        alert(
            "Lagging",
            f"max by (pool) (poolwatch_lag_seconds) > {_LAG_SECONDS}",
            summary="Workers are falling behind the logs.",
            description=f"Findings of pool {_POOL} are {{{{ $value | humanizeDuration }}}} late.",
            wait="15m",
            linger="5m",
        ),
        alert(
            "StateUnsaved",
            "max by (pool) (poolwatch_state_unsaved) > 0",
            summary="poolwatch cannot write its state file.",
            description=f"A restart would take pool {_POOL} back to the last state that was saved.",
            wait="5m",
        ),
    ]


def _shippers() -> list[Rule]:
    silent = f'label_replace({_SILENT}, "machine", "$1", "host", "(.*)")'
    unrecognised = _increase("lines_unrecognised_total", "log", only='{log!="other"}')
    return [
        alert(
            "NoLogs",
            f"""
            sum by (pool) (poolwatch_shippers{{state!="silent"}}) == 0
            and on (pool) {UNOWNED} == 0
            """,
            summary="No logs of a pool are arriving.",
            description=f"No host of pool {_POOL} is heard from, so nothing can be found.",
            severity="critical",
            wait="15m",
        ),
        alert(
            "ManagerSilent",
            f"({_MANAGER_SILENT})\nunless on (pool) {_POOL_DOWN}",
            summary="The central manager has fallen silent.",
            description=f"No log of the central manager of pool {_POOL} arrives, while other "
            "hosts' do. Its host is down, or only its shipper: `condor_status` tells which.",
            severity="critical",
            wait="3m",
        ),
        alert(
            "ShipperSilent",
            f"count by (pool, machine) (\n  {silent}\n)\n"
            f"unless on (pool) {_POOL_DOWN}\nunless on (pool) ({_MANAGER_SILENT})",
            summary="Hosts have stopped sending their logs.",
            description=f"The shipper of {{{{ $labels.machine }}}} in pool {_POOL} has stopped "
            "sending heartbeats. Read its log there.",
            wait="15m",
            linger="5m",
        ),
        alert(
            "FilesUnreadable",
            "sum by (pool) (poolwatch_unreadable_files) > 0",
            summary="Shippers may not read some logs.",
            description=f"Files or folders in pool {_POOL} that cannot be read: {_COUNT}.",
            wait="15m",
            linger="5m",
        ),
        alert(
            "LinesUnrecognised",
            f"({unrecognised} > {_UNRECOGNISED_LINES})\n"
            f"/ {_increase('lines_read_total', 'log')}\n> {_UNRECOGNISED_SHARE}",
            summary="A log is in a form that poolwatch cannot read.",
            description="{{ $value | humanizePercentage }} of the last hour's lines in the "
            f"{{{{ $labels.log }}}} logs of pool {_POOL} were not recognised.",
            wait="15m",
        ),
    ]


def _losses() -> list[Rule]:
    return [
        alert(
            "LogGap",
            f"{_increase('log_gaps_total', 'log')} > 0",
            summary="Part of a log was gone before it was read.",
            description=f"The {{{{ $labels.log }}}} logs of pool {_POOL} had a gap in the last "
            "hour, so counts may be too low.",
        ),
        alert(
            "DeadLetters",
            f"{_increase('dead_letters_total', 'reason')} > 0",
            summary="Workers have refused events.",
            description=f"Lines went to the topic {_POOL}-poolwatch-dead-letters in the last hour, "
            "with the reason {{ $labels.reason }}.",
        ),
        alert(
            "RecordsLost",
            f"{_increase('records_lost_total')} > 0",
            summary="Kafka deleted events before a worker read them.",
            description=f"Pool {_POOL} lost records in the last hour, so counts may be too low.",
        ),
        alert(
            "InternalErrors",
            f"{_increase('internal_errors_total')} > 0",
            summary="poolwatch failed on an event or a subject.",
            description=f"It happened in pool {_POOL} in the last hour. The log has a traceback.",
        ),
    ]


def _detectors() -> list[Rule]:
    off = "min by (pool, detector) (poolwatch_detector_up) == 0"
    lacking = listing(
        "Such as",
        "topk(5, max by (host) (poolwatch_shipper_lacking_pattern_info{pool=%q, detector=%q}))",
        "$labels.pool $labels.detector",
        "{{ .Labels.host }}",
    )
    return [
        alert(
            "DetectorOff",
            off,
            summary="A detector failed to load, or was switched off for failing.",
            description=f"{{{{ $labels.detector }}}} is not watching all of pool {_POOL}.",
            wait="5m",
        ),
        alert(
            "DetectorErrors",
            f"""
            sum by (pool, detector) (increase(poolwatch_detector_errors_total[1h])) > 0
            unless {off}
            """,
            summary="A detector fails on some subjects.",
            description=f"{{{{ $labels.detector }}}} failed in pool {_POOL} in the last hour.",
            severity="info",
            wait="5m",
        ),
        alert(
            "PatternMissing",
            "sum by (pool, detector) (poolwatch_shippers_lacking_pattern) > 0",
            summary="Shippers do not look for a detector's lines.",
            description=f"Hosts of pool {_POOL} that send nothing for {{{{ $labels.detector }}}}: "
            f"{_COUNT}.{lacking}",
            wait="15m",
            linger="5m",
        ),
        alert(
            "KeysDropped",
            f"{_increase('keys_dropped_total', 'detector')} > 0",
            summary="A detector has more keys than it may keep.",
            description=f"{{{{ $labels.detector }}}} dropped keys in pool {_POOL} in the last "
            "hour, so counts may be too low.",
        ),
        alert(
            "NotesMissed",
            "max by (pool, detector) (poolwatch_detector_notes_missed) > 0",
            summary="A pool detector counts notes that are no longer kept.",
            description=f"{{{{ $labels.detector }}}} sees only the latest 100 notes of pool "
            f"{_POOL}, so counts may be too low.",
            wait="5m",
        ),
    ]


def _increase(counter: str, *by: str, only: str = "") -> str:
    return f"sum by ({', '.join(['pool', *by])}) (increase({steady(counter)}{only}[1h]))"
