import pytest

from poolwatch.sdk import Case
from poolwatch_detectors.remedies.runs import JOB_RESTART, SHADOW_EXCEPTION_LOOP


@pytest.mark.parametrize(
    "remedy", [JOB_RESTART["starter_died"], SHADOW_EXCEPTION_LOOP["starter_error"]]
)
@pytest.mark.parametrize(
    ("machines", "details", "kept_away"),
    [
        (("a.test",), {}, True),
        (("a.test", "b.test"), {}, False),
        (("a.test",), {"fault": "job"}, False),
    ],
)
def test_a_job_is_kept_only_from_a_machine_that_is_to_blame(remedy, machines, details, kept_away):
    case = Case(subject={"job": "7.0", "schedd": "ap.test"}, machines=machines, details=details)
    assert any("condor_qedit" in (step.command or "") for step in remedy(case)) == kept_away
