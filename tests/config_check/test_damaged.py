"""Damaged files give results or a plain error, and never a traceback."""

import os
from contextlib import suppress
from random import Random

from poolwatch.config_check.checks import run_checks
from poolwatch.config_check.hosts import load_hosts
from poolwatch.model.errors import UserError
from tests.config_check import generated
from tests.config_check.test_checks import CASES

PIECES = (
    *(bytes([byte]) for byte in b"()[]\"'$\\\n\r #=!:@.,*-\0\xff\xa0"),
    b"$(",
    b"&&",
    b"||",
    b"9" * 400,
)


def test_seeded_damage(tmp_path):
    path, found = tmp_path / "site.conf", 0
    for seed in range(int(os.environ.get("CONFIG_SEEDS", 400))):
        random = Random(seed)
        cases = "\n".join(text for text, _ in random.sample(CASES, 4)).encode()
        content = bytearray(cases + b"\n" + generated.configuration(seed) * (seed % 2))
        for _ in range(random.randint(1, 5)):
            at = random.randrange(len(content) + 1)
            content[at : at + random.choice([0, 0, 1, 9])] = random.choice(PIECES)
        path.write_bytes(content)
        with suppress(UserError):
            found += bool(run_checks(load_hosts([str(path)])))
    assert found > 200
