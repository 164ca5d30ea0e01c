"""Machines that the collector refuses."""

import secrets

from scripts.lab.faults._moves import job_on, settled
from scripts.lab.pool import CM, FAULTY, Pool, fqdn
from scripts.lab.trial import Fault, trial

_ALLOWED = {
    CM: "ALLOW_DAEMON = condor@example.org, condor@cm.example.org, condor@ap1.example.org, "
    "condor@ep1.example.org"
}
_TOKEN = "/etc/condor/tokens.d/pool"


def _move_token(pool: Pool) -> None:
    token = pool.sh(CM, "cat /root/*.token")
    pool.machines[FAULTY].write(_TOKEN, token, "600")


@trial("stale_ad:updates_denied")
def startd_denied(pool: Pool) -> Fault:
    """A DENY list names the machine, and another host that must stay denied."""
    settled(pool)
    pool.configure(CM, f"DENY_ADVERTISE_STARTD = condor@old.example.org, condor@{fqdn(FAULTY)}")
    pool.sh(CM, "condor_reconfig")
    return Fault(
        work=job_on(pool),
        is_over=lambda: (
            "old.example.org" in pool.ask(CM, "condor_config_val DENY_ADVERTISE_STARTD")
        ),
    )


@trial("auth_failure:not_authorized", config=_ALLOWED)
def not_in_allow_list(pool: Pool) -> Fault:
    """ALLOW_DAEMON leaves a new machine out, and ALLOW_ADVERTISE_STARTD is unset."""
    return Fault(work=job_on(pool))


@trial("auth_failure:not_authorized", config=_ALLOWED, dumps=False)
def not_in_unseen_list(pool: Pool) -> Fault:
    """ALLOW_DAEMON leaves a new machine out, and poolwatch does not know the configuration."""
    return Fault(work=job_on(pool))


@trial(
    "auth_failure:not_authenticated",
    prepare=lambda pool: pool.give_key(FAULTY, secrets.token_hex(32)),
)
def wrong_key(pool: Pool) -> Fault:
    """The machine's token is signed with a key that is not the pool's."""
    return Fault(work=job_on(pool), person={"in place of its old token": lambda: _move_token(pool)})


def _limit_token(pool: Pool) -> None:
    rights = "-authz READ -authz ADVERTISE_MASTER"
    token = pool.sh(CM, f"condor_token_create -identity condor@{fqdn(FAULTY)} {rights}")
    pool.sh(FAULTY, "rm /etc/condor/passwords.d/POOL")
    pool.machines[FAULTY].write(_TOKEN, token, "600")


@trial("auth_failure:not_authorized", prepare=_limit_token)
def limited_token(pool: Pool) -> Fault:
    """The machine's token does not cover ADVERTISE_STARTD."""
    return Fault(work=job_on(pool), person={"in place of its old token": lambda: _move_token(pool)})


@trial(
    "auth_failure:not_authorized",
    config={
        "*": "SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION = False",
        FAULTY: "ALLOW_DAEMON = condor@example.org, condor@cm.example.org, condor@ep2.example.org\n"
        "MATCH_TIMEOUT = 5",
    },
)
def schedd_not_allowed(pool: Pool) -> Fault:
    """ALLOW_DAEMON on a machine leaves the submit host out, so every claim there is denied."""
    jobs = job_on(pool)()
    return Fault(work=lambda: jobs)
