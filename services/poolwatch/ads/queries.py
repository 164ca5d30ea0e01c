"""Runs `condor_status` and `condor_q`, asking for as little as will do."""

import logging
import os
import re
import signal
import subprocess
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from poolwatch.ads import slots
from poolwatch.ads.table import AdTable, text
from poolwatch.logs.decoding import decode
from poolwatch.model.errors import UserError
from poolwatch.redaction import redact

log = logging.getLogger(__name__)

TIMEOUT = 60.0
# Before HTCondor 24 its tools insist on these, though by default no daemon asks them of readers.
_DEMANDS = [f"SEC_CLIENT_{what}" for what in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")]


class Queries:
    """One command at a time. A failure is a `UserError`."""

    def __init__(self, collector: str) -> None:
        self._pool = ["-pool", collector] if collector else []
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._cancelled = False
        self._waived: dict[str, str] = {}

    def unclaimed_slots(self) -> AdTable:
        states = " || ".join(f'State == "{state}"' for state in slots.IDLE_STATES)
        constraint = f"({states}) && (PartitionableSlot =!= true || Cpus > 0)"
        return self._run("condor_status", "-constraint", constraint, *_only(slots.FACTS))

    def slots(self, attributes: Iterable[str] | None) -> AdTable:
        """Static and partitionable slots: the totals of the latter speak for dynamic ones."""
        projection = _only(attributes) if attributes else []
        return self._run("condor_status", "-constraint", "DynamicSlot =!= true", *projection)

    def schedds(self) -> dict[str, set[str]]:
        """The names of schedds, by each way in which a log may refer to them."""
        attributes = {"name", "machine", "myaddress"}
        by_host, by_name = defaultdict(set), {}
        for row in self._run("condor_status", "-schedd", *_only(attributes)).rows(attributes):
            name, address = text(row, "name"), text(row, "myaddress")
            found = re.findall(r"^<\[?([\w.:]+?)\]?:\d+[?>]|\balias=([^&>]+)", address)
            for host in (text(row, "machine"), *(ip or alias for ip, alias in found)):
                by_host[host.lower()].add(name)
            by_name[name.lower()] = {name}
        # A log names only the host, so with two schedds on it the job could be either's.
        return by_name | by_host

    def jobs(self, schedd: str, ids: Iterable[str]) -> AdTable:
        valid = [job for job in ids if re.fullmatch(r"\d+\.\d+", job)]
        if not valid:  # With no id, condor_q would fetch the whole queue.
            return AdTable("condor_q", b"")
        return self._run("condor_q", "-name", schedd, *valid)

    def cancel(self) -> None:
        """End the running command, and refuse further ones."""
        with self._lock:
            self._cancelled = True
            if self._process:
                _kill(self._process)

    def _run(self, program: str, *arguments: str) -> AdTable:
        """A service with a /tmp of its own cannot prove by FS who it is, and may have no token."""
        command = [program, *self._pool, "-json", *arguments]
        done = self._call(command, self._waived)
        refused = done.returncode and b"AUTHENTICATE:" in done.stderr
        if refused and not self._waived and (waived := self._demands_left_open()):
            done = self._call(command, waived)
            if not done.returncode:
                log.info("%s cannot authenticate, so it reads what anyone may", program)
                self._waived = waived
        if done.returncode:
            said = redact(" ".join(decode(done.stderr).split()))[:300]
            raise UserError(f"{program} exited with status {done.returncode}: {said}")
        return AdTable(f"the output of {program}", done.stdout)

    def _demands_left_open(self) -> dict[str, str]:
        """What the site has set for its tools stands."""
        said = decode(self._call(["condor_config_val", *_DEMANDS], {}).stderr)
        return {f"_CONDOR_{k}": "OPTIONAL" for k in _DEMANDS if f"Not defined: {k}" in said}

    def _call(
        self, command: list[str], knobs: dict[str, str]
    ) -> subprocess.CompletedProcess[bytes]:
        program = command[0]
        with self._lock:
            if self._cancelled:
                raise UserError("polling has stopped")
            try:
                self._process = process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    env=os.environ | knobs,
                    process_group=0,
                )
            except OSError as error:
                raise UserError(f"cannot run {program}: {error.strerror}") from None
        with process:
            try:
                output, errors = process.communicate(timeout=TIMEOUT)
            except subprocess.TimeoutExpired:
                _kill(process)
                raise UserError(f"{program} gave no answer in {TIMEOUT:g} s") from None
        return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _only(attributes: Iterable[str]) -> list[str]:
    return ["-attributes", ",".join(sorted(name for name in attributes if name.isidentifier()))]


def _kill(process: subprocess.Popen[bytes]) -> None:
    # The whole group, since sites wrap these tools in scripts.
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
