"""What current HTCondor assumes where a site says nothing, as far as the checks need it."""

import re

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

_OWNER_POLICY = "START SUSPEND CONTINUE PREEMPT KILL WANT_SUSPEND WANT_VACATE IS_OWNER"
_NEGOTIATOR_POLICY = "PREEMPTION_REQUIREMENTS PREEMPTION_RANK NEGOTIATOR_PRE_JOB_RANK"


def _unknown(names: str) -> dict[str, str]:
    return {name: f"$TEMPLATE({name})" for name in names.split()}


# The first pattern that fits counts. A template that none fits sets no knob that is checked.
_TEMPLATES = {
    r"ROLE:(GET_HTCONDOR_)?EXECUTE": {"DAEMON_LIST": "$(DAEMON_LIST) STARTD"},
    r"ROLE:(GET_HTCONDOR_)?SUBMIT": {"DAEMON_LIST": "$(DAEMON_LIST) SCHEDD"},
    r"ROLE:(GET_HTCONDOR_)?CENTRAL_?MANAGER": {
        "DAEMON_LIST": "$(DAEMON_LIST) COLLECTOR NEGOTIATOR"
    },
    r"ROLE:PERSONAL": {"DAEMON_LIST": "MASTER COLLECTOR NEGOTIATOR STARTD SCHEDD"},
    r"POLICY:ALWAYS_RUN_JOBS": {
        **{name: DEFAULTS[name] for name in _OWNER_POLICY.split()},
        "PREEMPTION_REQUIREMENTS": "False",
        "NEGOTIATOR_CONSIDER_PREEMPTION": "False",
        "MAXJOBRETIREMENTTIME": "2147483647",
    },
    r"POLICY:UWCS_DESKTOP": _unknown(f"{_OWNER_POLICY} {_NEGOTIATOR_POLICY} MAXJOBRETIREMENTTIME"),
    r"POLICY:DESKTOP\w*": _unknown(f"{_OWNER_POLICY} MAXJOBRETIREMENTTIME"),
    r"POLICY:(\w+_IF\w*|LIMIT_JOB_RUNTIMES)": {"PREEMPT": "$TEMPLATE(PREEMPT) || $(PREEMPT)"},
}


def template(category: str, name: str) -> dict[str, str]:
    """What `use CATEGORY : NAME` sets. A value that is not known here is an opaque macro."""
    key = f"{category}:{name}".upper()
    return next((knobs for pattern, knobs in _TEMPLATES.items() if re.fullmatch(pattern, key)), {})
