"""A schedd's periodic policy, such as SYSTEM_PERIODIC_HOLD, that cannot fire."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from poolwatch.ads import syntax
from poolwatch.config_check.attributes import EVERY_JOB, SET_BY_HTCONDOR, supplied_to_jobs
from poolwatch.config_check.checks.release import policies
from poolwatch.config_check.checks.spelling import within
from poolwatch.config_check.config import Config, Definition, Value
from poolwatch.config_check.expressions import code, fault
from poolwatch.config_check.macros import names_used
from poolwatch.config_check.results import Result, result
from poolwatch.config_check.roles import running
from poolwatch.config_check.statements import Slip

# For each policy, the values of JobStatus in which the schedd looks at it.
_STATUSES = {
    "SYSTEM_PERIODIC_HOLD": {1, 2, 6, 7},
    "SYSTEM_PERIODIC_RELEASE": {5},
    "SYSTEM_PERIODIC_REMOVE": {1, 2, 4, 5, 6, 7},
    "SYSTEM_PERIODIC_VACATE": {2, 6, 7},
}
_STATUS_HELP = "1 is idle, 2 running and 5 held."
# A slot's attributes, and what a job's ad has in their place.
_OF_SLOTS = {
    "memory": "MemoryProvisioned or RequestMemory",
    "disk": "DiskProvisioned or RequestDisk",
    "cpus": "CpusProvisioned or RequestCpus",
    "activity": "JobStatus",
    "state": "JobStatus",
    "enteredcurrentactivity": "EnteredCurrentStatus",
    "enteredcurrentstate": "EnteredCurrentStatus",
    "jobstart": "JobCurrentStartDate",
    "totaljobruntime": "time() - JobCurrentStartDate",
}
_OFTEN_TESTED = """
    JobStatus JobUniverse JobRunCount JobStartDate JobCurrentStartDate EnteredCurrentStatus
    MemoryUsage DiskUsage ImageSize ResidentSetSize RequestMemory RequestDisk
    NumJobStarts NumShadowStarts NumHolds HoldReasonCode HoldReasonSubCode RemoteWallClockTime
"""
_FLAGS = re.IGNORECASE | re.ASCII
_NAME = r"(?:my\.)?([a-z_]\w*)"
_EQUALS = re.compile(rf'{_NAME}\s*=\??=\s*(\d{{1,9}}|"")', _FLAGS)
_EXEMPTION = re.compile(
    rf'{_NAME}\s*(?:!=\s*(?:true|\d+|"")|==\s*false)'
    rf'|!\s*\(*\s*{_NAME}\s*(?:==\s*(?:true|\d+|"")\s*)?\)*',
    _FLAGS,
)
_MAY_ABSORB_UNDEFINED = re.compile(r"\?|=!=|\bis(nt)?\b|\b(?!time\b)\w++\s*\(", _FLAGS)
_DEEPEST = 12


def check(hosts: Sequence[Config]) -> Iterator[Result]:
    supplied = supplied_to_jobs(hosts)
    for host in running(hosts, "SCHEDD"):
        for stem in _STATUSES:
            yield from _unlisted(host, stem)
            for value in policies(host, stem):
                if value.definition and value.certain and not fault(value.text):
                    yield from _Policy(host, stem, value, supplied).check(value.definition)


@dataclass
class _Policy:
    host: Config
    stem: str
    value: Value
    supplied: str

    def check(self, definition: Definition) -> Iterator[Result]:
        slips, never = self._dead(self._code(self.value.text), 0)
        if slips:
            yield result(
                "policy-never-fires",
                "warning",
                definition,
                f"{'' if never else 'One branch of '}{definition.name} {slips[0].problem}",
                "The schedd acts only when it is true, and logs nothing otherwise.",
                slips[0].fix,
            )

    @staticmethod
    def _code(text: str) -> str:
        return code(text, string='""')

    def _dead(self, text: str, depth: int) -> tuple[list[Slip], bool]:
        """Why parts of it cannot be true, and whether that goes for the whole."""
        branches, clauses = syntax.alternatives(text), syntax.clauses(text)
        if depth > _DEEPEST or len(branches) == len(clauses) == 1:
            slip = self._clause(clauses[0])
            return ([slip], True) if slip else ([], False)
        if len(branches) > 1:
            # `False || ...` is how a policy is built up piece by piece.
            found = [self._dead(b, depth + 1) for b in branches if b.lower() not in ("false", "0")]
            never = all(dead for _, dead in found)
        else:
            found = [self._dead(clause, depth + 1) for clause in clauses]
            found += [([slip], True) for slip in _contradictions(clauses)]
            never = any(dead for _, dead in found)
        found.sort(key=lambda part: not part[1])
        return [slip for slips, _ in found for slip in slips], never

    def _clause(self, clause: str) -> Slip | None:
        if (equals := _EQUALS.fullmatch(clause)) and equals[1].lower() == "jobstatus":
            if equals[2] == '""':
                return Slip("is never true, as JobStatus is a number.", f"Use one: {_STATUS_HELP}")
            if int(equals[2]) not in _STATUSES[self.stem]:
                problem = f"is never true, as it is not tried on jobs in JobStatus {equals[2]}."
                return Slip(problem, f"Correct the status: {_STATUS_HELP}")
        if _MAY_ABSORB_UNDEFINED.search(clause) or re.search(r"&&|\|\|", clause):
            return None
        for ref in syntax.references(clause):
            if ref.name.lower() not in self.supplied and (slip := self._absent(ref)):
                return slip
        exemption = _EXEMPTION.fullmatch(clause)
        name = (exemption[1] or exemption[2]) if exemption else ""
        if name and self._optional(name):
            other = "..." if re.search(r'=\s*[\d"]', clause) else "True"
            return Slip(
                f"never fires for a job that has no {name}, as its test of that is undefined.",
                f"Write the test as `{name} =!= {other}`, which is true where it is missing.",
            )
        return None

    def _absent(self, ref: syntax.Reference) -> Slip | None:
        """If no job's ad has it."""
        name, key = ref.name, ref.name.lower()
        never = "is never true, as"
        if key in _OF_SLOTS:
            problem = f"{never} {name} is a slot's attribute, and undefined in a job's ad."
            return Slip(problem, f"Use {_OF_SLOTS[key]}.")
        if ref.scope == "target":
            problem = f"{never} the schedd has only the job's ad, and TARGET.{name} is undefined."
            return Slip(problem, "For an attribute of the job, remove `TARGET.`.")
        known = _OFTEN_TESTED.split()
        if key in map(str.lower, known) or key in EVERY_JOB:
            return None
        for meant in known:
            if within(key, meant.lower(), 1) and not key.startswith(meant.lower()):
                return Slip(f"{never} {name} is undefined.", f"Write {meant}.")
        macro = self.host.find(name, "SCHEDD")
        if macro and "_" in name and not self._guarded(name) and not self._expanded(name):
            problem = f"{never} {name} is a macro here, and undefined in a job's ad."
            return Slip(problem, f"Write `$({name})`.")
        return None

    def _optional(self, name: str) -> bool:
        key = name.lower()
        usual = key in EVERY_JOB or key in self.supplied or SET_BY_HTCONDOR.search(name)
        return bool(syntax.references(name)) and not usual and not self._guarded(name)

    def _guarded(self, name: str) -> bool:
        """Whether the policy deals elsewhere with its being undefined."""
        word = re.escape(name)
        guard = rf"\b{word}\s*(=[?!]=|\?:|is(nt)?\b)|isUndefined\s*\(\s*(my\.)?{word}\b"
        return bool(re.search(guard, self.value.text, _FLAGS))

    def _expanded(self, name: str) -> bool:
        return any(name.upper() in names_used(each.written) for each in self.host.live())


def _contradictions(clauses: Sequence[str]) -> Iterator[Slip]:
    seen: dict[str, str] = {}
    for match in filter(None, map(_EQUALS.fullmatch, clauses)):
        name, number = match[1], match[2]
        if (other := seen.setdefault(name.lower(), number)) != number:
            problem = f"is never true, as {name} cannot be both {other} and {number}."
            yield Slip(problem, "Join the two tests with ||, in brackets.")


def _unlisted(host: Config, stem: str) -> Iterator[Result]:
    names = host.get(f"{stem}_NAMES", "SCHEDD")
    if not names.exact:
        return
    listed = {"NAMES", *map(str.upper, names.items)}
    for definition in host.live():
        tag = definition.knob.removeprefix(f"{stem}_")
        if tag == definition.knob or tag in listed or re.search(r"(^|_)(REASON|SUBCODE)$", tag):
            continue
        if definition.certain and definition.value and definition.knob not in host.mentioned:
            tag = definition.name[-len(tag) :]
            yield result(
                "policy-never-fires",
                "warning",
                definition,
                f"{definition.name} is never read, as {stem}_NAMES does not list {tag} here.",
                "The schedd applies only the named policies that are listed.",
                f"Add `{stem}_NAMES = $({stem}_NAMES) {tag}`.",
            )
