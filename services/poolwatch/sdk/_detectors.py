"""The classes that a detector extends."""

import re
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from msgspec import Meta

from poolwatch.model.changes import Change
from poolwatch.model.job import Job, Trouble
from poolwatch.model.keys import Key
from poolwatch.model.machine import Machine
from poolwatch.model.pool import Pool
from poolwatch.sdk._remedies import Remedy
from poolwatch.sdk._results import KeyNote, Result

_WORD_START = r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])"

Count = Annotated[int, Meta(ge=1)]
"""The type of a setting that must be a whole number, one or more."""


@dataclass(frozen=True)
class Limits:
    """The values that a setting may have, as in `Annotated[Count, Limits(most=32)]`."""

    least: Any = None
    most: Any = None


@dataclass(frozen=True)
class Pattern:
    """A regular expression that shippers look for in each log message.

    Lines that fit become the subject's `notes`, with the named groups as their fields. A group
    named `job` or `machine` says whose line it is, where the log itself does not. `log` keeps the
    search to one kind of log: collector, negotiator, match, schedd, shadow, startd, starter,
    master, events, dagman, other, or system for the files in the setting `system_logs`.
    """

    regex: str
    log: str = ""


class Detector:
    """Says what one subject's history shows. poolwatch opens and resolves findings to match.

    `check` may be called at any time and any number of times, so it must depend only on its
    argument, its settings and `memory`. Each annotated class attribute is a setting.
    """

    name: ClassVar[str]
    """Used in findings, metrics and settings. By default, the class's name in snake case."""

    wakes_on: ClassVar[AbstractSet[type[Change]]] = frozenset()
    """The changes that could give a finding. By default: its patterns, or else any change.

    Once a subject has a finding, other changes wake the detector too, so that it can resolve.
    """

    patterns: ClassVar[Mapping[str, Pattern | str]] = {}
    """Log lines to collect, by the name that they get in `notes`."""

    unit: ClassVar[str] = ""
    """What a finding's `count` counts, in the singular, for the totals of an incident."""

    alert_summary: ClassVar[str] = ""
    """What its alert says, in a sentence that fits all of its findings."""

    alert_advice: ClassVar[str] = ""
    """What to do about its alert."""

    alert_runbook: ClassVar[str] = ""
    """The URL of its alert's runbook."""

    explained_by: ClassVar[Mapping[str, Sequence[str]]] = {}
    """Other detectors, each with the causes of this one that its findings would explain.

    No causes means the cause that both findings share. A finding's `caused_by` is kept to these,
    and the other detector's alert inhibits this one's.
    """

    remedies: ClassVar[Mapping[str, Remedy]] = {}
    """For each cause, a function that yields the steps which mend it."""

    sends_notes: ClassVar[bool] = True
    """False promises that it yields no Tell. A job detector then runs once for each checkpoint."""

    routine_when_opportunistic: ClassVar[bool] = False
    """Whether its findings are only `info` under the `opportunistic` profile."""

    only_when_opportunistic: ClassVar[bool] = False
    """Whether it is off by default under the `dedicated` profile."""

    memory: dict[str, Any]
    """Up to 4 KB of JSON values that `check` may change, kept with the subject it is checking."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" not in vars(cls):
            cls.name = re.sub(_WORD_START, "_", cls.__name__).lower()


class JobDetector(Detector):
    episodes_of: ClassVar[Trouble | None] = None
    """With this, `check` is given the job once for each episode of that trouble.

    Its runs, holds and totals are then those of the episode alone.
    """

    def check(self, job: Job) -> Iterable[Result]:
        raise NotImplementedError


class MachineDetector(Detector):
    def check(self, machine: Machine) -> Iterable[Result]:
        raise NotImplementedError


class KeyDetector(Detector):
    """Judges each owner, cluster or other key by its own notes, whatever the other keys do.

    Notes come from `patterns` and from `notes_of`.
    """

    group_by: ClassVar[Sequence[str]] = ()
    """What makes a key: owner, cluster, group, machine, job, schedd, or a field of the notes."""

    def notes_of(self, job: Job) -> Iterable[KeyNote]:
        """The job's notes, by all of its history. `wakes_on` says when to ask."""
        return ()

    def check(self, key: Key) -> Iterable[Result]:
        raise NotImplementedError


class PoolDetector(Detector):
    """Compares subjects. Its findings may name any job or machine."""

    def check(self, pool: Pool) -> Iterable[Result]:
        raise NotImplementedError
