"""What a remedy is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from poolwatch.model.steps import Step
from poolwatch.redaction import MASK


@dataclass(frozen=True, kw_only=True, slots=True)
class Case:
    """A finding as it is shown, with the pool's present configuration."""

    cause: str = "unknown"
    ongoing: bool = True
    subject: Mapping[str, str] = field(default_factory=dict)
    machines: tuple[str, ...] = ()
    """Those that it fell on, the worst first."""
    details: Mapping[str, str] = field(default_factory=dict)
    collector: str = "the central manager"
    negotiator: str = "the central manager"
    """Their hosts, or these words if neither logs nor configuration name them."""
    configuration: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Knobs in upper case, for each host that the finding names and whose knobs are known."""

    @property
    def job(self) -> str:
        return self.subject.get("job", "")

    @property
    def schedd(self) -> str:
        return self.subject.get("schedd") or self.details.get("schedd") or "the submit host"

    @property
    def machine(self) -> str:
        """That of the subject, or else the worst."""
        return self.subject.get("machine") or next(iter(self.machines), "the execute host")

    def setting(self, host: str, knob: str) -> str | None:
        """The knob's value there: empty if the host does not set it, and None if it is not known.

        A value that holds a secret, or is too long to keep, is not known.
        """
        knobs = self.configuration.get(host.lower())
        value = None if knobs is None else knobs.get(knob.upper(), "")
        return None if value and (MASK in value or value.endswith("\\")) else value


Remedy = Callable[[Case], Iterable[Step]]
