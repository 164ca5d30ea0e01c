"""A machine that drops out of the pool because its ads expire."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    AdChanged,
    Confidence,
    Dropout,
    Evidence,
    Finding,
    Machine,
    MachineDetector,
    Quiet,
    Result,
    WakeAt,
    duration,
    listed,
    plural,
    times,
    when,
)
from poolwatch_detectors._causes import commonest
from poolwatch_detectors.remedies.access import details_of
from poolwatch_detectors.remedies.daemons import STALE_AD

_DEFAULT_LIFETIME = timedelta(minutes=15)
_BY_SILENCE = ("host_unreachable", "startd_unresponsive")
_OF_A_DAEMON = ("daemon_down", "unknown")
_CAUSES = {
    "updates_denied": (
        "the collector refused its updates",
        "The ad expires because the collector turns its updates away: its token is not accepted, "
        "a DENY_ list covers it, or ALLOW_ADVERTISE_STARTD leaves it out. While that is unset, "
        "ALLOW_DAEMON stands for it.",
        ("DENY_ADVERTISE_STARTD", "ALLOW_ADVERTISE_STARTD"),
    ),
    "daemon_down": (
        "the daemon had exited without withdrawing its ad",
        "A daemon that dies leaves its ad to expire. The machine's MasterLog says how it ended "
        "and when it will be started again; its own log says why.",
        (),
    ),
    "lifetime_too_short": (
        "its ads expire before their next update is due",
        "The collector drops an ad after CLASSAD_LIFETIME, and this machine updates less often "
        "than that. CLASSAD_LIFETIME on the central manager must be at least three times the "
        "machines' UPDATE_INTERVAL.",
        ("CLASSAD_LIFETIME", "UPDATE_INTERVAL"),
    ),
    "updates_lost": (
        "it was at work, but its updates did not reach the collector",
        "Updates are lost on the way. By UDP, a lost one is logged by nobody and never sent again. "
        "By TCP, which is the default of UPDATE_COLLECTOR_WITH_TCP, it takes "
        "a firewall or a bad link between the machine and the collector's port.",
        ("UPDATE_COLLECTOR_WITH_TCP",),
    ),
    "collector_down": (
        "the collector heard from no other host either",
        "The collector was stuck or cut off for longer than CLASSAD_LIFETIME, so it dropped the "
        "ads of healthy machines. They return with their next update. Look at the central "
        "manager, and not at this machine.",
        (),
    ),
    "renamed": (
        "it has another name now",
        "The machine came back under a new name, and the ads of the old one were left to expire. "
        "Nothing needs mending, unless jobs or policies name the old one.",
        (),
    ),
    "host_unreachable": (
        "its master fell silent too, and no log shows the host at work",
        "The whole host seems to be down, asleep or cut off. Check its power and network. If it "
        "is up, check that it can reach the collector's port.",
        (),
    ),
    "startd_unresponsive": (
        "its master went on reporting, while its startd fell silent",
        "The host is up but its startd is stopped or blocked. `ps -o stat,wchan -C condor_startd` "
        "shows T if stopped and D if stuck, often on a hung mount. The master kills it only after "
        "NOT_RESPONDING_TIMEOUT, an hour by default, and condor_restart cannot reach it.",
        (),
    ),
}


class StaleAd(MachineDetector):
    """A daemon's or slot's ad expired in the collector. A clean withdrawal does not count."""

    unit = "drop-out"
    alert_summary = "Machines have dropped out of the collector."
    explained_by = {
        "auth_failure": ["updates_denied"],
        "collector_down": ["collector_down", "unknown"],
        "schedd_unreachable": ["unknown", "host_unreachable", "daemon_down"],
        "crash_loop": ["daemon_down"],
        "negotiator_stalled": ["unknown"],
    }
    remedies = STALE_AD
    wakes_on = {AdChanged}
    routine_when_opportunistic = True

    quiet: Annotated[timedelta, "How long after the ads return it resolves."] = timedelta()

    def check(self, machine: Machine) -> Iterator[Result]:
        dropouts = machine.dropouts
        if not dropouts:
            return
        too_short = _lifetime_is_too_short(dropouts)
        # A host that comes back by itself again and again was not down.
        flapping = sum(map(_came_back_unaided, dropouts)) > 1
        judged = [_judge(dropout, too_short, flapping) for dropout in dropouts]
        causes = [cause for cause, _, _ in judged[-8:]]
        if "updates_lost" in causes or any(
            _came_back_unaided(dropout) and "MASTER" in dropout.daemons for dropout in dropouts[-8:]
        ):
            # An idle machine that loses updates is as silent as a dead one, but needs no restart.
            causes = [
                cause
                for cause, dropout in zip(causes, dropouts[-8:], strict=True)
                if cause not in _BY_SILENCE or dropout.restarted
            ]
        cause = commonest(causes)
        index = max((n for n, (found, _, _) in enumerate(judged) if found == cause), default=-1)
        dropout, (_, confidence, proof) = dropouts[index], judged[index]
        why, advice, knobs = _CAUSES.get(cause) or ("", _where_to_look(machine, dropout), ())
        latest = dropouts[-1]
        missing = [dropout for dropout in dropouts if dropout.returned is None]
        back = max((d.returned for d in dropouts if d.returned), default=latest.time)
        # One more sweep shows whether the master's ad goes too.
        yield WakeAt(latest.time + (latest.lifetime or _DEFAULT_LIFETIME) * 1.2, latest.collector)
        yield WakeAt(back + self.quiet)
        how_often = times(machine.total_dropouts)
        what = f"{machine.name} dropped out of the pool {how_often} ({_what(dropouts)})"
        if latest.startd is not None:
            startd = f"The startd {latest.startd}" if latest.startd else "The main startd"
            what = f"{startd} of {what}"
        if latest.new_name:
            what = f"The ads of {machine.name} ({_what(dropouts)}) were left to expire"
        elif missing:
            what += " and is still missing"
        elif back > latest.time:
            what += f" and was back after {duration(back - latest.time)}"
        else:
            what = f"The ads of {_what(dropouts)} of {machine.name} were left to expire"
        if cause == "renamed":
            why = f"it is now called {dropout.new_name}"
        elif cause == "startd_unresponsive" and dropout.startd is not None:
            why = "it fell silent, while the host's other startds went on reporting"
        ongoing = bool(missing) or (bool(self.quiet) and machine.now < back + self.quiet)
        is_back = not (ongoing or latest.new_name) and back > latest.time
        yield Finding(
            summary=what + (f": {why}." if why else "."),
            advice=advice,
            cause=cause,
            confidence=confidence,
            count=machine.total_dropouts,
            severity="critical" if _is_dead_schedd(machine, missing, cause) else "warning",
            evidence=[
                dropouts[0].evidence[0],
                *dropout.evidence,
                *latest.evidence,
                *filter(None, [proof]),
            ],
            first_seen=dropouts[0].time,
            last_seen=latest.time if missing else back,
            ongoing=ongoing,
            quiet=Quiet(back, "Its ads are back in the collector.") if is_back else None,
            machines={machine.name: machine.total_dropouts},
            knobs=knobs,
            details=_details(dropout),
            caused_by=list(_suspects(machine, dropout)),
        )


def _details(dropout: Dropout) -> dict[str, str]:
    details = details_of([dropout.refusal]) if dropout.refusal else {}
    if others := [name for name in dropout.daemons if name != "MASTER"]:
        details["expired"] = "STARTD" if "STARTD" in others else others[0]
    if dropout.update_interval:
        details["interval"] = f"{dropout.update_interval.total_seconds():.0f}"
    return details


def _suspects(machine: Machine, dropout: Dropout) -> Iterator[tuple[str, dict[str, str]]]:
    name = machine.name
    yield "auth_failure", {"machine": name}
    if dropout.collector_deaf or "collector" in machine.logs:
        yield "collector_down", {}
    if "SCHEDD" in dropout.daemons:
        yield "schedd_unreachable", {"machine": name}
    yield from (("crash_loop", {"machine": name, "daemon": d}) for d in dropout.daemons)
    if dropout.daemons == ("NEGOTIATOR",):
        yield "negotiator_stalled", {}


def _is_dead_schedd(machine: Machine, missing: list[Dropout], cause: str) -> bool:
    """The negotiator calls a schedd only for idle jobs, so nothing else may tell of its death."""
    gone = [dropout for dropout in missing if "SCHEDD" in dropout.daemons]
    if not gone or "schedd" not in machine.logs or cause not in (*_BY_SILENCE, *_OF_A_DAEMON):
        return False
    since = gone[-1].time - 2 * (gone[-1].lifetime or _DEFAULT_LIFETIME)
    deaths = [daemon.deaths for daemon in machine.daemons if daemon.name == "SCHEDD"]
    told = any(miss.time >= since and miss.in_a_row > 2 for miss in machine.schedd_misses)
    return not (told or any(len(each) > 2 and each[-1].time >= since for each in deaths))


def _came_back_unaided(dropout: Dropout) -> bool:
    return dropout.returned is not None and not (dropout.restarted or dropout.starts_dropped)


def _judge(
    dropout: Dropout, too_short: bool, flapping: bool
) -> tuple[str, Confidence, Evidence | None]:
    if dropout.new_name:
        return "renamed", "confirmed", None
    if dropout.refusal:
        return "updates_denied", "confirmed", dropout.refusal.line
    if dropout.daemon_exit:
        return "daemon_down", "confirmed", dropout.daemon_exit
    if dropout.refusals_dropped:
        return "unknown", "unknown", None
    short = too_short or _may_be_too_short(dropout)
    if dropout.collector_deaf and dropout.machines_in_sweep > 1 and not short:
        return "collector_down", "likely", None
    if dropout.update_error:
        return "updates_lost", "confirmed", dropout.update_error
    if too_short:
        return "lifetime_too_short", "likely", None
    if short:
        return "unknown", "unknown", None
    if dropout.startd is not None:
        # What the host's logs show may be the work of its other startds.
        return "startd_unresponsive", "likely", None
    if (
        dropout.host == "at_work"
        and "SCHEDD" in dropout.daemons
        and "STARTD" not in dropout.daemons
    ):
        # Shadows go on logging without their schedd.
        return "unknown", "unknown", None
    if dropout.host == "at_work" or dropout.others_stayed:
        return "updates_lost", "likely", dropout.at_work
    if dropout.starts_dropped:
        return "unknown", "unknown", None
    if "MASTER" in dropout.daemons and len(dropout.daemons) > 1:
        if _came_back_unaided(dropout):
            if flapping:
                return "updates_lost", "likely", None
        elif dropout.host in ("silent", "unseen"):
            return "host_unreachable", "likely", None
    elif "STARTD" in dropout.daemons and dropout.master_alive and dropout.host == "silent":
        # An idle startd that updates too seldom is just as silent, from its first ad on.
        interval, lifetime = dropout.update_interval, dropout.lifetime or _DEFAULT_LIFETIME
        kept_up = interval is not None and interval < lifetime * 0.98
        if kept_up or not (dropout.updates_logged or _came_back_unaided(dropout)):
            return "startd_unresponsive", "likely", None
    return "unknown", "unknown", None


def _lifetime_is_too_short(dropouts: Sequence[Dropout]) -> bool:
    """Whether the ads keep coming back by themselves, only to expire before their next update."""
    lifetime = dropouts[-1].lifetime
    if lifetime is None or not any(dropout.returned for dropout in dropouts):
        return False
    intervals = [dropout.update_interval for dropout in dropouts if dropout.update_interval]
    slow = [interval for interval in intervals if interval >= lifetime * 0.98]
    if len(dropouts) < 2 or 2 * len(slow) < len(dropouts):
        return False
    # A timer is regular, while outages are not.
    regular = max(slow) - min(slow) <= min(slow) * 0.15
    widespread = all(dropout.machines_in_sweep > 1 for dropout in dropouts[-2:])
    masters_stayed = not any("MASTER" in dropout.daemons for dropout in dropouts)
    # The default lifetime is three default intervals, so there it takes more to believe it.
    if lifetime >= _DEFAULT_LIFETIME * 0.98:
        whole = not all(dropout.others_stayed for dropout in dropouts)
        return regular and len(slow) > 1 and widespread and masters_stayed and whole
    return regular and (widespread or (len(slow) > 1 and masters_stayed))


def _may_be_too_short(dropout: Dropout) -> bool:
    """Several machines went at once under a short lifetime, which no update shows to be enough."""
    lifetime, interval = dropout.lifetime, dropout.update_interval
    if lifetime is None or lifetime >= _DEFAULT_LIFETIME * 0.98 or dropout.machines_in_sweep < 2:
        return False
    return interval is None or not lifetime / 10 < interval < lifetime * 0.98


def _what(dropouts: Sequence[Dropout]) -> str:
    """All that has expired at any time."""
    slots = len(
        {ad for d in dropouts for ad in d.ads if "@" in ad and ad.partition("@")[0] != d.startd}
    )
    names = dict.fromkeys(name for dropout in reversed(dropouts) for name in dropout.daemons)
    daemons = [f"its {name.lower()}" for name in names if not (slots and name == "STARTD")]
    return listed([plural(slots, "slot") if slots else "", *daemons])


def _where_to_look(machine: Machine, dropout: Dropout) -> str:
    since = dropout.time - 2 * (dropout.lifetime or _DEFAULT_LIFETIME)
    logs = "StartLog and MasterLog" if "STARTD" in dropout.daemons else "MasterLog and daemon logs"
    verb = "Read" if machine.logs else "Add"
    return (
        "The collector got no update for a whole CLASSAD_LIFETIME: the updates were lost or not "
        f"sent, or the lifetime is under three times UPDATE_INTERVAL. {verb} the {logs} of "
        f"{machine.name} from {when(since)} to {when(dropout.time)}. If the host was at work, "
        "check that UPDATE_COLLECTOR_WITH_TCP is True."
    )
