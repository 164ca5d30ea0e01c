"""A site's pattern means what it does in Python, and ends on any text."""

import re

import pytest

from poolwatch.logs.patterns import LinePattern
from poolwatch.logs.searching import checked
from tests.logs.reading import stamped
from tests.support import engine

REASON = "Transfer input files failure at access point ap1 while sending files to execution point"
TEXTS = [
    f"{REASON}: the copy failed",
    "No space left on device: /home/jos\u00e9/\u6f22\u5b57 (errno 28)",
    "retry 7 of 7 for JOS\u00c9\nsecond line",
    "aaa{,2}",
    "",
]


def fields(regex, text):
    return LinePattern("p", checked(regex), "pool").fields(text)


@pytest.mark.parametrize(
    "regex",
    [
        r"No space left on device: (?P<path>\S+)",
        r"/home/(?P<user>\w+)\b",
        r"(?i)for (?P<user>jos\u00e9)",
        r"(?P<n>\d) of (?P=n)",
        r"^(?!.*errno)(?P<first>\w+)",
        r"(?<=point )(?P<host>\w++)(?P<never>!)?",
        r"(?x) (?P<last> \w+ ) \Z  # the last word",
        r"(?s)for (?P<rest>.*)",
        r"(?m)^(?P<word>s\w+)",
        r"(?a)/home/(?P<user>\w+)",
        r"(?u)/home/(?P<user>\w+)",
        r"^(?P<some>a{,2})",
        r"(?P<any>[^\W\d]+?)\x20(?:files|left)",
    ],
)
def test_it_fits_what_python_would(regex):
    found = [re.search(regex, text) for text in TEXTS]
    assert any(found)
    for text, match in zip(TEXTS, found, strict=True):
        groups = match and {k: value for k, value in match.groupdict().items() if value is not None}
        assert fields(regex, text) == groups


def test_a_pattern_that_backtracks_still_gets_the_right_answer():
    regex = r"(?P<what>(\w+\s?)+) failed$"
    assert fields(regex, f"{REASON} failed!") is None
    assert fields(regex, f"{REASON}: the copy failed") == {"what": "the copy"}


@pytest.mark.parametrize(
    ("pattern", "gives_up"), [(r"(\w+\s?)+ failed$", False), (r"(\w+\s?)+(?<!x) failed$", True)]
)
def test_only_one_that_looks_around_can_miss_a_line_and_the_report_says_so(
    pattern, gives_up, tmp_path
):
    (tmp_path / "StartLog").write_text(stamped(f"{REASON} failed!") + stamped("the copy failed"))
    rule = {"name": "failed", "pattern": pattern, "message": "It failed."}
    report = engine.analyze(tmp_path, using=engine.plugins(rules=[rule]))
    assert [(finding.detector, finding.count) for finding in report.findings] == [("failed", 1)]
    assert any("The pattern failed took over" in n for n in report.input.notes) == gives_up
    assert bool(report.blind_spots) == gives_up


@pytest.mark.parametrize("regex", ["(", "(" * 5000 + ")" * 5000, "a{99999999999}", "a{99999}"])
def test_a_pattern_that_cannot_be_used_is_refused(regex):
    with pytest.raises(ValueError, match=r"\w"):
        checked(regex)
