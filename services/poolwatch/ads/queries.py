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
_AS_THE_DAEMON_ASKS = {
    f"_CONDOR_SEC_CLIENT_{what}": "OPTIONAL"
    for what in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")
}


class _NotAuthenticated(UserError):
    pass


class Queries:
    """One command at a time. A failure is a `UserError`."""

    def __init__(self, collector: str) -> None:
        self._pool = ["-pool", collector] if collector else []
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._cancelled = self._is_anonymous = False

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
        try:
            return self._run_with(
                _AS_THE_DAEMON_ASKS if self._is_anonymous else {}, program, *arguments
            )
        except _NotAuthenticated:
            if self._is_anonymous:
                raise
            answer = self._run_with(_AS_THE_DAEMON_ASKS, program, *arguments)
        log.info("%s cannot authenticate, so it reads what the pool shows to anyone", program)
        self._is_anonymous = True
        return answer

    def _run_with(self, knobs: dict[str, str], program: str, *arguments: str) -> AdTable:
        with self._lock:
            if self._cancelled:
                raise UserError("polling has stopped")
            try:
                self._process = process = subprocess.Popen(
                    [program, *self._pool, "-json", *arguments],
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
        if process.returncode:
            said = redact(" ".join(decode(errors).split()))[:300]
            kind = _NotAuthenticated if b"AUTHENTICATE:" in errors else UserError
            raise kind(f"{program} exited with status {process.returncode}: {said}")
        return AdTable(f"the output of {program}", output)


def _only(attributes: Iterable[str]) -> list[str]:
    return ["-attributes", ",".join(sorted(name for name in attributes if name.isidentifier()))]


def _kill(process: subprocess.Popen[bytes]) -> None:
    # The whole group, since sites wrap these tools in scripts.
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
