from poolwatch_key_examples.broken_runtime import BrokenRuntime
from poolwatch_key_examples.failing_origin import FailingOrigin
from poolwatch_key_examples.memory_waste import MemoryWaste
from poolwatch_key_examples.short_jobs import ShortJobs

from poolwatch.sdk import Resources, Usage
from poolwatch.sdk.testing import Replay


def found(pool, key):
    return {f.subject[key]: (f.count, f.state) for f in pool.findings}


def test_memory_waste():
    pool = Replay(MemoryWaste)
    owners = ("ada", 8192, 400), ("bo", 8192, 900), ("cy", 128, 4), ("di", 8192, None)
    for cluster, (owner, asked, used) in enumerate(owners, 1):
        usage = Usage(requested=Resources(memory=asked), used=Resources(memory=used))
        for proc in range(20):
            pool.run(f"{cluster}.{proc}", owner=owner, usage=usage, minutes=1)
    assert [f.summary for f in pool.findings] == ["20 jobs of ada asked for 8,192 MB and used 400."]
    pool.advance(hours=12)
    assert found(pool, "owner") == {"ada": (20, "resolved")}
    pool.check_contract()


def test_short_jobs():
    pool = Replay(ShortJobs)
    owners = ("ada", 55, 2), ("bo", 49, 2), ("cy", 50, 10)
    for cluster, (owner, jobs, seconds) in enumerate(owners):
        for proc in range(jobs):
            pool.run(f"{cluster + 1}.{proc}", owner=owner, seconds=seconds)
    assert found(pool, "owner") == {"ada": (55, "open")}
    assert pool.metrics == {'short_jobs_seen{owner="ada"}': 55, 'short_jobs_seen{owner="bo"}': 49}
    pool.check_contract()


def container(pool, job, owner, machine, error=""):
    pool.start(job, machine, owner)
    pool.line("starter", f"Starting a VANILLA universe job with ID: {job}", machine)
    pool.line("starter", f"singularity test returns {65280 if error else 0}", machine)
    if error:
        pool.line("starter", f"     singularity output was FATAL:   {error}", machine)
    pool.advance(minutes=1)


def test_broken_runtime():
    pool = Replay(BrokenRuntime)
    for n, owner in enumerate(["ada", "bo", "ada", "bo"]):
        container(pool, f"1.{n}", owner, "broken", "while creating user namespace: no space left")
        container(pool, f"2.{n}", "cy", "one-owner", "container creation failed: bad superblock")
        container(pool, f"3.{n}", owner, "no-image", "could not open image /home/x.sif")
        container(pool, f"4.{n}", owner, "works-between", "container creation failed")
        container(pool, f"5.{n}", "di", "works-between")
    assert found(pool, "machine") == {"broken": (4, "open")}
    container(pool, "6.0", "ada", "broken")
    assert found(pool, "machine") == {"broken": (4, "resolved")}
    pool.check_contract()


def test_failing_origin():
    pool = Replay(FailingOrigin)
    origins = (
        ("east.example.org", 10, "Couldn't connect to server"),
        ("west.example.org", 9, "The requested URL returned error: 503"),
        ("fine.example.org", 10, "The requested URL returned error: 404"),
    )
    for cluster, (origin, jobs, error) in enumerate(origins, 1):
        for proc in range(jobs):
            reason = (
                "Transfer input files failure at execution point slot1@ep1.example.org using "
                f"protocol https. Details: {error} ( URL file = https://{origin}:8443/{proc}.dat )"
            )
            pool.hold(f"{cluster}.{proc}", reason, 13)
    assert found(pool, "origin") == {"east.example.org": (10, "open")}
    pool.check_contract()
