"""A Job that keeps its progress gives its quota back as soon as it can start no pod."""

import pytest

from kueue_appwrapper.k8s.writes import Delete
from tests.unit.situations import conditions, one_job, settled, with_workload

CONDITIONS = {
    "the Job controller has yet to stop it": (None, "Suspending", False),
    "it has stopped": ("Suspended", "Suspended", False),
    "it has done its work": ("SuccessCriteriaMet", "Suspended", False),
    "it is about to fail": ("FailureTarget", "Suspending", True),
}


@pytest.mark.parametrize(("type_", "phase", "deleted"), CONDITIONS.values(), ids=CONDITIONS)
def test_an_evicted_job_is_kept_or_deleted(type_, phase, deleted):
    status = {"conditions": conditions(**{type_: type_} if type_ else {})}
    observed = one_job(status=status, spec={"suspend": True}, keepProgress="true")

    decision = settled(with_workload(observed, Evicted="Preempted"))

    assert decision.status.phase == phase
    assert any(isinstance(write, Delete) for write in decision.writes) == deleted
