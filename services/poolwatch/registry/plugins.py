"""All the detectors of one process."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from poolwatch.engine.context import NEVER, Context
from poolwatch.engine.detectors.installed import Installed
from poolwatch.engine.detectors.runner import Runner
from poolwatch.logs.patterns import LinePattern
from poolwatch.registry import discovery
from poolwatch.registry.discovery import BrokenPlugin, Candidate
from poolwatch.registry.install import install, patterns_of
from poolwatch.registry.rules import detector_of
from poolwatch.sdk._detectors import Detector
from poolwatch.settings.schema import Settings
from poolwatch.settings.values import unknown_name

log = logging.getLogger(__name__)

RULE_ORIGIN = "a rule in the settings"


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
            with discovery.plugin_code("it could not be set up"):
                found = install(cls, origin, self.settings.detectors.get(name, {}), opportunistic)
                patterns = patterns_of(found)
            patterns = patterns if found.enabled else []
            self._check_clashes(found, patterns)
        except BrokenPlugin as error:
            self.problems.append(Problem(name, origin, str(error)))
            return
        self.detectors[name] = found
        self.patterns += [pattern for pattern in patterns if pattern not in self.patterns]

    def _check_clashes(self, found: Installed, patterns: list[LinePattern]) -> None:
        for pattern in patterns:
            if any(other.name == pattern.name and other != pattern for other in self.patterns):
                raise BrokenPlugin(
                    f"another detector has a different pattern called {pattern.name}; rename one"
                )
        # Prometheus refuses the whole scrape if two metrics share a name.
        metrics = Counter(
            f"{each.name}_{metric}".removesuffix("_total")
            for each in (found, *self.detectors.values())
            for metric in each.metrics
        )
        for name in (name for name, count in metrics.items() if count > 1):
            raise BrokenPlugin(f"two metrics would be called poolwatch_plugin_{name}; rename one")

    def add_candidates(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            built_in = discovery.is_built_in(candidate.origin)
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

    def of_site(self) -> list[Installed]:
        """The detectors that are on, and do not come with poolwatch."""
        detectors = self.detectors.values()
        return [f for f in detectors if f.enabled and not discovery.is_built_in(f.origin)]

    def context(self, keep_findings: bool = False) -> Context:
        """`keep_findings` is for saved logs, where an old finding is as wanted as a new one."""
        settings, retention = self.settings, self.settings.retention
        runner = Runner(
            settings.pool,
            self.detectors.values(),
            settings.plugin_timeout.total_seconds(),
            complete=not self.problems,
        )
        findings = NEVER if keep_findings else retention.findings.total_seconds()
        finished_jobs, past = (
            retention.finished_jobs.total_seconds(),
            retention.incidents.total_seconds(),
        )
        return Context(runner, finished_jobs, findings, most_keys=retention.keys, past=past)


def load_plugins(settings: Settings, quiet: bool = False) -> Plugins:
    """A broken plugin is named and left out. A fault in the settings raises UserError."""
    plugins = Plugins(settings)
    plugins.add_candidates(discovery.installed_candidates())
    for folder in settings.plugin_dirs:
        plugins.add_candidates(discovery.file_candidates(Path(folder).expanduser()))
    for rule in settings.rules:
        plugins.add(detector_of(rule), RULE_ORIGIN)
    known = {*plugins.detectors, *plugins.blocked}
    # A plugin that failed to import may be where an unknown name would have come from.
    if not plugins.problems:
        for name in sorted(settings.detectors.keys() - known):
            raise unknown_name("detector", f"detectors.{name}", known)
        for silence in settings.silences:
            if not any(fnmatchcase(name, silence.detector) for name in known):
                raise unknown_name("detector in a silence,", silence.detector, known)
    for problem in [] if quiet else plugins.problems:
        log.warning("plugin %s (%s) is left out: %s", problem.name, problem.origin, problem.reason)
    return plugins
