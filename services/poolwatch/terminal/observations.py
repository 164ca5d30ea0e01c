"""What the logs show that makes no finding."""

from collections.abc import Sequence

from poolwatch.reports import public
from poolwatch.terminal.printer import Printer

_MOST_LINES = 3


def print_observations(out: Printer, observations: Sequence[public.Observation]) -> None:
    for observation in observations:
        out.console.print()
        out.say(f"SEEN  {observation.topic}", style="bold")
        out.say(observation.summary, 2)
        if observation.advice:
            out.labelled("What to do", observation.advice)
        out.quotes(observation.evidence[-_MOST_LINES * (not out.verbose) :], 4, rows=2)
