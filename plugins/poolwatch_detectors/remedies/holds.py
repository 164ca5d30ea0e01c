"""Held jobs: one that loops, or the clusters of a surge."""

from collections import Counter
from collections.abc import Callable, Sequence

from poolwatch.sdk import Case, Hold, Remedy, Step, plain
from poolwatch_detectors.remedies._common import Steps, edit_jobs

_MOST_CLUSTERS = 8
_BY_USER = 1
_LIMITS = {"46": "AllowedJobDuration", "47": "AllowedExecuteDuration"}


def details_of(holds: Sequence[Hold], typical: Hold) -> dict[str, str]:
    codes = sorted({hold.code for hold in holds if hold.code})
    return {"codes": " ".join(map(str, codes)), "file": typical.file, "side": typical.side}


def clusters_of(clusters: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Given each job's schedd and cluster: the largest clusters of the schedd that has most."""
    ((schedd, _),) = Counter(name for name, _ in clusters).most_common(1)
    sizes = Counter(number for name, number in clusters if name == schedd)
    shown = sorted(number for number, _ in sizes.most_common(_MOST_CLUSTERS))
    more = "yes" * (len(set(clusters)) > len(shown))
    return {"schedd": schedd, "clusters": " ".join(shown), "more": more}


def _targets(case: Case) -> list[str]:
    return [case.job] if case.job else case.details.get("clusters", "").split()


def _held(case: Case) -> str:
    """A constraint that leaves out the jobs which are held for another reason."""
    cluster, _, proc = case.job.partition(".")
    which = (
        f"ClusterId == {plain(cluster)} && ProcId == {plain(proc)}"
        if case.job
        else f"member(ClusterId, {{{', '.join(map(plain, _targets(case)))}}})"
    )
    codes = ", ".join(map(plain, case.details.get("codes", "").split()))
    why = f"member(HoldReasonCode, {{{codes}}})" if codes else f"HoldReasonCode != {_BY_USER}"
    return f"{which} && JobStatus == 5 && {why}"


def _then_release(mend: Callable[[Case], Steps]) -> Remedy:
    def steps(case: Case) -> Steps:
        yield from mend(case)
        if not _targets(case):
            return
        why = "This finds nothing if a policy has released it already." * bool(case.job)
        yield Step.run(case.schedd, "condor_release -constraint {}", _held(case), why=why)
        if case.details.get("more"):
            yield Step.by_hand("each submit host", "Do the same for the other held clusters.")
        why = "It worked if this stays empty once they have run again."
        yield Step.run(case.schedd, "condor_q -allusers -hold -constraint {}", _held(case), why=why)

    return steps


def _more(request: str, usage: str) -> Callable[[Case], Steps]:
    def steps(case: Case) -> Steps:
        formula = f"int(max({{2 * {request}, 1.25 * ({usage} ?: 0)}}))"
        why = "Ask for twice as much, or for a quarter more than was used."
        for jobs in _targets(case):
            yield edit_jobs(case.schedd, jobs, request, formula, why)

    return steps


def _more_time(case: Case) -> Steps:
    limits = [_LIMITS[code] for code in case.details.get("codes", "").split() if code in _LIMITS]
    for limit in limits:
        for jobs in _targets(case):
            why = "Double the job's own limit, if it is meant to run that long."
            yield edit_jobs(case.schedd, jobs, limit, f"2 * ({limit} ?: 0)", why)
    if not limits:
        yield Step.by_hand(
            case.schedd, "Raise the limit that the reason names, or shorten the job."
        )


def _transfer(case: Case) -> Steps:
    file, side = case.details.get("file") or "the file", case.details.get("side")
    what = {
        ("input_transfer", "submit"): f"Have the job's owner supply {file}",
        ("output_transfer", "submit"): f"Have the job's owner make the folder of {file}, or room",
        ("output_transfer", "execute"): f"Mend the job so that it writes {file}",
    }.get((case.cause, side or ""), f"Mend what the reason says of {file}")
    attribute = "TransferInput" if case.cause == "input_transfer" else "TransferOutput"
    yield Step.by_hand(case.schedd, f"{what}, or correct {attribute} with condor_qedit.")


def _by_hand(what: str) -> Callable[[Case], Steps]:
    return lambda case: iter([Step.by_hand(case.schedd, what)])


_MENDS = {
    "memory": _more("RequestMemory", "MemoryUsage"),
    "disk": _more("RequestDisk", "DiskUsage"),
    "run_time": _more_time,
    "input_transfer": _transfer,
    "output_transfer": _transfer,
    "policy": _by_hand("Change the job, or the expression that the reason quotes."),
    "executable": _by_hand("Mend the job's program: its mode, its #! line and its line ends."),
    "credentials": _by_hand("Renew the job's token or proxy, or give its user an account."),
    "submit_directory": _by_hand("Make the job's folder and log, and let its owner write there."),
    "container": _by_hand("Correct the image's name, or let the machines pull it."),
    "standard_streams": _by_hand("Make the folders of the job's input, output and error."),
    "hook": _by_hand("Mend the hook or script that the reason names."),
    "other": _by_hand("Mend what the reason names. `condor_q -hold` shows it in full."),
}
HOLDS: dict[str, Remedy] = {cause: _then_release(mend) for cause, mend in _MENDS.items()}
