"""How much each finding matters here: profile, impact, overrides and silences.

They apply when findings are shown, so a change of settings also reaches those already open.
"""

from datetime import UTC, datetime
from fnmatch import fnmatchcase

from poolwatch.model.findings import FindingHeader, Severity
from poolwatch.registry.plugins import Plugins
from poolwatch.settings.schema import Silence

CRITICAL_LOST_SECONDS = 24 * 3600
CRITICAL_FINDINGS = 100


class Policy:
    """Good for one report or scrape, as silences end."""

    def __init__(self, plugins: Plugins) -> None:
        settings, now = plugins.settings, datetime.now(UTC)
        detectors = plugins.detectors.values()
        self.hidden = {found.name for found in detectors if not found.enabled} | set(
            plugins.blocked
        )
        self.fixed: dict[str, Severity] = {
            found.name: "info"
            for found in detectors
            if settings.profile == "opportunistic" and found.detector.routine_when_opportunistic
        }
        self.fixed |= {found.name: found.severity for found in detectors if found.severity}
        self.units = {found.name: str(found.detector.unit) for found in detectors}
        self._silences = [s for s in settings.silences if s.until is None or s.until > now]

    def severity(self, header: FindingHeader) -> Severity:
        if self._silences and self.silence(header):
            return "info"
        if fixed := self.fixed.get(header.detector):
            return fixed
        costly = header.severity == "warning" and header.lost_seconds >= CRITICAL_LOST_SECONDS
        return "critical" if costly else header.severity

    def silence(self, header: FindingHeader) -> Silence | None:
        for silence in self._silences:
            if fnmatchcase(header.detector, silence.detector) and all(
                (value := header.owner if key == "owner" else header.subject.get(key))
                and fnmatchcase(value.lower(), pattern.lower())
                for key, pattern in silence.subject.items()
            ):
                return silence
        return None
