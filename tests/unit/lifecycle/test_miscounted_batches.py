"""A batch that has counted a stopped pod redoes its work later, and stops no other pod for it."""

import pytest

from kueue_appwrapper.k8s.writes import Delete
from kueue_appwrapper.lifecycle.decide import decide
from tests.unit.lifecycle.test_stopped_pods import AGAIN, complete, pod_patches, real, saved
from tests.unit.situations import (
    DRAINED,
    HEALTHY,
    after,
    one_job,
    outcome,
    running,
    settled,
    with_component,
    with_workload,
)

pytestmark = pytest.mark.parametrize("mode", ["Indexed", "NonIndexed"])


def counted(mode, done):
    return {"succeeded": done} | (
        {"completedIndexes": f"0-{done - 1}"} if mode == "Indexed" else {}
    )


def drained(mode, **annotations):
    spec = {"completionMode": mode, "completions": 3, "parallelism": 2}
    pods = saved(0, **DRAINED), running("b"), running("c")
    return one_job(*pods, spec=spec, status=counted(mode, 1), reclaim="true", **annotations)


def test_the_stopped_pod_is_let_go_once_it_is_noted(mode):
    observed = drained(mode)

    assert (outcome(observed), decide(observed).confirm) == (HEALTHY, True)
    assert "saved-0" not in pod_patches(decide(observed))
    assert "saved-0" in pod_patches(settled(observed))


def test_no_quota_is_given_back_for_it(mode):
    tail = with_component(after(drained(mode), 9), 0, real(1), running(), status=counted(mode, 2))

    assert not [w for w in settled(tail).writes if "reclaimablePods" in str(w)]


def test_the_jobs_success_is_void_and_only_that_work_is_left(mode):
    pods, status = (real(1), real(2)), complete(**counted(mode, 3))
    ended = with_component(after(drained(mode), 9), 0, *pods, status=status)

    kept = decide(ended).status.component(0).members.succeeded
    assert (outcome(ended), kept) == (AGAIN, "1-2" if mode == "Indexed" else "0-1")


def test_an_eviction_does_not_keep_the_job_with_its_wrong_count(mode):
    observed = with_component(after(drained(mode), 9), 0, running(), status=counted(mode, 1))

    decision = settled(with_workload(observed, Evicted="Preempted"))

    assert decision.status.component(0).members is None
    assert "Job" in [write.ref.kind for write in decision.writes if isinstance(write, Delete)]


def test_one_that_keeps_no_progress_starts_again_at_once(mode):
    assert outcome(drained(mode, keepProgress="false")) == AGAIN
