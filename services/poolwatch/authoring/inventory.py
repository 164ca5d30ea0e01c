"""Every detector that a process would have, as `poolwatch plugin list` gives it."""

from datetime import timedelta
from inspect import Parameter, cleandoc
from typing import Any, Literal

import msgspec
from msgspec import Struct

from poolwatch.engine.detectors.installed import Installed
from poolwatch.registry.install import patterns_of, settings_of
from poolwatch.registry.plugins import Plugins
from poolwatch.reports.policy import Policy
from poolwatch.settings.values import show_duration


class SettingShown(Struct):
    value: Any
    default: Any
    meaning: str


class DetectorShown(Struct):
    """`severity` is set where the settings override the detector's own."""

    name: str
    origin: str
    state: Literal["on", "off", "broken"]
    subject: str = ""
    description: str = ""
    severity: str | None = None
    settings: dict[str, SettingShown] = {}
    patterns: dict[str, str] = {}
    problem: str = ""


def inventory(plugins: Plugins) -> list[DetectorShown]:
    policy = Policy(plugins)
    return [
        *(_shown(found, policy) for found in plugins.detectors.values()),
        *(DetectorShown(name, origin, "off") for name, origin in plugins.blocked.items()),
        *(DetectorShown(p.name, p.origin, "broken", problem=p.reason) for p in plugins.problems),
    ]


def _shown(found: Installed, policy: Policy) -> DetectorShown:
    cls = type(found.detector)
    return DetectorShown(
        found.name,
        found.origin,
        "on" if found.enabled else "off",
        found.kind,
        " ".join(cleandoc(str(cls.__doc__ or "")).partition("\n\n")[0].split()),
        policy.fixed.get(found.name),
        {
            name: SettingShown(_plain(found.settings[name]), _plain(own.default), own.meaning)
            for name, own in settings_of(cls).items()
        },
        {pattern.name: pattern.regex.pattern for pattern in patterns_of(found)},
    )


def _plain(value: Any) -> Any:
    """The value as a settings file would give it."""
    if value is Parameter.empty:
        return None
    if isinstance(value, timedelta):
        return show_duration(value)
    return msgspec.to_builtins(value, enc_hook=str, str_keys=True)
