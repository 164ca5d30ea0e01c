"""Asks HTCondor where this host's logs are."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from poolwatch.model.errors import UserError
from poolwatch.model.rotation import ANY_ENDING

_KNOBS = (
    "LOG", "EVENT_LOG", "COLLECTOR_LOG", "NEGOTIATOR_LOG", "SCHEDD_LOG", "SHADOW_LOG", "STARTD_LOG",
    "MASTER_LOG", "NEGOTIATOR_MATCH_LOG", "SHARED_PORT_LOG", "DEFRAG_LOG", "STARTER_LOG",
)  # fmt: skip


def own_logs() -> list[str]:
    """The log folder, and any log that is kept outside it."""
    folder, *files = map(_value, _KNOBS)
    if not os.path.isdir(folder):
        problem = f"its LOG folder {folder} does not exist" if folder else "it does not define LOG"
        raise UserError(f"condor_config_val was asked for the logs, but {problem}; give a PATH")
    if starter := files[-1]:  # Each starter adds its slot's or its job's name.
        files.append(starter + ANY_ENDING)
    inside = folder.rstrip("/") + "/"
    return [folder, *(f for f in files if os.path.isabs(f) and not f.startswith(inside))]


def has_own_logs(paths: Sequence[str]) -> bool:
    """Whether some path is in this host's log folder, or holds it. Others may be any pool's."""
    try:
        folder = _value("LOG")
    except UserError:
        return False
    if not os.path.isabs(folder):
        return False
    own = Path(folder).resolve()
    given = [Path(path).resolve() for path in paths]
    return any(path.is_relative_to(own) or own.is_relative_to(path) for path in given)


def _value(knob: str) -> str:
    try:
        done = subprocess.run(
            ["condor_config_val", knob], capture_output=True, text=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        why = "is not on PATH" if isinstance(error, FileNotFoundError) else f"failed: {error}"
        raise UserError(f"no PATH was given, and condor_config_val {why}; name the logs") from None
    return done.stdout.strip() if done.returncode == 0 else ""
