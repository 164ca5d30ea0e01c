"""What a detector's class declares, and what its views say of themselves."""

import pytest

from poolwatch.model.subjects import Subject
from poolwatch.sdk import Finding, JobDetector, RunEnded, Tell
from poolwatch.sdk.testing import DetectorFailed, Replay
from scripts.devtools import pools
from tests.support import engine


@pytest.mark.parametrize(
    ("keys", "kind", "shown"),
    [
        ({"job": "1.0", "schedd": "ap"}, "job", "1.0@ap"),
        ({"pool": "default", "cluster": "100", "schedd": "ap"}, "cluster", "cluster 100@ap"),
        ({"machine": "ep", "daemon": "STARTD"}, "machine", "ep (STARTD)"),
        ({"pool": "default", "reason": "disk"}, "pool", "default (disk)"),
    ],
)
def test_a_subject_is_named_for_what_it_is(keys, kind, shown):
    assert (Subject.of(keys).kind, str(Subject.of(keys))) == (kind, shown)


def test_a_note_from_a_detector_that_declares_none_is_a_failure():
    class Liar(JobDetector):
        wakes_on, sends_notes = {RunEnded}, False

        def check(self, job):
            yield Tell("ended", job.runs[-1].evidence[-1])

    with pytest.raises(DetectorFailed, match="sends_notes = False"):
        Replay(Liar).run("1.0", minutes=1)


@pytest.mark.parametrize(
    ("name", "ending", "cause"),
    [
        ("evict-preempt-expression", "Job was evicted", "PREEMPT is TRUE"),
        ("v25-evict-rank-preemption", "Job was evicted", "rank"),
    ],
)
def test_a_run_has_its_ending_line_and_its_cause_line(name, ending, cause):
    class Lines(JobDetector):
        def check(self, job):
            for run in [run for run in job.runs if run.evicted][-1:]:
                yield Finding(
                    summary=run.ending_line.text,
                    advice=run.cause_line.text if run.cause_line else "",
                    evidence=[run],
                )

    pool = Replay(Lines)
    pool.read(pools.recording(name))
    assert pool.findings
    assert all(ending in f.summary and cause in f.advice for f in pool.findings)


def test_idle_slots_are_a_field_and_no_part_of_the_summary():
    (finding,) = engine.analyze(pools.recording("evict-rank-preemption")).findings
    assert finding.idle_slots.at_least > 0
    assert "idle" in finding.idle_slots.summary and "idle" not in finding.summary
