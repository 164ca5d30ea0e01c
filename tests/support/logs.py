"""Writes small pools' logs, line by line, for incidents that no recording has."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from poolwatch.files.saved import saved_logs
from tests.support import engine

START = datetime(2026, 3, 2, 8, tzinfo=UTC)
AP, CM = "submit.pool.test", "manager.pool.test"
_ADDRESSES = defaultdict(lambda: f"192.0.2.{len(_ADDRESSES) + 1}")


def sinful(host):
    return f"<{_ADDRESSES[host]}:9618?addrs={_ADDRESSES[host]}-9618&alias={host}&noUDP>"


class Logs:
    """Times are seconds after START."""

    def __init__(self, folder):
        self.folder = folder
        self._entries = defaultdict(list)
        self._pid = 1000

    def line(self, host, log, time, message):
        stamp = f"{START + timedelta(seconds=time):%m/%d/%y %H:%M:%S}"
        self._entries[host, log].append((time, f"{stamp} {message}\n"))

    def event(self, job, time, code, title, *body, host=AP):
        cluster, proc = map(int, job.split("."))
        stamp = f"{START + timedelta(seconds=time):%Y-%m-%d %H:%M:%S}"
        lines = [
            f"{code:03} ({cluster:03}.{proc:03}.000) {stamp} {title}",
            *(f"\t{x}" for x in body),
        ]
        self._entries[host, "jobs.log"].append((time, "\n".join([*lines, "...\n"])))

    def run(self, job, start, seconds, machine, ending="evicted", why=None, code=0, daemons=True):
        """One run in every log. `why` is the StartLog's reason, and None leaves that log out."""
        self._pid += 1
        pid, end, slot = self._pid, start + seconds, f"slot1@{machine}"
        shadow = f"({job}) ({pid}):"
        self.event(job, start, 1, f"Job executing on host: {sinful(machine)}")
        if ending == "evicted":
            self.event(job, end, 4, "Job was evicted.", "(0) CPU times")
        elif ending == "exit":
            self.event(
                job, end, 5, "Job terminated.", f"(1) Normal termination (return value {code})"
            )
        if daemons:
            where = f"{slot} {sinful(machine)}"
            self.line(
                AP,
                "SchedLog",
                start,
                f"Started shadow for job {job} on {where} for ada, (shadow pid = {pid})",
            )
            self.line(AP, "ShadowLog", start, f"{shadow} Request to run on {where} was ACCEPTED")
        if daemons and ending in ("evicted", "exit"):
            evicted = ending == "evicted"
            said = (
                f"is being evicted from {slot}"
                if evicted
                else f"terminated: exited with status {code}"
            )
            self.line(AP, "ShadowLog", end, f"{shadow} Job {job} {said}")
            status = 107 if evicted else 100
            self.line(
                AP, "SchedLog", end, f"Shadow pid {pid} for job {job} exited with status {status}"
            )
        if why:
            for time, message in (
                (start, f"Got activate_claim request from shadow ({_ADDRESSES[AP]})"),
                (start, f"Remote job ID is {job}"),
                (start, "Changing activity: Idle -> Busy"),
                (end, f"State change: {why}"),
                (end, "Changing state and activity: Claimed/Busy -> Preempting/Vacating"),
                (end, "State change: starter exited"),
            ):
                self.line(machine, "StartLog", time, f"slot1: {message}")

    def hold(self, job, time, reason, code, subcode=0):
        self.event(job, time, 12, "Job was held.", reason, f"Code {code} Subcode {subcode}")

    def sweep(self, time, slots=(), masters=()):
        lines = ["Housekeeper:  Ready to clean old ads", "\tCleaning StartdAds ..."]
        lines += [f'\t\t**** Removing stale ad: "< {name} >"' for name in slots]
        lines += ["\tCleaning MasterAds ..."]
        lines += [f'\t\t**** Removing stale ad: "< {name} >"' for name in masters]
        for message in (*lines, "Housekeeper:  Done cleaning"):
            self.line(CM, "CollectorLog", time, message)

    def insert(self, time, ad, kind="StartdAd"):
        self.line(CM, "CollectorLog", time, f'{kind}     : Inserting ** "< {ad} >"')

    def cycle(self, time, *messages):
        started, finished = (
            f"---------- {w} Negotiation Cycle ----------" for w in ("Started", "Finished")
        )
        for message in (started, *messages, finished):
            self.line(CM, "NegotiatorLog", time, message)

    def write(self):
        for (host, log), entries in self._entries.items():
            (self.folder / host).mkdir(parents=True, exist_ok=True)
            entries.sort(key=lambda entry: entry[0])
            (self.folder / host / log).write_text("".join(text for _, text in entries))
        return self.folder

    def report(self, **settings):
        return engine.analyze(self.write(), using=engine.plugins(**settings))

    def found(self, **settings):
        """Detector, cause, count and state of each finding."""
        return [(f.detector, f.cause, f.count, f.state) for f in self.report(**settings).findings]

    def events(self, using=None):
        using = using or engine.plugins()
        with saved_logs([str(self.write())], using.settings, using.patterns) as logs:
            events = [event for batch in logs.batches() for event in batch]
        return [event for event in events if getattr(event, "basis", "end") == "end"]


@pytest.fixture
def logs(tmp_path):
    return Logs(tmp_path / "logs")
