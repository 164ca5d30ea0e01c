"""Why a large queue waits, from its ads and the slots', beside HTCondor's own parser."""

import json
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from benchmarks.bench import Bench
from benchmarks.checks import WrongFindings
from benchmarks.measure import POOLWATCH, Figure, Usage, at_most, on_one_core, run
from benchmarks.snapshots import Group, write_jobs, write_slots

_GROUPS, _ENOUGH = 200, 5
# It takes no JSON list, so each ad is cut out for it.
_PARSER = """
import pathlib, sys, classad2, msgspec
ads = 0
for path in pathlib.Path(sys.argv[1]).iterdir():
    for text in msgspec.json.decode(path.read_bytes(), type=list[msgspec.Raw]):
        ads += bool(classad2.parseNext(str(text, "utf-8"), classad2.ParserType.JSON))
assert ads == int(sys.argv[2]), ads
"""
_JUDGE = """
import pathlib, sys
from poolwatch.ads.snapshots import read_snapshots
found = read_snapshots([(path.name, path) for path in pathlib.Path(sys.argv[1]).iterdir()])
assert sum(hasattr(event, "verdict") for event in found.events) == int(sys.argv[2])
"""


def measure(bench: Bench) -> list[Figure]:
    jobs, slots = bench.size(100_000, 1000), bench.size(50_000, 500)
    folder, report = bench.folder(), bench.folder() / "report.json"
    write_slots(folder / "condor_status.json", slots)
    groups = write_jobs(folder, jobs, _GROUPS)
    with on_one_core(), ThreadPoolExecutor(2) as beside:
        parsing = beside.submit(run, sys.executable, "-c", _PARSER, folder, jobs + slots)
        judging = beside.submit(run, sys.executable, "-c", _JUDGE, folder, jobs)
        whole = run(POOLWATCH, "analyze", folder, "--format=json", output=report)
    shutil.rmtree(folder)
    check_verdicts(json.loads(report.read_text()), groups)
    what = f"Reading and judging the ads of {jobs:,} idle jobs and {slots:,} slots"
    return [
        _compared(what, judging.result(), parsing.result()),
        _compared("The whole of `analyze` on those ads", whole, parsing.result()),
    ]


def _compared(what: str, ours: Usage, parser: Usage) -> Figure:
    used, theirs = ours.cpu_seconds, parser.cpu_seconds
    detail = f"{used:.1f} and {theirs:.1f} CPU-s; {ours.megabytes:,.0f} MB"
    ratio = at_most(f"{what}, against `classad2`'s parser", used / theirs, 1.5, " times", detail)
    return replace(
        ratio, target=f"{ratio.target}, or {_ENOUGH} CPU-s", met=ratio.met or used <= _ENOUGH
    )


def check_verdicts(report: dict[str, Any], groups: list[Group]) -> None:
    """A report joins the groups that wait for one reason, and names a few jobs of each."""
    causes = {(group.schedd, str(group.cluster)): group.cause for group in groups}
    found, wanted = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for group in groups:
        wanted[group.schedd, group.cause] += group.jobs
    for told in report["waiting"]:
        found[told["schedd"], told["cause"]] += told["count"]
        for job in told["jobs"]:
            if told["cause"] != (cause := causes[told["schedd"], job.partition(".")[0]]):
                raise WrongFindings(f"job {job} has {told['cause']}, and should have {cause}")
    if found != wanted:
        raise WrongFindings(f"these verdicts are missing: {wanted - found}")
    if report["findings"]:
        raise WrongFindings(f"ads alone gave a finding of {report['findings'][0]['detector']}")
