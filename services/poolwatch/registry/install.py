"""Checks one detector class and gives it its settings."""

import copy
import inspect
import math
import re
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar, TypeVar

from poolwatch.engine.detectors.installed import BIT, Installed
from poolwatch.logs.patterns import LinePattern
from poolwatch.logs.searching import checked
from poolwatch.model import changes
from poolwatch.model.errors import UserError
from poolwatch.model.events import LOG_KINDS, DetectorKind
from poolwatch.model.findings import Severity
from poolwatch.model.keys import JOB_FIELDS
from poolwatch.registry.discovery import BrokenPlugin, describe
from poolwatch.sdk._detectors import (
    Detector,
    JobDetector,
    KeyDetector,
    Limits,
    MachineDetector,
    Pattern,
    PoolDetector,
)
from poolwatch.sdk._results import Counter, Gauge
from poolwatch.settings.values import convert, show_duration, unknown_name

_KINDS: dict[type[Detector], DetectorKind] = {
    JobDetector: "job",
    MachineDetector: "machine",
    PoolDetector: "pool",
    KeyDetector: "key",
}
# Changes that are not listed wake every kind of detector.
_KINDS_WOKEN: dict[type[changes.Change], tuple[DetectorKind, ...]] = {
    **dict.fromkeys((changes.RunStarted, changes.RunEnded), ("job",)),
    **dict.fromkeys((changes.AdChanged, changes.DaemonDied), ("machine",)),
    **dict.fromkeys((changes.PolicyFailed, changes.PeerRefused), ("machine",)),
    **dict.fromkeys((changes.Negotiated, changes.JobRejected, changes.JobsSettled), ("pool",)),
    changes.ContactFailed: ("machine", "pool"),
    changes.DiskFilled: ("machine",),
    changes.ClockMoved: ("machine",),
    changes.JobHeld: ("job", "pool"),
    changes.SlotChanged: ("machine", "pool"),
}
_WORD = re.compile(r"[a-z][a-z0-9_]{0,59}")
_COMMON = ("enabled", "severity")
_T = TypeVar("_T")
_MOST_SERIES = 100
_RESERVED_LABELS = ("pool", "partition", "job", "instance")


@dataclass(frozen=True)
class Setting:
    type: Any
    default: Any
    purpose: str
    limits: Limits

    @property
    def meaning(self) -> str:
        limits = _in_words(self.limits).capitalize()
        return f"{self.purpose} {limits}.".lstrip() if limits else self.purpose


def settings_of(cls: type[Detector]) -> dict[str, Setting]:
    try:
        hints = typing.get_type_hints(cls, include_extras=True)
    except Exception as error:
        raise BrokenPlugin(f"its annotations cannot be read: {describe(error)}") from None
    return {
        name: Setting(
            type=hint,
            default=getattr(cls, name, inspect.Parameter.empty),
            purpose=_annotation(hint, ""),
            limits=_annotation(hint, Limits()),
        )
        for name, hint in hints.items()
        if name not in Detector.__annotations__
        and not (name == "group_by" and issubclass(cls, KeyDetector))
        and name[0] != "_"
        and typing.get_origin(hint) is not ClassVar
        and not isinstance(getattr(cls, name, None), Gauge | Counter)
    }


def _annotation(hint: Any, default: _T) -> _T:
    notes = getattr(hint, "__metadata__", ())
    return next((note for note in notes if isinstance(note, type(default))), default)


def _shown(amount: Any) -> str:
    return show_duration(amount) if isinstance(amount, timedelta) else str(amount)


def _in_words(limits: Limits) -> str:
    ends = ("at least", limits.least), ("at most", limits.most)
    return " and ".join(f"{words} {_shown(end)}" for words, end in ends if end is not None)


def _check_limits(name: str, value: Any, limits: Limits) -> None:
    too_low = limits.least is not None and value < limits.least
    if too_low or (limits.most is not None and value > limits.most):
        raise UserError(f"bad setting {name} = {_shown(value)}: give {_in_words(limits)}")


def install(
    cls: type[Detector], origin: str, given: Mapping[str, Any], opportunistic: bool = False
) -> Installed:
    """Raises BrokenPlugin for a fault of the class, and UserError for one of the settings."""
    base = _check_shape(cls)
    known, table = settings_of(cls), f"detectors.{cls.name}"
    if clash := known.keys() & set(_COMMON):
        raise BrokenPlugin(f"a setting cannot be called {clash.pop()}, which every detector has")
    for name in given.keys() - known.keys() - set(_COMMON):
        if name in vars(cls) and not hasattr(base, name) and name != "name":
            raise UserError(
                f"{table}.{name} is no setting, as {cls.__name__} gives it no type; "
                f"write `{name}: {type(vars(cls)[name]).__name__} = ...` there"
            )
        raise unknown_name("setting", f"{table}.{name}", [*known, *_COMMON])
    by_default = opportunistic or not cls.only_when_opportunistic
    enabled = convert(given.get("enabled", by_default), bool, f"{table}.enabled")
    values = {}
    for name, setting in known.items():
        try:
            values[name] = (
                convert(given[name], setting.type, f"{table}.{name}")
                if name in given
                else _own_copy(setting.default)
            )
        except TypeError as error:
            raise BrokenPlugin(
                f"its setting {name} has a type that TOML cannot give: {error}"
            ) from None
        if name in given:
            _check_limits(f"{table}.{name}", values[name], setting.limits)
        if values[name] is inspect.Parameter.empty and enabled:
            raise BrokenPlugin(f"its setting {name} has no default, so set {table}.{name}")
    detector = cls.__new__(cls)
    vars(detector).update(values)
    try:
        if enabled:
            cls.__init__(detector)
    except (Exception, SystemExit) as error:
        raise BrokenPlugin(f"its __init__(self) failed: {describe(error)}") from None
    # A dataclass's __init__ puts the defaults back.
    vars(detector).update({name: values[name] for name in values.keys() & given.keys()})
    wakes = set(cls.wakes_on) | ({changes.Noted} if cls.patterns else set()) or {changes.Change}
    reads_jobs = issubclass(cls, KeyDetector) and cls.notes_of is not KeyDetector.notes_of
    if reads_jobs and not cls.wakes_on:
        wakes = {changes.Change}
    severity = (
        convert(given["severity"], Severity, f"{table}.severity") if "severity" in given else None
    )
    return Installed(
        name=cls.name,
        origin=origin,
        kind=_KINDS[base],
        detector=detector,
        wakes=sum(BIT[change] for change in wakes),
        enabled=enabled,
        severity=severity,
        settings=values,
        metrics=_metrics(cls),
        sends_notes=bool(cls.sends_notes),
        group_by=_group_by(cls, reads_jobs) if issubclass(cls, KeyDetector) else (),
        reads_jobs=reads_jobs,
    )


def _group_by(cls: type[KeyDetector], reads_jobs: bool) -> tuple[str, ...]:
    names: Any = cls.group_by
    if not (isinstance(names, list | tuple) and names and all(type(n) is str for n in names)):
        raise BrokenPlugin('`group_by` must be a list of names, as in ["owner"]')
    if "pool" in names:
        raise BrokenPlugin("`group_by` cannot have the name pool, which every subject may have")
    if not (reads_jobs or cls.patterns):
        raise BrokenPlugin("it would get no notes: give it `patterns`, or notes_of(self, job)")
    # Each schedd has job numbers of its own.
    scope = ["schedd"] * ("job" in names or "cluster" in names)
    return tuple(dict.fromkeys([*names, *scope]))


def patterns_of(found: Installed) -> list[LinePattern]:
    patterns = found.detector.patterns
    if not isinstance(patterns, Mapping):
        raise BrokenPlugin("`patterns` must be a dict of names and regular expressions")
    compiled = []
    for name, given in patterns.items():
        pattern = given if isinstance(given, Pattern) else Pattern(given)
        if pattern.log and pattern.log not in LOG_KINDS:
            raise BrokenPlugin(
                f"the pattern {name} names the log {pattern.log!r}; choose from "
                f"{', '.join(LOG_KINDS)}"
            )
        try:
            regex = checked(pattern.regex)
        except ValueError as error:
            raise BrokenPlugin(f"the pattern {name} is not a regular expression: {error}") from None
        if found.kind == "job" and lacks_job(regex, pattern.log):
            raise BrokenPlugin(
                f"the pattern {name} needs a group (?P<job>...), as the {pattern.log} log does "
                "not say which job a line is about"
            )
        if lacking := lacking_names(found.group_by, regex, pattern.log):
            raise BrokenPlugin(f"the pattern {name} {lacking}")
        compiled.append(LinePattern(str(name), regex, found.kind, pattern.log))
    return compiled


def lacks_job(regex: re.Pattern[str], log: str) -> bool:
    """Whether no line that fits could be told to be about any job."""
    return "job" not in regex.groupindex and log not in (
        "",
        "shadow",
        "events",
        "dagman",
        "starter",
    )


def lacking_names(group_by: Sequence[str], regex: re.Pattern[str], log: str) -> str:
    """Why no line that fits could have a key, if so."""
    for name in group_by:
        if name in regex.groupindex or name == "machine":
            continue
        if name not in JOB_FIELDS:
            return f"needs a group (?P<{name}>...), as that is in group_by"
        if lacks_job(regex, log):
            return f"needs a group (?P<job>...), as the {log} log does not give a line's {name}"
    return ""


def _own_copy(default: Any) -> Any:
    return copy.deepcopy(default) if isinstance(default, list | dict | set) else default


def _check_shape(cls: type[Detector]) -> type[Detector]:
    bases = [base for base in _KINDS if issubclass(cls, base)]
    if len(bases) != 1:
        raise BrokenPlugin(
            "it must extend just one of JobDetector, MachineDetector, PoolDetector, KeyDetector"
        )
    if not (isinstance(cls.name, str) and _WORD.fullmatch(cls.name)):
        raise BrokenPlugin(f"its name must be a snake_case word, not {cls.name!r}")
    check, wanted = getattr(cls, "check", None), f"check(self, {_KINDS[bases[0]]})"
    if check is vars(bases[0])["check"] or not callable(check):
        raise BrokenPlugin(f"it has no method {wanted}")
    if inspect.iscoroutinefunction(check) or inspect.isasyncgenfunction(check):
        raise BrokenPlugin(f"{wanted} must not be async")
    signature = inspect.signature(check)
    try:
        signature.bind(None, None)
    except TypeError:
        found = ", ".join(signature.parameters)
        raise BrokenPlugin(f"its signature is check({found}), and must be {wanted}") from None
    for name in "alert_summary", "alert_advice", "alert_runbook", "unit":
        if not isinstance(getattr(cls, name), str):
            raise BrokenPlugin(f"`{name}` must be text")
    wakes_on: Any = cls.wakes_on
    if not isinstance(wakes_on, set | frozenset | list | tuple) or not all(
        inspect.isclass(change) and change in BIT for change in wakes_on
    ):
        raise BrokenPlugin("`wakes_on` must be a set of changes from poolwatch.sdk, as {RunEnded}")
    kind = _KINDS[bases[0]]
    for change in wakes_on:
        for parent, kinds in _KINDS_WOKEN.items():
            # A key detector's `wakes_on` says when it looks at a job.
            if issubclass(change, parent) and ("job" if kind == "key" else kind) not in kinds:
                raise BrokenPlugin(
                    f"{change.__name__} never wakes a {kind} detector; take it out of "
                    f"`wakes_on`, or extend {kinds[0].title()}Detector"
                )
    return bases[0]


def _metrics(cls: type[Detector]) -> dict[str, Gauge | Counter]:
    metrics = dict(inspect.getmembers(cls, lambda member: isinstance(member, Gauge | Counter)))
    for name, metric in metrics.items():
        if not all(_WORD.fullmatch(word) for word in (name, *metric.labels)):
            raise BrokenPlugin(f"the metric {name} and its labels must be snake_case words")
        if not (isinstance(metric.help, str) and metric.help.isprintable()):
            raise BrokenPlugin(f"the metric {name} needs a line of text that says what it means")
        if reserved := metric.labels.keys() & set(_RESERVED_LABELS):
            raise BrokenPlugin(f"the metric {name} cannot have the label {reserved.pop()}")
        values = [value for values in metric.labels.values() for value in values or ()]
        if not all(isinstance(value, str) and "|" not in value for value in values):
            raise BrokenPlugin(f"the label values of the metric {name} must be text without `|`")
        if math.prod(len(values or ()) + 1 for values in metric.labels.values()) > _MOST_SERIES:
            raise BrokenPlugin(f"the labels of the metric {name} allow over {_MOST_SERIES} series")
    return metrics
