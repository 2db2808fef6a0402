from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.nodes import Node
from kueue_appwrapper.lifecycle.decide import decide
from tests.builders import (
    component,
    deployment,
    job,
    job_set,
    pod_set,
    stage,
    wrapper,
)
from tests.unit.situations import (
    COMPLETE,
    DRAINED,
    FAILED,
    HEALTHY,
    NOW,
    WIDGET,
    after,
    emptied,
    failed,
    later,
    one_job,
    outcome,
    pending,
    running,
    started,
    succeeded,
    terminating,
    with_component,
    with_status,
    with_workload,
)

EVICT = {"node": Node("node", {"autopilot.ibm.com/gpuhealth": "EVICT"})}
GPU = frozenset({"nvidia.com/gpu"})
UNKNOWN = wrapper("w", component(WIDGET, pod_set(replicas=2)))

CASES = {
    "a running pod is healthy": (one_job(running()), HEALTHY),
    "a Job between one pod and the next is healthy": (
        one_job(succeeded(), spec={"completions": 2}, status={"succeeded": 1}),
        HEALTHY,
    ),
    "a complete Job succeeds": (
        one_job(succeeded(), status=COMPLETE),
        ("Succeeded", "Succeeded", 0),
    ),
    "a complete Job succeeds despite a failed pod": (
        one_job(failed("a"), succeeded("b"), status=COMPLETE, podFailurePolicy="reset"),
        ("Succeeded", "Succeeded", 0),
    ),
    "a complete Job stays Running while its pod runs": (
        one_job(running(), status=COMPLETE),
        HEALTHY,
    ),
    "success takes precedence over an eviction": (
        with_workload(one_job(status=COMPLETE), Evicted="Preempted"),
        ("Succeeded", "Succeeded", 0),
    ),
    "success takes precedence over the Job's own deletion": (
        with_component(one_job(), 0, status=COMPLETE, deleting=True),
        ("Succeeded", "Succeeded", 0),
    ),
    "an eviction does not erase a failure": (
        with_workload(one_job(status=FAILED), Evicted="Preempted"),
        ("Resetting", "FailedComponent", 1),
    ),
    "a failed Job is retried with no grace period": (
        one_job(failed(), status=FAILED),
        ("Resetting", "FailedComponent", 1),
    ),
    "a failed Job with no retry left fails the AppWrapper": (
        one_job(failed(), status=FAILED, retryLimit=0),
        ("Failed", "FailedComponent", 0),
    ),
    "a terminal exit code fails the AppWrapper with no retry": (
        one_job(failed(code=7), status=FAILED, terminalExitCodes="7"),
        ("Failed", "FailedComponent", 0),
    ),
    "the exit code of a pod that the Job killed is not terminal": (
        one_job(
            failed("a"), failed("b", 143, delete_at=NOW), status=FAILED, retryableExitCodes="1"
        ),
        ("Resetting", "FailedComponent", 1),
    ),
    "a failed pod that the Job retries is tolerated": (
        one_job(failed("a", ago=3600), running("b")),
        HEALTHY,
    ),
    "a terminal exit code is tolerated during the failure grace period": (
        one_job(failed(code=7, ago=59), terminalExitCodes="7"),
        HEALTHY,
    ),
    "a terminal exit code fails the AppWrapper after the failure grace period": (
        one_job(failed(code=7, ago=61), terminalExitCodes="7"),
        ("Failed", "FoundFailedPods", 0),
    ),
    "under the reset policy one failed pod causes a retry": (
        one_job(failed("a", ago=61), running("b"), podFailurePolicy="reset"),
        ("Resetting", "FoundFailedPods", 1),
    ),
    "a deleted component fails the AppWrapper": (
        with_component(one_job(), 0, absent=True),
        ("Failed", "MissingComponent", 0),
    ),
    "a pod lost hours into a run gets the whole admission grace period": (
        after(one_job(), 59),
        HEALTHY,
    ),
    "a pod still missing after the admission grace period causes a retry": (
        after(one_job(), 61),
        ("Resetting", "InsufficientPodsReady", 1),
    ),
    "a Job's back-off extends the admission grace period": (
        after(one_job(failed(), status={"failed": 5}), 200),
        HEALTHY,
    ),
    "a pod still missing after the back-off and the grace period causes a retry": (
        after(one_job(failed(), status={"failed": 5}), 222),
        ("Resetting", "InsufficientPodsReady", 1),
    ),
    "a terminating pod uses up no admission grace period": (
        after(one_job(terminating()), 85),
        HEALTHY,
    ),
    "a replacement pod gets the whole warm-up grace period": (
        after(one_job(pending()), 299),
        HEALTHY,
    ),
    "a pod still Pending after the warm-up grace period causes a retry": (
        after(one_job(pending()), 301),
        ("Resetting", "InsufficientPodsReady", 1),
    ),
    "an old pod that is Pending again gets a new warm-up grace period": (
        one_job(pending(age=9999)),
        HEALTHY,
    ),
    "the pods of a JobSet's later stage do not count as missing": (
        after(
            started(
                wrapper("w", job_set("s", stage("a"), stage("b", after=("a", "Complete")))),
                running(),
            ),
            9999,
        ),
        HEALTHY,
    ),
    "a drained pod that its Deployment replaces causes no reset": (
        started(wrapper("w", deployment()), terminating(**DRAINED)),
        HEALTHY,
    ),
    "a drain that fails the Job uses up no retry": (
        one_job(failed(code=143, **DRAINED), status=FAILED, retryLimit=0),
        ("Resetting", "PodDisrupted", 0),
    ),
    "other pods that crash after a drain use up no retry": (
        one_job(failed("a", 143, **DRAINED), failed("b", 7), status=FAILED, terminalExitCodes="7"),
        ("Resetting", "PodDisrupted", 0),
    ),
    "a failure long after a drain uses up a retry": (
        one_job(
            failed("a", 143, **DRAINED | {"disrupted_at": NOW - 3600}), failed("b"), status=FAILED
        ),
        ("Resetting", "FailedComponent", 1),
    ),
    "under the reset policy a drain resets without using up a retry": (
        one_job(terminating(**DRAINED), podFailurePolicy="reset"),
        ("Resetting", "PodDisrupted", 0),
    ),
    "a node marked EVICT causes a free reset if the pod uses its GPU": (
        replace(one_job(running(resources=GPU), retryLimit=0), nodes=EVICT),
        ("Resetting", "AutopilotNoExecute", 0),
    ),
    "a node marked EVICT is ignored if the pod uses no GPU": (
        replace(one_job(running()), nodes=EVICT),
        HEALTHY,
    ),
    "a node that is briefly not ready is tolerated": (
        replace(one_job(running()), nodes={"node": Node("node", {}, NOW - 59)}),
        HEALTHY,
    ),
    "a node that stays not ready causes a free reset": (
        replace(one_job(running()), nodes={"node": Node("node", {}, NOW - 61)}),
        ("Resetting", "NodeFailure", 0),
    ),
    "an unknown kind with one of two pods succeeded keeps running": (
        started(UNKNOWN, succeeded("a"), running("b")),
        HEALTHY,
    ),
    "an unknown kind succeeds when all its pods have": (
        emptied(after(started(UNKNOWN, succeeded("a"), succeeded("b")), 11)),
        ("Succeeded", "Succeeded", 0),
    ),
    "an unknown kind with a failed pod is retried": (
        started(UNKNOWN, succeeded("a"), failed("b", ago=61)),
        ("Resetting", "FoundFailedPods", 1),
    ),
    "a Job that ends without meeting its success condition is retried": (
        after(
            started(
                wrapper("w", component(job(), successCondition="condition=Never")),
                succeeded(),
                status=COMPLETE,
            ),
            61,
        ),
        ("Resetting", "InsufficientPodsReady", 1),
    ),
}


@pytest.mark.parametrize(("observed", "want"), CASES.values(), ids=CASES)
def test_phase_reason_and_retries_used(observed, want):
    assert outcome(observed) == want


ENDINGS = {
    name: observed
    for name, (observed, want) in CASES.items()
    if want[0] not in ("Running", "Suspending")
}


@pytest.mark.parametrize("observed", ENDINGS.values(), ids=ENDINGS)
def test_every_success_failure_and_reset_needs_a_live_read(observed):
    assert decide(observed).confirm


WAKES = {
    "a healthy AppWrapper sets no timer": (one_job(running()), None),
    "a Pending pod: the end of the warm-up grace period": (one_job(pending()), NOW + 301),
    "a missing pod: the end of the admission grace period": (one_job(), NOW + 61),
    "a failed pod: the failure grace period after it ended": (
        one_job(failed(code=7, ago=20), terminalExitCodes="7"),
        NOW + 41,
    ),
    "a node that is not ready: the end of the failure grace period": (
        replace(one_job(running()), nodes={"node": Node("node", {}, NOW - 10)}),
        NOW + 51,
    ),
}


@pytest.mark.parametrize(("observed", "want"), WAKES.values(), ids=WAKES)
def test_the_next_reconcile_is_at_the_deadline(observed, want):
    assert decide(observed).wake_at == want


def test_the_workload_is_told_of_ready_pods_at_once():
    observed = one_job(running())
    just_ready = observed.status.clear("PodsReady", "No", NOW).set(
        "PodsReady", True, "Yes", "", NOW
    )
    decision = decide(with_status(observed, just_ready))

    assert any("PodsReady" in str(write) for write in decision.writes)
    assert decision.wake_at is None


def test_a_job_that_is_always_starting_its_next_pod_stays_ready():
    waves = {"parallelism": 2, "completions": 100}
    observed = one_job(
        succeeded("a", ago=5), running("b"), pending("c"), spec=waves, status={"succeeded": 1}
    )

    assert decide(observed).status.holds("PodsReady")
    assert not decide(later(observed, 56)).status.holds("PodsReady")


def test_only_the_last_ten_attempts_are_kept():
    observed = one_job(running())
    ended = observed.status.attempts[0].but(ended_at="2026-01-01T00:00:00Z")
    history = [ended.but(number=number) for number in range(1, 11)]

    attempts = decide(with_status(observed, observed.status.but(attempts=history))).status.attempts

    assert [attempt.number for attempt in attempts] == list(range(2, 12))
