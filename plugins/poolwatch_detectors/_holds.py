"""What each kind of hold means and what to do about it."""

from poolwatch.sdk import Hold

_ADVICE = {
    "memory": "The slot holds a job that passes its request_memory. Raise that above the job's "
    "MemoryUsage: `condor_qedit JOB RequestMemory MB`.",
    "disk": "The slot holds a job that passes its request_disk. Raise that above the job's "
    "DiskUsage: `condor_qedit JOB RequestDisk KB`.",
    "run_time": "Raise the limit that the reason names (allowed_execute_duration, "
    "allowed_job_duration or the site's policy), or have the job checkpoint.",
    "policy": "The expression in the reason holds the job again each time it runs. Change the job "
    "or the expression: periodic_hold, SYSTEM_PERIODIC_HOLD or the machine's WANT_HOLD.",
    "executable": "Check that the executable suits the machine's system, may be executed, and has "
    "a #! line without Windows line ends. The subcode is the errno.",
    "credentials": "Renew the job's token or proxy, and check that its user has an account on the "
    "submit host and on the machine.",
    "submit_directory": "Check that initialdir and the job's log file exist and that the job's "
    "user may write to them.",
    "container": "Check the image's name, and that the machine can pull and start it.",
    "standard_streams": "Check that the folders of the job's input, output and error exist where "
    "it runs, and that its user may use them. Without a shared file system, set "
    "should_transfer_files = YES.",
    "hook": "Run the hook or script that the reason names by hand, as the job's user.",
    "other": "`condor_q -hold` gives the reason, and HTCondor's manual explains its code.",
    "unknown": "These logs do not give the reason. `condor_q -hold` does, and so does the job's "
    "own log or the submit host's EventLog.",
}
_TRANSFER_ADVICE = {
    ("input_transfer", "submit"): "The submit host cannot read {file}. Create it, mend its "
    "permissions, or correct transfer_input_files.",
    ("input_transfer", "execute"): "The machine cannot fetch or store {file}. Check its scratch "
    "disk, and any URL in transfer_input_files.",
    ("output_transfer", "execute"): "The job ended without writing {file}, most often because it "
    "failed early. Read its error output, or correct transfer_output_files.",
    ("output_transfer", "submit"): "The submit host cannot write {file}. Check the folder, its "
    "permissions and the user's quota.",
}


def what_happened(hold: Hold) -> str:
    what = hold.meaning
    if what and hold.file:
        return f"{what} ({hold.file})"
    return what or hold.reason or "the logs give no reason"


def advice_on(hold: Hold) -> str:
    if not hold.cause.endswith("_transfer"):
        return _ADVICE.get(hold.cause, _ADVICE["other"])
    advice = _TRANSFER_ADVICE.get((hold.cause, hold.side))
    if advice is None:
        return "The reason names the file and the side that failed; the subcode is the errno."
    name = hold.file.replace("\\", "/").rpartition("/")[2] if hold.side == "execute" else hold.file
    return advice.format(file=name or "the file")
