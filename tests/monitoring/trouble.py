"""Faults on machines of any name, as logs."""

from poolwatch.drivers.analysis import analyse
from tests.support.logs import AP, Logs, sinful


def crashes(machines):
    """Each machine's startd dies three times, from the second that is given for it."""

    def write(logs):
        for machine, start in machines.items():
            for n in range(3):
                died = f"The STARTD (pid {50 + n}) died due to signal 11 (Segmentation fault)"
                logs.line(machine, "MasterLog", start + 10 * n, died)

    return write


def lost_runs(*machines):
    """A job loses its lease on each machine."""

    def write(logs):
        for number, machine in enumerate(machines, 1):
            job = f"{number}.0"
            logs.run(job, 0, 30, machine, ending=None)
            deleted = f"Match record (slot1@{machine} {sinful(machine)} for ada, {job}) deleted"
            logs.line(AP, "SchedLog", 30, deleted)
            logs.run(job, 60, 30, "spare.example.org", ending=None)

    return write


def stages_after(folder, plugins, *faults):
    logs = Logs(folder)
    for write in faults:
        write(logs)
    return analyse([str(logs.write())], plugins).pipeline.stages
