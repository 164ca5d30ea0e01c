"""The lines with which a daemon starts. Daemons that start together differ only in a few."""

import re

_STARRED = r"[^\n*]{0,100}+\*\*"
_LOCAL_NAME = re.compile(
    rf"(?:\n{_STARRED}.*){{1,5}}?\n{_STARRED} Configuration: \S+ local:([^<\s]+)"
)
_UNFINISHED = re.compile(
    rf"{_STARRED}\*{{20}}.*\n(?:{_STARRED} (?!Configuration: |PID = ).*\n){{0,5}}"
)


def local_name(text: str) -> str:
    """That of a further daemon of one kind. `text` has a newline before its first line."""
    found = _LOCAL_NAME.match(text)
    return found[1] if found else ""


def is_in_banner(data: bytes) -> bool:
    """Whether a file has so far only that part of a banner which comes before the local name."""
    return len(data) < 2048 and _UNFINISHED.fullmatch(data.decode("latin-1")) is not None
