"""What makes many ads quick to judge must not change a verdict."""

import json

import msgspec
import pytest

from benchmarks import snapshots
from benchmarks.checks import WrongFindings
from benchmarks.rows.ads import check_verdicts
from poolwatch.ads import minimums
from poolwatch.ads.pool import Pool, members, passing
from poolwatch.ads.table import AdTable, Reach
from tests.ads.builders import NOW, expr, job, printed, slot
from tests.support import engine

DISKS = [number * 37 % 100 + number % 2 / 2 for number in range(100)]


@pytest.mark.parametrize(
    "odd", [{}, {"Disk": None}, {"Disk": "lots"}, {"Disk": expr("TARGET.RequestDisk")}]
)
@pytest.mark.parametrize(
    ("side", "clause", "request_", "bisects"),
    [
        ("job", "TARGET.Disk >= RequestDisk", 40, True),
        ("job", "TARGET.Disk > 40", 0, True),
        ("job", "TARGET.Disk >= RequestDisk", expr("DiskUsage * 2"), True),
        ("job", "TARGET.Disk >= RequestDisk", "much", True),
        ("slot", "TARGET.RequestDisk <= MY.Disk", 40, True),
        ("job", "TARGET.Disk <= RequestDisk", 40, False),
        ("job", "TARGET.Disk >= RequestDisk", expr("TARGET.DiskUsage"), False),
        ("job", "TARGET.Disk >= RequestDisk", expr("SlotID"), False),
        ("slot", "MY.Disk >= DiskUsage", 40, False),
    ],
)
def test_a_minimum_holds_on_the_same_slots(odd, side, clause, request_, bisects):
    ads = [slot(number=n, Disk=disk, DiskUsage=n * 7 % 90) for n, disk in enumerate(DISKS)]
    ads[3] |= odd
    del ads[5]["Disk"]
    queue = [job(RequestDisk=request_, DiskUsage=30)]
    tables = [AdTable("ads", printed(some).encode()) for some in (ads, queue)]
    rows, [asking] = (list(table.rows(table.attributes)) for table in tables)
    pool = Pool(rows, Reach(tables), NOW)
    test = pool.test(side, clause, asking)
    assert bool(minimums.resource_of(clause, side == "job", asking)) == bisects
    assert test.complete == (bisects and not odd)
    one_by_one = [index for index in range(len(ads)) if test.holds(index)]
    assert list(members(passing([test], pool.every))) == one_by_one


@pytest.mark.parametrize(
    "laid_out",
    [
        printed,
        json.dumps,
        lambda ads: printed(ads).replace("\n  ", "\n"),
        lambda ads: printed(ads).replace("\n  ", "\n").replace("\n    ", "\n  "),
        lambda ads: printed(ads).replace("\n  ", "\n").replace('1,\n  "B"', '1, "B"'),
    ],
)
def test_any_layout_gives_the_same_attributes(laid_out):
    ads = [
        {"A": 1, "B": 'x,\n  "C": 2', "Nested": {"A": 2, "B": 3, "C": [expr("D"), "E"]}},
        {"a": 1, 'Odd": name': 5},
    ]
    table = AdTable("ads", laid_out(ads).encode())
    rows = table.rows(table.attributes)
    read = [{name: json.loads(raw) for name, raw in row.items()} for row in rows]
    assert read == [{name.lower(): value for name, value in ad.items()} for ad in ads]
    assert set(table.expressions) == {"nested"}


def test_the_benchmark_s_groups_get_their_known_verdicts(tmp_path):
    snapshots.write_slots(tmp_path / "slots.json", 120)
    groups = snapshots.write_jobs(tmp_path, jobs=30, groups=14)
    report = msgspec.to_builtins(engine.analyze(tmp_path))
    check_verdicts(report, groups)
    with pytest.raises(WrongFindings):
        check_verdicts(report | {"waiting": report["waiting"][1:]}, groups)
