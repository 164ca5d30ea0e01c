"""Words for a host whose name no log gives, in place of the name that stands in for it."""

import re

from poolwatch.model.machine import UNKNOWN_HOST

_STAND_IN = re.compile(rf"(@|^|[.!?] )?(?<![\w-]){UNKNOWN_HOST}(?:-(\d+))?(?![\w-]|\.\w)")


def in_words(text: str, schedd: str = "") -> str:
    """`schedd` is the submit host that the text is about. A command gets HOST, to be filled in."""
    if UNKNOWN_HOST not in text:
        return text

    def prose(found: re.Match[str]) -> str:
        before, number = found.groups()
        if before == "@":
            return ""
        if found[0].removeprefix(before or "") == schedd:
            words = "the submit host"
        else:
            words = f"unnamed host {number}" if number else "the host of these logs"
        return words if before is None else before + words.capitalize()

    parts = text.split("`")
    return "`".join(
        _STAND_IN.sub((lambda found: f"{found[1] or ''}HOST") if n % 2 else prose, part)
        for n, part in enumerate(parts)
    )
