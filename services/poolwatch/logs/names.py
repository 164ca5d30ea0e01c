"""Host names and addresses inside HTCondor's "sinful" strings and slot names."""

import re
from functools import lru_cache

_ADDRESS = re.compile(r"<?(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)(?::\d+)?(?:[?>]|$)|([0-9a-fA-F:.]+)$)")
_ALIAS = re.compile(r"[?&;]alias=([\w.-]*\w)(?=[&;>])")
# People cut addresses short, or put x for their digits. What is left may fit several hosts.
_PARTIAL = re.compile(
    r"<(?!\[|(?:[\w*#]+\.){3}\d+[:?>]|[a-z]\w*[:?>])[\d.xXyYzZnN*#…]*(?::[\dxX*.…]*)?(?:[?>]|$)"
)
_DYNAMIC = re.compile(r"[A-Za-z]+\d+[_.]\d+(?:@|$)")


@lru_cache(maxsize=32768)
def address_of(sinful: str) -> str:
    """The IP address in `<ip:port?...>`, or a bare one. Empty if only a part of it is there."""
    found = None if _PARTIAL.match(sinful) else _ADDRESS.match(sinful)
    return (found[1] or found[2] or found[3]) if found else ""


@lru_cache(maxsize=32768)
def host_of(sinful: str) -> str:
    """The host's name if the sinful string has one, else its address."""
    alias = _ALIAS.search(sinful)
    return alias[1].lower() if alias else address_of(sinful)


@lru_cache(maxsize=32768)
def split_slot(name: str) -> tuple[str, str]:
    """`slot1@host` as slot and machine. Before 9.7 a lone slot has only its host's name."""
    slot, at, rest = name.partition("@")
    return (slot, rest.rpartition("@")[2].lower()) if at else ("", name.lower())


def is_dynamic(slot: str) -> bool:
    return _DYNAMIC.match(slot) is not None
