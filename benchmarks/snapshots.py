"""The busy recording's ads, multiplied to a pool of any size in which each job's verdict is known.

Each ad keeps all its attributes. Those that differ between the recorded machines differ here too.
"""

import gzip
import json
import random
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count, islice
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.generator import host_names
from benchmarks.steps import DATA

Ad = dict[str, Any]
_SCHEDDS, _OWNERS = 10, 50
_READINGS = ("Time", "Entered", "Monitor", "Update", "Expected", "Load", "Duty", "Requests", "Idle")
_PLAIN = (
    '(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk) && '
    "(TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus) && (TARGET.HasFileTransfer)"
)
_RESERVED = '/Expr(TARGET.Owner == "alice" || KeyboardIdle > 10 * 24 * 3600)/'
# The cause, the job's own clause, and what it asks for beyond a little memory and disk.
_KINDS: list[tuple[str, str, dict[str, int]]] = [
    ("would_match", "", {}),
    ("job_requirements", "", {"RequestMemory": 65_536}),
    ("start_refuses", '(TARGET.Department == "physics") && ', {}),
    ("job_requirements", "", {"RequestDisk": 10**9}),
    ("slots_busy", '(TARGET.Department == "biology") && ', {}),
    ("fragmented", "", {"RequestCpus": 7}),
    ("job_requirements", '(TARGET.Machine == "retired.example.org") && ', {}),
]


@dataclass(frozen=True)
class Group:
    schedd: str
    cluster: int
    jobs: int
    cause: str


def write_slots(path: Path, slots: int) -> None:
    chance = random.Random(1)
    ads = (ad for number in count() for ad in _machine(number, chance))
    _write(path, islice(ads, slots))


def write_jobs(folder: Path, jobs: int, groups: int) -> list[Group]:
    """A file for each schedd."""
    made = [
        Group(
            schedd=str(host_names(number % _SCHEDDS, 0)["submit"]),
            cluster=1000 + number,
            jobs=len(range(number, jobs, groups)),
            cause=_KINDS[number % len(_KINDS)][0],
        )
        for number in range(groups)
    ]
    for schedd in {group.schedd for group in made}:
        own = [(number, group) for number, group in enumerate(made) if group.schedd == schedd]
        _write(folder / f"condor_q.{schedd}.json", (ad for each in own for ad in _jobs(*each)))
    return made


def _machine(number: int, chance: random.Random) -> Iterator[Ad]:
    """Of ten machines, one has a START that keeps these jobs out, and one has only busy slots."""
    recorded = _recorded("condor_status")
    department = {1: "physics", 2: "biology"}.get(number % 10, "shared")
    name = "ep1.example.org" if department != "shared" else f"ep{number % 3 + 1}.example.org"
    ads = [ad for ad in recorded if ad["Machine"] == name]
    address, new = ads[0]["MyAddress"][1:].partition(":")[0], host_names(0, number)
    text = msgspec.json.encode(ads).decode()
    text = text.replace(name, str(new["execute"])).replace(address, str(new["execute_address"]))
    less_disk = chance.randrange(10**6)
    for ad in msgspec.json.decode(text):
        if department == "biology" and ad["State"] != "Claimed":
            continue
        for key in filter(_readings().__contains__, ad):
            ad[key] = abs(ad[key] - type(ad[key])(chance.random() * min(ad[key], 300)))
        for key in "Disk", "TotalSlotDisk":
            ad[key] += less_disk // 100 if ad.get("DynamicSlot") else -less_disk
        yield ad | {
            "Department": department,
            "Start": _RESERVED if department == "physics" else True,
            "TotalDisk": ad["TotalDisk"] - less_disk,
        }


def _jobs(number: int, group: Group) -> Iterator[Ad]:
    recorded = _recorded("condor_q.ap2.example.org")[-1]
    _, clause, more = _KINDS[number % len(_KINDS)]
    owner, submitted = f"user{number % _OWNERS}", recorded["QDate"] - 60 * number
    shared: Ad = recorded | {
        "AutoClusterId": number,
        "ClusterId": group.cluster,
        "Iwd": f"/home/{owner}/run{number}",
        "Owner": owner,
        "RequestDisk": 1024 * (1 + number),
        "RequestMemory": 128 + number,
        "Requirements": f"/Expr({clause}{_PLAIN})/",
        "TotalSubmitProcs": group.jobs,
        "User": f"{owner}@example.org",
        "UserLog": f"/home/{owner}/run{number}/jobs.log",
    }
    shared |= {name: shared[name] + amount for name, amount in more.items()}
    for proc in range(group.jobs):
        queued = submitted - (group.jobs - proc) // 100
        yield shared | {
            "Args": f"--part {proc}",
            "EnteredCurrentStatus": queued,
            "Err": f"err.{proc}",
            "GlobalJobId": f"{group.schedd}#{group.cluster}.{proc}#{queued}",
            "Out": f"out.{proc}",
            "ProcId": proc,
            "QDate": queued,
        }


@cache
def _readings() -> frozenset[str]:
    """The clocks, loads and counts that differ between the recorded slots."""
    ads = _recorded("condor_status")
    return frozenset(
        key
        for ad in ads
        for key, value in ad.items()
        if type(value) in (int, float)
        and value != ads[0].get(key)
        and any(word in key for word in _READINGS)
    )


@cache
def _recorded(name: str) -> list[Ad]:
    with tarfile.open(DATA / "busy.tar.xz") as archive:
        member = next(m for m in archive if m.name == f"busy/snapshots/{name}.json.gz")
        stream = archive.extractfile(member)
        assert stream
        ads: list[Ad] = json.loads(gzip.decompress(stream.read()))
        return ads


def _write(path: Path, ads: Iterator[Ad]) -> None:
    """As HTCondor's tools print them."""
    with path.open("wb") as stream:
        for number, ad in enumerate(ads):
            text = msgspec.json.format(msgspec.json.encode(ad))
            text = text.replace(b'"/Expr(', b'"\\/Expr(').replace(b')/"', b')\\/"')
            stream.write(b"%s\n%s\n" % (b"," if number else b"[", text))
        stream.write(b"]\n")
