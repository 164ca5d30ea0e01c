"""Letting one peer in, with nobody else let in or locked out."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from poolwatch.sdk import Case, Refusal, Remedy, Step, listed, plain
from poolwatch_detectors.remedies._common import Steps, set_knob, spelling, value_of

# HTCondor gives these names to everyone whom it cannot tell apart.
_SHARED = re.compile(r"unmapped|anonymous|unauthenticated|^nobody@|^[^@]*$", re.IGNORECASE)
_ADVERTISE = ("ADVERTISE_MASTER", "ADVERTISE_STARTD", "ADVERTISE_SCHEDD")
# The others, such as ADMINISTRATOR, are too much to grant on a log's word.
_GRANTED = ("READ", "WRITE", "DAEMON", "NEGOTIATOR", *_ADVERTISE)


def is_shared(identity: str) -> bool:
    return bool(_SHARED.search(identity))


def details_of(refusals: Sequence[Refusal]) -> dict[str, str]:
    """Of the last refusal, and of the others by that daemon and for that identity."""
    last = refusals[-1]
    alike = [r for r in refusals if (r.line.host, r.user) == (last.line.host, last.user)]
    return {
        "host": last.line.host.lower(),
        "why": last.why,
        "daemon": last.daemon,
        "identity": last.user,
        "address": last.address,
        "levels": " ".join(sorted({refusal.level for refusal in alike})).strip(),
        "denied": "yes" * any("policy denies" in refusal.line.text for refusal in alike),
        "limited_token": "yes" * last.limited_token,
    }


def admit(case: Case) -> Steps:
    host, identity = case.details.get("host", case.collector), case.details.get("identity", "")
    levels = case.details.get("levels", "").split()
    if case.details.get("limited_token"):
        yield from new_token(case)
        return
    yield _confirm(case, f"may have {listed(levels) or 'that'} access to {host}")
    if is_shared(identity):
        yield Step.by_hand(
            host,
            "Give the peer a name of its own: a line for its certificate or principal in the map "
            "file (CERTIFICATE_MAPFILE), or a token. Then run `condor_reconfig`. Leave the ALLOW_ "
            "lists as they are until it has one.",
        )
    else:
        for level in levels:
            yield from _grant(case, host, level)
    yield from _try_again(case)


def _confirm(case: Case, right: str) -> Step:
    who = case.details.get("identity", "")
    known = "" if is_shared(who) else f", as {who},"
    return Step.by_hand(
        case.machine,
        f"Make sure that this host is yours and{known} {right}. If not, the refusals are right: "
        "stop here.",
    )


def _grant(case: Case, host: str, level: str) -> Steps:
    daemon = case.details.get("daemon", "")
    # An ADVERTISE list that is unset is that of DAEMON, so setting it afresh locks the rest out.
    chain = [level, "DAEMON"] if level in _ADVERTISE else [level]
    if level not in _GRANTED:
        yield Step.by_hand(host, f"Only if it must have that power, name it in ALLOW_{level}.")
        return
    denying = next((f"DENY_{x}" for x in chain if value_of(case, host, daemon, f"DENY_{x}")), "")
    entries = _entries(value_of(case, host, daemon, denying) if denying else "")
    matching = [entry for entry in entries if _covers(entry, case)]
    if matching and all(map(_names_one, matching)):
        rest = ", ".join(entry for entry in entries if entry not in matching)
        why = f"{denying} names it. This is the list without it."
        yield from set_knob(case, host, daemon, denying, rest, why)
    elif matching or case.details.get("denied"):
        yield Step.by_hand(
            host,
            "`condor_config_val -dump DENY_` shows the list that covers it. Narrow that, and run "
            "`condor_reconfig`. A DENY_ list wins over any ALLOW_ list.",
        )
    else:
        yield from _allow(case, host, daemon, [f"ALLOW_{name}" for name in chain])


def _allow(case: Case, host: str, daemon: str, chain: list[str]) -> Steps:
    entry = f"{plain(case.details['identity'])}/{plain(case.details['address'])}"
    names = [spelling(case, host, daemon, name) for name in chain]
    in_force = next((x for name in names if (x := case.setting(host, name)) != ""), "")
    if in_force == "":
        yield Step.by_hand(
            host, f"If {chain[0]} is unset, set it to all who need it, with {entry}."
        )
    elif entry not in _entries(in_force):
        # HTCondor chooses the list, as the configuration that was read may be old or only a part.
        lines = [
            f"{'elif' if number else 'if'} defined {name}\n  {names[0]} = $({name}), {entry}"
            for number, name in enumerate(names)
        ]
        why = "This keeps everyone who is allowed now, and adds that name from that address alone."
        yield Step.configure(host, "\n".join([*lines, "endif"]), why=why)
        yield Step.run(host, "condor_reconfig")


def _entries(value: str | None) -> list[str]:
    return (value or "").replace(",", " ").split()


def _covers(entry: str, case: Case) -> bool:
    user, slash, host = entry.lower().partition("/")
    if not slash:
        user, host = (user, "*") if "@" in user else ("*", user)
    places = case.machine, case.details.get("address", "")
    is_user = fnmatchcase(case.details.get("identity", "").lower(), user)
    return is_user and any(fnmatchcase(place, host) for place in places)


def _names_one(entry: str) -> bool:
    return "*" not in entry.removeprefix("*/").removesuffix("/*") and entry != "*/*"


def new_token(case: Case) -> Steps:
    host, peer = case.details.get("host", case.collector), case.machine
    yield _confirm(case, "belongs in the pool")
    yield Step.run(peer, "condor_token_list", why="See its tokens' issuer, key, scope and expiry.")
    identity = case.details.get("identity", "")
    if case.details.get("daemon") != "COLLECTOR":
        yield Step.by_hand(
            peer,
            f"Give the refused user or daemon a credential that {host} accepts for this command, "
            "by a method in the SEC_DEFAULT_AUTHENTICATION_METHODS of both.",
        )
    else:
        file = f"/root/{plain(peer).replace('/', '_')}.token"
        rights = " ".join(f"-authz {level}" for level in ("READ", *_ADVERTISE))
        yield Step.run(
            host,
            f"(umask 077; condor_token_create -identity {{}} {rights} > {{}})",
            *(f"condor@{plain(peer)}" if is_shared(identity) else identity, file),
            why="If the pool uses tokens, make it one that can only read and advertise.",
        )
        yield Step.by_hand(
            peer,
            f"Move {file} from {host} into /etc/condor/tokens.d, in place of its old token for "
            "this pool. If the pool uses another method, renew that credential instead.",
        )
    yield from _try_again(case)


def _try_again(case: Case) -> Steps:
    daemon, host = case.details.get("daemon", "").lower(), case.details.get("host", "")
    level = (case.details.get("levels") or "ADVERTISE_MASTER").split()[-1]
    if daemon == "collector":
        yield Step.run(case.machine, "condor_reconfig", why="Its daemons then try again at once.")
        why = 'It worked if this says "succeeded".'
        yield Step.run(case.machine, "condor_ping -type collector {}", level, why=why)
    else:
        yield Step.by_hand(host, f"It worked if the {daemon or 'daemon'} logs no more refusals.")


AUTH_FAILURE: dict[str, Remedy] = {"not_authorized": admit, "not_authenticated": new_token}
