"""What a shipper reads from logs. `schemas/event.v1.json` is generated from these types."""

from datetime import datetime
from sys import intern
from typing import Annotated, ClassVar, Literal, NamedTuple

from msgspec import Meta, Struct

from poolwatch.model.evidence import Evidence
from poolwatch.model.outages import ClaimSymptom, Symptom, Volume
from poolwatch.model.usage import NO_RESOURCES, Quantity, Resources, Usage

Time = Annotated[datetime, Meta(tz=True)]
Offset = Annotated[int, Meta(ge=0, lt=2**43)]
Number = Annotated[int, Meta(ge=-(2**53), le=2**53)]
Amount = Annotated[int, Meta(ge=0, le=10**9)]
Origin = tuple[datetime, str, str, str, int, str]
"""The fields that every event starts with: time, host, file, source, offset, text."""

JobLog = Literal["events", "schedd", "shadow"]
Outcome = Literal[
    "completed", "requeued", "evicted", "held", "removed", "lost", "exception", "unknown"
]
SubjectKind = Literal["job", "machine", "pool"]
DetectorKind = Literal["job", "machine", "pool", "key"]
LOG_KINDS = (
    "collector", "negotiator", "match", "schedd", "shadow", "events", "startd", "starter", "master",
    "other", "dagman", "system",
)  # fmt: skip


StageName = Literal["slots", "jobs", "pool"]


class Route(NamedTuple):
    """The stage that an event goes to, and the field whose value chooses the partition."""

    stage: StageName
    key: str = ""


BY_JOB, TO_POOL = Route("jobs", "job"), Route("pool")
BY_HOST, BY_MACHINE = Route("slots", "host"), Route("slots", "machine")
BY_ADDRESS = Route("slots", "address")


def log_label(kind: str) -> str:
    """Another producer may give any kind of log, but a metric has only these labels."""
    return kind if kind in LOG_KINDS else "other"


class _Versioned(Struct, kw_only=True, tag_field="type", omit_defaults=True, gc=False):
    v: Literal[1, 2] = 1
    index: Annotated[int, Meta(ge=0, lt=2**20)] = 0
    alias: str = ""
    checksum: Annotated[int, Meta(ge=0, lt=2**32)] = 0


class Event(_Versioned):
    """One thing that a log says.

    `source` identifies the file under whatever name it has. With `offset`, and `index` where one
    line gives several events, it identifies the event, so a second copy is dropped. `alias` is the
    file's `source` under its host's other name, short or full, unless the `checksum` of the file's
    start differs there. One event of the file in each partition is enough to give these two.
    """

    time: Time
    host: str
    file: str
    source: str
    offset: Offset
    text: str

    route: ClassVar[Route | None]
    """Every type must say. None is for those whose route depends on what they hold."""

    added_in: ClassVar[int] = 1
    """The format that brought the type. An older worker would refuse a new type, or a new value of
    a Literal, so both need a type of the present format. An optional field needs none."""

    def is_also_for_pool(self) -> bool:
        return False

    def quote(self) -> Evidence:
        return Evidence(self.time, intern(self.host), intern(self.file), self.offset, self.text)


class JobEvent(Event):
    """What a submit host says of a job. `code` is the event's number in a job event log."""

    route = BY_JOB
    job: str
    log: JobLog
    code: Number | None = None


class JobSubmittedEvent(JobEvent, tag="job_submitted"):
    """The job entered the queue of the schedd at `address`. `node` is its name in a DAG.

    That schedd has been running since `schedd_since`, and so has given the number to no other job.
    """

    address: str = ""
    node: str = ""
    schedd_since: Time | None = None


class RunStartedEvent(JobEvent, tag="run_started"):
    """The job was placed on a slot. `machine` is a name where the log has one, else an address.

    `earlier_usage` is that of the run before, if no event ended it.
    """

    machine: str = ""
    slot: str = ""
    owner: str = ""
    earlier_usage: Usage | None = None


class RunEndedEvent(JobEvent, tag="run_ended"):
    """A run ended, as far as this one log can tell. A hold or removal may follow."""

    outcome: Outcome = "unknown"
    cause: str = ""
    reason: str = ""
    exit_code: Number | None = None
    signal: Number | None = None
    checkpointed: bool = False
    machine: str = ""
    slot: str = ""
    usage: Usage | None = None


class RunDisturbedEvent(JobEvent, tag="run_disturbed"):
    """Something happened to a run that explains its ending, if it ends."""

    what: Literal[
        "disconnected",
        "reconnected",
        "schedd_restarted",
        "match_deleted",
        "starter_error",
        "transfer_failed",
        "vacating",
        "removing",
        "never_started",
    ] = "disconnected"
    reason: str = ""
    machine: str = ""


class JobHeldEvent(JobEvent, tag="job_held"):
    """The job was put on hold."""

    reason: str = ""
    hold_code: Number | None = None
    hold_subcode: Number = 0
    usage: Usage | None = None


class JobReleasedEvent(JobEvent, tag="job_released"):
    """The job was released from hold."""

    reason: str = ""


class JobRemovedEvent(JobEvent, tag="job_removed"):
    """The job was removed from the queue."""

    reason: str = ""
    usage: Usage | None = None


class JobSuspendedEvent(JobEvent, tag="job_suspended"):
    """The job's processes were stopped where they run, or `resumed`."""

    added_in = 2
    resumed: bool = False


class JobDescribedEvent(JobEvent, tag="job_described"):
    """Attributes of the job's ad. They say nothing of its state."""

    added_in = 2
    owner: str = ""
    accounting_group: str = ""
    requested: Resources = NO_RESOURCES


class JobOtherEvent(JobEvent, tag="job_other"):
    """An event of a job event log that no state needs. Only `poolwatch parse` shows them all.

    `exit_code` is that of a DAG node's POST script.
    """

    exit_code: Number | None = None


class StarterFailedEvent(Event, tag="starter_failed"):
    """The starter on this host could not start the job."""

    route = BY_JOB
    job: str
    reason: str


class StarterCheckpointedEvent(Event, tag="starter_checkpointed"):
    """The starter on this host saved the job's checkpoint, `seconds` after it began the job."""

    route = BY_JOB
    added_in = 2
    job: str
    seconds: Quantity = None


class SlotChangedEvent(Event, tag="slot_changed"):
    """A slot changed its state, its activity or both. The half that is not given is unchanged."""

    route = BY_HOST
    slot: str
    state: str
    activity: str


class SlotActivatedEvent(Event, tag="slot_activated"):
    """A slot began to run a job for the submit host at `address`."""

    route = BY_HOST
    slot: str
    job: str
    address: str
    owner: str


class SlotSignalledEvent(Event, tag="slot_signalled"):
    """The startd gave a reason for what it does next. No `slot` means all slots."""

    route = BY_HOST
    slot: str
    what: Literal[
        "machine_rank",
        "user_priority",
        "preempt_policy",
        "vacate_command",
        "drain",
        "drain_over",
        "startd_shutdown",
        "lease_expired",
        "hold",
        "unretired",
        "released",
        "starter_exited",
        "starter_died",
    ]


class SlotSizedEvent(Event, tag="slot_sized"):
    """The resources that a new slot was given."""

    route = BY_HOST
    slot: str
    cpus: float
    memory: Number


class PolicyFailedEvent(Event, tag="policy_failed"):
    """A policy expression of the startd could not be evaluated."""

    route = BY_HOST
    slot: str
    knob: str
    expression: str


class DaemonStartedEvent(Event, tag="daemon_started"):
    """A daemon wrote its start-up banner."""

    route = BY_HOST
    daemon: str


class DaemonConfiguredEvent(Event, tag="daemon_configured"):
    """A daemon said which `version` it is as it started, or else read its configuration again."""

    route = BY_HOST
    added_in = 2
    daemon: str
    version: str = ""


class DaemonExitedEvent(Event, tag="daemon_exited"):
    """A daemon ended, according to the master or to its own log."""

    route = BY_HOST
    daemon: str
    how: Literal["planned", "signal", "fatal_error", "hung"]
    detail: str
    witness: Literal["master", "self"]

    def is_also_for_pool(self) -> bool:
        """Only of the `NEGOTIATOR`."""
        return self.daemon == "NEGOTIATOR"


class AddressNamedEvent(Event, tag="address_named"):
    """`address` belongs to `name`: this host itself, or a submit host that it serves."""

    route = BY_HOST
    address: str
    name: str


class HostRenamedEvent(Event, tag="host_renamed"):
    """A daemon that had started as `machine` started again as `name`."""

    route = BY_MACHINE
    added_in = 2
    machine: str
    name: str


class UpdateFailedEvent(Event, tag="update_failed"):
    """A daemon could not send its ad to the collector."""

    route = BY_HOST
    daemon: str


class CollectorMissedEvent(Event, tag="collector_missed"):
    """`daemon` could not reach the collector on `machine`, which is a name or an address."""

    route = BY_MACHINE
    added_in = 2
    machine: str
    daemon: str
    how: Symptom
    address: str = ""


class ScheddMissedEvent(Event, tag="schedd_missed"):
    """The negotiator could not reach the schedd on `machine`. It is given once for each cycle."""

    route = BY_MACHINE
    added_in = 2
    machine: str
    how: Symptom
    owner: str
    since: Time
    in_a_row: Number
    others_too: bool = False

    def is_also_for_pool(self) -> bool:
        return True


class ScheddClearedEvent(Event, tag="schedd_cleared"):
    """The negotiator has run cycles in which it no longer failed with the schedd on `machine`."""

    route = BY_MACHINE
    added_in = 2
    machine: str


class ClaimFailedEvent(Event, tag="claim_failed"):
    """A match to `machine` did not become a claim."""

    route = BY_MACHINE
    added_in = 2
    machine: str
    how: ClaimSymptom
    witness: Literal["schedd", "startd"]
    in_a_row: Number
    job: str = ""
    clause: str = ""


class DiskFullEvent(Event, tag="disk_full"):
    """A write on this host failed. Unless it is `stated`, lack of space is only likely."""

    route = BY_HOST
    added_in = 2
    volume: Volume
    path: str
    daemon: str
    stated: bool


class PeerRefusedEvent(Event, tag="peer_refused"):
    """`daemon` on this host turned away the peer at `address`."""

    route = BY_ADDRESS
    daemon: str
    address: str
    why: Literal["not_authorized", "not_authenticated"]
    command: str = ""
    level: str = ""
    user: str = ""
    limited_token: bool = False


class AdEvent(Event):
    """What the collector on this host says of an ad of `daemon` on `machine`."""

    route = BY_MACHINE
    machine: str
    daemon: str
    ad: str


class AdHeardEvent(AdEvent, tag="ad_heard"):
    """An update arrived. It is `new` if the collector had no such ad."""

    new: bool
    address: str = ""


class AdExpiredEvent(AdEvent, tag="ad_expired"):
    """A sweep dropped the ad. `lifetime` is the time since the sweep before, in seconds.

    `deaf` says that the collector had lately heard from no other host for most of a lifetime.
    """

    lifetime: Annotated[float, Meta(ge=0, le=1e10)] | None = None
    deaf: bool = False

    def is_also_for_pool(self) -> bool:
        """Only of the `NEGOTIATOR`."""
        return self.daemon == "NEGOTIATOR"


class AdWithdrawnEvent(AdEvent, tag="ad_withdrawn"):
    """The daemon took its ad back on purpose."""


class SlotAdEvent(Event, tag="slot_ad"):
    """The collector on this host has taken or dropped the ad of a slot, even of a dynamic one.

    `slot` is the ad's name without `@machine`. Only some of an ad's updates are sent.
    """

    route = BY_MACHINE
    added_in = 2
    machine: str
    slot: str
    what: Literal["heard", "expired", "withdrawn"]
    address: str = ""


class SlotAdsLapsedEvent(Event, tag="slot_ads_lapsed"):
    """The collector on this host holds no slot ads, but for those heard since the given time."""

    route = None
    added_in = 2
    unless_heard_since: Time | None = None


class SweepEndedEvent(Event, tag="sweep_ended"):
    """The sweep that dropped ads of `machine` hit `machines` machines in all."""

    route = BY_MACHINE
    machine: str
    machines: Number


class CollectorAliveEvent(Event, tag="collector_alive"):
    """The collector wrote a line. Sampled, as proof that the central manager was up."""

    route = TO_POOL


class CollectorHeardEvent(Event, tag="collector_heard"):
    """The collector got an update from another host. Sampled, as proof that it can be reached."""

    route = TO_POOL
    added_in = 2


class NegotiatorConfiguredEvent(Event, tag="negotiator_configured"):
    """The negotiator stated its NEGOTIATOR_INTERVAL, in seconds."""

    route = TO_POOL
    interval: Amount


class CycleStartedEvent(Event, tag="cycle_started"):
    """A negotiation cycle began."""

    route = TO_POOL


class CycleFinishedEvent(Event, tag="cycle_finished"):
    """A negotiation cycle ended."""

    route = TO_POOL


class CycleAbortedEvent(Event, tag="cycle_aborted"):
    """The negotiator gave up the cycle that it had begun, as it got no ads."""

    route = TO_POOL
    added_in = 2


class MatchedEvent(Event, tag="matched"):
    """The negotiator offered a slot for the job, or for one like it."""

    route = BY_MACHINE
    job: str
    schedd: str
    machine: str
    slot: str
    address: str
    victim: str = ""

    def is_also_for_pool(self) -> bool:
        return True


class RejectedEvent(Event, tag="rejected"):
    """The negotiator found no slot for the job, nor for the jobs like it.

    It names a group of like jobs by the first. With `after_match`, that one has just had its slot,
    so only the others are rejected. `group` is the accounting group whose turn it was.
    """

    route = TO_POOL
    job: str
    schedd: str
    owner: str
    reason: str
    cycle: Time
    after_match: bool = False
    group: str = ""


class LimitReachedEvent(Event, tag="limit_reached"):
    """A limit of the schedd or the negotiator on this host holds jobs back.

    `name` is the accounting group, the submitter, or `upload` or `download`. A transfer has waited
    for `waited` seconds or more.
    """

    route = TO_POOL
    added_in = 2
    limit: Literal["max_jobs_running", "transfer_queue", "group_quota", "ceiling"]
    name: str = ""
    detail: str = ""
    waited: Amount = 0


class JobsFlockedEvent(Event, tag="jobs_flocked"):
    """Another pool matched jobs that `owner` has on this host."""

    route = TO_POOL
    added_in = 2
    owner: str
    pool: str


class IdleAdReadEvent(Event, tag="idle_ad_read"):
    """What an idle job's own ad says of its wait.

    `rejection` is the negotiator's last reason for it or for a job like it. `obstacle` is a
    sentence, if the job is not waiting for a slot at all.
    """

    route = TO_POOL
    added_in = 2
    job: str
    schedd: str
    owner: str = ""
    since: Time | None = None
    rejection: str = ""
    obstacle: str = ""
    group: str = ""


class SlotsPolledEvent(Event, tag="slots_polled"):
    """The idle slots of each machine that has any, from slot ads."""

    route = TO_POOL
    idle: dict[str, Amount]


class ConfigurationReadEvent(Event, tag="configuration_read"):
    """The policy knobs that the host sets, in upper case. They replace those read before."""

    route = TO_POOL
    added_in = 2
    knobs: Annotated[dict[str, str], Meta(max_length=5000)]


class MatchAnalysedEvent(Event, tag="match_analysed"):
    """What an idle job's ad and the slot ads say of each other.

    `explanation` is a sentence that names the failing `clause`, its values and on how many idle
    slots it fails. `machines` are the first few that it speaks of. Busy slots are `fragmented` if
    a machine is large enough for the job, but smaller jobs have a part of it.
    """

    route = TO_POOL
    job: str
    schedd: str
    verdict: Literal["start_refuses", "job_requirements", "slots_busy", "would_match"]
    clause: str
    explanation: str
    machines: tuple[str, ...] = ()
    fragmented: bool = False


class NotedEvent(Event, tag="noted"):
    """A line that a plugin asked for by pattern, or a note from one detector to another.

    A detector's note has an `offset` of its own, so `line_offset` says where its line stands.
    """

    route = None
    name: str
    kind: SubjectKind
    subject: str
    fields: dict[str, str]
    schedd: str = ""
    line_offset: Offset | None = None


class LineEvent(Event):
    """A line that a plugin asked for by the pattern `name`.

    A line that had to wait for its job's id is sent at a later `offset` than its `line_offset`.
    """

    added_in = 2
    name: str
    fields: dict[str, str]
    line_offset: Offset | None

    def quote(self) -> Evidence:
        offset = self.offset if self.line_offset is None else self.line_offset
        return Evidence(self.time, intern(self.host), intern(self.file), offset, self.text)


class JobLineEvent(LineEvent, tag="job_line"):
    """A job's line for a detector of another `kind`. The job drops copies and adds its owner."""

    route = BY_JOB
    job: str
    schedd: str
    kind: Literal["machine", "pool", "key"]
    machine: str = ""
    log: str = ""


class HostLineEvent(LineEvent, tag="host_line"):
    """A line of no job for a key detector."""

    route = BY_HOST


class FileReadEvent(Event, tag="file_read"):
    """Totals for one file from its start up to `offset`.

    `earlier` are those of the report before, for a receiver that has forgotten a quiet file.
    With `elsewhere` it counts nothing: it says that the file was sent up to `offset` under the
    host's other name, and `earlier` are the totals.
    """

    route = BY_HOST
    log: str
    lines: Number
    unrecognised: Number
    dropped: Number
    earlier: tuple[Number, Number, Number] = (0, 0, 0)
    elsewhere: bool = False


class LogGapEvent(Event, tag="log_gap"):
    """Part of a log was gone before it could be read. `text` says what is known."""

    route = BY_HOST
    log: str


class Covered(Struct, frozen=True, array_like=True, gc=False):
    """A time in which nothing is missing from a `log`. `own_name` is what it calls its host."""

    log: str
    since: Time
    until: Time
    own_name: str = ""


class Watermark(Event, tag="mark"):
    """Every log of the host has been read up to `time`. It is also the shipper's heartbeat.

    `basis` says what `time` is: the time of a `log` line with more to come, the host's `clock`
    while following, or the `end` of saved logs. `logged` is the time of the host's last line,
    and `logs` are the kinds of log being read. `patterns` are checksums of the plugins' patterns
    that are looked for in them. `covered` is of the ShadowLog and the SchedLog.
    """

    route = None
    basis: Literal["log", "clock", "end"]
    logged: Time | None = None
    logs: tuple[str, ...] = ()
    unreadable: Number = 0
    patterns: tuple[Number, ...] | None = None
    covered: tuple[Covered, ...] | None = None
