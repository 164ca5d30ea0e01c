"""Damaged text and ads give a report or a plain error. FUZZ_SEEDS makes the run longer."""

import html
import json
import os
from contextlib import suppress
from email.message import EmailMessage
from pathlib import Path
from random import Random

import classad2
import pytest

from poolwatch.model.errors import UserError
from tests.limits.test_refusals import JOB, SLOTS, expression
from tests.logs.test_properties import damaged
from tests.support import engine

SEEDS = range(int(os.environ.get("FUZZ_SEEDS", 60)))
PASTED = [
    file.read_text() for file in sorted((Path(__file__).parents[1] / "data/pasted").iterdir())
]
ODD_VALUES = [
    None, True, -1, 0, 2**63, 1e308, "", "\ud800", "a#b@c", [], [[1]], {}, {"a": {}},
    *map(expression, ["", "(", '"', "1/0", "Requirements", "eval(Rank)", "a ? b : c", "'"]),
]  # fmt: skip
JOB_NAMES = [
    *JOB, "Owner", "GlobalJobId", "QDate", "EnteredCurrentStatus", "RequestCpus", "HoldReason",
    "HoldReasonCode", "JobCurrentStartDate", "NumJobStarts", "ExitCode", "RemoteHost", "ServerTime",
    "RemoteWallClockTime", "LastRejMatchReason", "LastRejMatchTime", "CompletionDate",
]  # fmt: skip
SLOT_NAMES = [
    "Name", "Machine", "State", "Activity", "Cpus", "Memory", "Start", "Requirements",
    "PartitionableSlot", "TotalSlotCpus", "LastHeardFrom", "WithinResourceLimits",
]  # fmt: skip


def as_mail(text, chance):
    message = EmailMessage()
    message["From"] = "someone@example.org"
    message.set_content(text, cte=chance.choice(["8bit", "base64", "quoted-printable"]))
    message.add_attachment(text.encode(), "text", "plain", filename="StartLog")
    message.set_boundary("part")
    return message.as_bytes()


def pasted(chance):
    text = "\n".join(chance.sample(PASTED, 2))
    page = f"<html><body><pre>{html.escape(text)}</pre>"
    whole = chance.choice([text.encode(), text.encode(), page.encode(), as_mail(text, chance)])
    return {"text": damaged(whole, chance, chance.randrange(30))}


def ads(chance):
    def odd(ad, names):
        return ad | {name: chance.choice(ODD_VALUES) for name in chance.sample(names, 3)}

    job = JOB | {"Requirements": expression("TARGET.Cpus > 2"), "JobStatus": chance.randint(1, 5)}
    slots = [odd(slot, SLOT_NAMES) for slot in json.loads(SLOTS) * 2]
    ad = classad2.ClassAd(job | {"Requirements": classad2.ExprTree("Cpus > size({1, [a = 2]})")})
    queue = chance.choice([json.dumps([odd(job, JOB_NAMES), job])] * 3 + [ad.printOld()])
    return {
        "slots": json.dumps(slots).encode(),
        "queue": damaged(queue.encode(), chance, chance.choice((0, 0, 2))),
    }


def reported(folder, files, plugins):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    with suppress(UserError):
        return bool(engine.analyze(folder, using=plugins).headline)
    return False


@pytest.mark.parametrize("make", [pasted, ads])
def test_seeded_damage(make, tmp_path):
    plugins = engine.plugins()
    reports = sum(reported(tmp_path, make(Random(seed)), plugins) for seed in SEEDS)
    assert reports > len(SEEDS) / 2
