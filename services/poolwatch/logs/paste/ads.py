"""The output of `condor_q` and `condor_status` with -json, -xml or -long, among pasted lines."""

import re
from collections.abc import Iterator
from itertools import groupby

from poolwatch.logs.paste.lines import Line

_LISTS = re.compile(r"(?ms)^ *\[\s*\{\s*\".*?\}\s*^ *\]$|^ *<classads>.*?</classads>")
_ATTRIBUTE = re.compile(r"\s*\w+ = \S")
_NAMED = re.compile(r"(?m)^(?:ClusterId|Activity) = ")


def ads_among(lines: list[Line], others: list[Line]) -> Iterator[str]:
    """`others` are the lines of no log. Daemons dump ads too, but those are not of the present."""
    yield from _LISTS.findall("\n".join(line.text for line in lines))
    runs = groupby(others, lambda line: bool(_ATTRIBUTE.match(line.text)))
    ads = ["\n".join(line.text.strip() for line in run) for is_ad, run in runs if is_ad]
    for word in ("ClusterId", "Activity"):
        if alike := [ad for ad in ads if (named := _NAMED.search(ad)) and word in named[0]]:
            yield "\n\n".join(alike) + "\n"
