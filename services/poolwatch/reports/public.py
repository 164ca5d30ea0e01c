"""The JSON that `analyze`, `explain` and the API give. `schemas/report.v1.json` comes from here."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from poolwatch.model.evidence import Evidence
from poolwatch.model.findings import Quiet, Severity
from poolwatch.model.job import Confidence
from poolwatch.model.outcomes import JobOutcome
from poolwatch.model.steps import Step

State = Literal["open", "resolved"]


class Quote(Struct):
    """A log line, with its secrets as [redacted]. `offset` is in bytes."""

    host: str
    file: str
    offset: int
    time: datetime
    text: str

    @classmethod
    def of(cls, line: Evidence) -> "Quote":
        return cls(line.host, line.file, line.offset, line.time, line.text)


class IdleSlots(Struct):
    """Whether slots stood idle when it happened. `at_least` is null if the logs do not show it.

    `always` is false if they did only at some of the times. `summary` says it in a sentence.
    """

    at_least: int | None
    always: bool
    summary: str


class Finding(Struct, kw_only=True):
    """One detector's word on one subject.

    `machines` says how much of `count` fell on each machine, `caused_by` holds the ids of findings
    that explain this one, and a `silenced` finding is always `info`. `subject_kind` is the key of
    `subject` that says what it is, and `subject_name` shows it without its schedd.
    """

    id: str
    detector: str
    severity: Severity
    state: State
    subject: dict[str, str]
    subject_kind: str
    subject_name: str
    cause: str
    confidence: Confidence
    count: int
    first_seen: datetime
    last_seen: datetime
    summary: str
    advice: str
    steps: list[Step] = []
    quiet: Quiet | None = None
    evidence: list[Quote]
    lost_seconds: float
    owner: str
    machines: dict[str, int]
    incident: str
    caused_by: list[str]
    silenced: bool
    idle_slots: IdleSlots | None


class Change(Struct):
    """A host was `reconfigured`, `restarted` or given a `new_version`."""

    host: str
    what: str
    summary: str
    evidence: Quote


class Incident(Struct, kw_only=True):
    """The findings of one detector and cause.

    `findings` and `open` count them, `count` sums their counts of `unit`, and `examples` are the
    worst. `owners` has findings by owner and `machines` counts by machine, each for the top ten.
    `caused_by` holds ids of incidents. `changes` came shortly before it, and may be chance.
    """

    id: str
    detector: str
    cause: str
    severity: Severity
    state: State
    findings: int
    open: int
    count: int
    unit: str
    lost_seconds: float
    first_seen: datetime
    last_seen: datetime
    summary: str
    advice: str
    owners: dict[str, int]
    machines: dict[str, int]
    examples: list[Finding]
    caused_by: list[str]
    changes: list[Change] = []


class FileRead(Struct):
    path: str
    host: str
    log: str
    lines: int
    unrecognised: int
    dropped: int
    first_unrecognised: str


class Input(Struct):
    """What `analyze` read. `skipped` has the reason for each path; `notes` limit the diagnosis.

    `pasted` names the files that were taken for excerpts among other text.
    """

    files: list[FileRead]
    skipped: dict[str, str]
    first: datetime | None
    last: datetime | None
    notes: list[str]
    pasted: list[str] = []


class Observation(Struct, kw_only=True):
    """What an excerpt shows, though it is too little for a finding.

    `topic` is the detector, or the check of `check-config`, that it belongs to.
    """

    topic: str
    summary: str
    advice: str
    evidence: list[Quote]


class WaitingJobs(Struct, kw_only=True):
    """Idle jobs whose ads were given, and that wait for one reason. `jobs` are the first few.

    They are `stuck` if their turn will not come unless something is changed.
    """

    schedd: str
    count: int
    jobs: list[str]
    longest_seconds: float | None
    cause: str
    stuck: bool
    summary: str
    advice: str


class Need(Struct):
    """What a job used of `memory` or `disk`, asked for and got, and a request with room to spare.

    `suggested` is null where a policy's own limit stopped it, which no request lifts, and where the
    logs do not show what it had.
    """

    resource: str
    unit: str
    used: int | None
    requested: int | None
    allocated: int | None
    suggested: int | None


class JobGroup(Struct, kw_only=True):
    """Jobs that did not simply complete, for one reason. `jobs` names the first of them.

    `after` is the cause of a hold or failure that came before. `reason` is HTCondor's words for one
    of them, which `evidence` and `need` are of too.
    """

    outcome: JobOutcome
    cause: str
    after: str
    count: int
    summary: str
    reason: str
    advice: str
    jobs: list[dict[str, str]]
    owners: dict[str, int]
    machines: dict[str, int]
    first_seen: datetime
    last_seen: datetime
    need: Need | None
    evidence: list[Quote]


class Jobs(Struct, kw_only=True):
    """What became of the jobs. Those that ended before `since`, if given, are left out.

    Of those that `completed`, the logs give no exit code for `without_status`.
    """

    summary: str
    completed: int
    failed: int
    held: int
    removed: int
    waiting: int
    running: int
    without_status: int
    since: datetime | None
    groups: list[JobGroup]
    omitted_groups: int


class Report(Struct, kw_only=True, omit_defaults=True):
    """Findings, worst first.

    Of the `total` that fit the question, `omitted` are on other pages; the next is at
    `next_offset`. `missing_partitions` could not be asked, so their findings are in no count.
    `read_to` is how far the logs have been read, on the host that is furthest.

    `headline` sums it up, and `all_clear` says whether nothing is wrong. These and `jobs` are left
    out when no incident is asked for. `blind_spots` are logs that should be read and are not.
    """

    format: int
    pool: str
    findings: list[Finding]
    incidents: list[Incident]
    counters: dict[str, float | dict[str, float]]
    total: int
    omitted: int
    omitted_incidents: int
    next_offset: int | None
    missing_partitions: list[str]
    read_to: datetime | None
    input: Input | None = None
    jobs: Jobs | None = None
    headline: str = ""
    all_clear: bool | None = None
    blind_spots: list[str] = []
    since: datetime | None = None
    until: datetime | None = None
    waiting: list[WaitingJobs] = []
    observations: list[Observation] = []


class StoryRun(Struct):
    """`ending` puts `outcome` and `cause` into words. `reason` is in HTCondor's own."""

    started: datetime
    ended: datetime | None
    seconds: float
    machine: str
    slot: str
    outcome: str
    cause: str
    reason: str
    exit_code: int | None
    signal: int | None
    ending: str


class Absence(Struct):
    since: datetime
    until: datetime | None
    daemons: list[str]
    ads: int


class StorySlot(Struct):
    name: str
    state: str
    activity: str
    since: datetime
    job: str
    schedd: str = ""


class JobRun(Struct):
    """A run on the machine, by any host's logs."""

    job: str
    schedd: str
    owner: str
    run: StoryRun


class Setback(Struct):
    """What held an owner's jobs up. `who` can mend it: `owner`, `site`, `nobody` or `unknown`."""

    who: str
    summary: str
    advice: str
    ended: bool


class Story(Struct, kw_only=True):
    """All that is known of one job, machine or owner.

    `earlier_runs` are counted but no longer kept. A machine has `job_runs`, and an owner has
    `jobs`, `setbacks` and `lost_seconds`.
    """

    subject: dict[str, str]
    summary: list[str] = []
    state: str = ""
    owner: str = ""
    now: datetime | None = None
    runs: list[StoryRun] = []
    earlier_runs: int = 0
    absences: list[Absence] = []
    slots: list[StorySlot] = []
    findings: list[Finding] = []
    timeline: list[Quote] = []
    job_runs: list[JobRun] = []
    jobs: Jobs | None = None
    setbacks: list[Setback] = []
    lost_seconds: float | None = None


class Stories(Struct):
    """One story for each schedd that has a job of that number, or each machine of that name."""

    stories: list[Story]
    missing_partitions: list[str] = []
