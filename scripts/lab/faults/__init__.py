"""The trials. Each file adds its own as it is imported."""

from scripts.lab.faults import access, daemons, holds, jobs, machines, runs, waiting
from scripts.lab.trial import TRIALS

__all__ = ["TRIALS", "access", "daemons", "holds", "jobs", "machines", "runs", "waiting"]
