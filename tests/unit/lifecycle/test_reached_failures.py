"""A failure that was reached counts, whatever else ends the attempt before we have acted on it."""

from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.writes import Refusal
from tests.builders import job, service, wrapper
from tests.unit.situations import (
    DRAINED,
    FAILED,
    HEALTHY,
    NOW,
    after,
    conditions,
    failed,
    one_job,
    outcome,
    resuming,
    running,
    settled,
    with_component,
    with_workload,
)

FAILING = {"conditions": conditions(NOW, FailureTarget="BackoffLimitExceeded")}
TERMINAL, RESET = {"terminalExitCodes": "7"}, {"podFailurePolicy": "reset"}
STOPS = {
    "a preemption": lambda observed: with_workload(observed, Evicted="Preempted"),
    "a hold": lambda observed: replace(observed, policy=replace(observed.policy, hold=True)),
    "a deactivation": lambda observed: with_workload(observed, spec={"active": False}),
    "a deleted Workload": lambda observed: replace(observed, workloads=[]),
}


def beside_a_proxy(code):
    return replace(failed(code=code), phase="Running")


def half_created(*pods, status=None, **annotations):
    observed = resuming(wrapper("w", job(), service(), **annotations))
    return with_component(observed, 0, *pods, status=status)


# The phase that follows, and the retries used.
CASES = {
    "a terminal code within its grace period fails": (
        one_job(failed(code=7), **TERMINAL),
        ("Failed", 0),
    ),
    "so does one beside a proxy": (one_job(beside_a_proxy(7), **TERMINAL), ("Failed", 0)),
    "so does one before the last creation": (
        half_created(failed(code=7), **TERMINAL),
        ("Failed", 0),
    ),
    "a failed Job with no retry fails": (one_job(status=FAILED, retryLimit=0), ("Failed", 0)),
    "so does one that still stops its pods": (
        one_job(status=FAILING, retryLimit=0),
        ("Failed", 0),
    ),
    "a deleted Job fails": (with_component(one_job(), 0, deleting=True), ("Failed", 0)),
    "a failed Job uses a retry": (one_job(status=FAILED), ("Suspending", 1)),
    "a failed pod uses one under the reset policy": (one_job(failed(), **RESET), ("Suspending", 1)),
    "a pod that its Job will replace uses none": (one_job(failed(), **TERMINAL), ("Suspending", 0)),
    "nor does a failure that follows a drain": (
        one_job(failed(code=7), failed("peer", **DRAINED), status=FAILED, **TERMINAL),
        ("Suspending", 0),
    ),
    "nor one beside a lost node": (
        replace(one_job(failed(code=7), running("peer"), **TERMINAL), nodes={"node": None}),
        ("Suspending", 0),
    ),
}


@pytest.mark.parametrize("stop", STOPS.values(), ids=STOPS)
@pytest.mark.parametrize(("observed", "want"), CASES.values(), ids=CASES)
def test_at_a_stop(observed, want, stop):
    status = settled(stop(observed)).status

    assert (status.phase, status.resetting_count) == want


def test_a_later_drain_does_not_excuse_a_terminal_code():
    pods = failed(code=7, ago=30), failed("peer", **DRAINED)

    assert outcome(one_job(*pods, **TERMINAL, **RESET)) == ("Failed", "FoundFailedPods", 0)


def test_a_refused_creation_does_not_retry_a_terminal_code():
    observed = half_created(failed(code=7), **TERMINAL)
    refusals = {observed.plan.components[1].ref: Refusal("no", retryable=True)}

    assert outcome(after(replace(observed, refusals=refusals), 62))[0] == "Failed"


@pytest.mark.parametrize(
    ("code", "annotations", "want"),
    [
        (7, TERMINAL, ("Failed", "FoundFailedPods", 0)),
        (1, TERMINAL, HEALTHY),
        (1, RESET, ("Resetting", "FoundFailedPods", 1)),
    ],
)
def test_a_container_that_runs_on_hides_no_failure(code, annotations, want):
    assert outcome(after(one_job(beside_a_proxy(code), **annotations), 62)) == want
