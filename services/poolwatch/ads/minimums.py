"""Recognises a clause that only asks a slot for at least some amount, as `TARGET.Disk >= 5` does.

Hardly two slots have the same disk, but such a clause can be judged for all of them by bisection.
"""

import re

from poolwatch.ads import syntax
from poolwatch.ads.table import Row, expressions

_COMPARISON = re.compile(r"([\w.]+)\s*([<>])=?\s*([\w.]+)")


def resource_of(clause: str, is_the_jobs: bool, job: Row) -> str | None:
    """The slot's attribute, if the clause wants it above something that the job alone settles."""
    if not (found := _COMPARISON.fullmatch(clause)):
        return None
    more, less = (found[1], found[3]) if found[2] == ">" else (found[3], found[1])
    slot_scope, job_scopes = ("target", ("my", "")) if is_the_jobs else ("my", ("target",))
    resource, amount = syntax.lone_reference(more), syntax.lone_reference(less)
    if not resource or resource.scope != slot_scope:
        return None
    is_settled = less.isdigit() or (
        amount and amount.scope in job_scopes and _is_own(amount.name.lower(), job)
    )
    return resource.name.lower() if is_settled else None


def _is_own(name: str, job: Row) -> bool:
    """Whether the job's attribute reads nothing of the slot, where a missing name is looked up."""
    pending, seen = [name], {name}
    while pending:
        if (raw := job.get(pending.pop())) is None:
            return False
        for text in expressions(raw):
            references = syntax.references(text)
            if "eval" in syntax.functions(text) or any(r.scope == "target" for r in references):
                return False
            fresh = {reference.name.lower() for reference in references} - seen
            seen |= fresh
            pending += fresh
    return True
