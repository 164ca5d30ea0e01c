"""All the detectors of one process."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from poolwatch.engine.installed import Installed
from poolwatch.engine.runner import Runner
from poolwatch.engine.stage import NEVER, Context
from poolwatch.logs.patterns import LinePattern
from poolwatch.registry import discovery
from poolwatch.registry.discovery import BrokenPlugin, Candidate
from poolwatch.registry.install import install, patterns_of
from poolwatch.registry.rules import detector_of
from poolwatch.sdk._detectors import Detector
from poolwatch.settings.schema import Settings
from poolwatch.settings.values import unknown_name

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Problem:
    name: str
    origin: str
    reason: str


@dataclass
class Plugins:
    settings: Settings
    detectors: dict[str, Installed] = field(default_factory=dict)
    patterns: list[LinePattern] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    blocked: dict[str, str] = field(default_factory=dict)
    """The origins of plugins that the settings switch off, and that were therefore not imported."""

    def add(self, cls: type[Detector], origin: str) -> None:
        name = str(getattr(cls, "name", cls.__name__))
        try:
            if name in self.detectors:
                raise BrokenPlugin(f"its name is taken by {self.detectors[name].origin}")
            opportunistic = self.settings.profile == "opportunistic"
            found = install(cls, origin, self.settings.detectors.get(name, {}), opportunistic)
            patterns = patterns_of(found) if found.enabled else []
            for pattern in patterns:
                if any(p.name == pattern.name and p != pattern for p in self.patterns):
                    raise BrokenPlugin(f"another detector has a pattern called {pattern.name}")
        except BrokenPlugin as error:
            self.problems.append(Problem(name, origin, str(error)))
            return
        self.detectors[name] = found
        self.patterns += [pattern for pattern in patterns if pattern not in self.patterns]

    def add_candidates(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            built_in = candidate.origin.startswith("poolwatch ")
            if (
                self.settings.detectors.get(candidate.name, {}).get("enabled") is False
                and not built_in
            ):
                self.blocked[candidate.name] = candidate.origin
                continue
            try:
                for cls in discovery.classes_of(candidate):
                    self.add(cls, candidate.origin)
            except BrokenPlugin as error:
                self.problems.append(Problem(candidate.name, candidate.origin, str(error)))

    def context(self, keep_findings: bool = False) -> Context:
        """`keep_findings` is for saved logs, where an old finding is as wanted as a new one."""
        settings, retention = self.settings, self.settings.retention
        runner = Runner(
            settings.pool, self.detectors.values(), settings.plugin_timeout.total_seconds()
        )
        findings = NEVER if keep_findings else retention.findings.total_seconds()
        return Context(runner, retention.finished_jobs.total_seconds(), findings)


def load_plugins(settings: Settings, quiet: bool = False) -> Plugins:
    """A broken plugin is named and left out. A fault in the settings raises UserError."""
    plugins = Plugins(settings)
    plugins.add_candidates(discovery.installed_candidates())
    for folder in settings.plugin_dirs:
        plugins.add_candidates(discovery.file_candidates(Path(folder).expanduser()))
    for rule in settings.rules:
        plugins.add(detector_of(rule), "a rule in the settings")
    known = {*plugins.detectors, *plugins.blocked}
    # A plugin that failed to import may be where an unknown name would have come from.
    if not plugins.problems:
        for name in sorted(settings.detectors.keys() - known):
            raise unknown_name("detector", f"detectors.{name}", known)
    for problem in [] if quiet else plugins.problems:
        log.warning("plugin %s (%s) is left out: %s", problem.name, problem.origin, problem.reason)
    return plugins
