"""On Windows, the startd measures the load in a thread that reads performance counters."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from poolwatch.sdk import (
    Count,
    Counter,
    Finding,
    Machine,
    MachineDetector,
    Pattern,
    Result,
    WakeAt,
    burst,
    duration,
    times,
)

# The thread exits with these once it is sampling, and with anything else while it opens the
# counters. See sample_load() in HTCondor's src/condor_sysapi/load_avg.cpp.
_WHILE_SAMPLING = ("4", "5", "6")
_ADVICE = (
    "With no samples the startd reports a load of 0, so a START or SUSPEND that tests LoadAvg lets "
    "jobs run while the machine's owner is using it. On the machine, try "
    '`typeperf "\\System\\Processor Queue Length"`. If that fails, rebuild the performance '
    "counters with `lodctr /R` and restart HTCondor."
)


class LoadavgThread(MachineDetector):
    """The thread that measures a Windows machine's load keeps dying, so the machine looks idle."""

    unit = "death"
    patterns = {
        "loadavg_died": Pattern(
            r"loadavg thread died, restarting\. \(exit code=(?P<code>-?\d+)\)", log="startd"
        )
    }

    deaths: Annotated[Count, "How many deaths make a finding."] = 3
    window: Annotated[timedelta, "The time that they must fall in."] = timedelta(hours=1)
    quiet: Annotated[timedelta, "How long after the last one it resolves."] = timedelta(hours=1)

    restarts = Counter("Restarts of the thread that measures the load on Windows.")

    def check(self, machine: Machine) -> Iterator[Result]:
        deaths = machine.notes["loadavg_died"]
        if not deaths:
            return
        yield self.restarts.reach(deaths.total)
        if not burst(deaths, self.deaths, self.window):
            return
        first, last = deaths.first or deaths[0].time, deaths[-1].time
        code = deaths[-1].fields["code"]
        yield WakeAt(last + self.quiet)
        yield Finding(
            summary=f"The startd on {machine.name} cannot measure the load: its loadavg thread "
            f"died {times(deaths.total)} in {duration(last - first)}, last with exit code {code}.",
            advice=_ADVICE,
            cause="sampling_fails" if code in _WHILE_SAMPLING else "counters_unavailable",
            count=deaths.total,
            evidence=deaths,
            first_seen=first,
            ongoing=machine.now < last + self.quiet,
            machines={machine.name: deaths.total},
        )
