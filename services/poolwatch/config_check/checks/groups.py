"""Quotas and priority factors that can never apply."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from poolwatch.config_check.config import Config, Definition
from poolwatch.config_check.expressions import live_expressions, number
from poolwatch.config_check.knobs import GROUP_STEMS, KNOWN
from poolwatch.config_check.results import Result, result
from poolwatch.config_check.roles import running, served

_IGNORED = "The negotiator never reads this knob, and the group's jobs get no such treatment."
_TAG = re.compile(r'\bAccountingGroup\s*(?:==|=\?=|is)\s*"([^"]+)"', re.IGNORECASE)


def check(hosts: Sequence[Config]) -> Iterator[Result]:
    negotiators = running(hosts, "NEGOTIATOR", "GROUP_NAMES")
    negotiating = set(negotiators)
    for host in hosts:
        if host not in negotiating:
            if host.runs("NEGOTIATOR") is False:
                yield from _misplaced(host, negotiators)
        elif (groups := _groups(host)) is not None:
            for definition, stem, group in _group_knobs(host):
                yield from _unused(host, definition, stem, group, groups)
    for host, negotiator in served(hosts, negotiators, "NEGOTIATOR"):
        if groups := _groups(negotiator):
            yield from _tags_without_user(host, negotiator, groups)


def _groups(host: Config) -> dict[str, str] | None:
    """GROUP_NAMES in upper case and as written, of every negotiator here. None if not known."""
    lists = [host.value(d, d.prefix) for d in host.live() if d.knob == "GROUP_NAMES"]
    if host.partial or not all(value.exact for value in lists):
        return None
    return {name.upper(): name for value in lists for name in value.items}


def _group_knobs(host: Config) -> Iterator[tuple[Definition, str, str]]:
    for definition in host.live():
        knob = definition.knob
        stem = next((stem for stem in GROUP_STEMS if knob.startswith(stem)), "")
        if stem and definition.value and knob not in KNOWN and knob not in host.mentioned:
            yield definition, stem, definition.name[-len(knob) :][len(stem) :]


def _unused(
    host: Config, definition: Definition, stem: str, group: str, groups: dict[str, str]
) -> Iterator[Result]:
    key = group.upper()
    if key == "<NONE>" or (stem.endswith("DYNAMIC_") and f"DYNAMIC_{key}" in groups):
        return
    parents = [group[: dot.start()] for dot in re.finditer(r"\.", group)]
    if key not in groups:
        problem = (
            f"The group {group} is not in GROUP_NAMES{'' if groups else ', which is not set'}."
        )
        fix = f"Add {group} to GROUP_NAMES."
        if any(parent.upper() in groups for parent in parents) and stem == "GROUP_PRIO_FACTOR_":
            fix += " For one user's factor, use `condor_userprio -setfactor`."
        elif close := get_close_matches(key, groups, 1, 0.8):
            fix = f"If {groups[close[0]]} was meant, rename the knob. Otherwise add the group."
    elif missing := [parent for parent in parents if parent.upper() not in groups]:
        problem = f"The negotiator drops {group}, as its parent {missing[0]} is not in GROUP_NAMES."
        fix = f"Add {missing[0]} to GROUP_NAMES, with a quota."
    elif stem != "GROUP_QUOTA_DYNAMIC_":
        return
    elif number(host.get(f"GROUP_QUOTA_{group}", definition.prefix or "NEGOTIATOR")) is not None:
        problem = f"GROUP_QUOTA_{group} is set too, and a static quota wins."
        fix = "Remove one of the two."
    else:
        share = number(host.value(definition, "NEGOTIATOR"))
        if share is not None and not 0 <= share <= 1:
            yield result(
                "group-quota-range",
                "critical",
                definition,
                f"A dynamic quota is a fraction from 0 to 1, and this is {share:g}.",
                "The negotiator exits when it reads it.",
                f"Give a fraction, or a number of cores as GROUP_QUOTA_{group}.",
            )
        return
    consequence = _IGNORED if key not in groups or missing else "The negotiator never reads it."
    yield result("group-knob-unused", "warning", definition, problem, consequence, fix)


def _misplaced(host: Config, negotiators: list[Config]) -> Iterator[Result]:
    for definition, _, _ in _group_knobs(host):
        if not any(n.partial or n.find(definition.knob, "NEGOTIATOR") for n in negotiators):
            yield result(
                "group-knob-unused",
                "warning",
                definition,
                "It is set on a host that runs no negotiator, and not on the one that does.",
                _IGNORED,
                "Move it to the central manager's configuration.",
            )


def _tags_without_user(
    host: Config, negotiator: Config, groups: dict[str, str]
) -> Iterator[Result]:
    treated = {group.upper() for _, _, group in _group_knobs(negotiator)} & groups.keys()
    for definition, value in live_expressions(host):
        # In the negotiator's own expressions, AccountingGroup can be the name of a group.
        if definition.knob not in ("START", "RANK"):
            continue
        for tag in _TAG.findall(value.text):
            tagged_properly = f'"{tag}.'.lower() in value.text.lower()
            if tag.upper() in treated and not tagged_properly:
                yield result(
                    "group-without-user",
                    "warning",
                    definition,
                    f'{definition.knob} looks for AccountingGroup "{tag}", but the negotiator '
                    f'counts a job in that group only as "{tag}.USER".',
                    "No job gets both: either this test is never true, or the group's quota and "
                    "priority factor never apply.",
                    f"Submit with `accounting_group = {tag}`, and test "
                    f'`TARGET.AcctGroup =?= "{tag}"`.',
                )
