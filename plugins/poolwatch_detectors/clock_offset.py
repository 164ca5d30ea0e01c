"""A machine whose logs are hours ahead of the central manager's, or behind."""

from collections.abc import Iterator
from datetime import timedelta

from poolwatch.sdk import ClockMoved, Finding, Machine, MachineDetector, Result, duration

_LEAST = timedelta(minutes=20)
_QUARTER, _NEARLY = timedelta(minutes=15), timedelta(minutes=2)
_ADVICE = {
    "time_zone": "HTCondor logs local time with no zone. Give the zone of {name} with --timezone "
    "{name}=ZONE, or to its shipper. If that is right already, compare `date -u` there and on the "
    "central manager.",
    "clock": "Compare `date -u` on {name} and on the central manager, and check that both keep "
    "time by NTP. Tokens and security sessions fail between hosts whose clocks disagree.",
}


class ClockOffset(MachineDetector):
    """A machine's logs are far ahead of the central manager's, or behind them."""

    unit = "clock"
    alert_summary = "A machine's clock or time zone disagrees with the central manager's."
    wakes_on = {ClockMoved}

    def check(self, machine: Machine) -> Iterator[Result]:
        offset, line = machine.clock_offset, machine.last_line
        if offset is None or line is None or abs(offset) < _LEAST:
            return
        quarters = round(offset / _QUARTER)
        cause = "time_zone" if abs(offset - quarters * _QUARTER) <= _NEARLY else "clock"
        amount = f"{abs(quarters) / 4:g} h" if cause == "time_zone" else duration(abs(offset))
        yield Finding(
            summary=f"The logs of {machine.name} are {amount} "
            f"{'ahead of' if quarters > 0 else 'behind'} the central manager's, by the matches "
            f"that both tell of. The {cause.replace('_', ' ')} of one of them is wrong.",
            advice=_ADVICE[cause].format(name=machine.name),
            cause=cause,
            severity="info",
            evidence=[line],
            machines={machine.name: 1},
        )
