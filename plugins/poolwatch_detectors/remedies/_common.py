"""Steps that several remedies share."""

import re
from collections.abc import Callable, Iterator

from poolwatch.sdk import Case, Step, plain

Steps = Iterator[Step]
DAY = 86400
_MOST_MACHINES = 3


def spelling(case: Case, host: str, daemon: str, knob: str) -> str:
    """A knob that has the daemon's prefix wins over the plain one, so that one must change."""
    return f"{daemon}.{knob}" if case.setting(host, f"{daemon}.{knob}") else knob


def value_of(case: Case, host: str, daemon: str, knob: str) -> str | None:
    return case.setting(host, spelling(case, host, daemon, knob))


def number_of(case: Case, host: str, daemon: str, knob: str) -> int | None:
    value = value_of(case, host, daemon, knob)
    return int(value) if value and re.fullmatch(r"[0-9]{1,12}", value) else None


def set_knob(case: Case, host: str, daemon: str, knob: str, value: str, why: str) -> Steps:
    """Nothing if the host has that value. In `value`, `$(KNOB)` stands for the present one."""
    if (value_of(case, host, daemon, knob) or "").lower() == value.lower():
        return
    name = spelling(case, host, daemon, knob)
    value = re.sub(rf"\$\({knob}(?=[:)])", f"$({name}", value)
    yield Step.configure(host, f"{name} = {value}", why=why)
    yield Step.run(host, "condor_reconfig")


def raise_knob(case: Case, host: str, daemon: str, knob: str, least: int, why: str) -> Steps:
    """It never lowers the knob, even where its value is an expression or is not known."""
    present, text = number_of(case, host, daemon, knob), value_of(case, host, daemon, knob)
    if present is None and not (text or "").endswith(f", {least}}})"):
        yield from set_knob(case, host, daemon, knob, f"max({{$({knob}:0), {least}}})", why)
    elif present is not None and present < least:
        yield from set_knob(case, host, daemon, knob, str(least), why)


def on_machines(case: Case, steps: Callable[[str], Steps]) -> Steps:
    for machine in case.machines[:_MOST_MACHINES] or [case.machine]:
        yield from steps(machine)
    if len(case.machines) > _MOST_MACHINES:
        yield Step.by_hand("the other machines", "Do the same wherever the policy is the same.")


def signal(host: str, daemon: str, name: str, why: str) -> Step:
    """The master is asked for the process, as glideins run daemons of the same name."""
    process = f"""awk '$1 == "{plain(daemon)}_PID" && $3 > 1 {{print $3}}'"""
    return Step.run(host, f"condor_who -quick | {process} | xargs -r kill -{name}", why=why)


def revive(host: str, daemon: str) -> Steps:
    """HTCondor's own commands go to the daemon, so they cannot reach one that is stuck."""
    name = plain(daemon).lower()
    yield signal(host, daemon, "CONT", f"If the {name} was stopped, this lets it go on unharmed.")
    cost = {"STARTD": ", but its jobs start over", "SCHEDD": ", and it reconnects to its jobs"}
    yield Step.by_hand(
        host,
        f"If it stays silent, look at it with `ps -o pid,stat,wchan,pcpu -C condor_{name}`. State "
        "D means a hung disk or mount, so mend that. If it is neither in D nor busy, `kill -9` "
        f"it: the master starts it again{cost.get(daemon, '')}.",
    )


def start(host: str, daemon: str) -> Step:
    why = "The master would wait for up to an hour. If it is gone too, start the service instead."
    return Step.run(host, "condor_on -daemon {}", daemon.lower(), why=why)


def power_on(host: str) -> Step:
    return Step.by_hand(host, "Power the host on or mend its network, and start HTCondor there.")


def open_port(host: str, peer: str) -> Step:
    return Step.by_hand(
        host, f"Let {peer} reach HTCondor's port here (9618 by default) through every firewall."
    )


def is_named(host: str) -> bool:
    """Some logs give only an address, or no host at all."""
    return bool(re.fullmatch(r"[\w.-]*[a-z][\w-]*", host)) and host != "unknown-host"


def see_ads(case: Case, host: str, daemon: str = "STARTD") -> Step:
    """The daemon's ads in the collector."""
    kind = "" if daemon == "STARTD" else f" -subsystem {plain(daemon.lower())}"
    if daemon in ("MASTER", "SCHEDD", "NEGOTIATOR", "COLLECTOR"):
        kind = f" -{daemon.lower()}"
    why = f"It worked if, after its next update, the {daemon.lower()} is listed and stays so."
    if not is_named(host):
        return Step.run(case.collector, f"condor_status{kind}", why=why)
    # A log may give only the first part of the name.
    test = f'Machine == "{plain(host)}"'
    if "." not in host:
        test = f'split(Machine, ".")[0] == "{plain(host)}"'
    return Step.run(case.collector, f"condor_status{kind} -constraint {{}}", test, why=why)


def see_job(case: Case) -> Step:
    why = "It worked if the job runs (status 2) and its starts stop rising, or it has finished."
    return Step.run(case.schedd, "condor_q {} -af:jh JobStatus NumShadowStarts", case.job, why=why)


def edit_jobs(schedd: str, jobs: str, attribute: str, formula: str, why: str) -> Step:
    """Sets the attribute to the most that the formula gives for one job or a cluster's jobs."""
    command = f'condor_qedit {{}} {attribute} "$(condor_q {{}} -af {{}} | sort -n | tail -n 1)"'
    return Step.run(schedd, command, jobs, jobs, formula, why=why)


def keep_away(case: Case) -> Steps:
    """From the machines that it fell on."""
    names = [name for name in case.machines[:8] if is_named(name) and "." in name]
    if names:
        yield Step.by_hand(
            case.schedd,
            f"Check with `condor_q -better-analyze {plain(case.job)}` that other machines suit it. "
            "If none does, leave out the next step.",
        )
        tests = "".join(f' && TARGET.Machine != "{plain(name)}"' for name in names)
        yield Step.run(
            case.schedd,
            'condor_qedit {} Requirements "($(condor_q {} -af:r Requirements))"{}',
            *(case.job, case.job, tests),
            why="Its next run goes elsewhere, and the machines' policy stays as it is.",
        )
