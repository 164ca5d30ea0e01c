"""HTCondor's own templates, which `use CATEGORY : NAME` applies: which exist, and what they set."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from poolwatch.config_check.defaults import DEFAULTS
from poolwatch.config_check.macros import closing_bracket
from poolwatch.config_check.statements import Slip
from poolwatch.config_check.versions import NEWEST, OLDEST, Version, series
from poolwatch.model.words import plural

# By the series that brought them. Those of the oldest have no number.
_NAMES = {
    "ROLE": """
        CentralManager Execute Personal Submit
        8.7 Checkpoint
        8.9 get_htcondor_central_manager get_htcondor_execute get_htcondor_submit
    """,
    "FEATURE": """
        AssignAccountingGroup ContinuousCronHook GPUs OneShotCronHook PartitionableSlot
        PeriodicCronHook Remote_Config Remote_Runtime_Config ScheddCronContinuous ScheddCronOneShot
        ScheddCronPeriodic ScheddUserMapFile SetJobAttrFromUserMap StartdCronContinuous
        StartdCronOneShot StartdCronPeriodic TestingMode_Policy_Values UWCS_Desktop_Policy_Values
        VMware
        8.7 ChildCollector GPUsMonitor Monitor
        8.9 AdStash KRB OAuth
        9.4 CommonCloudAttributesAWS CommonCloudAttributesGoogle JobsHaveInstanceIDs
        9.8 AssignAnnex
        10.4 Policy_Expr_Fragments
        10.5 HPC_Annex
        23.0 StaticSlots
        23.1 Ganglia
        23.8 PelicanCache
        23.10 Policy_Hours_To_Start
        24.1 DefaultCheckpointDestination
        25.6 PelicanRetryPolicy
        25.11 AssignProjectName Librarian
        25.14 MetricD
    """,
    "POLICY": """
        Always_Run_Jobs Desktop Hold_If_Cpus_Exceeded Hold_If_Memory_Exceeded Limit_Job_Runtimes
        Preempt_If Preempt_If_Cpus_Exceeded Preempt_If_Memory_Exceeded Startd_Publish_CpusUsage
        UWCS_Desktop Want_Hold_If
        8.7 Hold_If_Runtime_Exceeds Preempt_If_Runtime_Exceeds
        9.11 Hold_If_Disk_Exceeded Preempt_If_Disk_Exceeded
        23.1 OnlyRegisteredCheckpointDestinations
        23.10 Desktop_Hours Desktop_Idle
    """,
    "SECURITY": """
        Host_Based Strong User_Based With_Authentication
        8.9 get_htcondor_idtokens Recommended_v9_0
        9.0 FIPS
        23.10 Recommended
        24.0 Recommended_v24_0
    """,
    "EXPERIMENTAL": "Async_Stageout CollectorNode HAD HADFixedPort HADReplication HADSharedPort",
    "UPGRADE": "Discard DiscardIf DiscardIfX DiscardIf_VMware DiscardX 10.2 Discard_VMware",
}
_REMOVED = {
    "CHECKPOINT": (8, 9, 7),
    "VMWARE": (9, 12),
    "ASYNC_STAGEOUT": (10, 2),
    "DISCARDIF_VMWARE": (10, 2),
    "ASSIGNANNEX": (10, 5),
}
# These came to 23.10 late, and so missed the first series of 24.
_NOT_IN_EARLY_24 = ("POLICY_HOURS_TO_START", "DESKTOP_HOURS", "DESKTOP_IDLE")
_NEEDED = {
    1: "AssignAccountingGroup AssignProjectName Preempt_If HADSharedPort",
    2: "ScheddCronContinuous ScheddCronOneShot ScheddUserMapFile StartdCronContinuous "
    "StartdCronOneShot",
    3: "ContinuousCronHook OneShotCronHook ScheddCronPeriodic SetJobAttrFromUserMap "
    "StartdCronPeriodic Want_Hold_If",
    4: "PeriodicCronHook",
    5: "Monitor",
}
_NAME = re.compile(r"([^\s,(]+)\s*(\()?", re.ASCII)


def _listed(words: str) -> Iterator[tuple[str, tuple[str, Version]]]:
    since: Version = OLDEST
    for word in words.split():
        if word[0].isdigit():
            since = tuple(map(int, word.split(".")))
        else:
            yield word.upper(), (word, since)


KNOWN = {category: dict(_listed(words)) for category, words in _NAMES.items()}

_OWNER_POLICY = "START SUSPEND CONTINUE PREEMPT KILL WANT_SUSPEND WANT_VACATE IS_OWNER"
_NEGOTIATOR_POLICY = "PREEMPTION_REQUIREMENTS PREEMPTION_RANK NEGOTIATOR_PRE_JOB_RANK"


def _unknown(names: str) -> dict[str, str]:
    return {name: f"$TEMPLATE({name})" for name in names.split()}


# The first pattern that fits counts. A template that none fits sets no knob that is checked.
_SETTINGS = {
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


def settings(category: str, name: str) -> dict[str, str]:
    """What `use CATEGORY : NAME` sets. A value that is not known here is an opaque macro."""
    key = f"{category}:{name}".upper()
    return next((knobs for pattern, knobs in _SETTINGS.items() if re.fullmatch(pattern, key)), {})


def applied(text: str) -> Iterator[tuple[str, int]]:
    """The templates that follow the colon, each with how many arguments it is given."""
    position = 0
    while named := _NAME.search(text, position):
        position, arguments = named.end(), ""
        if named[2]:
            end = closing_bracket(text, position)
            if end is None:
                yield "(", 0
                return
            position, arguments = end + 1, text[position:end].strip()
        yield named[1], arguments.count(",") + bool(arguments)


def too_few(name: str, arguments: int) -> Slip | None:
    needed = next((n for n, names in _NEEDED.items() if name.upper() in names.upper().split()), 0)
    if arguments >= needed:
        return None
    return Slip(
        f"The template {name} needs {plural(needed, 'argument')}, and has {arguments}.",
        "Give them in brackets after its name, with commas between.",
    )


def since(category: str, name: str) -> Version:
    return KNOWN[category.upper()][name.upper()][1]


def exists(category: str, name: str, version: Version) -> bool:
    """With no name, whether the category does."""
    known, key = KNOWN.get(category.upper(), {}), name.upper()
    if not name or key not in known:
        return bool(known) and not name
    if key in _NOT_IN_EARLY_24 and (24, 0) <= version < (24, 2):
        return False
    return known[key][1] <= max(version, OLDEST) and not version >= _REMOVED.get(key, (999,))


def refusal(category: str, name: str, version: Version) -> Slip | None:
    """Why that version does not take the template."""
    if exists(category, name, version):
        return None
    known, key = KNOWN.get(category.upper()), name.upper()
    if known is None:
        return Slip(
            "`use` must be followed by a category and then a colon.",
            "Write ROLE, FEATURE, POLICY or SECURITY, as in `use ROLE : Execute`.",
        )
    if key in known:
        when = f"It was removed in {series(_REMOVED[key])}: " if key in _REMOVED else ""
        return Slip(
            f"HTCondor {series(version)} has no template {category}:{name}.",
            f"{when}remove the line." if when else "Upgrade HTCondor, or remove the line.",
        )
    if name.startswith("#"):
        return Slip("A # after `use` does not begin a comment.", "Give it a line of its own.")
    if name == "(":
        return Slip("A ) is missing after the template's arguments.", "Add it.")
    if name.startswith("$"):
        return Slip("`use` expands no macro in a template's name.", "Choose with `if` instead.")
    if version[:2] > NEWEST[:2]:
        return None
    elsewhere = [f"{other} : {of[key][0]}" for other, of in KNOWN.items() if key in of]
    close = [f"{category} : {known[near][0]}" for near in get_close_matches(key, known, 1, 0.7)]
    return Slip(
        f"HTCondor up to {series(NEWEST)} has no template {category}:{name[:60]}.",
        f"If `use {meant[0]}` was meant, write that."
        if (meant := elsewhere or close)
        else f"`condor_config_val use {category}` lists those that there are.",
    )
