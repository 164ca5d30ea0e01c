"""What current HTCondor assumes where a site says nothing, as far as the checks need it."""

DEFAULTS = {
    "CLASSAD_LIFETIME": "900",
    "CONTINUE": "True",
    "DAEMON_LIST": "MASTER",
    "DOLLAR": "$",
    "HOUR": "3600",
    "IS_OWNER": "False",
    "KILL": "False",
    "MAXJOBRETIREMENTTIME": "0",
    "MINUTE": "60",
    "NEGOTIATOR_CONSIDER_PREEMPTION": "True",
    "NEGOTIATOR_INTERVAL": "60",
    "NEGOTIATOR_PRE_JOB_RANK": (
        "(10000000 * My.Rank) + (1000000 * (RemoteOwner =?= UNDEFINED)) - (100000 * Cpus) - Memory"
    ),
    "NEGOTIATOR_POST_JOB_RANK": (
        "(RemoteOwner =?= UNDEFINED) * (ifThenElse(isUndefined(KFlops), 1000, KFlops) - SlotID"
        " - 1.0e10 * (Offline =?= True))"
    ),
    "PREEMPT": "False",
    "PREEMPTION_REQUIREMENTS": "False",
    "START": "True",
    "SUSPEND": "False",
    "SYSTEM_MAX_RELEASES": "-1",
    "UPDATE_COLLECTOR_WITH_TCP": "True",
    "UPDATE_INTERVAL": "300",
    "WANT_SUSPEND": "False",
    "WANT_VACATE": "True",
}
