"""What each Grafana dashboard shows."""

from typing import Any

from poolwatch.metrics.series import UNOWNED, steady
from poolwatch.sdk import JobDetector, MachineDetector
from scripts.generate import built_in
from scripts.generate.panels import Panel, board, graph, listing, number


def _all_but(kind: type) -> str:
    return "|".join(n for n, cls in built_in.detectors().items() if not issubclass(cls, kind))


# A pool detector compares jobs and machines, so it is on both dashboards.
_JOB_DETECTORS, _MACHINE_DETECTORS = _all_but(MachineDetector), _all_but(JobDetector)
_EVICTED, _LOST = 'outcome="evicted"', 'outcome="lost"'


def boards() -> list[dict[str, Any]]:
    return [_health(), _jobs(), _machines(), _symptoms(), _pipeline(), _plugins()]


def _plugins() -> dict[str, Any]:
    scraper = "instance, job, pod, container, endpoint, namespace, service"

    def rate(series: str) -> str:
        return f"sum without (partition, {scraper}) (rate({_select(series, '')}[$__rate_interval]))"

    findings = f"{_raw('findings')} and on (detector) {_raw('detector_info')}"
    counted = f"{rate('pool_partition:${counter}:max')} or {rate('${counter}')}"
    return board(
        "plugins",
        "Plugins",
        "What this site's own detectors and rules find and measure.",
        [
            graph(
                "Open findings",
                "Of this site's own detectors.",
                {"{{detector}}: {{cause}}": f"sum by (detector, cause) ({findings})"},
            ),
            graph(
                "Keys",
                "Owners and other keys that have notes. retention.keys bounds each partition's.",
                {"{{detector}}": f"sum by (detector) ({_raw('keys')})"},
                stacked=False,
            ),
            graph(
                "Shippers that lack a pattern",
                "Hosts that send nothing for the detector.",
                {"{{detector}}": f"sum by (detector) ({_raw('shippers_lacking_pattern')})"},
                stacked=False,
            ),
        ],
        [
            graph(
                "$counter per hour",
                "A plugin's counter. Load the rules of `poolwatch plugin alerts`, or a partition "
                "that leaves a worker and comes back is counted twice.",
                {"__auto": f"3600 * ({counted})"},
            )
            .repeat("counter")
            .max_per_row(2)
        ],
        [
            graph(
                "$gauge",
                "A plugin's gauge.",
                {"__auto": f"sum without ({scraper}) ({_select('${gauge}', '')})"},
            )
            .repeat("gauge")
            .max_per_row(2)
        ],
        metrics={
            "counter": _select("", '__name__=~"poolwatch_plugin_.+_total"'),
            "gauge": _select("", '__name__=~"poolwatch_plugin_.+", __name__!~".+_total"'),
        },
    )


def _health() -> dict[str, Any]:
    lost, spent = _total("run_lost_seconds_total"), _total("run_seconds_total")
    findings = _raw("findings", 'severity!="info"')
    return board(
        "health",
        "Pool health",
        "What is wrong now, and the run time that it costs.",
        [
            _open("critical", "red"),
            _open("warning", "orange"),
            number("Run time lost", "Thrown away in the time shown.", lost, "s"),
            number(
                "Share of run time lost",
                "Of the runs that ended in the time shown.",
                f"{lost} / ({spent} > 0)",
                "percentunit",
            ),
            _unowned(),
            _silent(),
        ],
        [
            listing(
                "What is wrong now",
                "Open findings by cause. A cause links to its advice and evidence.",
                f"sort_desc(sum by (severity, detector, cause) ({findings}) > 0)",
                {
                    "severity": "Severity",
                    "detector": "Detector",
                    "cause": "Cause",
                    "Value": "Findings",
                },
                links={"Cause": _CAUSE_LINK},
            ),
            listing(
                "What it has cost",
                "Run time that the open findings have cost so far.",
                f"sort_desc(sum by (detector, cause) ({_raw('findings_lost_seconds')}) > 0)",
                {"detector": "Detector", "cause": "Cause", "Value": "Run time lost"},
                "s",
                {"Cause": _CAUSE_LINK},
            ),
        ],
        [_worst("Worst findings", ".+")],
        [
            graph(
                "Open findings",
                "Warning and critical findings.",
                {"{{detector}}: {{cause}}": f"sum by (detector, cause) ({findings}) > 0"},
                link="detector=${__field.labels.detector}"
                "&cause=${__field.labels.cause:percentencode}",
            ),
            graph(
                "Run time lost per hour, by cause",
                "A run's time counts when the run ends.",
                _by_cause("run_cause_lost_seconds_total", "run_lost_seconds_total"),
                "s",
            ),
        ],
    )


def _jobs() -> dict[str, Any]:
    def ended(title: str, outcome: str) -> Panel:
        total = _total("runs_ended_total", f'outcome="{outcome}"')
        return number(title, "In the time shown.", f"round({total})")

    return board(
        "jobs",
        "Jobs",
        "Evictions, restarts and holds, by cause.",
        [
            ended("Runs that exited", "completed"),
            ended("Runs evicted", "evicted"),
            ended("Runs lost", "lost"),
            number("Holds", "Unasked for, in the time shown.", f"round({_total('holds_total')})"),
        ],
        [_worst("Jobs in trouble", _JOB_DETECTORS)],
        [_lost_by("owner"), _lost_by("group")],
        [
            graph(
                "Evictions per hour, by cause",
                "The cause is in the StartLog, so it is unknown where that is not shipped.",
                _by_cause("run_causes_total", "runs_ended_total", _EVICTED),
                link="detector=eviction_loop",
            ),
            graph(
                "Restarts per hour, by cause",
                "Runs that were lost with no eviction, hold or exit.",
                _by_cause("run_causes_total", "runs_ended_total", _LOST),
                link="detector=job_restart",
            ),
            graph(
                "Holds per hour, by cause",
                "Holds that someone asked for are left out.",
                _hourly_by("holds_total", "cause"),
            ),
        ],
        [
            graph(
                "Jobs",
                "Jobs in the queue, of those that the logs have told of.",
                {"{{state}}": f"sum by (state) ({_raw('jobs')})"},
            ),
            graph(
                "Runs ended per hour",
                "By how they ended.",
                _hourly_by("runs_ended_total", "outcome"),
            ),
            graph(
                "Run time lost per hour",
                "By how the run ended.",
                _hourly_by("run_lost_seconds_total", "outcome"),
                "s",
            ),
        ],
    )


def _machines() -> dict[str, Any]:
    def findings(title: str, description: str, detector: str) -> Panel:
        selector = _raw("findings", f'detector="{detector}"')
        return number(title, description, f"sum({selector})", alarm="orange")

    cycles = "negotiation_cycle_seconds"
    return board(
        "machines",
        "Machines and matchmaking",
        "Stale ads, slot states, rejections and cycle times.",
        [
            findings("Stale machines", "Machines whose ads have expired.", "stale_ad"),
            findings("Black holes", "Machines on which jobs fail at once.", "black_hole"),
            findings("Unmatched jobs", "Rejected while slots stand idle.", "unmatched_job"),
            _age(
                "Since the last cycle",
                "When the last negotiation cycle began, by its log.",
                "last_negotiation_cycle",
            ),
        ],
        [_worst("Machines and matches in trouble", _MACHINE_DETECTORS)],
        [
            graph(
                "Slots",
                "Only those of machines whose StartLog is shipped.",
                {"{{state}}/{{activity}}": f"sum by (state, activity) ({_raw('slots')})"},
            ),
            graph(
                "Ads expired per hour",
                "By the daemon that failed to renew them.",
                _hourly_by("ads_expired_total", "daemon"),
                link="detector=stale_ad",
            ),
        ],
        [
            graph(
                "Matches per hour",
                "Slots that the negotiator offered.",
                {"matches": _hourly("matches_total")},
            ),
            graph(
                "Rejections per hour, by reason",
                "Normal in a full pool. One rejection stands for all the jobs that are alike.",
                _hourly_by("rejections_total", "reason"),
                link="detector=unmatched_job",
            ),
            graph(
                "Negotiation cycle time",
                "The mean length of the cycles that ended. The log gives whole seconds.",
                {"mean": f"{_rate(f'{cycles}_sum')} / ({_rate(f'{cycles}_count')} > 0)"},
                "s",
                stacked=False,
            ),
        ],
    )


def _symptoms() -> dict[str, Any]:
    def gauges(noun: str) -> dict[str, str]:
        return {state: f"sum({_raw(f'{noun}_{state}')})" for state in ("advertised", "missing")}

    def by_cause(detector: str) -> dict[str, str]:
        findings = _raw("findings", f'detector="{detector}", severity!="info"')
        return {"{{cause}}": f"sum by (cause) ({findings}) > 0"}

    def wait(share: float) -> str:
        return f"histogram_quantile({share}, {_rate('job_wait_seconds_bucket', by='le')}) >= 0"

    unclaimed = _raw("slots", 'state="Unclaimed"')
    return board(
        "symptoms",
        "Symptoms",
        "What users complain of: slots that vanish, and jobs that restart, are evicted or wait.",
        [
            graph(
                "Slots that vanish",
                "Slots in the collector, and those whose ads have expired. By the CollectorLog.",
                gauges("slots"),
                link="detector=stale_ad",
            ),
            graph(
                "Machines that vanish",
                "A machine is missing when none of its slots is left in the collector.",
                gauges("machines"),
                link="detector=stale_ad",
            ),
        ],
        [
            graph(
                "Jobs that start over, per hour",
                "Runs that were lost with no eviction, hold or exit.",
                _by_cause("run_causes_total", "runs_ended_total", _LOST),
                link="detector=job_restart",
            ),
            graph(
                "Evictions while slots stood idle, per hour",
                "Idle slots are known from StartLogs or polls, so this is a lower bound.",
                {
                    "all evictions": _hourly("runs_ended_total", _EVICTED),
                    "while slots stood idle": _hourly("evictions_beside_idle_slots_total"),
                },
                stacked=False,
                link="detector=eviction_loop",
            ),
        ],
        [
            graph(
                "Machines whose policy fails",
                "RANK or another expression cannot be evaluated, so the wrong jobs run or wait.",
                by_cause("policy_error"),
                link="detector=policy_error",
            ),
            graph(
                "Jobs rejected beside free slots",
                "Jobs that the negotiator keeps rejecting, by cause, and the unclaimed slots.",
                {**by_cause("unmatched_job"), "unclaimed slots": f"sum({unclaimed})"},
                stacked=False,
                link="detector=unmatched_job",
            ),
            graph(
                "How long jobs wait",
                "Until the first run of those that started, and the longest wait that goes on.",
                {
                    "median": wait(0.5),
                    "9 in 10": wait(0.9),
                    "still idle": f"time() - min({_raw('oldest_idle_job_timestamp_seconds')})",
                },
                "s",
                stacked=False,
            ),
        ],
    )


def _pipeline() -> dict[str, Any]:
    def per_detector(counter: str) -> str:
        return f"sum by (detector) (rate({_raw(counter)}[$__rate_interval]))"

    def per_worker(query: str) -> str:
        return f"{query} and on (job, instance) {_raw('build_info')}"

    heard = _raw("silent_shipper_heartbeat_timestamp_seconds")
    return board(
        "pipeline",
        "Pipeline",
        "Whether poolwatch itself is reading everything, and on time.",
        [
            number("Workers", "Processes that Prometheus scrapes.", f"count({_raw('build_info')})"),
            _unowned(),
            _silent(),
            number(
                "Unreadable files",
                "Files and folders that shippers may not read.",
                f"sum({_raw('unreadable_files')})",
                alarm="orange",
            ),
            number(
                "Detectors off",
                "Those that failed to load, or were switched off for failing.",
                f"sum(1 - min by (detector) ({_raw('detector_up')}))",
                alarm="orange",
            ),
            _age("Since the last line", "The newest log line that was read.", "last_event"),
        ],
        [
            graph(
                "Lag",
                "How long records wait in Kafka, in the worst partition of each stage.",
                {"{{stage}}": f"max by (stage) ({_raw('lag_seconds')})"},
                "s",
                stacked=False,
            ),
            graph(
                "Records waiting",
                "Records in Kafka that no checkpoint covers yet.",
                {"{{stage}}": f"sum by (stage) ({_raw('lag_records')})"},
            ),
            graph(
                "Events per second",
                "Applied by each stage, duplicates aside.",
                {"{{stage}}": _rate("events_total", by="stage")},
            ),
        ],
        [
            graph(
                "Lines read per second",
                "By kind of log.",
                {"{{log}}": f"{_rate('lines_read_total', by='log')} > 0"},
            ),
            graph(
                "Input lost per hour",
                "All of these should be zero. Each but overlong lines has an alert.",
                {
                    "unrecognised lines": _hourly("lines_unrecognised_total"),
                    "overlong lines": _hourly("lines_dropped_total"),
                    "gaps in logs": _hourly("log_gaps_total"),
                    "dead letters": _hourly("dead_letters_total"),
                    "records deleted unread": _hourly("records_lost_total"),
                    "internal errors": _hourly("internal_errors_total"),
                },
                stacked=False,
            ),
        ],
        [
            graph(
                "Shippers",
                "Hosts by their shipper's state.",
                {"{{state}}": f"sum by (state) ({_raw('shippers')})"},
            ),
            listing(
                "Silent hosts",
                "Hosts with no heartbeat for five minutes. The list is capped.",
                f"sort(time() - max by (host) ({heard}))",
                {"host": "Host", "Value": "Silent for"},
                "s",
                {"Host": ("Show its story", "machine=${__data.fields.Host:percentencode}")},
            ),
        ],
        [
            graph(
                "Time in detectors",
                "As a share of one core.",
                {"{{detector}}": per_detector("detector_seconds_total")},
                "percentunit",
            ),
            graph(
                "Detector errors per hour",
                "Calls that raised, took too long or gave a bad result.",
                {"{{detector}}": f"3600 * {per_detector('detector_errors_total')}"},
            ),
            graph(
                "CPU",
                "A worker can use one core. Add workers before it gets there.",
                {"{{instance}}": per_worker("rate(process_cpu_seconds_total[$__rate_interval])")},
                "percentunit",
                stacked=False,
            ),
            graph(
                "Memory",
                "Resident memory of each process.",
                {"{{instance}}": per_worker("process_resident_memory_bytes")},
                "bytes",
                stacked=False,
            ),
        ],
    )


_CAUSE_LINK = (
    "Show the findings",
    "detector=${__data.fields.Detector}&cause=${__data.fields.Cause:percentencode}",
)


def _worst(title: str, detectors: str) -> Panel:
    counts = _raw("finding_count", f'detector=~"{detectors}"')
    return listing(
        title,
        "The worst open findings of each detector. A subject links to the log lines that prove it.",
        f"sort_desc(max by (severity, detector, cause, subject, finding) ({counts}))",
        {
            "subject": "Subject",
            "severity": "Severity",
            "detector": "Detector",
            "cause": "Cause",
            "Value": "Count",
            "finding": "Finding",
        },
        links={
            "Subject": ("Show the evidence", "finding=${__data.fields.Finding}"),
            "Cause": _CAUSE_LINK,
        },
    )


def _open(severity: str, colour: str) -> Panel:
    findings = _raw("findings", f'severity="{severity}"')
    # Zero only while a worker answers: no data must not look like health.
    query = f"sum({findings}) or 0 * count({_raw('build_info')})"
    return number(f"{severity.title()} findings", "Open now.", query, alarm=colour)


def _unowned() -> Panel:
    return number(
        "Partitions unwatched",
        "While any has no worker, findings and counts are incomplete.",
        f'clamp_min({UNOWNED}{{pool="$pool"}}, 0)',
        alarm="red",
    )


def _lost_by(label: str) -> Panel:
    heading = label.capitalize()
    link = {heading: ("What held them up", "user=${__value.raw:percentencode}")}
    return listing(
        f"Run time lost in 7 days, by {label}",
        "To evictions, holds and restarts. The 20 who lost most are named.",
        f'sort_desc(max by ({label}) (poolwatch_{label}_lost_seconds{{pool="$pool", days="7"}}))',
        {label: heading, "Value": "Lost"},
        "s",
        link if label == "owner" else None,
    )


def _silent() -> Panel:
    shippers = _raw("shippers", 'state="silent"')
    return number(
        "Silent shippers", "Hosts whose logs have stopped.", f"sum({shippers})", alarm="orange"
    )


def _age(title: str, description: str, event: str) -> Panel:
    return number(title, description, f"time() - max({_raw(f'{event}_timestamp_seconds')})", "s")


def _by_cause(explained: str, every: str, only: str = "") -> dict[str, str]:
    """Causes are counted apart from outcomes, and may come later. The difference is unknown."""
    return {
        **_hourly_by(explained, "cause", only),
        "unknown": f"clamp_min({_hourly(every, only)} - {_hourly(explained, only)}, 0)",
    }


def _hourly_by(counter: str, label: str, only: str = "") -> dict[str, str]:
    return {f"{{{{{label}}}}}": f"3600 * {_rate(counter, only, label)} > 0"}


def _hourly(counter: str, only: str = "") -> str:
    return f"3600 * {_rate(counter, only)}"


def _rate(counter: str, only: str = "", by: str = "") -> str:
    total = f"sum by ({by}) " if by else "sum"
    return f"{total}(rate({_select(steady(counter), only)}[$__rate_interval]))"


def _total(counter: str, only: str = "") -> str:
    return f"sum(increase({_select(steady(counter), only)}[$__range]))"


def _raw(metric: str, only: str = "") -> str:
    return _select(f"poolwatch_{metric}", only)


def _select(name: str, only: str) -> str:
    return f'{name}{{pool="$pool"{", " if only else ""}{only}}}'
