"""What a detector may yield."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Protocol

from poolwatch.model.evidence import Evidence
from poolwatch.model.findings import Quiet, Severity
from poolwatch.model.job import Confidence


class HasEvidence(Protocol):
    @property
    def evidence(self) -> tuple[Evidence, ...]: ...


@dataclass(kw_only=True, slots=True)
class Finding:
    """Something is wrong with the subject, or was. Yield it for as long as history shows it.

    Each episode is a finding of its own: one that begins over 24 hours after another ended does
    not continue it. A finding that is no longer yielded is taken to be disproved, and is
    withdrawn, unless its evidence has aged out of the history. Once it is resolved, only evidence
    about its own time or a recurrence changes it.
    """

    summary: str
    """What happened, in a sentence."""
    evidence: Iterable[Evidence | HasEvidence]
    """Lines, or the runs, holds and notes that have them. The first and last few are kept."""
    advice: str = ""
    """The mechanism and what to change, or what to look at next."""
    cause: str = "unknown"
    """One of a few snake_case words, as it becomes a metric's label."""
    confidence: Confidence | None = None
    """By default `likely`, or `unknown` if the cause is."""
    count: int = 1
    ongoing: bool = True
    """False makes it resolved."""
    severity: Severity = "warning"
    subject: Mapping[str, str] = field(default_factory=dict)
    """Further keys that tell several findings apart. A pool detector may name a job or machine."""
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    """By default, the times of the first and last evidence."""
    lost: timedelta = timedelta()
    """Run time that it threw away."""
    owner: str = ""
    machines: Mapping[str, int] = field(default_factory=dict)
    """How much of `count` fell on each machine."""
    group: str = ""
    """Findings of one detector and cause form one incident, or one for each value of this."""
    knobs: Sequence[str] = ()
    """HTCondor settings to quote, where the pool's configuration is known."""
    caused_by: Sequence[tuple[str, Mapping[str, str]]] = ()
    """The detector and subject of findings that would explain this one. `{}` is the pool."""
    idle_at: Sequence[Evidence] = ()
    """Lines at whose times it matters whether slots stood idle. Reports will say."""
    jobs: Mapping[str, str] = field(default_factory=dict)
    """The owner of each job that it hit, by the job's id. A search for either then finds it."""
    details: Mapping[str, str] = field(default_factory=dict)
    """What its remedy needs beyond the subject and the machines."""
    quiet: Quiet | None = None
    """What shows that it is over. It resolves the finding, whatever `ongoing` says."""


@dataclass(frozen=True, slots=True)
class WakeAt:
    """Check again once the logs have been read up to `time`: the way to notice an absence.

    `host` is whose logs, if not the subject's own.
    """

    time: datetime
    host: str = ""


@dataclass(frozen=True, slots=True)
class Tell:
    """Add a note to a machine, a job or, with neither, the pool.

    It is sent once, however often it is yielded. Pool detectors cannot tell.
    """

    name: str
    line: Evidence
    fields: Mapping[str, str] = field(default_factory=dict)
    machine: str = ""
    job: str = ""
    schedd: str = ""


@dataclass(frozen=True, slots=True)
class KeyNote:
    """What a key detector's `notes_of` yields: a note for the key that the job and `fields` name.

    If it is no longer yielded, as when another log corrects the run, it is taken back.
    """

    name: str
    about: Evidence | HasEvidence
    """The run, hold or note that it stands for. That gives its line and its machine."""
    fields: Mapping[str, str] = field(default_factory=dict)
    amounts: Mapping[str, float] = field(default_factory=dict)
    """Numbers for the key to add up, in `sums`."""


@dataclass(frozen=True, slots=True)
class Sample:
    metric: "Gauge | Counter"
    value: float
    labels: Mapping[str, str]


class _Metric:
    name: str

    def __init__(
        self, help: str, labels: Sequence[str] | Mapping[str, Sequence[str]] | None = None
    ) -> None:
        """With `labels=["owner"]` the largest series keep their values, and the rest are `other`.

        A dict lists the values that each label may have instead.
        """
        if isinstance(labels, str):
            raise TypeError(f'give the labels as a list, as in ["{labels}"]')
        self.help = help
        self.labels: dict[str, tuple[str, ...] | None] = dict.fromkeys(labels or ())
        if isinstance(labels, Mapping):
            if any(isinstance(values, str) for values in labels.values()):
                raise TypeError('give each label a list of values, as in {"side": ["in", "out"]}')
            self.labels = {label: tuple(values) for label, values in labels.items()}

    @property
    def keeps_largest(self) -> bool:
        return None in self.labels.values()

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name


class Gauge(_Metric):
    """An attribute `x` is exported as `poolwatch_plugin_<detector>_x`, summed over subjects."""

    def set(self, value: float, **labels: str) -> Sample:
        """Yield this to give the subject's present value."""
        return Sample(self, value, labels)


class Counter(_Metric):
    """Like a gauge, but it ends in `_total`, never falls, and outlives its subjects."""

    def reach(self, total: float, **labels: str) -> Sample:
        """Yield this to give the subject's total so far. The counter rises by what is new."""
        return Sample(self, total, labels)


Result = Finding | WakeAt | Tell | Sample
