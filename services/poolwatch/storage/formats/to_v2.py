"""Format 2 keeps several episodes of each trouble, and several jobs under one number.

Fields that were only added at the end of a type, with a default, need nothing here.
"""

from typing import Any

from poolwatch.model.history import BEGINNING
from poolwatch.redaction import redact

_POOL_TAGS = {
    "NegotiatorRow": "negotiator",
    "UseRow": "use",
    "WaitingRow": "waiting",
    "TroubleRow": "trouble",
    "ClusterRow": "cluster",
    "PollRow": "polls",
    "GeneralRow": "general",
    "VerdictRow": "verdict",
}


def machine(old: list[Any], key: str) -> list[Any]:
    (
        changed, host, slots, ads, daemons, policy_errors, update_errors, refusals, addresses,
        names, submitters, activity, seen_at_work, skew, timeline, notes, _horizon,
        detector_states, *rest,
    ) = _redacted(old)  # fmt: skip
    return [
        changed,
        host,
        _slots(slots),
        {collector: _ads(known, changed) for collector, known in ads.items()},
        {name: _daemon(daemon) for name, daemon in daemons.items()},
        _episodes(policy_errors),
        _items(update_errors),
        _episodes_by_name(refusals),
        dict.fromkeys(addresses, BEGINNING),
        [[name, BEGINNING, changed] for name in names],
        submitters,
        activity,
        seen_at_work,
        skew,
        timeline,
        _episodes_by_name(notes),
        _detector_states(detector_states),
        *rest,
    ]


def job_number(old: list[Any], key: str) -> list[Any]:
    queues, startd_runs, past_startd_runs, detector_states, notes = _redacted(old)
    detector_states = {name: _detector_states(old) for name, old in detector_states.items()}
    jobs = {name: _job(name, job, detector_states.pop(name, {})) for name, job in queues.items()}
    return [jobs, startd_runs, past_startd_runs, detector_states, _episodes_by_name(notes)]


def pool_row(old: list[Any], key: str) -> list[Any]:
    tag, *fields = _redacted(old)
    if tag == "GeneralRow":
        run_time, notes = fields
        fields = [run_time, _episodes_by_name(notes)]
    elif tag == "VerdictRow":
        detector_state, _opened = fields
        fields = [_detector_states({key.removeprefix("verdict/"): detector_state})]
    return [_POOL_TAGS[tag], *fields]


def _job(schedd: str, old: list[Any], detector_states: dict[str, Any]) -> list[Any]:
    logs = old[1]
    for _kind, _changed, _state, runs, *_ in logs.values():
        for run in runs:
            # HTCondor 25's evictions by rank and priority were taken for retries.
            outcome, reason = 5, 10
            if (run[outcome], run[reason]) == ("requeued", "Unspecified job interruption"):
                run[outcome] = "evicted"
    for run in old[5]:
        # A final run had one line each for its start, its end and its cause.
        ended, lines = run[1], run[14]
        run += [next((n for n, line in enumerate(lines) if line[0] == ended), None), len(lines) - 1]
    replaced, trimmed = None, dict[str, Any]()
    return [schedd, *old, replaced, trimmed, detector_states]


def _detector_states(old: dict[str, Any]) -> dict[str, Any]:
    """What a subject had added to a counter stood among its gauges, marked with a plus."""
    new = {}
    for name, (findings, wake, memory, notes_sent, metrics) in old.items():
        gauges = {key: value for key, value in metrics.items() if key[0] != "+"}
        counted = {key[1:]: value for key, value in metrics.items() if key[0] == "+"}
        new[name] = [findings, wake, memory, notes_sent, gauges, {}, counted]
    return new


def _slots(old: list[Any]) -> list[Any]:
    """HTCondor 25's dynamic slots were kept as Unclaimed once they were gone."""
    slots, counts = old[0], old[6]
    for name, (_since, state, activity, *_) in list(slots.items()):
        if state == "Unclaimed" and "_" in name and name.rpartition("_")[0] in slots:
            del slots[name]
            counts[f"{state}|{activity}"] -= 1
    return old


def _ads(old: list[Any], changed: Any) -> list[Any]:
    outages, total, heard, slots, _horizon, every_update, pulse = old
    numbers = enumerate(outages, total - len(outages) + 1)
    slot_ads = {}
    for _lines, _lifetime, _heard, _interval, swept, ads, back, *_ in outages:
        for ad in ads.get("STARTD", ()) if "STARTD" not in back else ():
            if "@" in ad or not every_update:  # Otherwise it is the startd's own.
                slot_ads[ad.rpartition("@")[0]] = ["expired", swept]
    slot_ads |= {ad.rpartition("@")[0]: ["held", changed] for ad in slots}
    outages = [[*outage, number] for number, outage in numbers]
    return [outages, heard, slots, every_update, pulse, slot_ads]


def _daemon(old: list[Any]) -> list[Any]:
    by_master, by_itself, exits, starts = old
    return [_episodes(by_master), _episodes(by_itself), _items(exits), _items(starts)]


def _items(history: list[Any]) -> Any:
    return history[0]


def _episodes(history: list[Any]) -> list[Any]:
    return [history] if _items(history) else []


def _episodes_by_name(histories: dict[str, Any]) -> dict[str, Any]:
    return {name: [history] for name, history in histories.items() if _items(history)}


def _redacted(value: Any) -> Any:
    """Format 1 was written by a release that let some secrets through."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list | tuple):
        return type(value)(map(_redacted, value))
    if isinstance(value, dict):
        return {
            key if isinstance(key, str) else _redacted(key): _redacted(item)
            for key, item in value.items()
        }
    return value
