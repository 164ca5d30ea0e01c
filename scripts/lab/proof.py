"""Provokes a fault, and makes one check first without the finding's steps and then with them."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scripts.lab.machines import LabError
from scripts.lab.pool import CM, HEALTHY, STRANGER, Pool, fqdn, on
from scripts.lab.results import Result
from scripts.lab.trial import Fault, Trial
from scripts.lab.watcher import watching

_TIME_TO_FIND, _TIME_TO_READ_CONFIGURATION = 240, 5
# A failed reconnect logs the whole claim id: <ADDRESS>#N#N#[OPTIONS]KEY
_CLAIM_KEY = re.compile(rb"(#\[[^]]*\]|#\d+#\d+#)[0-9a-f]{16,}")
_NOT_RECORDED = (".", "ProcLog", "XferStatsLog", "startd_history", "transfer_history", "core")


@contextmanager
def provoked(trial: Trial, image: Path, folder: Path) -> Iterator[tuple[Pool, Fault, Any]]:
    """The pool, its fault and the finding, once poolwatch has that."""
    pool = Pool(image, folder, trial.config)
    try:
        pool.boot()
        trial.prepare(pool)
        pool.start()
        pool.repeat(25, lambda: pool.submit("carol", 4, requirements=on(HEALTHY)))
        fault = trial.provoke(pool)
        if trial.dumps:
            pool.dump_configuration()
        with watching(pool, trial) as watcher:

            def found() -> list[dict[str, Any]]:
                time.sleep(2)
                (folder / "findings.json").write_text(json.dumps(shown := watcher.findings()))
                return [
                    f for f in shown if (f["detector"], f["cause"]) == (trial.detector, trial.cause)
                ]

            pool.until(found, f"{trial.detector}: {trial.cause}", _TIME_TO_FIND)
            time.sleep(_TIME_TO_READ_CONFIGURATION)
            if not (latest := found()):
                raise LabError("the finding was withdrawn, or changed its cause")
        yield pool, fault, latest[0]
    finally:
        pool.stop()


def prove(trial: Trial, image: Path, folder: Path) -> Result:
    """Raises LabError, with the reason, unless the steps are what mended the fault."""
    with provoked(trial, image, folder) as (pool, fault, finding):
        if not finding["steps"]:
            raise LabError("the finding has no steps")
        if not (without := _check(pool, trial, fault)):
            raise LabError("the check passed without the steps")
        *steps, last = finding["steps"]
        expired = _expiries(pool)
        by_hand = [step for step in steps if _apply(pool, step, fault)]
        if len(by_hand) != len(fault.person):
            raise LabError(f"no manual step says one of {list(fault.person)}")
        applied = time.time()
        if problem := _check(pool, trial, fault):
            raise LabError(f"after the steps, {problem}")
        seconds = round(time.time() - applied)
        _apply(pool, last, fault)
        _check_healthy(pool, applied)
        if _expiries(pool) > expired and not trial.stops_pool:
            raise LabError("a healthy machine left the pool")
        if _can_join(pool, STRANGER) or not _can_join(pool, HEALTHY):
            raise LabError("the pool's key no longer decides who may join")
        return Result(
            trial=trial.name,
            detector=trial.detector,
            cause=trial.cause,
            story=trial.story,
            version=pool.sh(CM, "condor_version").split()[1],
            by_hand=bool(by_hand),
            without=without,
            seconds=seconds,
        )


def record(trial: Trial, image: Path, folder: Path, out: Path) -> None:
    """Saves each host's logs and configuration, as they are when the fault has been found."""
    with provoked(trial, image, folder) as (pool, _, _):
        for path in pool.logs.glob("*/*"):
            if path.is_file() and not path.name.startswith(_NOT_RECORDED):
                (copy := out / path.relative_to(pool.logs)).parent.mkdir(
                    parents=True, exist_ok=True
                )
                copy.write_bytes(_CLAIM_KEY.sub(rb"\1" + b"deadbeef" * 4, path.read_bytes()))


def _apply(pool: Pool, step: dict[str, str], fault: Fault) -> bool:
    """Does the step as it is written. True if it took a person."""
    if "manual" in step:
        acts = [act for words, act in fault.person.items() if words in step["manual"]]
        for act in acts:
            act()
        return bool(acts)
    machine = next((m for m in pool.machines.values() if m.fqdn == step["host"]), None)
    if machine is None:
        raise LabError(f"a step is for {step['host']}, which is no host of the pool")
    if "config" in step:
        machine.sh("cat >> /etc/condor/config.d/99-remedy.config", stdin=step["config"] + "\n")
        return False
    pool.until(fault.is_up, step["host"])
    # A job's own policy may have released it already.
    output = machine.sh(step["command"], check=not step["command"].startswith("condor_release"))
    with (pool.folder / "steps.log").open("a") as log:
        print(f"{step['host']}# {step['command']}\n{output}", file=log)
    return False


def _check(pool: Pool, trial: Trial, fault: Fault) -> str:
    """Empty if the fault stops and the work completes in time, or else what was still wrong."""
    began = calm_since = time.monotonic()
    work, seen = fault.work(), fault.symptoms()
    while True:
        time.sleep(2)
        if (count := fault.symptoms()) != seen:
            seen, calm_since = count, time.monotonic()
        if time.monotonic() - calm_since < trial.calm:
            problem = "the fault went on"
        elif not all(job.succeeded for job in work):
            problem = "the work did not complete"
        elif not fault.is_over():
            problem = "the fault went on"
        else:
            return ""
        if time.monotonic() - began > trial.limit:
            return problem


def _check_healthy(pool: Pool, since: float) -> None:
    (job,) = pool.submit("carol", 1, requirements=on(HEALTHY))
    pool.until(lambda: job.succeeded, "a job on the healthy machine")
    pool.until(lambda: pool.advertises(HEALTHY, since + 2), "an update from the healthy machine")


def _expiries(pool: Pool) -> int:
    log = (pool.machines[CM].logs / "CollectorLog").read_text()
    return len(re.findall(rf"Removing stale ad.*{fqdn(HEALTHY)}", log))


def _can_join(pool: Pool, host: str) -> bool:
    """Whether the collector takes a slot's ad from the host, with its token or with none."""
    name, address = f"probe@{fqdn(host)}", pool.machines[host].address
    ad = f'MyType = "Machine"\nName = "{name}"\nMyAddress = "<{address}:9618>"\n'
    pool.machines[host].write("/root/probe.ad", ad)
    advertise = "condor_advertise UPDATE_STARTD_AD /root/probe.ad"
    pool.ask(host, advertise)
    if host == STRANGER:
        pool.ask(host, f"env _CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS=ANONYMOUS {advertise}")
    time.sleep(2)
    return name in pool.sh(CM, "condor_status -af Name").split()
