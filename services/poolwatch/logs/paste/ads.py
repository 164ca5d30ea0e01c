"""The output of `condor_q` and `condor_status` with -json, -xml or -long, among pasted lines."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from poolwatch.logs.paste.lines import Line

_ENDS = {"[": "]", "<classads>": "</classads>"}
_ATTRIBUTE = re.compile(r"\s*\w+ = \S")
_NAMED = re.compile(r"(?m)^(?:ClusterId|Activity) = ")


def ads_among(lines: list[Line], others: list[Line]) -> Iterator[str]:
    """`others` are the lines of no log. Daemons dump ads too, but those are not of the present."""
    start, end = 0, None
    for number, line in enumerate(lines):
        if (text := line.text.strip()) in _ENDS:
            start, end = number, _ENDS[text]
        elif text == end:
            end = None
            if "ClusterId" in (whole := _text(lines[start : number + 1])) or "Activity" in whole:
                yield whole
    runs = groupby(others, lambda line: bool(_ATTRIBUTE.match(line.text)))
    ads = [_text(run) for is_ad, run in runs if is_ad]
    for word in ("ClusterId", "Activity"):
        if alike := [ad for ad in ads if (named := _NAMED.search(ad)) and word in named[0]]:
            yield "\n\n".join(alike) + "\n"


def _text(lines: Iterable[Line]) -> str:
    return "\n".join(line.text.strip() for line in lines)
