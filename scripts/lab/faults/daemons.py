"""Daemons that are dead, stuck or out of reach, and ads that expire."""

import time
from dataclasses import replace

from scripts.lab.faults._moves import LONG_BACKOFF, job_on, settled
from scripts.lab.pool import CM, FAULTY, HEALTHY, OTHER_AP, Pool, on
from scripts.lab.trial import Fault, trial

_SOON = 'after = "30s"'
_IMPATIENT = {OTHER_AP: "", CM: "NEGOTIATOR_TIMEOUT = 3\nCLASSAD_LIFETIME = 120"}


def _expiries(pool: Pool) -> int:
    return pool.lines(CM, "CollectorLog", 'Removing stale ad: "< slot1@ep2')


@trial(
    "stale_ad:updates_lost",
    # A collector behind the shared port takes no UDP.
    config={
        CM: "USE_SHARED_PORT = False",
        FAULTY: "UPDATE_COLLECTOR_WITH_TCP = False\nUPDATE_SPREAD_TIME = 0",
    },
)
def udp_updates_lost(pool: Pool) -> Fault:
    """A machine at work sends its updates by UDP, and they are lost on the way."""
    pool.submit("bob", 4, 150, requirements=f"{on(FAULTY)} && SlotID == 1")
    settled(pool)
    pool.block(CM, FAULTY, "udp dport 9618 drop")
    return Fault(work=job_on(pool))


@trial("stale_ad:updates_lost", limit=70)
def tcp_updates_dropped(pool: Pool) -> Fault:
    """A firewall drops the TCP updates of a machine at work."""
    pool.submit("bob", 4, 150, requirements=f"{on(FAULTY)} && SlotID == 1")
    settled(pool)
    pool.block(CM, FAULTY)
    return Fault(work=job_on(pool), person={"firewall": lambda: pool.unblock(CM)})


@trial("stale_ad:startd_unresponsive")
def startd_frozen(pool: Pool) -> Fault:
    """The startd is stopped, while its master goes on."""
    settled(pool)
    pool.signal(FAULTY, "condor_startd", "STOP")
    return Fault(work=job_on(pool))


@trial("stale_ad:host_unreachable")
def host_dead(pool: Pool) -> Fault:
    """A machine loses power."""
    settled(pool)
    pool.power_off(FAULTY)
    return Fault(work=job_on(pool), person={"Power the host on": lambda: pool.power_on(FAULTY)})


@trial("stale_ad:daemon_down", config={FAULTY: "MASTER_BACKOFF_CONSTANT = 3000"})
def startd_killed(pool: Pool) -> Fault:
    """The startd is killed, and its master waits long to start it again."""
    settled(pool)
    pool.signal(FAULTY, "condor_startd", "KILL")
    return Fault(work=job_on(pool))


@trial("stale_ad:lifetime_too_short", config={FAULTY: "UPDATE_INTERVAL = 55"}, limit=85, calm=70)
def updates_too_rare(pool: Pool) -> Fault:
    """One machine's UPDATE_INTERVAL is longer than CLASSAD_LIFETIME."""
    return Fault(
        work=list, symptoms=lambda: _expiries(pool), is_over=lambda: pool.advertises(FAULTY)
    )


@trial("crash_loop:fatal_error", config={FAULTY: LONG_BACKOFF})
def bad_slot_layout(pool: Pool) -> Fault:
    """The startd is given more slots than cores, and exits at every start."""
    pool.until(lambda: pool.advertises(FAULTY), "the machine to join")
    # Without ABORT, newer startds make the slots that fit and carry on.
    pool.configure(FAULTY, "NUM_SLOTS_TYPE_1 = 64\nSLOT_CONFIG_FAILURE_MODE = ABORT")
    pool.sh(FAULTY, "condor_restart -daemon startd")
    return Fault(work=job_on(pool), person={"its last ERROR": lambda: pool.configure(FAULTY, "")})


@trial("crash_loop:signal", config={FAULTY: LONG_BACKOFF})
def startd_crashes(pool: Pool) -> Fault:
    """Something kills the startd soon after every start."""
    stop = pool.repeat(2, lambda: pool.signal(FAULTY, "condor_startd", "KILL"))
    return Fault(work=job_on(pool), person={"End what kills it": stop})


def _after_some_cycles(pool: Pool) -> None:
    pool.until(lambda: pool.lines(CM, "NegotiatorLog", "Finished Negotiation") > 4, "some cycles")


@trial("negotiator_stalled:stopped")
def negotiator_off(pool: Pool) -> Fault:
    """The negotiator is switched off."""
    _after_some_cycles(pool)
    pool.sh(CM, "condor_off -daemon negotiator")
    return Fault(work=job_on(pool))


@trial("negotiator_stalled:unresponsive")
def negotiator_frozen(pool: Pool) -> Fault:
    """The negotiator is stopped."""
    _after_some_cycles(pool)
    pool.signal(CM, "condor_negotiator", "STOP")
    return Fault(work=job_on(pool))


@trial("collector_down:stopped", settings=_SOON, stops_pool=True, limit=60)
def collector_off(pool: Pool) -> Fault:
    """The collector is switched off."""
    _after_some_cycles(pool)
    pool.sh(CM, "condor_off -daemon collector")
    return Fault(work=job_on(pool))


@trial(
    "collector_down:unresponsive",
    config={CM: "QUERY_TIMEOUT = 5"},
    settings=_SOON,
    stops_pool=True,
    limit=60,
)
def collector_frozen(pool: Pool) -> Fault:
    """The collector is stopped, and its port still takes connections."""
    _after_some_cycles(pool)
    # The schedd too will wait for the collector, and take no new job.
    jobs = pool.submit("alice", 2, requirements=f"time() > {int(time.time()) + 20}")
    pool.signal(CM, "condor_collector", "STOP")
    return Fault(work=lambda: jobs)


@trial("collector_down:host_unreachable", settings=_SOON, stops_pool=True, limit=75)
def central_manager_dead(pool: Pool) -> Fault:
    """The central manager loses power."""
    _after_some_cycles(pool)
    pool.power_off(CM)
    return Fault(work=job_on(pool), person={"Power the host on": lambda: pool.power_on(CM)})


def _waiting_schedd(pool: Pool) -> None:
    """The negotiator calls only a schedd that has idle jobs."""
    pool.submit("bob", 5, ap=OTHER_AP, requirements="Memory > 99999")
    time.sleep(12)


@trial("schedd_unreachable:connection_blocked", config=_IMPATIENT)
def schedd_firewalled(pool: Pool) -> Fault:
    """A firewall on a submit host drops the negotiator's connections."""
    _waiting_schedd(pool)
    pool.block(OTHER_AP, CM)
    return Fault(
        work=job_on(pool, HEALTHY, OTHER_AP), person={"firewall": lambda: pool.unblock(OTHER_AP)}
    )


def _job_behind(pool: Pool) -> Fault:
    jobs = pool.submit("alice", 2, ap=OTHER_AP, requirements=f"time() > {int(time.time()) + 20}")
    _waiting_schedd(pool)
    return Fault(work=lambda: jobs)


@trial("schedd_unreachable:unresponsive", config=_IMPATIENT)
def schedd_frozen(pool: Pool) -> Fault:
    """A schedd with idle jobs is stopped."""
    fault = _job_behind(pool)
    pool.signal(OTHER_AP, "condor_schedd", "STOP")
    return fault


@trial(
    "schedd_unreachable:stopped", config=_IMPATIENT | {OTHER_AP: "MASTER_BACKOFF_CONSTANT = 3000"}
)
def schedd_killed(pool: Pool) -> Fault:
    """A schedd with idle jobs is killed, and its master waits long to start it again."""
    fault = _job_behind(pool)
    pool.signal(OTHER_AP, "condor_schedd", "KILL")
    return fault


@trial("schedd_unreachable:host_unreachable", config=_IMPATIENT, limit=75)
def submit_host_dead(pool: Pool) -> Fault:
    """A submit host with idle jobs loses power."""
    fault = _job_behind(pool)
    pool.power_off(OTHER_AP)
    return replace(fault, person={"Power the host on": lambda: pool.power_on(OTHER_AP)})
