"""A pod's grace period is limited before its kubelet has seen a longer one."""

import pytest

from kueue_appwrapper.k8s.writes import Delete
from tests.unit.situations import one_job, pending, running, settled, terminating

JOB = ("Job", None)
DELETES = {
    "a longer grace period is cut to the time that is left": (
        running(termination_grace=3600),
        [("Pod", 600), JOB],
    ),
    "a shorter one is left to the garbage collector": (running(termination_grace=30), [JOB]),
    "a pod with no node has nothing to kill": (pending(termination_grace=3600), [JOB]),
    "a terminating pod is past changing": (terminating(termination_grace=3600), [JOB]),
}


@pytest.mark.parametrize(("pod", "want"), DELETES.values(), ids=DELETES)
def test_the_deletions_that_begin_a_removal(pod, want):
    writes = settled(one_job(pod, hold="true")).writes

    assert [(w.ref.kind, w.grace) for w in writes if isinstance(w, Delete)] == want
