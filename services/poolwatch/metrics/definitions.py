"""Every metric, with its meaning. All have the label `pool`. The reference page comes from here."""

from dataclasses import dataclass
from typing import Literal, get_args

from poolwatch.model.causes import EVICTION_CAUSES, HOLD_CAUSES, LOSS_CAUSES
from poolwatch.model.events import LOG_KINDS, Outcome


@dataclass(frozen=True)
class Metric:
    name: str
    type: Literal["counter", "gauge", "histogram", "untyped"]
    help: str
    labels: tuple[str, ...] = ()
    key: str = ""
    """For a metric that stages keep: its name there. Such a counter is labelled by `partition`."""
    stage: str = ""
    """The stage that counts it. If all do, there is a label `stage`."""
    known: tuple[tuple[str, ...], ...] = ((),)
    """Label values that start at zero, so that their first rise is seen."""
    keeps_largest: bool = False
    """Whether its labels may have any values, of which only the largest series are named."""


def place_labels(metric: Metric) -> tuple[str, ...]:
    """A counter moves between workers with its partition, so only there does it never fall."""
    if not (metric.key and metric.type == "counter"):
        return ()
    return ("partition",) if metric.stage else ("stage", "partition")


def labels_of(metric: Metric) -> tuple[str, ...]:
    return ("pool", *metric.labels, *place_labels(metric))


def _each(*values: str) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(value.split("/")) for value in values)


_OUTCOMES = _each(*get_args(Outcome))
_LOGS = _each(*LOG_KINDS)

STORED = (
    Metric("runs_started_total", "counter", "Runs that began.", (), "runs_started", "jobs"),
    Metric(
        "runs_ended_total",
        "counter",
        "Runs that ended, counted once their outcome is settled.",
        ("outcome",),
        "runs_ended",
        "jobs",
        _OUTCOMES,
    ),
    Metric(
        "run_causes_total",
        "counter",
        "Ended runs whose cause is known. The rest of poolwatch_runs_ended_total is unknown.",
        ("outcome", "cause"),
        "run_causes",
        "jobs",
        _each(*(f"evicted/{c}" for c in EVICTION_CAUSES), *(f"lost/{c}" for c in LOSS_CAUSES)),
    ),
    Metric(
        "run_seconds_total",
        "counter",
        "Run time of ended runs.",
        ("outcome",),
        "run_seconds",
        "jobs",
        _OUTCOMES,
    ),
    Metric(
        "run_lost_seconds_total",
        "counter",
        "Run time that was thrown away.",
        ("outcome",),
        "lost_seconds",
        "jobs",
        _each("evicted", "held", "lost", "exception"),
    ),
    Metric(
        "run_cause_lost_seconds_total",
        "counter",
        "The part of poolwatch_run_lost_seconds_total whose cause is known.",
        ("cause",),
        "cause_lost_seconds",
        "jobs",
        _each(*EVICTION_CAUSES, *LOSS_CAUSES),
    ),
    Metric(
        "holds_total",
        "counter",
        "Holds that nobody asked for.",
        ("cause",),
        "holds",
        "jobs",
        _each(*HOLD_CAUSES),
    ),
    Metric(
        "jobs",
        "gauge",
        "Jobs in the queue, of those that the logs have told of.",
        ("state",),
        "jobs",
        "jobs",
        _each("idle", "running", "held"),
    ),
    Metric(
        "slots",
        "gauge",
        "Slots of the machines whose StartLog is read.",
        ("state", "activity"),
        "slots",
        "slots",
        _each("Unclaimed/Idle", "Claimed/Busy"),
    ),
    Metric(
        "ads_expired_total",
        "counter",
        "Ads that expired in the collector.",
        ("daemon",),
        "ads_expired",
        "slots",
        _each("STARTD", "MASTER", "SCHEDD", "NEGOTIATOR"),
    ),
    Metric(
        "evictions_beside_idle_slots_total",
        "counter",
        "Evictions that came while some slot is known to have stood idle, by StartLogs or polls.",
        (),
        "evictions_beside_idle_slots",
        "pool",
    ),
    Metric("matches_total", "counter", "Matches that the negotiator made.", (), "matches", "pool"),
    Metric(
        "rejections_total",
        "counter",
        "Requests that the negotiator rejected.",
        ("reason",),
        "rejections",
        "pool",
        _each(
            "no_match",
            "preemption_refused",
            "insufficient_priority",
            "concurrency_limit",
            "quota",
            "other",
        ),
    ),
    Metric(
        "lines_read_total",
        "counter",
        "Log lines that shippers read.",
        ("log",),
        "lines_read",
        "slots",
        _LOGS,
    ),
    Metric(
        "lines_unrecognised_total",
        "counter",
        "Lines in no form that HTCondor writes. If many, see time_format.",
        ("log",),
        "lines_unrecognised",
        "slots",
        _LOGS,
    ),
    Metric(
        "lines_dropped_total",
        "counter",
        "Lines that were over the length limit.",
        ("log",),
        "lines_dropped",
        "slots",
        _LOGS,
    ),
    Metric(
        "log_gaps_total",
        "counter",
        "Parts of logs that were gone before they were read. Keep more with MAX_NUM_<SUBSYS>_LOG.",
        ("log",),
        "log_gaps",
        "slots",
        _LOGS,
    ),
    Metric(
        "keys",
        "gauge",
        "Keys, such as owners, that each detector has notes of.",
        ("detector",),
        "keys",
        "slots",
        (),
    ),
    Metric(
        "keys_dropped_total",
        "counter",
        "Keys that were dropped or turned away to keep within retention.keys.",
        ("detector",),
        "keys_dropped",
        "slots",
        (),
    ),
    Metric(
        "notes_without_key",
        "gauge",
        "Notes of the jobs in memory that wait for their key, such as the job's owner.",
        ("detector",),
        "notes_without_key",
        "jobs",
        (),
    ),
    Metric("events_total", "counter", "Events that were applied, duplicates aside.", (), "events"),
    Metric(
        "dead_letters_total",
        "counter",
        "Lines of records that went to the dead-letter topic.",
        ("reason",),
        "dead_letters",
        "",
        _each("undecodable", "invalid", "newer_schema"),
    ),
    Metric(
        "records_lost_total",
        "counter",
        "Records that Kafka deleted before a worker read them. Raise the topic's retention.",
        (),
        "records_lost",
    ),
    Metric(
        "internal_errors_total",
        "counter",
        "Events or subjects on which poolwatch itself failed. Its log has the first.",
        (),
        "internal_errors",
    ),
)

FINDINGS = Metric("findings", "gauge", "Open findings.", ("detector", "cause", "severity"))
FINDING_COUNT = Metric(
    "finding_count",
    # It behaves as a gauge, but among typed metrics `_count` is reserved for histograms.
    "untyped",
    "The count of each of the worst open findings above info. Capped by api.named_findings.",
    ("detector", "cause", "severity", "subject", "finding"),
)
ALERT_FINDINGS = Metric(
    "alert_findings",
    "gauge",
    "Open findings above info, by the machine that they are about or that may have caused them. "
    "Capped by api.named_findings.",
    ("detector", "cause", "severity", "about", "machine"),
)
ALERT_INFO = Metric(
    "alert_info",
    "gauge",
    "1 for each of those, with the words of its worst finding, which change every 15 minutes.",
    (*ALERT_FINDINGS.labels, "finding", "why", "first_step"),
)
MUTED = Metric(
    "muted_machine_info",
    "gauge",
    "1 for each machine whose recent finding is silenced or retired, so that no rule holds its "
    "alert. Capped by api.named_findings.",
    ("detector", "machine"),
)
PAGE = Metric("page_info", "gauge", "1, with the address of the findings page.", ("page",))
FINDINGS_LOST = Metric(
    "findings_lost_seconds",
    "gauge",
    "Run time that open findings have cost.",
    ("detector", "cause"),
)
OWNER_LOST = Metric(
    "owner_lost_seconds",
    "gauge",
    "Run time thrown away today and in the days before, by UTC: 1, 7 or 30 in all. It names the 20 "
    "owners who lost most, and the rest are `other`.",
    ("owner", "days"),
)
GROUP_LOST = Metric(
    "group_lost_seconds", "gauge", "The same by accounting group.", ("group", "days")
)
SLOTS_ADVERTISED = Metric(
    "slots_advertised",
    "gauge",
    "Slots whose ads are in the collector, as condor_status lists them.",
)
DYNAMIC_SLOTS_ADVERTISED = Metric(
    "dynamic_slots_advertised", "gauge", "Those of the advertised slots that are dynamic."
)
SLOTS_MISSING = Metric(
    "slots_missing", "gauge", "Slots whose ads have expired in the collector, and are not yet back."
)
MACHINES_ADVERTISED = Metric("machines_advertised", "gauge", "Machines with an advertised slot.")
MACHINES_MISSING = Metric(
    "machines_missing", "gauge", "Machines with missing slots, and none that is advertised."
)
SLOT_COUNT_COMPLETE = Metric(
    "slot_count_complete",
    "gauge",
    "0 while slots that joined before the CollectorLog began may be lacking in those, else 1.",
)
JOB_WAIT = Metric(
    "job_wait_seconds",
    "histogram",
    "How long jobs waited from their submit or release to their first run, by job event logs.",
    ("partition",),
)
OLDEST_IDLE_JOB = Metric(
    "oldest_idle_job_timestamp_seconds",
    "gauge",
    "When the job that has been idle for longest became so. Take the `min` over workers.",
)
CYCLE_SECONDS = Metric(
    "negotiation_cycle_seconds", "histogram", "How long negotiation cycles took."
)
LAST_CYCLE = Metric(
    "last_negotiation_cycle_timestamp_seconds",
    "gauge",
    "When the last negotiation cycle began, by its log.",
)
LAST_EVENT = Metric(
    "last_event_timestamp_seconds", "gauge", "The time of the newest log line that was read."
)
LAST_HEARTBEAT = Metric(
    "last_heartbeat_timestamp_seconds", "gauge", "When any shipper was last heard from."
)
SHIPPERS = Metric(
    "shippers",
    "gauge",
    "Hosts by their shipper's state: following, catching_up, finished (--once) or silent for 5 "
    "minutes.",
    ("state",),
)
SILENT_SHIPPER = Metric(
    "silent_shipper_heartbeat_timestamp_seconds",
    "gauge",
    "When a silent shipper was last heard from. Capped by api.named_findings.",
    ("host",),
)
MANAGERS = Metric(
    "manager_shippers",
    "gauge",
    "Those of the shippers that read a central manager's logs, as heard or silent.",
    ("state",),
)
UNREADABLE = Metric("unreadable_files", "gauge", "Files and folders that shippers may not read.")
LAG = Metric(
    "lag_records",
    "gauge",
    "Records in Kafka that no checkpoint covers yet.",
    ("stage", "partition"),
)
LAG_SECONDS = Metric(
    "lag_seconds",
    "gauge",
    "How long the record that was applied last had waited, while more are waiting.",
    ("stage", "partition"),
)
PARTITIONS = Metric(
    "partitions_owned", "gauge", "Partitions that this process has recovered and exports."
)
PARTITIONS_EXPECTED = Metric(
    "partitions_expected", "gauge", "Partitions that the pool has, of all stages."
)
PARTITIONS_AWAITING_UPGRADE = Metric(
    "partitions_awaiting_upgrade",
    "gauge",
    "Partitions that this worker has stopped at a record or a changelog of a newer format.",
)
UNPUBLISHED_FINDINGS = Metric(
    "unpublished_findings",
    "gauge",
    "Findings whose opening, end or new severity this worker has yet to send to their topic.",
)
STATE_UNSAVED = Metric("state_unsaved", "gauge", "1 while `run` cannot write its state file.")
DETECTOR_ON = Metric(
    "detector_up",
    "gauge",
    "1 for each enabled detector; 0 if it failed to load or was switched off for failing.",
    ("detector",),
)
DETECTOR_CHECKS = Metric(
    "detector_checks_total", "counter", "Calls of each detector by this process.", ("detector",)
)
DETECTOR_ERRORS = Metric(
    "detector_errors_total",
    "counter",
    "Calls that raised, took too long or gave a bad result.",
    ("detector",),
)
DETECTOR_SECONDS = Metric(
    "detector_seconds_total", "counter", "Time spent in each detector.", ("detector",)
)
DETECTOR_INFO = Metric(
    "detector_info",
    "gauge",
    "1 for each of the site's own detectors. Its alert takes its words from here.",
    ("detector", "summary", "advice", "runbook"),
)
DETECTOR_NOTES_MISSED = Metric(
    "detector_notes_missed",
    "gauge",
    "1 for a pool detector that has gone through notes of which only the latest 100 were kept.",
    ("detector",),
)
LACKING_PATTERN = Metric(
    "shippers_lacking_pattern",
    "gauge",
    "Hosts whose shipper does not look for the detector's patterns.",
    ("detector",),
)
SHIPPER_LACKING_PATTERN = Metric(
    "shipper_lacking_pattern_info",
    "gauge",
    "Names those hosts. Capped by api.named_findings.",
    ("detector", "host"),
)
BUILD = Metric("build_info", "gauge", "Always 1.", ("version",))

ALL = (
    FINDINGS,
    FINDING_COUNT,
    ALERT_FINDINGS,
    ALERT_INFO,
    MUTED,
    PAGE,
    FINDINGS_LOST,
    OWNER_LOST,
    GROUP_LOST,
    *STORED,
    SLOTS_ADVERTISED,
    DYNAMIC_SLOTS_ADVERTISED,
    SLOTS_MISSING,
    MACHINES_ADVERTISED,
    MACHINES_MISSING,
    SLOT_COUNT_COMPLETE,
    JOB_WAIT,
    OLDEST_IDLE_JOB,
    CYCLE_SECONDS,
    LAST_CYCLE,
    LAST_EVENT,
    LAST_HEARTBEAT,
    SHIPPERS,
    SILENT_SHIPPER,
    MANAGERS,
    UNREADABLE,
    LAG,
    LAG_SECONDS,
    PARTITIONS,
    PARTITIONS_EXPECTED,
    PARTITIONS_AWAITING_UPGRADE,
    STATE_UNSAVED,
    UNPUBLISHED_FINDINGS,
    DETECTOR_ON,
    DETECTOR_CHECKS,
    DETECTOR_ERRORS,
    DETECTOR_SECONDS,
    DETECTOR_INFO,
    DETECTOR_NOTES_MISSED,
    LACKING_PATTERN,
    SHIPPER_LACKING_PATTERN,
    BUILD,
)
