"""Why runs end and jobs are held. Each cause has the words that tell of it."""

EVICTION_CAUSES = {
    "machine_rank": "evicted for a job that the machine's RANK prefers",
    "user_priority": "evicted for a user of better priority",
    "preempt_policy": "evicted because the machine's PREEMPT was true",
    "drain": "evicted because the machine was drained",
    "startd_shutdown": "evicted because the startd was shut down",
    "vacate_command": "evicted by a command to vacate it",
}
# A lease expires whenever the submit side is gone, so the reasons that it was gone come first.
LOSS_CAUSES = {
    "schedd_down": "lost while its schedd was down",
    "shadow_died": "lost because its shadow died",
    "lease_expired": "lost when its lease expired",
    "starter_died": "lost because its starter died",
}
CAUSES = {"evicted": EVICTION_CAUSES, "lost": LOSS_CAUSES}
"""By the run's outcome."""

HOLD_CAUSES = {
    "input_transfer": "its input could not be transferred",
    "output_transfer": "its output could not be transferred",
    "memory": "it used more memory than it may",
    "disk": "it used more disk than it may",
    "run_time": "it ran longer than it may",
    "policy": "a hold policy became true",
    "executable": "its program could not be started",
    "credentials": "its credentials or account could not be used",
    "submit_directory": "its directory or log on the submit host could not be used",
    "container": "its container could not be started",
    "standard_streams": "its standard input, output or error could not be opened",
    "hook": "a hook or script around it failed",
    "other": "",
    "unknown": "",
}
"""Of holds that nobody asked for."""
