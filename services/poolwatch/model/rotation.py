"""The names that rotation gives to the files of one log."""

import re
from functools import lru_cache

_ROTATED = re.compile(
    r"(.+?)(?:\.(old)|\.(\d{8}T\d{6})|\.(\d{1,4})|-(\d{8,10}))?(?:\.(?:gz|xz|bz2|zst))?"
)
ANY_ENDING = ".*"


@lru_cache(maxsize=4096)
def family_of(name: str) -> str:
    """The name without what rotation or compression added to it."""
    found = _ROTATED.fullmatch(name)
    return found[1] if found else name


@lru_cache(maxsize=4096)
def is_file_of(path: str, log: str) -> bool:
    """A `log` that ends in ANY_ENDING stands for all whose names start so."""
    if log.endswith(ANY_ENDING):
        return path.startswith(log[:-1])
    return log in (path, family_of(path))


def age_of(name: str) -> tuple[int, int]:
    """Sorts the files of one log from oldest to newest, as far as their names tell."""
    found = _ROTATED.fullmatch(name)
    if not found or not any(found.groups()[1:]):
        return 1, 0
    _, _, stamp, number, date = found.groups()
    return 0, -int(number) if number else int((stamp or date or "0").replace("T", ""))
