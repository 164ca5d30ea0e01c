"""The fault run notices what it is there to notice."""

from scripts.faults.published import topic_differences
from scripts.faults.replicated import forgotten
from scripts.faults.trial import differences
from scripts.faults.watch import Watch


def scrape(count, partition=0, finding=""):
    lines = [f'poolwatch_events_total{{partition="{partition}",pool="p",stage="jobs"}} {count}']
    return "\n".join(lines + [f'poolwatch_finding_count{{finding="{f}"}} 3' for f in finding])


def problems(*scrapes):
    watch = Watch()
    for server, text in scrapes:
        watch.see(server, text)
    return watch.problems


def test_a_counter_that_falls_as_it_changes_hands():
    assert problems(("a", scrape(5)), ("a", ""), ("b", scrape(5))) == []
    (problem,) = problems(("a", scrape(5)), ("a", ""), ("b", scrape(4)))
    assert "fell from 5.0 to 4.0 at b" in problem


def test_two_owners_at_once_but_not_a_handover():
    assert problems(("a", scrape(1)), ("b", scrape(1)), ("a", ""), ("b", scrape(1))) == []
    assert problems(("a", scrape(1)), ("b", scrape(1)), ("a", scrape(1))) == [
        "a and b both exported jobs/0"
    ]


def test_a_finding_in_two_partitions():
    a, b = ("a", scrape(1, 0, "x")), ("b", scrape(1, 1, "x"))
    assert problems(a, b, a) == ["a and b both exported x"]
    assert problems(("a", scrape(1, 0, "xx"))) == ["a exported x twice"]


def test_any_difference_from_analyze():
    def report(runs=4, copies=1, **changes):
        finding = {"id": "x", "detector": "d", "subject": {}, "state": "open", "cause": "c"}
        return {
            "findings": [finding | {"count": 3} | changes] * copies,
            "counters": {"runs_ended": {"evicted": runs}},
            "missing_partitions": [],
        }

    assert differences(report(), report()) == []
    for change in "runs", "copies", "id", "state", "cause", "count":
        assert differences(report(), report(**{change: 2})), change
    assert differences(report(), report(copies=0))


def test_a_topic_that_differs_from_the_api_is_caught():
    api = [{"id": "a", "state": "resolved"}, {"id": "b", "state": "open"}]
    assert topic_differences(api, {finding["id"]: finding for finding in api}) == []
    assert topic_differences(api, {"a": {"id": "a", "state": "open"}, "c": {}}) == [
        "c is in the topic, but not in the API",
        "b is in the API, but not in the topic",
        "state of a: the API has 'resolved', the topic 'open'",
    ]


def test_a_finding_that_is_lost_or_changed_with_age_is_caught():
    old = {"id": "a", "detector": "d", "cause": "c", "count": 3, "state": "resolved", "subject": {}}
    summed = old | {"id": "b", "subject": {"day": "2026-01-01"}}
    assert forgotten([old], [old]) == forgotten([old], [summed]) == []
    assert forgotten([old], []) == ["a (d) is not among the past findings"]
    assert forgotten([old], [old | {"count": 2}]) == [
        "a (d) was ('c', 3), and with age has become ('c', 2)"
    ]
