import json
import os
import subprocess
import sys

import pytest

from poolwatch.config_check.reader import is_config, read_knobs
from poolwatch.model.errors import UserError
from scripts.devtools import pools

TRICKY = r"""
# A comment does not continue \
First = 1
[section]
LIST = a, \
# left out, \
    b,\
    c
first = $(FIRST)2
LATE = $(LATER) $(Missing:fall $(First)) $(FIRST:unused)
LATER = known
START = $(START) && Extra
BLOCK @=end
  one
  # a comment
  two
@end
POINTER = LATER
INDIRECT = $($(POINTER))
if defined LATER
  if false
    BRANCH = inner
  elif ! $(FIRST)
    BRANCH = negated
  else
    BRANCH = right
  endif
else
  BRANCH = outer
endif
if version >= 8.2.3
  NEW = yes
endif
EMPTY =
FILLED = $(EMPTY:default)
use ROLE : Submit, Execute
use POLICY : Always_Run_Jobs
MORE = a
MORE += b
MORE +&&= c
SECONDS = 5 * $(MINUTE)
HASH = a # b
"""


@pytest.fixture
def knobs(tmp_path):
    def knobs(content):
        path = tmp_path / "condor_config"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_knobs(path)

    return knobs


def test_agrees_with_htcondors_own_reader(knobs, tmp_path):
    ours = knobs(TRICKY)
    assert ours["BRANCH"] == "right"
    del ours["IS_OWNER"]
    program = (
        "import htcondor2, json, sys;"
        "print(json.dumps({k: str(htcondor2.param.get(k, '')) for k in sys.argv[1:]}))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program, *ours],
        env=os.environ | {"CONDOR_CONFIG": str(tmp_path / "condor_config")},
    )
    theirs = json.loads(output)
    assert {k: v.lower() for k, v in ours.items()} == {
        k: v.lower().replace("\n", " ") for k, v in theirs.items()
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(knobs, encoding):
    assert knobs(TRICKY.replace("\n", "\r\n").encode(encoding)) == knobs(TRICKY)
    assert is_config("START = True\r\nRANK = 0\r\n".encode(encoding))


def test_what_cannot_be_known_stays_as_written(knobs):
    value = "$ENV(HOME) $INT(X,%d) $(ELSEWHERE) $$(Memory) $RANDOM_CHOICE(a,b)"
    assert knobs(f"X = 1\nMemory = 2\nA = {value}")["A"] == value


def test_macros_that_never_end(knobs):
    assert "$(" in knobs("A = $(B)\nB = $(A)")["A"]
    doubling = "A = x\n" + "A = $(A)$(A)\n" * 60
    chain = "M0 = x\n" + "".join(f"M{n + 1} = $(M{n})$(M{n})\n" for n in range(200))
    assert max(map(len, knobs(doubling + chain).values())) <= 30_000


def test_a_daemons_own_value_wins(knobs):
    found = knobs("STARTD.W = 2\nW = 1\nRANK = $(W)\nSTARTD.RANK = $(RANK) + 5\nSCHEDD.START = no")
    assert found["RANK"] == found["STARTD.RANK"] == "2 + 5"
    assert "START" not in found


def test_a_backslash_in_a_dump_does_not_continue(knobs):
    found = knobs("# Configuration from machine: pc\nA = C:\\condor\\\nB = 1\n # at: <Default>\n")
    assert found == {"A": "C:\\condor\\", "B": "1"}


def test_reading_one_file_follows_no_include(knobs, tmp_path):
    (tmp_path / "other").write_text("B = 1")
    assert knobs("A = 1\ninclude : other") == {"A": "1"}


def test_secrets_are_masked(knobs):
    assert "hunter2" not in knobs("URL = https://bob:hunter2@example.org/")["URL"]


@pytest.mark.parametrize(
    "text",
    [
        'START = TARGET.Token == "hunter2"',
        'START = stringListMember(toLower(TARGET.ProjectKey), "a,hunter2")',
        'START = TARGET.Token == "hunter2',
        'START = Owner == "ada && TARGET.Token == "hunter2"',
        'SITE_SECRET = a hunter2\nSTART = TARGET.Pin == "$(SITE_SECRET)" &&',
        'STARTER_JOB_ENVIRONMENT = "PIN=hunter2"',
    ],
)
def test_advice_and_check_config_mask_the_same_secrets(knobs, check, text):
    assert "[redacted]" in repr(knobs(text))
    assert "hunter2" not in repr((knobs(text), check(f"{text} (\nRANK = 0")))


def test_knobs_about_secrets_stay(knobs):
    found = knobs("SEC_TOKEN_DIRECTORY = /t\nHAS_TOKEN = Token =!= undefined\nSTART = $(HAS_TOKEN)")
    assert (found["SEC_TOKEN_DIRECTORY"], found["START"]) == ("/t", "Token =!= undefined")


def test_a_recorded_dump():
    found = read_knobs(pools.recording("rank-error") / "ep1.example.org/config.dump")
    assert found["RANK"] == '(AccountingGroup == "group_test1.bob") * 20'
    assert found["LOG"] == "/var/log/condor"
    assert "PREEMPT" not in found


def test_a_missing_file(tmp_path):
    with pytest.raises(UserError, match="nothing"):
        read_knobs(tmp_path / "nothing")


def test_sniffing_claims_dumps_and_no_log():
    files = [f for name in pools.names() for host in pools.hosts(name) for f in host.iterdir()]
    claimed = [f for f in files if f.is_file() and is_config(f.read_bytes()[:65536])]
    assert claimed == [f for f in files if f.name == "config.dump"]
    assert claimed


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (b"use ROLE : Execute\n", True),
        (b"# Policy\nSTART = True\nRAN", True),
        (b"", False),
        (b"executable = a\nRANK = Memory\nqueue\n", False),
        (b'MyType = "Machine"\nSTART = true\n', False),
        (b"PREEMPT = False\n12/25/26 11:32:21 Started Negotiation Cycle\n", False),
        (b"PREEMPT = False\n12/25/26 11:32:21 RANK = 0\n12/25/26 11:32:21 Done\n", False),
        (b"\x1f\x8b\x08\x00", False),
    ],
)
def test_sniffing(head, expected):
    assert is_config(head) is expected
