"""Who can mend what held jobs up: their `owner`, the `site`, `nobody`, or `unknown`."""

from poolwatch.reports import public

_OF_HOLD = {
    **dict.fromkeys(("memory", "disk", "run_time", "executable", "standard_streams"), "owner"),
    **dict.fromkeys(("input_transfer", "output_transfer", "submit_directory"), "owner"),
    "hook": "site",
}
_OF_DETECTOR = {
    **dict.fromkeys(("failing_jobs", "retry_loop", "dag_failed"), "owner"),
    **dict.fromkeys(("eviction_loop", "job_restart", "suspension_loop", "black_hole"), "site"),
    **dict.fromkeys(("shadow_exception_loop", "schedd_limit"), "site"),
}
_OF_WAIT = {
    "job_requirements": "owner",
    "limit_reached": "nobody",
    **dict.fromkeys(("slot_ad_stale", "fragmented"), "site"),
}


def for_incident(incident: public.Incident) -> str:
    if incident.detector in ("hold_loop", "hold_surge"):
        return _OF_HOLD.get(incident.cause, "unknown")
    if incident.detector == "unmatched_job":
        return _OF_WAIT.get(incident.cause, "unknown")
    if incident.caused_by and incident.detector not in ("dag_failed", "failing_jobs"):
        return "site"
    # A job's own image or files can make a starter fail, too.
    if incident.detector == "shadow_exception_loop" and incident.cause != "connection_lost":
        return "unknown"
    return _OF_DETECTOR.get(incident.detector, "unknown")


def for_group(group: public.JobGroup, incidents: list[public.Incident]) -> str:
    holes = {name for i in incidents if i.detector == "black_hole" for name in i.machines}
    if group.outcome != "held" and not holes.isdisjoint(group.machines):
        return "site" if holes.issuperset(group.machines) else "unknown"
    if group.need:
        return "owner"
    cause = group.after or group.cause
    if cause in ("exit_code", "signal"):
        return "owner"
    who = _OF_HOLD.get(cause, "unknown")
    # The files of a job are its owner's, but a full disk or a dead server is not.
    is_doubtful = "transfer" in cause and not any(
        words in group.reason for words in ("No such file", "Permission denied", "Is a directory")
    )
    return "unknown" if is_doubtful else who
