"""Daemons that are dead, stuck or out of reach, and ads that expire."""

from poolwatch.sdk import Case, Remedy, Step
from poolwatch_detectors.remedies import _common as common
from poolwatch_detectors.remedies._common import Steps, open_port, power_on, revive, see_ads, start
from poolwatch_detectors.remedies.access import admit, new_token

_DEFAULT_UPDATE_INTERVAL = 300


def _daemon(case: Case) -> str:
    return case.subject.get("daemon") or case.details.get("expired") or "STARTD"


def _wake_startd(case: Case) -> Steps:
    yield from revive(case.machine, "STARTD")
    yield see_ads(case, case.machine)


def _boot(case: Case) -> Steps:
    yield power_on(case.machine)
    yield see_ads(case, case.machine, _daemon(case))


def _deliver_updates(case: Case) -> Steps:
    knob = "UPDATE_COLLECTOR_WITH_TCP"
    tcp = common.value_of(case, case.machine, _daemon(case), knob)
    if tcp is None or tcp.lower() in ("false", "f", "no", "0"):
        why = "If it sends updates by UDP, a lost one is never sent again."
        yield from common.set_knob(case, case.machine, _daemon(case), knob, "True", why)
    yield open_port(case.collector, case.machine)
    yield see_ads(case, case.machine, _daemon(case))


def _accept_updates(case: Case) -> Steps:
    yield from new_token(case) if case.details.get("why") == "not_authenticated" else admit(case)


def _lengthen_lifetime(case: Case) -> Steps:
    configured = common.number_of(case, case.machine, "STARTD", "UPDATE_INTERVAL")
    seen = int(case.details.get("interval") or 0)
    interval = configured or max(seen, _DEFAULT_UPDATE_INTERVAL)
    why = f"An ad then outlives two lost updates that are {interval} seconds apart."
    yield from common.raise_knob(
        case, case.collector, "COLLECTOR", "CLASSAD_LIFETIME", 3 * interval, why
    )
    yield Step.run(case.machine, "condor_reconfig", why="It then sends its ads at once.")
    yield see_ads(case, case.machine, _daemon(case))


def _read_log(host: str, daemon: str, why: str) -> Step:
    return Step.run(host, 'tail -n 30 "$(condor_config_val {})"', f"{daemon}_LOG", why=why)


def _start_again(case: Case) -> Steps:
    yield _read_log(case.machine, _daemon(case), "See how it ended.")
    yield start(case.machine, _daemon(case))
    yield see_ads(case, case.machine, _daemon(case))


def _mend_then_start(what: str) -> Remedy:
    def steps(case: Case) -> Steps:
        yield _read_log(case.machine, _daemon(case), "See its last words.")
        yield Step.by_hand(case.machine, what)
        yield start(case.machine, _daemon(case))
        why = "It worked if the daemon is Alive, and has the same PID some minutes later."
        yield Step.run(case.machine, "condor_who -quick", why=why)

    return steps


def _see_cycles(case: Case) -> Step:
    command = 'grep "Finished Negotiation Cycle" "$(condor_config_val NEGOTIATOR_LOG)" | tail -n 1'
    why = "It worked if, a few minutes later, this shows a new cycle."
    return Step.run(case.negotiator, command, why=why)


def _start_negotiator(case: Case) -> Steps:
    yield start(case.machine, "NEGOTIATOR")
    yield _see_cycles(case)


def _wake_negotiator(case: Case) -> Steps:
    yield from revive(case.machine, "NEGOTIATOR")
    yield _see_cycles(case)


def _collector(case: Case) -> str:
    return next(iter(case.machines), case.collector)


def _see_collector(case: Case) -> Step:
    why = "It worked if this answers. Each machine is back with its next update."
    return Step.run(_collector(case), "condor_status -total", why=why)


def _see_schedd(case: Case) -> Step:
    why = "It worked if the schedd answers from there, and its jobs start within a few cycles."
    if not common.is_named(case.machine):
        return Step.run(case.negotiator, "condor_q -global -totals", why=why)
    return Step.run(case.negotiator, "condor_q -name {} -totals", case.machine, why=why)


STALE_AD: dict[str, Remedy] = {
    "startd_unresponsive": _wake_startd,
    "host_unreachable": _boot,
    "updates_lost": _deliver_updates,
    "updates_denied": _accept_updates,
    "lifetime_too_short": _lengthen_lifetime,
    "daemon_down": _start_again,
}
CRASH_LOOP: dict[str, Remedy] = {
    "fatal_error": _mend_then_start(
        "Mend what its last ERROR names. `poolwatch check-config` finds many such mistakes."
    ),
    "signal": _mend_then_start(
        "End what kills it. For signal 9, `dmesg` shows whether memory ran out. For another "
        "signal, upgrade HTCondor, and report the stack dump if it stays."
    ),
    "hung": _mend_then_start("Mend what blocks it: a hung mount, slow DNS, a disk or swapping."),
}
NEGOTIATOR_STALLED: dict[str, Remedy] = {
    "stopped": _start_negotiator,
    "unresponsive": _wake_negotiator,
}
COLLECTOR_DOWN: dict[str, Remedy] = {
    "stopped": lambda case: [start(_collector(case), "COLLECTOR"), _see_collector(case)],
    "unresponsive": lambda case: [*revive(_collector(case), "COLLECTOR"), _see_collector(case)],
    "host_unreachable": lambda case: [power_on(_collector(case)), _see_collector(case)],
}
SCHEDD_UNREACHABLE: dict[str, Remedy] = {
    "stopped": lambda case: [start(case.machine, "SCHEDD"), _see_schedd(case)],
    "unresponsive": lambda case: [*revive(case.machine, "SCHEDD"), _see_schedd(case)],
    "connection_blocked": lambda case: [
        open_port(case.machine, case.negotiator),
        _see_schedd(case),
    ],
    "host_unreachable": lambda case: [power_on(case.machine), _see_schedd(case)],
}
