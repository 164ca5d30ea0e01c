"""Steps do no harm, and fit the pool. Whether they work is shown by the remedy run."""

import subprocess

import classad2
import pytest

from poolwatch.config_check.reader import knobs_in
from poolwatch.model.steps import UnsafeText
from poolwatch.sdk import Case
from scripts.lab import results
from scripts.lab.faults import TRIALS
from tests.support import engine
from tests.support.logs import AP, CM

REMEDIES = {
    (name, cause): remedy
    for name, found in engine.plugins().detectors.items()
    for cause, remedy in found.detector.remedies.items()
}
EP = "node7.pool.test"
REFUSED = {
    "host": CM,
    "daemon": "COLLECTOR",
    "identity": f"condor@{EP}",
    "address": "192.0.2.7",
    "levels": "ADVERTISE_STARTD",
}
ENTRY = f"condor@{EP}/192.0.2.7"


def steps_for(finding, text=None, machine=EP, **details):
    """With `text`, that is the configuration of every host."""
    knobs = {} if text is None else dict.fromkeys((CM, AP, EP), knobs_in(text.encode(), "config"))
    case = Case(
        cause=finding[1],
        subject={"job": "7.0", "schedd": AP, "machine": machine},
        machines=(machine,),
        details=REFUSED | details,
        collector=CM,
        negotiator=CM,
        configuration=knobs,
    )
    return list(REMEDIES[finding](case))


def applied(text, steps):
    return "\n".join([text, *(step.config for step in steps)])


def after(finding, text, known=True, **details):
    steps = steps_for(finding, text if known else None, **details)
    return knobs_in(applied(text, steps).encode(), "config")


def test_every_command_is_shell_and_every_remedy_ends_with_a_check():
    commands = []
    for finding in REMEDIES:
        steps = steps_for(finding, knob="PREEMPT", codes="34 47")
        assert "It worked if" in steps[-1].why + steps[-1].manual, finding
        commands += [step.command for step in steps]
    subprocess.run(["sh", "-n"], input="\n".join(commands), text=True, check=True)
    assert not [command for command in commands if "condor_restart" in command]


@pytest.mark.parametrize("name", ['a.b"||true||"', "a.b'$(echo x)'", "a.b\nSTART=True", "-all.b"])
def test_a_strange_name_never_becomes_part_of_a_step(name):
    for finding in REMEDIES:
        try:
            steps = steps_for(finding, machine=name, identity=f"x@{name}\t")
        except UnsafeText:
            continue
        assert not [step for step in steps if name in step.command + step.config], finding


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("ALLOW_DAEMON = a@b", f"a@b, {ENTRY}"),
        ("ALLOW_DAEMON = a@b\nALLOW_ADVERTISE_STARTD = c@d", f"c@d, {ENTRY}"),
    ],
)
def test_letting_one_in_locks_nobody_out_and_lets_nobody_else_in(text, wanted, known):
    knobs = after(("auth_failure", "not_authorized"), text, known)
    assert knobs.get("ALLOW_ADVERTISE_STARTD") == wanted


def test_no_list_is_begun_where_none_is_set():
    steps = steps_for(("auth_failure", "not_authorized"), "ALLOW_WRITE = *")
    assert not any(step.config for step in steps)


@pytest.mark.parametrize(
    "details",
    [
        {"identity": "gsi@unmapped"},
        {"identity": "anonymous@ssl"},
        {"identity": "CONDOR_ANONYMOUS_USER@CONDOR_ANONYMOUS_USER"},
        {"identity": "unauthenticated user"},
        {"levels": "ADMINISTRATOR"},
        {"limited_token": "yes"},
        {"denied": "yes"},
    ],
)
def test_no_list_is_widened_for(details):
    steps = steps_for(("auth_failure", "not_authorized"), **details)
    assert steps and not any(step.config for step in steps)


@pytest.mark.parametrize(
    ("denied", "left"),
    [(f"x@y, */{EP} 192.0.2.7", "x@y"), ("*.pool.test", "*.pool.test"), ("*/*", "*/*")],
)
def test_only_an_entry_for_that_host_alone_leaves_a_deny_list(denied, left):
    knobs = after(("stale_ad", "updates_denied"), f"ALLOW_DAEMON = *\nDENY_DAEMON = {denied}")
    assert (knobs["DENY_DAEMON"], knobs.get("ALLOW_ADVERTISE_STARTD")) == (left, None)


@pytest.mark.parametrize(
    ("finding", "text"),
    [
        (("auth_failure", "not_authorized"), "ALLOW_DAEMON = a@b"),
        (("stale_ad", "updates_lost"), "UPDATE_COLLECTOR_WITH_TCP = false"),
        (("stale_ad", "lifetime_too_short"), "CLASSAD_LIFETIME = 60\nUPDATE_INTERVAL = 100"),
        (("eviction_loop", "machine_rank"), "RANK = 1"),
        (("eviction_loop", "machine_rank"), "NEGOTIATOR.NEGOTIATOR_PRE_JOB_RANK = 0"),
        (("eviction_loop", "user_priority"), "PREEMPTION_REQUIREMENTS = True"),
        (("eviction_loop", "drain"), "MAXJOBRETIREMENTTIME = 60 * 60"),
        (("policy_error", "rank_not_a_number"), 'RANK = AccountingGroup == "a"'),
        (("policy_error", "not_a_boolean"), "PREEMPT = TARGET.X"),
    ],
)
def test_what_the_pool_has_is_not_advised_again(finding, text):
    steps = steps_for(finding, text, knob="PREEMPT")
    assert any(step.config for step in steps)
    assert not any(step.config for step in steps_for(finding, applied(text, steps), knob="PREEMPT"))


def test_tcp_is_not_advised_where_it_is_the_default():
    assert not any(step.config for step in steps_for(("stale_ad", "updates_lost"), "RANK = 1"))


def test_a_longer_lifetime_is_never_shortened():
    knobs = after(("stale_ad", "lifetime_too_short"), "CLASSAD_LIFETIME = 5000", known=False)
    assert classad2.ExprTree(knobs["CLASSAD_LIFETIME"]).eval() == 5000


def test_free_slots_go_first_and_rank_stays():
    text = "RANK = 1000\nNEGOTIATOR_PRE_JOB_RANK = 10000000 * Rank - Memory"
    knobs = after(("eviction_loop", "machine_rank"), text)
    slots = (
        "Rank = 1000; Memory = 1; RemoteOwner = 1",
        "Rank = 0; Memory = 9",
        "Rank = 0; Memory = 8",
    )
    busy, large, small = (
        classad2.ClassAd(f"[{slot}; X = {knobs['NEGOTIATOR_PRE_JOB_RANK']}]").eval("X")
        for slot in slots
    )
    assert busy < large < small and knobs["RANK"] == "1000"


def test_rank_reads_the_new_job_and_keeps_its_strings():
    rank = '(AccountingGroup == "AcctGroup") + (TARGET.Dept == "x") + (MY.AcctGroup =?= "y")'
    assert after(("policy_error", "rank_not_a_number"), f"RANK = {rank}")["RANK"] == (
        '((TARGET.AccountingGroup ?: "") == "AcctGroup") + ((TARGET.Dept ?: "") == "x")'
        ' + (MY.AcctGroup =?= "y")'
    )


def test_what_is_claimed_as_proved_is_a_trial_of_a_remedy():
    assert {(t.detector, t.cause) for t in TRIALS.values()} <= REMEDIES.keys()
    for result in results.load():
        trial = TRIALS[result.trial]
        assert (trial.detector, trial.cause) == (result.detector, result.cause)
