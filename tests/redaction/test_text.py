import random
import re

import pytest

from poolwatch.redaction import is_plain, redact
from poolwatch.redaction.text import RULES
from tests.redaction.cases import READABLE, SECRETS


@pytest.mark.parametrize(("text", "masked"), SECRETS)
def test_secrets_are_masked(text, masked):
    assert redact(text) == masked
    assert redact(masked) == masked


@pytest.mark.parametrize("text", READABLE)
def test_ordinary_text_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize("name", ["password", "secret", "token", "api_key", "X-Auth-Token"])
def test_a_secret_may_be_a_plain_word(name):
    assert redact(f"{name}: swordfish") == f"{name}: [redacted]"


def mixtures(seed, number):
    """Pieces of the known cases, cut and joined anew."""
    chance = random.Random(seed)
    texts = [re.findall(r"[A-Za-z]+|\d+|.", text) for text in (*READABLE, *dict(SECRETS))]
    for _ in range(number):
        parts = []
        for words in chance.choices(texts, k=chance.randint(1, 4)):
            start = chance.randrange(len(words))
            parts += words[start : start + chance.randint(1, 12)]
            parts.append(chance.choice(["", "", " ", "\n", "\t", "=", ":", "7", '"']))
        yield chance.choice([str, str, str.upper, str.lower])("".join(parts))


def test_no_rule_would_change_text_that_the_quick_check_passes():
    plain = [text for text in mixtures(1, 8000) if is_plain(text)]
    assert len(plain) > 500
    for text in plain:
        assert all(rule.apply(text) == text for rule in RULES), text


def test_one_secret_among_many_lines_is_noticed():
    lines = "".join(f"Started shadow for job {n}.0 on <a?addrs=b>\n" for n in range(50))
    assert is_plain(lines)
    assert not any(is_plain(f"{lines}{text}\n{lines}") for text, _ in SECRETS)


def test_a_second_call_changes_nothing():
    for text in mixtures(2, 4000):
        once = redact(text)
        assert redact(once) == once, text
