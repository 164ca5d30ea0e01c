"""The test kit for detectors. It needs no broker, and works with any test runner."""

from poolwatch.authoring.bench import DetectorFailed
from poolwatch.authoring.replay import ContractBroken, Replay

__all__ = ["ContractBroken", "DetectorFailed", "Replay"]
