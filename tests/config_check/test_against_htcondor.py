"""Generated files get the verdict and the values that HTCondor's own parser gives them.

That is the `htcondor` package's. Set CONDOR_CONFIG_VAL to the program of another version to compare
with it instead, and CONFIG_SEEDS for more files.
"""

import json
import os
import re
import subprocess
import sys

import pytest

from poolwatch.config_check import expressions, templates, versions
from poolwatch.config_check.config import Config
from poolwatch.config_check.loader import Loader
from poolwatch.config_check.statements import decode, encoding_slip
from tests.config_check import generated

SEEDS = range(int(os.environ.get("CONFIG_SEEDS", 400)))
NAMES = ("CONDOR_VERSION", *generated.NAMES)
# HTCondor ends the process on a file that it refuses, so each is read in a child.
READER = """
import htcondor2, json, os, sys
names, paths = json.load(sys.stdin)
for path in paths:
    if os.fork() == 0:
        os.environ["CONDOR_CONFIG"] = path
        htcondor2.reload_config()
        print(json.dumps([path, [str(htcondor2.param.get(n, "")) for n in names]]), flush=True)
        os._exit(0)
    os.wait()
"""


def htcondor_reads(paths):
    """The values of NAMES, for each file that it takes."""
    if program := os.environ.get("CONDOR_CONFIG_VAL"):
        return {str(path): found for path in paths if (found := _config_val(program, path))}
    done = subprocess.run(
        [sys.executable, "-c", READER],
        input=json.dumps([NAMES, list(map(str, paths))]).encode(),
        env=os.environ | {"CONDOR_CONFIG": os.devnull},
        capture_output=True,
        check=True,
    )
    return dict(json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"["))


def _config_val(program, path):
    asked = "".join(f"<<$({name})>>" for name in NAMES)
    done = subprocess.run(
        [program, "ASKED"],
        env=os.environ | {"CONDOR_CONFIG": str(path), "_CONDOR_ASKED": asked},
        capture_output=True,
        encoding="utf-8",
    )
    return [] if done.returncode else re.findall(r"(?s)<<(.*?)>>", done.stdout)


def disagreements(contents, folder):
    """Also gives the share of the files that HTCondor takes."""
    paths = [folder / f"{number}.conf" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    theirs = htcondor_reads(paths)
    version = versions.parse(next(iter(theirs.values()))[0])
    found = []
    for path, content in zip(paths, contents, strict=True):
        config = Config(version)
        Loader(config, path.name, path).load(decode(content), 1, encoding_slip(content))
        config.partial = False
        refusals = [fault for fault in config.faults if fault.kind == "refused"]
        if bool(refusals) == (str(path) in theirs):
            found.append((content, refusals))
        elif not refusals:
            for name, value in zip(NAMES[1:], theirs[str(path)][1:], strict=True):
                ours = config.get(name)
                if ours.exact and ours.text.split() != value.split():
                    found.append((content, name, ours.text, value))
    return found, len(theirs) / len(paths)


def test_generated_files(tmp_path):
    found, taken = disagreements([generated.configuration(seed) for seed in SEEDS], tmp_path)
    assert not found
    assert 0.3 < taken < 0.7


def test_every_template(tmp_path):
    contents = [
        f"use {category} : {name}{arguments}\n".encode()
        for category, known in templates.KNOWN.items()
        for name in known
        for arguments in ("", "(A)", "(A, 1)", "(A, 1, b)", "(A, 1, b, c)", "(A, 1, b, c, d)")
        if category != "UPGRADE" and (name in ("MONITOR", "WANT_HOLD_IF") or len(arguments) < 10)
    ]
    assert not disagreements(contents, tmp_path)[0]


def test_the_limits_of_nesting(tmp_path):
    for number in range(22):
        (tmp_path / f"in{number}").write_text(f"include : {tmp_path}/in{number + 1}\n")
    (tmp_path / "in22").write_text("ONE = 1\n")
    contents = [f"include : {tmp_path}/in{first}\n".encode() for first in range(8)]
    contents += [b"if true\n" * depth + b"endif\n" * depth for depth in (62, 63, 64)]
    found, taken = disagreements(contents, tmp_path)
    assert not found
    assert 0 < taken < 1


@pytest.mark.parametrize("seed", range(0, 2000, 500))
def test_a_slip_that_is_found_without_the_parser_is_one(seed):
    texts = [generated.expression(seed + number) for number in range(500)]
    slipped = [text for text in texts if expressions.slip(text)]
    assert [text for text in slipped if not expressions.fault(text)] == []
    assert len(slipped) > 100
