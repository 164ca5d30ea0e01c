"""Jobs that are held."""

from scripts.lab.pool import AP, FAULTY, HELD, PARTITIONABLE, Pool, on
from scripts.lab.trial import Fault, trial

_RELEASED = {"periodic_release": "time() - EnteredCurrentStatus > 2", "requirements": on(FAULTY)}
_MEASURED = f"{PARTITIONABLE}STARTER_UPDATE_INTERVAL = 2\nSTARTER_INITIAL_UPDATE_INTERVAL = 2\n"
_MEMORY_LIMIT = {FAULTY: f"{_MEASURED}use policy : Hold_If_Memory_Exceeded"}
_HOG = "#!/usr/bin/python3\nimport time\ndata = b'x' * 170_000_000\ntime.sleep(22)\n"
_FEW = "jobs = 3"


@trial("hold_loop:memory", config=_MEMORY_LIMIT, limit=60)
def over_memory(pool: Pool) -> Fault:
    """A job passes its request_memory, and a policy keeps releasing it."""
    jobs = pool.submit("alice", 0, 1, AP, executable=pool.program("hog", _HOG), **_RELEASED)
    return Fault(work=lambda: jobs)


@trial(
    "hold_loop:disk", config={FAULTY: f"{_MEASURED}use policy : Hold_If_Disk_Exceeded"}, limit=60
)
def over_disk(pool: Pool) -> Fault:
    """A job passes its request_disk, and a policy keeps releasing it."""
    text = "#!/bin/sh\nhead -c 30M /dev/zero > scratch\nsleep 20\nrm scratch\n"
    jobs = pool.submit("alice", 0, 1, AP, executable=pool.program("fill", text), **_RELEASED)
    return Fault(work=lambda: jobs)


@trial("hold_loop:run_time", config={AP: "PERIODIC_EXPR_INTERVAL = 1"}, limit=60)
def over_time(pool: Pool) -> Fault:
    """A job passes its own allowed_execute_duration, and a policy keeps releasing it."""
    jobs = pool.submit("alice", 14, 1, AP, allowed_execute_duration=9, **_RELEASED)
    return Fault(work=lambda: jobs)


@trial("hold_loop:input_transfer")
def input_missing(pool: Pool) -> Fault:
    """A job's input file does not exist, and a policy keeps releasing it."""
    jobs = pool.submit("alice", 2, 1, AP, transfer_input_files="calibration.dat", **_RELEASED)
    return Fault(
        work=lambda: jobs,
        person={"owner supply": lambda: pool.sh(AP, "touch calibration.dat", "alice")},
    )


# On 23.9 the starter hangs after each such hold, so the slots run out before there is a loop.
@trial("hold_loop:output_transfer", versions=("25",))
def output_missing(pool: Pool) -> Fault:
    """A job never writes its output file, and a policy keeps releasing it."""
    program = pool.program("fit", "#!/bin/sh\n")
    jobs = pool.submit(
        "alice", 0, 1, AP, executable=program, transfer_output_files="result.h5", **_RELEASED
    )
    return Fault(
        work=lambda: jobs,
        person={"so that it writes": lambda: pool.program("fit", "#!/bin/sh\ntouch result.h5\n")},
    )


@trial("hold_surge:input_transfer", settings=_FEW)
def many_inputs_missing(pool: Pool) -> Fault:
    """A cluster's input file does not exist. A job that its owner held must stay held."""
    *jobs, paused = pool.submit("alice", 1, 5, transfer_input_files="calibration.dat")
    pool.until(lambda: all(job.events(HELD) for job in (*jobs, paused)), "the holds")
    pool.sh(AP, f"condor_hold {paused.id} || condor_qedit {paused.id} HoldReasonCode 1")
    return Fault(
        work=lambda: jobs,
        is_over=lambda: pool.ask(AP, f"condor_q {paused.id} -af JobStatus") == "5",
        person={"owner supply": lambda: pool.sh(AP, "touch calibration.dat", "alice")},
    )


@trial("hold_surge:memory", config=_MEMORY_LIMIT, settings=_FEW, limit=70)
def many_over_memory(pool: Pool) -> Fault:
    """Every job of a cluster passes its request_memory."""
    jobs = pool.submit("alice", 0, 4, executable=pool.program("hog", _HOG), requirements=on(FAULTY))
    return Fault(work=lambda: jobs)


@trial("hold_loop:executable")
def program_has_no_interpreter(pool: Pool) -> Fault:
    """A job's #! line names a missing program, and a policy keeps releasing it."""
    program = pool.program("fit", "#!/bin/nowhere\n")
    jobs = pool.submit("alice", 0, 1, AP, executable=program, **_RELEASED)
    return Fault(work=lambda: jobs, person={"#! line": lambda: pool.program("fit", "#!/bin/sh\n")})
