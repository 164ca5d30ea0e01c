"""Versions of HTCondor, and those at which the meaning of configuration changed."""

import re

Version = tuple[int, ...]

OLDEST = (8, 6, 0)
"""Earlier ones have another syntax, and are judged as this one."""
OLDEST_IN_USE = (23, 0, 0)
CURRENT = (25, 0, 0)
NEWEST = (25, 14, 1)
"""The latest that is known here. A host whose version is not given is judged as this one."""

APPENDS = (25, 11, 0)
COUNTS_HOLDS = (9, 1, 3)
LIMITS_RELEASES = (24, 7, 0)

_STATED = re.compile(
    r"^(?:# condor_config_val \$CondorVersion:|CONDOR_VERSION =) (\S+)", re.MULTILINE
)


def parse(text: str) -> Version | None:
    """A series such as `24.0` stands for its last release."""
    if not re.fullmatch(r"\d{1,3}(\.\d{1,3}){1,2}", text, re.ASCII):
        return None
    return (*map(int, text.split(".")), 99)[:3]


def of_dump(text: str) -> Version | None:
    stated = _STATED.search(text)
    return parse(stated[1]) if stated else None


def series(version: Version) -> str:
    return f"{version[0]}.{version[1]}"
