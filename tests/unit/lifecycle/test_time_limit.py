"""What counts towards a time limit, whether or not the operator was there to see it."""

from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.containers import first_start
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.transitions import with_attempt
from tests.builders import component, deployment, job, service, wrapper
from tests.unit.situations import (
    HEALTHY,
    LONG_AGO,
    conditions,
    one_job,
    outcome,
    resuming,
    running,
    started,
    with_component,
    with_status,
)

PATIENT = {"admissionGracePeriodDuration": "1h", "warmupGracePeriodDuration": "1h"}


def ran(name, start=None, end=None, created=0, deleted=None):
    """Return a pod. Its times are seconds since the attempt began."""
    started_at, ended_at, delete_at = (t and LONG_AGO + t for t in (start, end, deleted))
    return running(
        name,
        phase="Failed" if end else "Running" if start else "Pending",
        created_at=LONG_AGO + created,
        started_at=started_at,
        ended_at=ended_at,
        delete_at=delete_at,
    )


def seen(observed, looks, status=None):
    """Let the operator look at each of these times, and see these pods. Returns the last look."""
    for time, pods in looks.items():
        observed = with_component(observed, 0, *pods, status=status)
        observed = replace(observed, now=LONG_AGO + time)
        before, observed = observed, with_status(observed, decide(observed).status)
    return before


A = ran("a", 10)
USED = {
    "a wait for a node is free": ({500: [ran("a")]}, 0),
    "a pod counts from its start, though that is seen late": ({500: [A]}, 490),
    "a pod that began and ended in an outage counts": ({500: [ran("a", 10, 40)]}, 30),
    "an outage after the last pod ended is free": ({11: [A], 500: [ran("a", 10, 40)]}, 30),
    "pods that run together count once": ({500: [ran("a", 10, 40), ran("b", 20, 60)]}, 50),
    "a wait for a replacement is free": (
        {11: [A], 41: [ran("a", 10, 40)], 500: [ran("a", 10, 40), ran("b", 400, created=50)]},
        130,
    ),
    "that wait is free in an outage too": (
        {11: [A], 500: [ran("a", 10, 40), ran("b", 400, created=50)]},
        130,
    ),
    "a pod that was counted stays counted when it is deleted": (
        {41: [ran("a", 10, 40)], 500: []},
        30,
    ),
    "the time to stop is free": ({11: [A], 500: [ran("a", 10, deleted=40)]}, 30),
    "so is the time that sidecars take to stop": (
        {11: [A], 500: [replace(A, exited_at=LONG_AGO + 40)]},
        30,
    ),
    "a pod that vanishes in an outage counts until its replacement was created": (
        {11: [A], 500: [ran("b", 400, created=50)]},
        140,
    ),
    "a pod that vanishes beside one that was pending already counts until then": (
        {11: [A], 21: [A, ran("b", created=20)], 100: [ran("b", created=20)], 500: []},
        90,
    ),
}


@pytest.mark.parametrize(("looks", "want"), USED.values(), ids=USED)
def test_the_time_that_is_used(looks, want):
    last = seen(one_job(timeLimit="1h", **PATIENT), looks)
    status = decide(last).status

    assert (status.phase, status.seconds_run_by(last.now)) == ("Running", want)
    assert decide(with_status(last, status)).status == status


def failed_at(time):
    return {"conditions": conditions(LONG_AGO + time, Failed="BackoffLimitExceeded")}


RETRIED, TIMED_OUT = ("Resetting", "FailedComponent", 1), ("Failed", "TimeLimit", 0)
ENDS = {
    "a pod that runs at its limit fails it": ([A], None, TIMED_OUT),
    "a pod that ended in time does not, before its Job says so": (
        [ran("a", 10, 69)],
        None,
        HEALTHY,
    ),
    "a failure in time is retried": ([ran("a", 10, 40)], failed_at(41), RETRIED),
    "so is one whose pods were deleted with it": ([], failed_at(41), RETRIED),
    "a failure after the limit is not": ([ran("a", 10, 80)], failed_at(81), TIMED_OUT),
}


@pytest.mark.parametrize(("pods", "status", "want"), ENDS.values(), ids=ENDS)
def test_the_outcome_after_an_outage_that_outlasts_the_limit(pods, status, want):
    before = seen(one_job(timeLimit="1m", **PATIENT), {11: [A], 12: [A]})

    assert outcome(seen(before, {500: pods}, status)) == want


def test_a_helper_that_runs_while_the_job_waits_uses_no_time():
    helper = component(deployment(), completion="ignore")
    observed = started(wrapper("w", job(), helper, timeLimit="1m", **PATIENT))

    assert outcome(seen(with_component(observed, 1, ran("h", 1)), {500: [ran("a")]})) == HEALTHY


def test_pods_use_time_while_a_later_component_is_still_to_be_created():
    observed = resuming(wrapper("w", job(), service(), timeLimit="1m", **PATIENT))

    assert outcome(seen(observed, {500: [A]})) == TIMED_OUT


def test_the_time_after_the_pods_ended_is_free_while_a_fault_hides_the_plan():
    looks = {11: [A], 2000: [ran("a", 10, 40)]}

    status = decide(replace(seen(one_job(timeLimit="1h"), looks), fault="a bug")).status

    assert (status.phase, status.seconds_run) == ("Suspending", 30)


def test_an_attempt_that_an_earlier_release_began_keeps_its_time():
    observed = one_job(timeLimit="1h", **PATIENT)
    stored = with_attempt(observed.status, running_at=format_time(LONG_AGO + 12))
    last = seen(with_status(observed, stored.but(seconds_run=1000)), {500: [A]})

    assert decide(last).status.seconds_run_by(last.now) == 1488


def run(start):
    return {"startedAt": format_time(start)}


STARTS = {
    "a waiting container has not started": ({"state": {"waiting": {}}}, None),
    "a running one has": ({"state": {"running": run(20)}}, 20),
    "a restart keeps the first start": (
        {"state": {"running": run(30)}, "lastState": {"terminated": run(20)}, "restartCount": 1},
        20,
    ),
    "after more restarts the end of the init containers stands for it": (
        {"state": {"running": run(40)}, "lastState": {"terminated": run(30)}, "restartCount": 2},
        10,
    ),
}


@pytest.mark.parametrize(("container", "want"), STARTS.values(), ids=STARTS)
def test_when_a_pod_began_to_run(container, want):
    status = {"containerStatuses": [container], "conditions": conditions(10, Initialized="")}

    assert first_start({"status": status}) == want
