"""What every stage of one process is given."""

from dataclasses import dataclass
from datetime import timedelta

from poolwatch.engine.detectors.runner import Runner

DAY = timedelta(days=1).total_seconds()
WEEK = 7 * DAY
NEVER = 1e12


@dataclass(frozen=True)
class Context:
    runner: Runner
    finished_jobs: float
    """Seconds that a job is kept after it has ended."""
    findings: float
    """Seconds that a subject with a finding is kept."""
    history: int = 12
    """Runs that are kept of each job."""
    timeline: int = 24
    """Lines that are kept of each machine."""
    most_keys: int = 10_000
    """Of each key detector, in each partition."""
    every_line: bool = False
    """Whether old runs keep all their evidence, for one job's story."""
    past: float = 0
    """Seconds that the summary of a finding is kept once its subject has been dropped."""
