"""How much configuration is read. A host's whole dump is some 1,300 settings and 50 KB."""

from typing import BinaryIO

from poolwatch.model.errors import TooLarge

MOST_BYTES = 16 * 2**20
MOST_HOSTS = 5_000
LONGEST_VALUE = 30_000
_FOR_ONE_HOST = {"lines": 50_000, "included files": 1_000, "characters of expanded text": 10**8}


class Budget:
    """What one host may still take. Includes and macros can multiply a small file."""

    def __init__(self) -> None:
        self._left = dict(_FOR_ONE_HOST)

    @property
    def used_up(self) -> bool:
        return min(self._left.values()) < 0

    def spend(self, amount: int, of: str, file: str) -> None:
        self._left[of] -= amount
        if self._left[of] < 0:
            raise TooLarge(
                f"{file} takes one host past the limit of {_FOR_ONE_HOST[of]:,} {of}; "
                "give the output of `condor_config_val -summary` instead"
            )


def read_limited(file: BinaryIO, name: str) -> bytes:
    content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise TooLarge(
            f"{name} is over the limit of {MOST_BYTES >> 20} MB for configuration; "
            "if it holds many hosts' dumps, give each as a file"
        )
    return content
