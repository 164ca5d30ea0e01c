"""`poolwatch run` on a lab pool's logs."""

import json
import os
import shlex
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scripts.devtools.net import free_port
from scripts.lab.machines import enter
from scripts.lab.pool import CM, Pool
from scripts.lab.trial import Trial


class Watcher:
    def __init__(self, port: int) -> None:
        self._url = f"http://127.0.0.1:{port}/api/findings?state=all&incidents=0"

    def findings(self) -> list[dict[str, Any]]:
        try:
            with urllib.request.urlopen(self._url, timeout=20) as answer:
                return list(json.load(answer)["findings"])
        except OSError:  # It has not started yet.
            return []


@contextmanager
def watching(pool: Pool, trial: Trial) -> Iterator[Watcher]:
    """It runs outside the pool, so it polls through HTCondor's tools on the central manager."""
    port, tools, settings = free_port(), pool.folder / "bin", pool.folder / "poolwatch.toml"
    tools.mkdir()
    for name in "condor_status", "condor_q":
        there = shlex.join([*enter(pool.machines[CM].holder.pid), f"/usr/bin/{name}"])
        (tools / name).write_text(f'#!/bin/sh\nexec {there} "$@"\n')
        (tools / name).chmod(0o755)
    settings.write_text(
        f'timezone = ["UTC"]\n[poll]\nenabled = {json.dumps(trial.polls)}\ninterval = "8s"\n'
        + f"[detectors.{trial.detector}]\n{trial.settings}\n"
    )
    command = [sys.executable, "-m", "poolwatch", "run", str(pool.logs), "--config", str(settings)]
    command += ["--state-dir", str(pool.folder / "state"), "--listen", f"127.0.0.1:{port}"]
    with (pool.folder / "poolwatch.log").open("w") as log:
        env = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
    try:
        yield Watcher(port)
    finally:
        process.kill()
        process.wait()
