"""Jobs and machines as people and logs name them."""

import re
from functools import lru_cache

from poolwatch.model.errors import UserError
from poolwatch.model.machine import UNKNOWN_HOST

NO_JOB = "-1.-1"
"""The id of an event whose writer gave none."""
_JOB = re.compile(r"(?:([^#]+)#)?\(?(\d{1,10})(?:\.(\d{1,10}))?(?:\.\d+)?\)?(?:#\d+|@(.+))?")


def job_id(typed: str) -> tuple[str, str]:
    """The job and, if given, its schedd: from `101`, `101.0`, `101.0@ap1` or a GlobalJobId."""
    found = _JOB.fullmatch(typed.strip())
    if not found:
        raise UserError(f"{typed!r} is not a job id; give one such as 101.0, or 101.0@SCHEDD")
    return f"{int(found[2])}.{int(found[3] or 0)}", (found[1] or found[4] or "").lower()


def machine_name(typed: str) -> str:
    """The machine, also from the name of one of its slots."""
    if not (name := typed.strip().rpartition("@")[2].lower()):
        raise UserError(f"{typed!r} names no machine; give its host name")
    return name


def user_name(typed: str) -> str:
    if not (name := typed.strip()).partition("@")[0]:
        raise UserError(f"{typed!r} names no user; give the owner of the jobs")
    return name


def is_called(known: str, asked: str) -> bool:
    """A host may be asked for without its domain."""
    return known == asked or (known.startswith(asked + ".") and not is_address(asked))


def is_user(known: str, asked: str) -> bool:
    """Logs name an owner alone, with a domain, or after an accounting group."""
    known, asked = known.lower(), asked.lower()
    name = known.partition("@")[0]
    user = name.rpartition(".")[2] if name.startswith("group_") else name
    return asked in (known, name, user) or ("@" not in known and asked.partition("@")[0] == user)


def may_be_one_host(one: str, other: str) -> bool:
    """Logs and ads name a host in full, without its domain, by an address, or not at all."""
    if one == other or not {one, other}.isdisjoint(("", UNKNOWN_HOST)):
        return True
    if is_address(one) or is_address(other):
        return is_address(one) != is_address(other)
    return one.startswith(other + ".") or other.startswith(one + ".")


@lru_cache(maxsize=32768)
def is_address(name: str) -> bool:
    return ":" in name or name.replace(".", "").isdigit()


def group_of(accounting_name: str) -> str:
    """The group in `group_cms.ada`. The negotiator, too, takes all before the last dot."""
    name = accounting_name.partition("@")[0]
    return name.rpartition(".")[0] or name
