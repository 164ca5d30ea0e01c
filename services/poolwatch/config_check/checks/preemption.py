"""Jobs evicted though preemption looks turned off, or while slots are idle."""

from collections.abc import Iterator, Sequence

from poolwatch.ads import syntax
from poolwatch.config_check.attributes import BUSY_SLOT, EVERY_JOB, IDLE_SLOT
from poolwatch.config_check.config import Config, Value
from poolwatch.config_check.defaults import DEFAULTS
from poolwatch.config_check.dependence import depends_on_job
from poolwatch.config_check.expressions import boolean, code, evaluate, fault, number
from poolwatch.config_check.results import Result, result
from poolwatch.config_check.roles import running, served

_NEVER = 30 * 86400
_SHOWS_A_CLAIM = {
    *(name for name, value in BUSY_SLOT.items() if IDLE_SLOT.get(name) != value),
    *("partitionableslot", "dynamicslot", "slottype", "currentrank"),
}
_NEGOTIATOR_KNOBS = (
    "NEGOTIATOR_CONSIDER_PREEMPTION",
    "NEGOTIATOR_PRE_JOB_RANK",
    "PREEMPTION_REQUIREMENTS",
)
_IDLE_FIRST = "1000000 * (RemoteOwner =?= UNDEFINED)"


def check(hosts: Sequence[Config]) -> Iterator[Result]:
    ranking = [host for host in running(hosts, "STARTD", "RANK") if _ranks_jobs(host)]
    negotiators = running(hosts, "NEGOTIATOR", *_NEGOTIATOR_KNOBS)
    for host, negotiator in served(ranking, negotiators, "NEGOTIATOR"):
        if _considers_preemption(negotiator):
            yield from _rank_preempts(host, negotiator)
    for negotiator in filter(_considers_preemption, negotiators):
        yield from _idle_not_preferred(negotiator, hosts, bool(ranking))


def _considers_preemption(negotiator: Config) -> bool:
    return bool(boolean(negotiator.get("NEGOTIATOR_CONSIDER_PREEMPTION", "NEGOTIATOR")))


def _ranks_jobs(host: Config) -> bool:
    rank = host.get("RANK", "STARTD")
    return rank.certain and not fault(rank.text or "0") and depends_on_job(rank.text, host)


def _rank_preempts(host: Config, negotiator: Config) -> Iterator[Result]:
    definition = host.get("RANK", "STARTD").definition
    if (
        not definition
        or boolean(negotiator.get("PREEMPTION_REQUIREMENTS", "NEGOTIATOR")) is not False
    ):
        return
    retirement = number(host.get("MAXJOBRETIREMENTTIME", "STARTD"))
    if retirement is not None and retirement >= _NEVER:
        return
    off = boolean(host.get("PREEMPT", "STARTD")) is False
    consequence = "A running job is evicted whenever the slot ranks a waiting job higher"
    if retirement is None or retirement > 0:
        consequence += ", once it has run for MAXJOBRETIREMENTTIME"
    elif boolean(host.get("WANT_VACATE", "STARTD")) is False:
        consequence += ", and with WANT_VACATE false it is killed without notice"
    consequence += ". That can happen over and over, even while other slots are idle."
    if not negotiator.runs("NEGOTIATOR"):
        consequence += " This assumes that the central manager sets nothing to the contrary."
    yield result(
        "rank-preempts",
        "warning" if off and retirement == 0 else "info",
        definition,
        "RANK preempts although "
        f"{'PREEMPT and PREEMPTION_REQUIREMENTS are' if off else 'PREEMPTION_REQUIREMENTS is'} "
        "false.",
        consequence,
        "Set MAXJOBRETIREMENTTIME to the time that jobs need. Or remove RANK, and favour jobs with "
        "priority factors or group quotas.",
    )


def _idle_not_preferred(
    negotiator: Config, hosts: Sequence[Config], by_rank: bool
) -> Iterator[Result]:
    first = negotiator.get("NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR")
    stock = "".join(DEFAULTS["NEGOTIATOR_PRE_JOB_RANK"].lower().split())
    if not first.definition or "".join(first.text.lower().split()) == stock:
        return
    liking = _liking_for_idle(first)
    if liking is None or liking > 0:
        return
    requirements = negotiator.get("PREEMPTION_REQUIREMENTS", "NEGOTIATOR")
    preempts = by_rank or (requirements.exact and boolean(requirements) is not False)
    if not preempts and any(host.runs("STARTD") for host in hosts):
        return
    last = _liking_for_idle(negotiator.get("NEGOTIATOR_POST_JOB_RANK", "NEGOTIATOR"))
    flat = liking == 0 and not syntax.references(code(first.text))
    mended = flat and (last is None or last > 0)
    if liking < 0:
        culprit = "It puts a busy slot ahead of an idle one"
    elif mended or (flat and last == 0):
        culprit = "A job's own Rank can then put a busy slot ahead of an idle one"
    else:
        culprit = "The negotiator can then put a busy slot ahead of an idle one"
    yield result(
        "idle-slots-not-preferred",
        "warning" if preempts and not mended else "info",
        first.definition,
        "NEGOTIATOR_PRE_JOB_RANK does not prefer idle slots.",
        f"{culprit}, so that a running job is evicted while a slot stands free"
        f"{'' if preempts else ', if any machine has a RANK'}.",
        f"Make `{_IDLE_FIRST}` its largest term.",
    )


def _liking_for_idle(rank: Value) -> int | None:
    """1 if it puts an idle slot before a busy one, -1 if after, 0 if it cannot see a difference."""
    if not rank.exact or fault(rank.text or "0"):
        return None
    if not _SHOWS_A_CLAIM & {ref.name.lower() for ref in syntax.references(code(rank.text))}:
        return 0
    idle, busy = (evaluate(rank.text, slot, EVERY_JOB) for slot in (IDLE_SLOT, BUSY_SLOT))
    if {type(idle), type(busy)} <= {bool, int, float} and idle != busy:
        return 1 if idle > busy else -1
    return None
