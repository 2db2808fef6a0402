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
    "a running pod": (one_job(running()), HEALTHY),
    "a Job between two waves": (
        one_job(succeeded(), spec={"completions": 2}, status={"succeeded": 1}),
        HEALTHY,
    ),
    "a complete Job": (one_job(succeeded(), status=COMPLETE), ("Succeeded", "Succeeded", 0)),
    "a complete Job with a failed pod": (
        one_job(failed("a"), succeeded("b"), status=COMPLETE, podFailurePolicy="reset"),
        ("Succeeded", "Succeeded", 0),
    ),
    "a complete Job whose pod still runs": (one_job(running(), status=COMPLETE), HEALTHY),
    "success beats an eviction": (
        with_workload(one_job(status=COMPLETE), Evicted="Preempted"),
        ("Succeeded", "Succeeded", 0),
    ),
    "success beats the Job's own deletion": (
        with_component(one_job(), 0, status=COMPLETE, deleting=True),
        ("Succeeded", "Succeeded", 0),
    ),
    "an eviction beats a failure, and costs no retry": (
        with_workload(one_job(status=FAILED), Evicted="Preempted"),
        ("Suspending", "Preempted", 0),
    ),
    "a failed Job needs no grace": (
        one_job(failed(), status=FAILED),
        ("Resetting", "FailedComponent", 1),
    ),
    "no retry left": (
        one_job(failed(), status=FAILED, retryLimit=0),
        ("Failed", "FailedComponent", 0),
    ),
    "a terminal code": (
        one_job(failed(code=7), status=FAILED, terminalExitCodes="7"),
        ("Failed", "FailedComponent", 0),
    ),
    "a pod that the Job killed has no terminal code": (
        one_job(
            failed("a"), failed("b", 143, delete_at=NOW), status=FAILED, retryableExitCodes="1"
        ),
        ("Resetting", "FailedComponent", 1),
    ),
    "a failed pod that the Job retries": (one_job(failed("a", ago=3600), running("b")), HEALTHY),
    "a terminal code within the failure grace": (
        one_job(failed(code=7, ago=59), terminalExitCodes="7"),
        HEALTHY,
    ),
    "a terminal code after it": (
        one_job(failed(code=7, ago=61), terminalExitCodes="7"),
        ("Failed", "FoundFailedPods", 0),
    ),
    "the reset policy": (
        one_job(failed("a", ago=61), running("b"), podFailurePolicy="reset"),
        ("Resetting", "FoundFailedPods", 1),
    ),
    "a missing component": (
        with_component(one_job(), 0, absent=True),
        ("Failed", "MissingComponent", 0),
    ),
    "a lost pod gets the whole admission grace, hours in": (after(one_job(), 59), HEALTHY),
    "and no more": (after(one_job(), 61), ("Resetting", "InsufficientPodsReady", 1)),
    "a back-off uses up no grace": (after(one_job(failed(), status={"failed": 5}), 200), HEALTHY),
    "but does not last for ever": (
        after(one_job(failed(), status={"failed": 5}), 222),
        ("Resetting", "InsufficientPodsReady", 1),
    ),
    "a pod that is still terminating uses up none": (after(one_job(terminating()), 85), HEALTHY),
    "a replacement gets the whole warm-up, hours in": (after(one_job(pending()), 299), HEALTHY),
    "and no more either": (
        after(one_job(pending()), 301),
        ("Resetting", "InsufficientPodsReady", 1),
    ),
    "an old pod that is Pending again gets it too": (one_job(pending(age=9999)), HEALTHY),
    "a later stage is not missing": (
        after(
            started(
                wrapper("w", job_set("s", stage("a"), stage("b", after=("a", "Complete")))),
                running(),
            ),
            9999,
        ),
        HEALTHY,
    ),
    "a drained pod that its Deployment replaces": (
        started(wrapper("w", deployment()), terminating(**DRAINED)),
        HEALTHY,
    ),
    "a drain that fails the Job is free": (
        one_job(failed(code=143, **DRAINED), status=FAILED, retryLimit=0),
        ("Resetting", "PodDisrupted", 0),
    ),
    "and so is the crash of the other ranks": (
        one_job(failed("a", 143, **DRAINED), failed("b", 7), status=FAILED, terminalExitCodes="7"),
        ("Resetting", "PodDisrupted", 0),
    ),
    "a drain long before excuses nothing": (
        one_job(
            failed("a", 143, **DRAINED | {"disrupted_at": NOW - 3600}), failed("b"), status=FAILED
        ),
        ("Resetting", "FailedComponent", 1),
    ),
    "a drain under the reset policy": (
        one_job(terminating(**DRAINED), podFailurePolicy="reset"),
        ("Resetting", "PodDisrupted", 0),
    ),
    "EVICT under a pod that uses the GPU": (
        replace(one_job(running(resources=GPU), retryLimit=0), nodes=EVICT),
        ("Resetting", "AutopilotNoExecute", 0),
    ),
    "EVICT under one that does not": (replace(one_job(running()), nodes=EVICT), HEALTHY),
    "a node that is briefly not ready": (
        replace(one_job(running()), nodes={"node": Node("node", {}, NOW - 59)}),
        HEALTHY,
    ),
    "a node that stays so": (
        replace(one_job(running()), nodes={"node": Node("node", {}, NOW - 61)}),
        ("Resetting", "NodeFailure", 0),
    ),
    "an unknown kind with one of two pods done": (
        started(UNKNOWN, succeeded("a"), running("b")),
        HEALTHY,
    ),
    "with both done": (
        started(UNKNOWN, succeeded("a"), succeeded("b")),
        ("Succeeded", "Succeeded", 0),
    ),
    "with one failed": (
        started(UNKNOWN, succeeded("a"), failed("b", ago=61)),
        ("Resetting", "FoundFailedPods", 1),
    ),
    "a Job that ends without meeting its condition": (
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


@pytest.mark.parametrize(("seen", "want"), CASES.values(), ids=CASES)
def test_outcome(seen, want):
    assert outcome(seen) == want


ENDINGS = {
    name: seen for name, (seen, want) in CASES.items() if want[0] not in ("Running", "Suspending")
}


@pytest.mark.parametrize("seen", ENDINGS.values(), ids=ENDINGS)
def test_no_ending_rests_on_a_cache(seen):
    assert decide(seen).confirm


WAKES = {
    "nothing to wait for": (one_job(running()), None),
    "the warm-up": (one_job(pending()), NOW + 301),
    "the admission grace": (one_job(), NOW + 61),
    "the failure grace, from the pod's end": (
        one_job(failed(code=7, ago=20), terminalExitCodes="7"),
        NOW + 41,
    ),
    "a node's grace": (
        replace(one_job(running()), nodes={"node": Node("node", {}, NOW - 10)}),
        NOW + 51,
    ),
}


@pytest.mark.parametrize(("seen", "want"), WAKES.values(), ids=WAKES)
def test_it_wakes_at_the_deadline(seen, want):
    assert decide(seen).wake_at == want


def test_a_job_that_is_always_starting_its_next_pod_stays_ready():
    waves = {"parallelism": 2, "completions": 100}
    seen = one_job(
        succeeded("a", ago=5), running("b"), pending("c"), spec=waves, status={"succeeded": 1}
    )

    assert decide(seen).status.holds("PodsReady")
    assert not decide(later(seen, 56)).status.holds("PodsReady")


def test_only_the_last_ten_attempts_are_kept():
    seen = one_job(running())
    ended = seen.status.attempts[0].but(ended_at="2026-01-01T00:00:00Z")
    history = [ended.but(number=number) for number in range(1, 11)]

    attempts = decide(with_status(seen, seen.status.but(attempts=history))).status.attempts

    assert [attempt.number for attempt in attempts] == list(range(2, 12))
