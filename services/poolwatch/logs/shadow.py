"""ShadowLog: how each run began and ended, as the submit host saw it."""

from msgspec import Struct

from poolwatch.logs.daemon import JOB, SINFUL, DaemonParser, rule
from poolwatch.logs.names import host_of, split_slot
from poolwatch.logs.reasons import erring_slot, reconnect_failure
from poolwatch.logs.service import fatal_text
from poolwatch.model.events import (
    JobHeldEvent,
    Origin,
    RunDisturbedEvent,
    RunEndedEvent,
    RunStartedEvent,
)

_MOST_PARALLEL_JOBS = 1000


class _Memory(Struct):
    parallel_job_started: dict[str, bool] = {}


class ShadowParser(DaemonParser):
    daemon, log = "SHADOW", "shadow"
    memory: _Memory
    prefix = r"(?>\((?:(\d{1,10}\.\d{1,10})|\?\.\?)\) +\([\d>()]++: *+|)"

    def _job_of(self, prefix: str) -> tuple[str, str]:
        return prefix, self.host

    def _has_users_text(self, prefix: str | None) -> bool:
        return prefix is not None  # Until then, the shadow has not read its job.

    def _new_memory(self) -> _Memory:
        return _Memory()

    @rule(rf"Initializing a (?:PARALLEL|MPI) shadow for job {JOB}")
    def _parallel(self, at: Origin, _: str | None, job: str) -> None:
        started = self.memory.parallel_job_started
        started[job] = False
        if len(started) > _MOST_PARALLEL_JOBS:
            del started[next(iter(started))]

    @rule(rf"Request to run on (?:([^<\s]\S*) )?{SINFUL} was (ACCEPTED|REFUSED)")
    def _answered(
        self, at: Origin, job: str | None, name: str | None, sinful: str, answer: str
    ) -> None:
        if job and answer == "ACCEPTED":
            # A parallel job is accepted once for each of its nodes.
            if (started := self.memory.parallel_job_started.get(job)) is not None:
                if started:
                    return
                self.memory.parallel_job_started[job] = True
            slot, machine = split_slot(name) if name else ("", host_of(sinful))
            self._events.append(RunStartedEvent(*at, job, "shadow", None, machine, slot))
        elif job:
            self._events.append(RunDisturbedEvent(*at, job, "shadow", what="never_started"))

    @rule(rf"Job {JOB} terminated: (exited with status|killed by signal) (-?\d{{1,10}})")
    def _terminated(self, at: Origin, _: str, job: str, how: str, number: str) -> None:
        event = RunEndedEvent(*at, job, "shadow", None, "completed")
        if how.startswith("exited"):
            event.exit_code = int(number)
        else:
            event.signal = int(number)
        self._events.append(event)

    @rule(rf"Job {JOB} is being evicted(?: from (\S+))?")
    def _evicted(self, at: Origin, _: str, job: str, name: str | None) -> None:
        slot, machine = split_slot(name or "")
        self._events.append(
            RunEndedEvent(*at, job, "shadow", None, "evicted", machine=machine, slot=slot)
        )

    @rule(rf"Job {JOB} is being (removed|put back in the job queue): (.*)")
    def _policy(self, at: Origin, _: str, job: str, what: str, reason: str) -> None:
        event = RunEndedEvent(*at, job, "shadow", None, "requeued", reason=reason.strip())
        if what == "removed":
            event.outcome = "removed"
        self._events.append(event)

    @rule(rf"Job {JOB} going into Hold state(?: \(code (\d{{1,9}}),(-?\d{{1,10}})\))?: (.*)")
    def _held(
        self, at: Origin, _: str, job: str, code: str | None, subcode: str | None, reason: str
    ) -> None:
        hold_code = int(code) if code else None
        self._events.append(
            JobHeldEvent(*at, job, "shadow", None, reason.strip(), hold_code, int(subcode or 0))
        )

    @rule(r'ERROR "(.*)')
    def _exception(self, at: Origin, job: str | None, rest: str) -> None:
        if job:
            reason = fatal_text(rest)
            slot, machine = erring_slot(reason)
            self._events.append(
                RunEndedEvent(
                    *at, job, "shadow", None, "exception", "", reason, machine=machine, slot=slot
                )
            )

    @rule(r"Reconnect FAILED: (.*)")
    def _reconnect_failed(self, at: Origin, job: str | None, reason: str) -> None:
        if job:
            cause = reconnect_failure(reason)
            self._events.append(
                RunEndedEvent(*at, job, "shadow", None, "lost", cause, reason.strip())
            )

    @rule(r"Can no longer talk to condor_starter")
    def _disconnected(self, at: Origin, job: str | None) -> None:
        if job:
            self._events.append(RunDisturbedEvent(*at, job, "shadow", what="disconnected"))

    @rule(r"Reconnect SUCCESS")
    def _reconnected(self, at: Origin, job: str | None) -> None:
        if job:
            self._events.append(RunDisturbedEvent(*at, job, "shadow", what="reconnected"))

    @rule(r"Got SIG(?:TERM|QUIT)\. Performing")
    def _vacating(self, at: Origin, job: str | None) -> None:
        if job:
            self._events.append(RunDisturbedEvent(*at, job, "shadow", what="vacating"))

    @rule(r"Requesting (?:graceful|fast) removal of job")
    def _removing(self, at: Origin, job: str | None) -> None:
        if job:
            self._events.append(RunDisturbedEvent(*at, job, "shadow", what="removing"))

    @rule(r"Do(?:Up|Down)load: (?:\(Condor error code [^)\n]*\) )?(\w+ at \S+ failed to send .*)")
    def _transfer_failed(self, at: Origin, job: str | None, reason: str) -> None:
        # Only a file that cannot be read leads to a hold. A broken connection is tried again.
        if job and "(errno " in reason:
            self._events.append(
                RunDisturbedEvent(*at, job, "shadow", what="transfer_failed", reason=reason.strip())
            )
