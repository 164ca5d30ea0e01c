"""Job event logs, written to order."""

from datetime import datetime, timedelta

START = datetime(2025, 3, 1, 12)
HOSTILE = (
    '</script><script>window.hacked=1</script><img src=x onerror="window.hacked=1"><!-- '
    "[bold red]markup[/] \x1b]0;title\x07\x1b[2J\x9b31m \u202egnp.exe"
)


def event(code, job, seconds, text):
    cluster, proc = map(int, job.split("."))
    time = START + timedelta(seconds=seconds)
    return seconds, f"{code:03} ({cluster:03}.{proc:03}.000) {time} {text}\n...\n"


def submitted(job, seconds=0):
    return event(0, job, seconds, "Job submitted from host: <192.0.2.1:9618?alias=ap.example.org>")


def started(job, seconds, machine):
    address = f"<192.0.2.{10 + len(machine)}:9618?alias={machine}>"
    return event(1, job, seconds, f"Job executing on host: {address}\n\tSlotName: slot1@{machine}")


def evictions(job, count, each=60, machines=("ep1.example.org", "ep22.example.org")):
    """The job is submitted, and then evicted from the machines in turn."""
    events = [submitted(job)]
    for n in range(count):
        events += [
            started(job, 1 + n * (each + 1), machines[n % len(machines)]),
            event(4, job, (n + 1) * (each + 1), "Job was evicted.\n\t(0) CPU times"),
        ]
    return events


def exceptions(job, count, error, machine="ep1.example.org"):
    events = [submitted(job)]
    for n in range(count):
        text = f"Shadow exception!\n\tError from slot1@{machine}: {error}"
        events += [started(job, 1 + 30 * n, machine), event(7, job, 30 + 30 * n, text)]
    return events


def write(folder, *jobs):
    path = folder / "ap.example.org" / "jobs.log"
    path.parent.mkdir(parents=True, exist_ok=True)
    events = sorted((item for job in jobs for item in job), key=lambda item: item[0])
    path.write_text("".join(text for _, text in events), encoding="utf-8")
    return folder


def crowd(folder):
    """120 jobs in an eviction loop, of which 1.0 is the worst and 1.1 has left, and one failing."""
    return write(
        folder,
        evictions("1.0", 9),
        [*evictions("1.1", 3), event(9, "1.1", 400, "Job was aborted.\n\tvia condor_rm")],
        *(evictions(f"1.{n}", 3) for n in range(2, 120)),
        exceptions("2.0", 4, "no such user", "ep333.example.org"),
    )


def exited(job, code, machine="ep1.example.org"):
    ending = f"Job terminated.\n\t(1) Normal termination (return value {code})"
    return [submitted(job), started(job, 1, machine), event(5, job, 300, ending)]


def held(job):
    reason = "Job was held.\n\tJob has gone over memory limit of 10 megabytes.\n\tCode 34 Subcode 0"
    return [submitted(job), started(job, 1, "ep1.example.org"), event(12, job, 60, reason)]


def removed(job, seconds):
    return event(9, job, seconds, "Job was aborted.\n\tvia condor_rm")
