"""Every setting, with its type, default and meaning. The reference page is generated from here."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field


def _doc(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


class _Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class KafkaSettings(_Section, frozen=True, kw_only=True):
    partitions: Annotated[
        int, _doc("Partitions of the slot and job topics, when a worker creates them.", ge=1)
    ] = 8
    replication_factor: Annotated[
        int, _doc("Replicas of each new topic. 0 takes 3, or all brokers if fewer.", ge=0)
    ] = 0
    session_timeout: Annotated[
        timedelta, _doc("How long a silent worker keeps its partitions. At least 6s.")
    ] = timedelta(seconds=30)
    refused_formats: Annotated[
        list[int],
        _doc("Formats, falsely stated by some producer, whose lines go to the dead letters."),
    ] = []
    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"],
        _doc("How to talk to the brokers."),
    ] = "PLAINTEXT"
    ca_file: Annotated[str, _doc("PEM file of the CAs to trust, in place of the system's.")] = ""
    cert_file: Annotated[str, _doc("PEM client certificate, for mutual TLS.")] = ""
    key_file: Annotated[str, _doc("PEM key of that certificate.")] = ""
    sasl_mechanism: Annotated[
        Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"], _doc("The SASL mechanism.")
    ] = "SCRAM-SHA-512"
    username: Annotated[str, _doc("The SASL user.")] = ""
    password: Annotated[str, _doc("The SASL password. Best given in the environment.")] = ""
    password_file: Annotated[str, _doc("A file that holds the SASL password.")] = ""


class ApiSettings(_Section, frozen=True, kw_only=True):
    token: Annotated[str, _doc("A bearer token that `/api/` and `/metrics` then require.")] = ""
    token_file: Annotated[str, _doc("A file that holds the token. A change needs no restart.")] = ""
    allow_anonymous: Annotated[
        bool, _doc("Serve with no token even if `listen` is not a loopback address.")
    ] = False
    allowed_hosts: Annotated[
        list[str], _doc("More host names to answer to when there is no token, such as a proxy's.")
    ] = []
    page_url: Annotated[
        str,
        _doc(
            "Where people reach the page, for links in alerts and dashboards. Default: `listen`.",
            pattern=r"^(https?://[^\s?#]+)?$",
        ),
    ] = ""
    named_findings: Annotated[
        int, _doc("Most subjects or machines that a process names in one detector's series.", ge=1)
    ] = 50


class PollSettings(_Section, frozen=True, kw_only=True):
    enabled: Annotated[
        bool | None,
        _doc(
            "Ask the pool which slots are idle and why rejected jobs do not match. "
            "If unset, it does so wherever it can."
        ),
    ] = None
    interval: Annotated[timedelta, _doc("Time between polls. At least 5s.")] = timedelta(minutes=1)
    jobs: Annotated[int, _doc("Most job ads to fetch in one poll.", ge=0)] = 20
    collector: Annotated[str, _doc("The collector to ask, if not this host's own.")] = ""


class RetentionSettings(_Section, frozen=True, kw_only=True):
    finished_jobs: Annotated[
        timedelta, _doc("How long a finished job with no finding is remembered.")
    ] = timedelta(minutes=30)
    findings: Annotated[
        timedelta, _doc("How long a service keeps a subject after its finding is resolved.")
    ] = timedelta(hours=24)
    keys: Annotated[
        int, _doc("Most keys, such as owners, of each detector in each partition.", ge=1)
    ] = 10_000
    incidents: Annotated[
        timedelta, _doc("How long it then keeps the finding's summary. 0 keeps none.")
    ] = timedelta(days=30)


class Silence(_Section, frozen=True, kw_only=True):
    subject: Annotated[
        dict[str, str], _doc('Shell patterns that the subject must fit: `{machine = "gpu*"}`.')
    ] = {}
    detector: Annotated[str, _doc("A shell pattern for the detector's name.")] = "*"
    until: Annotated[datetime, _doc("When it ends, with a zone.", tz=True)] | None = None
    reason: Annotated[str, _doc("Why, for whoever reads the finding.")] = ""


class Rule(_Section, frozen=True, kw_only=True):
    name: Annotated[str, _doc("The detector's name.", pattern="^[a-z][a-z0-9_]*$")]
    pattern: Annotated[str, _doc("A regular expression to look for in each message.")]
    message: Annotated[
        str, _doc("The summary. It may use `{count}`, `{subject}` and the pattern's named groups.")
    ]
    subject: Annotated[
        Literal["machine", "job", "pool", ""],
        _doc("What the lines are counted for. By default `machine`, or `pool` with `group_by`."),
    ] = ""
    group_by: Annotated[
        list[str],
        _doc("Count apart for each value of these: groups of the pattern, `owner` or `cluster`."),
    ] = []
    log: Annotated[str, _doc("Only this kind of log, such as `startd`.")] = ""
    count: Annotated[
        int, _doc("How many lines make a finding. Over 100 needs `group_by`.", ge=1, le=3600)
    ] = 1
    window: Annotated[timedelta, _doc("The time that they must fall in.")] = timedelta(hours=1)
    severity: Annotated[Literal["info", "warning", "critical"], _doc("The finding's severity.")] = (
        "warning"
    )
    advice: Annotated[str, _doc("What to do about it.")] = ""
    alert_summary: Annotated[str, _doc("What its alert says, for all of its findings.")] = ""
    alert_runbook: Annotated[str, _doc("The URL of its alert's runbook.")] = ""


class Settings(_Section, frozen=True, kw_only=True):
    pool: Annotated[
        str,
        _doc(
            "The pool's name. It labels metrics and prefixes topics and the consumer group.",
            pattern="^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$",
        ),
    ] = "default"
    profile: Annotated[
        Literal["dedicated", "opportunistic"],
        _doc("`opportunistic` suits pools where evictions and vanishing hosts are normal."),
    ] = "dedicated"
    host: Annotated[str, _doc("The host that wrote the logs, where no folder names it.")] = ""
    timezone: Annotated[
        list[str], _doc("`ZONE` or `HOST=ZONE` for the logs' local times. Default: this host's.")
    ] = []
    year: Annotated[
        int, _doc("The year in which year-less logs begin. 0 works it out.", ge=0, le=2200)
    ] = 0
    time_format: Annotated[str, _doc("The pool's `DEBUG_TIME_FORMAT`, if it sets one.")] = ""
    brokers: Annotated[str, _doc("Kafka brokers: `HOST:PORT`, with commas between.")] = ""
    state_dir: Annotated[
        str, _doc("Where positions and state are kept. Default: `~/.local/state/poolwatch`.")
    ] = ""
    listen: Annotated[
        str, _doc("`HOST:PORT` for metrics, the API and the page. Off loopback it needs a token.")
    ] = "127.0.0.1:9680"
    advertise: Annotated[
        str, _doc("`HOST:PORT` at which other workers reach this one, if not `listen`.")
    ] = ""
    plugin_dirs: Annotated[list[str], _doc("Folders of single-file plugins.")] = []
    system_logs: Annotated[
        list[str], _doc("Files such as `/var/log/messages`, to read for plugins and rules.")
    ] = []
    plugin_timeout: Annotated[
        timedelta, _doc("How long one detector may take over one subject.")
    ] = timedelta(seconds=2)
    kafka: KafkaSettings = field(default_factory=KafkaSettings)
    api: ApiSettings = field(default_factory=ApiSettings)
    poll: PollSettings = field(default_factory=PollSettings)
    retention: RetentionSettings = field(default_factory=RetentionSettings)
    detectors: Annotated[
        dict[str, dict[str, Any]],
        _doc("A table for each detector: `enabled`, `severity` and its own settings."),
    ] = {}
    silences: list[Silence] = []
    rules: list[Rule] = []
