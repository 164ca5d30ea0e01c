"""SchedLog: shadows that start and end, holds, and limits."""

from datetime import datetime

from poolwatch.logs.claims import ClaimingMemory, ClaimingParser
from poolwatch.logs.daemon import JOB, SINFUL, rule
from poolwatch.logs.names import host_of, split_slot
from poolwatch.logs.transfer_queue import STATS, QueueSample, waiting_transfers
from poolwatch.model.events import (
    JobHeldEvent,
    JobReleasedEvent,
    JobsFlockedEvent,
    LimitReachedEvent,
    Origin,
    Outcome,
    RunDisturbedEvent,
    RunEndedEvent,
    RunStartedEvent,
)

_OUTCOMES: dict[str, Outcome] = {
    "100": "completed",
    "103": "completed",
    "115": "completed",
    "101": "evicted",
    "107": "evicted",
    "102": "removed",
    "113": "removed",
    "112": "held",
    "114": "held",
    "116": "lost",
}
_NOT_STARTED = "108"
# More shadows than any schedd runs: beyond it, the lines that ended them were lost.
_MOST_SHADOWS = 200_000


class _Memory(ClaimingMemory):
    job_of_shadow: dict[str, str] = {}
    shadow_of_job: dict[str, str] = {}
    next_match: tuple[str, str, str, str] = ("", "", "", "")
    signalled: dict[str, bool] = {}
    transfer_queue: QueueSample | None = None
    started: datetime | None = None


class ScheddParser(ClaimingParser):
    daemon, log = "SCHEDD", "schedd"
    memory: _Memory

    def _new_memory(self) -> _Memory:
        return _Memory()

    def _job_of(self, prefix: str) -> tuple[str, str]:
        return "", self.host

    def _started(self, at: Origin, _: str, daemon: str) -> None:
        super()._started(at, _, daemon)
        for index, job in enumerate(self.memory.shadow_of_job, 1):
            self._events.append(
                RunDisturbedEvent(*at, job, "schedd", what="schedd_restarted", index=index)
            )
        self.memory = _Memory(own_name=self.memory.own_name, started=at[0])

    @rule(
        rf'Started shadow for job {JOB} on (?:([^<"\s]\S*) )?("?){SINFUL}[^,\s]*+'
        r"(?: for ([^,\s]+))?,? \(shadow pid = (\d+)"
    )
    def _shadow_started(
        self,
        at: Origin,
        _: str,
        job: str,
        name: str | None,
        quoted: str,
        sinful: str,
        owner: str | None,
        pid: str,
    ) -> None:
        self._track(job, pid)
        if name or quoted:
            slot, machine = split_slot(name) if name else ("", host_of(sinful))
            if self.memory.failed_claims:
                self.memory.failed_claims.pop(machine, None)
            owner = (owner or "").partition("@")[0]
            self._events.append(RunStartedEvent(*at, job, "schedd", None, machine, slot, owner))
        else:  # A match that is rebuilt after a restart has no slot name. The run goes on.
            self._events.append(RunDisturbedEvent(*at, job, "schedd", what="reconnected"))

    @rule(rf"match \((?:([^<\s]\S*) )?{SINFUL}\S* for ([^)\s]+)\) switching to job {JOB}")
    def _match_reused(
        self, at: Origin, _: str, name: str | None, sinful: str, owner: str, job: str
    ) -> None:
        slot, machine = split_slot(name) if name else ("", host_of(sinful))
        self.memory.next_match = job, machine, slot, owner.partition("@")[0]

    @rule(rf"Shadow pid (\d+) switching to job {JOB}")
    def _shadow_reused(self, at: Origin, _: str, pid: str, job: str) -> None:
        self._track(job, pid)
        matched, machine, slot, owner = self.memory.next_match
        if matched != job:
            machine = slot = owner = ""
        self._events.append(RunStartedEvent(*at, job, "schedd", None, machine, slot, owner))

    @rule(rf"Shadow pid (\d+) for job {JOB} (?:exited with status|reports job exit reason) (\d+)")
    def _shadow_exited(self, at: Origin, _: str, pid: str, job: str, status: str) -> None:
        self._forget(pid)
        if status == _NOT_STARTED:
            self._events.append(RunDisturbedEvent(*at, job, "schedd", what="never_started"))
        else:
            outcome = _OUTCOMES.get(status, "exception")
            self._events.append(RunEndedEvent(*at, job, "schedd", None, outcome))

    @rule(r"Sent signal \d+ to shadow \[pid (\d+)\]")
    def _shadow_killed(self, at: Origin, _: str, pid: str) -> None:
        if pid in self.memory.job_of_shadow:
            self.memory.signalled[pid] = True

    @rule(r"Shadow pid (\d+) (died with .*|successfully killed because .*)")
    def _shadow_died(self, at: Origin, _: str, pid: str, how: str) -> None:
        # A shadow that the schedd killed on purpose is not why the run was lost.
        if pid not in self.memory.signalled and (job := self._forget(pid)):
            reason = f"the shadow {how.strip().rstrip('.')}"
            self._events.append(
                RunEndedEvent(*at, job, "schedd", None, "lost", "shadow_died", reason)
            )

    @rule(rf"Match record \(.*, {JOB}\) deleted")
    def _match_deleted(self, at: Origin, _: str, job: str) -> None:
        if job in self.memory.shadow_of_job:
            self._events.append(RunDisturbedEvent(*at, job, "schedd", what="match_deleted"))

    @rule(rf"Putting job {JOB} on hold()")
    @rule(rf"Job {JOB} put on hold: (.*)")
    def _held(self, at: Origin, _: str, job: str, reason: str) -> None:
        self._events.append(JobHeldEvent(*at, job, "schedd", reason=reason.strip()))

    @rule(rf"Job {JOB} released from hold: (.*)")
    def _released(self, at: Origin, _: str, job: str, reason: str) -> None:
        self._events.append(JobReleasedEvent(*at, job, "schedd", reason=reason.strip()))

    @rule(r"Reached MAX_JOBS_RUNNING")
    def _at_max_jobs(self, at: Origin, _: str) -> None:
        self._events.append(LimitReachedEvent(*at, "max_jobs_running"))

    @rule(STATS)
    def _transfer_queue(self, at: Origin, _: str, *numbers: str) -> None:
        sample = QueueSample.of(at[0], numbers, self.memory.transfer_queue)
        self.memory.transfer_queue = sample
        self._events += waiting_transfers(at, sample)

    @rule(r"Finished negotiating for ([^@\s]++)\S*+ in pool (\S+): [1-9]\d*+ matched")
    def _flocked(self, at: Origin, _: str, owner: str, pool: str) -> None:
        self._events.append(JobsFlockedEvent(*at, owner, pool))

    def _track(self, job: str, pid: str) -> None:
        memory = self.memory
        self._forget(pid)
        self._forget(memory.shadow_of_job.get(job, ""))
        if len(memory.job_of_shadow) >= _MOST_SHADOWS:
            self._forget(next(iter(memory.job_of_shadow)))
        memory.job_of_shadow[pid], memory.shadow_of_job[job] = job, pid

    def _forget(self, pid: str) -> str:
        job = self.memory.job_of_shadow.pop(pid, "")
        self.memory.shadow_of_job.pop(job, None)
        self.memory.signalled.pop(pid, None)
        return job
