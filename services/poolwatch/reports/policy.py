"""How much each finding matters here: profile, impact, overrides, silences and retirements.

They apply when findings are shown, so a change of settings also reaches those already open.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from msgspec.structs import asdict, replace

from poolwatch.model.findings import FindingHeader, Severity
from poolwatch.model.ids import is_address
from poolwatch.registry.plugins import Plugins
from poolwatch.reports.remedies import Remedies
from poolwatch.reports.silences import AddedSilence, Silences

CRITICAL_LOST_SECONDS = 24 * 3600
CRITICAL_FINDINGS = 100


class Policy:
    """Good for one report or scrape, as silences end."""

    def __init__(self, plugins: Plugins, told: Silences | None = None) -> None:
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
        self.remedies = Remedies(plugins)
        self.silences = (told.added() if told else []) + [
            AddedSilence(id="", created=None, **asdict(silence))
            for silence in settings.silences
            if silence.until is None or silence.until > now
        ]
        self.retirements = told.retirements() if told else {}
        self.retired = {name for name, known in self.retirements.items() if not known.returned}

    def shown(self, header: FindingHeader) -> FindingHeader:
        """A retired machine's finding is resolved, unless it goes on after the machine's return."""
        retirement = self.retirements.get(header.subject.get("machine", ""))
        if not retirement or (retirement.returned and header.last_seen > retirement.returned):
            return header
        return replace(header, open=False)

    def all_shown(self, headers: Iterable[FindingHeader]) -> Iterable[FindingHeader]:
        return map(self.shown, headers) if self.retirements else headers

    def severity(self, header: FindingHeader) -> Severity:
        if self.silences and self.silence(header):
            return "info"
        if fixed := self.fixed.get(header.detector):
            return fixed
        costly = header.severity == "warning" and header.lost_seconds >= CRITICAL_LOST_SECONDS
        return "critical" if costly else header.severity

    def silence(self, header: FindingHeader) -> AddedSilence | None:
        return next((silence for silence in self.silences if covers(silence, header)), None)


def covers(silence: AddedSilence, header: FindingHeader) -> bool:
    for key, pattern in silence.subject.items():
        value = (header.owner if key == "owner" else header.subject.get(key, "")).lower()
        is_host = key in ("machine", "schedd") and not is_address(value)
        # A host may be named without its domain.
        names = (value, value.partition(".")[0]) if is_host else (value,)
        if not (value and any(fnmatchcase(name, pattern.lower()) for name in names)):
            return False
    return fnmatchcase(header.detector, silence.detector)
