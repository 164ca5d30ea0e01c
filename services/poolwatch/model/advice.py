"""What a hold, an exit code or a signal means, and what to change."""

import re

_FOR_HOLDS = {
    "memory": "The slot holds a job that passes its request_memory. Raise that in the submit file, "
    "or for a job in the queue with `condor_qedit JOB RequestMemory MB`.",
    "disk": "The slot holds a job that passes its request_disk. Raise that in the submit file, or "
    "for a job in the queue with `condor_qedit JOB RequestDisk KB`.",
    "run_time": "Shorten or split the job, have it checkpoint, or have the limit that the reason "
    "names raised (allowed_execute_duration, allowed_job_duration or the site's policy).",
    "policy": "The expression in the reason holds the job again each time it runs. Change the job "
    "or the expression: periodic_hold, on_exit_hold, SYSTEM_PERIODIC_HOLD or the machine's "
    "WANT_HOLD.",
    "executable": "Check that the executable suits the machine's system, may be executed, and has "
    "a #! line without Windows line ends. The subcode is the errno.",
    "credentials": "Renew the job's token or proxy, and check that its user has an account on the "
    "submit host and on the machine.",
    "submit_directory": "Check that initialdir and the job's log file exist and that the job's "
    "user may write to them.",
    "container": "Check the image's name, that the executable is in it, and that the machine can "
    "pull and start it.",
    "standard_streams": "Check that the folders of the job's input, output and error exist where "
    "it runs, and that its user may use them. Without a shared file system, set "
    "should_transfer_files = YES.",
    "hook": "Run the hook or script that the reason names by hand, as the job's user.",
    "requested": "Somebody asked for this hold. `condor_release` ends it.",
    "routine": "It was submitted on hold, or its input is being spooled. `condor_release` ends "
    "the first, and the second ends by itself.",
    "other": "`condor_q -hold` gives the reason, and HTCondor's manual explains its code.",
    "unknown": "These logs do not give the reason. `condor_q -hold` does, and so does the job's "
    "own log or the submit host's EventLog.",
}
_FIXED_LIMIT = (
    "The expression in the reason sets a limit of its own, which a higher request does not lift. "
    "Have the job use less {cause}, or have that limit raised."
)
_FOR_TRANSFERS = {
    ("input_transfer", "submit"): "The submit host cannot read {file}. Create it, mend its "
    "permissions, or correct transfer_input_files.",
    ("input_transfer", "execute"): "The machine cannot store {file}. Check its scratch disk, and "
    "the paths in transfer_input_files.",
    ("output_transfer", "execute"): "The machine cannot read {file}. Check the permissions that "
    "the job gives it, and transfer_output_files.",
    ("output_transfer", "submit"): "The submit host cannot write {file}. Check the folder, its "
    "permissions and the user's quota.",
    ("input_transfer", "url"): "The download of {file} failed. Check that URL in "
    "transfer_input_files, that its server is up, and any token that it needs.",
    ("output_transfer", "url"): "The upload to {file} failed. Check that URL in "
    "output_destination or transfer_output_remaps, that its folder exists on the server, and that "
    "the job's token may write there.",
    ("input_transfer", "too_large"): "The input is over the limit on transfers. Send less, fetch "
    "large files by URL, or raise max_transfer_input_mb in the submit file (the site's default is "
    "MAX_TRANSFER_INPUT_MB).",
    ("output_transfer", "too_large"): "The output is over the limit on transfers. Name less in "
    "transfer_output_files, or raise max_transfer_output_mb in the submit file (the site's default "
    "is MAX_TRANSFER_OUTPUT_MB).",
}
_NOT_WRITTEN = (
    "The job ended without writing {file}, most often because it failed early. Read its error "
    "output, or correct transfer_output_files."
)
_FULL = {
    "execute": "The {what} is full on {machine}. Its administrator must free space under EXECUTE. "
    "If the job's own files fill it, raise request_disk, so that it goes where they fit.",
    "submit": "The {what} is full on the submit host, where {file} was to go. Free space there, or "
    "send the output elsewhere with transfer_output_remaps.",
    "": "A {what} is full. The reason names the file; free space where that is.",
}
_FIXED = re.compile(r"expression '(?!.*(?:Request|Provisioned)).*' evaluated", re.IGNORECASE)

# A shell gives 128 plus the number of the signal that ended its program. Numbers are Linux's.
_SIGNALS = {
    4: ("SIGILL", "The program uses instructions that the machine's CPU lacks. Build it for an "
        "older CPU, or require a Microarch."),
    6: ("SIGABRT", "The program aborted itself, as on a failed assertion or allocation. Its error "
        "output says which."),
    7: ("SIGBUS", "A file that the program had mapped was cut short or out of reach. Check its "
        "file systems, and request_disk."),
    8: ("SIGFPE", "The program made an arithmetic error, such as dividing by zero. Run it by hand "
        "on the same input."),
    9: ("SIGKILL", "Something killed the program, most often the kernel for want of memory. "
        "Compare its use with request_memory, and look in the machine's `dmesg`."),
    11: ("SIGSEGV", "The program crashed on a bad memory access. Run it by hand on the same "
         "input, under a debugger."),
    15: ("SIGTERM", "Something told the program to stop. Look for a timeout in the job's own "
         "script, and in the machine's StarterLog."),
    24: ("SIGXCPU", "It passed a limit on CPU time. Shorten it, or have the limit raised."),
    25: ("SIGXFSZ", "It passed a limit on file size. Write less, or have the limit raised."),
}  # fmt: skip
_EXIT_CODES = {
    126: "From a shell, 126 means that a command could not be executed. Check its permissions, "
    "and that it was built for the machine. The job's error output names it.",
    127: "From a shell, 127 means that a command or a shared library was not found. The job's "
    "error output names it. Transfer it, give its full path, or run in a container that has it: a "
    "job does not get the PATH of your login.",
}
_OWN_CODE = "The code is the program's own, so read the job's error output (the `error` file)."
_WITHOUT_EXIT = {
    "cannot_start": "a start that failed",
    "exception": "an error of the shadow or starter",
    "lost": "a run that was lost",
}
_DISCONNECTED = re.compile(r"disconnected|Can no longer talk|not found at execution machine")
_UNSENT = re.compile(r"STARTER at \S+ failed to send.*[/\\]([^/\\\s]+): \(errno 2\)")
_LOST_TOUCH = (
    "The submit host lost touch with the job. Its ShadowLog, and the machine's StartLog and "
    "StarterLog, say why."
)
_OF_THE_JOB = re.compile(
    r"executable file not found|Failed to execute|[Ee]xec format|manifest (?:unknown|for)"
    r"|(?:[Uu]nable to find|could not open|No such) image|pull access denied|invalid reference"
)
_OWN_FAULT = (
    "The error is about something that the job brings. Check its executable and its container "
    "image in the submit file."
)
_STARTER_FAILED = (
    "If that happens on one machine, its StarterLog has the details. If on several, check what "
    "they share: the job's executable, image and files first, and then their configuration."
)


def is_fixed_limit(reason: str) -> bool:
    """Whether a policy compares a job's use with something other than its request."""
    return _FIXED.search(reason) is not None


def for_hold(cause: str, side: str, fault: str, *, file: str, machine: str, reason: str) -> str:
    name = file.replace("\\", "/").rpartition("/")[2] if side == "execute" else file
    if fault in ("no_space", "quota"):
        what = "disk" if fault == "no_space" else "disk quota"
        return _FULL[side].format(what=what, machine=machine or "the machine", file=name or "it")
    if cause in ("memory", "disk") and is_fixed_limit(reason):
        return _FIXED_LIMIT.format(cause=cause)
    if fault == "url" and not cause.endswith("_transfer"):
        return f"Check the URL {file}".rstrip() + ", that its server is up, and any token."
    if not cause.endswith("_transfer"):
        return _FOR_HOLDS.get(cause, _FOR_HOLDS["other"])
    if (cause, side, fault) == ("output_transfer", "execute", "missing"):
        return _NOT_WRITTEN.format(file=name or "an output file")
    # A side without a file is only where the failure was noticed.
    advice = _FOR_TRANSFERS.get((cause, fault)) or (file and _FOR_TRANSFERS.get((cause, side)))
    if not advice:
        return "The reason says what failed. If that was the connection, a second try may do."
    return advice.format(file=name or "a file")


def _signal_name(signal: int) -> str:
    """`signal 9 (SIGKILL)`."""
    return f"signal {signal}" + (f" ({_SIGNALS[signal][0]})" if signal in _SIGNALS else "")


def _for_signal(signal: int) -> str:
    return _SIGNALS.get(signal, ("", "Read the job's error output (the `error` file)."))[1]


def _for_exit_code(code: int) -> str:
    if code - 128 in _SIGNALS:
        return f"From a shell, {code} means {_signal_name(code - 128)}. {_for_signal(code - 128)}"
    return _EXIT_CODES.get(code, _OWN_CODE)


def for_failure(cause: str, status: str, reason: str) -> tuple[str, str]:
    """How a run failed, as a noun, and what to do. `status` is its exit code or signal."""
    if cause in _WITHOUT_EXIT:
        if unsent := _UNSENT.search(reason):
            return _WITHOUT_EXIT[cause], _NOT_WRITTEN.format(file=unsent[1])
        if cause == "lost" or _DISCONNECTED.search(reason):
            return _WITHOUT_EXIT[cause], _LOST_TOUCH
        return _WITHOUT_EXIT[cause], _OWN_FAULT if is_about_the_job(reason) else _STARTER_FAILED
    if not status.lstrip("-").isdigit():
        return f"some other {cause.replace('_', ' ')}", _OWN_CODE
    if cause == "signal":
        return _signal_name(int(status)), _for_signal(int(status))
    return f"exit code {status}", _for_exit_code(int(status))


def is_about_the_job(error: str) -> bool:
    """Whether a starter's error names something that the job brings."""
    return _OF_THE_JOB.search(error) is not None


def for_removal(reason: str, limit: str) -> str:
    """`limit` is what the policy checks, if it checks one thing."""
    whose = (
        "its own periodic_remove"
        if "job attribute" in reason
        else "the site's SYSTEM_PERIODIC_REMOVE"
        if "SYSTEM_" in reason
        else "periodic_remove or the site's SYSTEM_PERIODIC_REMOVE"
    )
    if limit == "run_time":
        return (
            f"It passed the limit on run time in {whose}. Shorten or split the job, have it "
            "checkpoint, or have that limit raised."
        )
    if limit and not is_fixed_limit(reason):
        return f"It passed the limit on {limit} in {whose}. Raise request_{limit}, or use less."
    if limit:
        return f"It passed the limit on {limit} in {whose}. Use less, or have that limit raised."
    return f"Change the job or the policy that removed it, which is {whose}."
