"""PendingFailure that is the cluster's costs no retry, and holds no quota for long."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api.status import Attempt
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Refusal
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Lookups
from tests.builders import (
    indexed_pods,
    pod,
    wrapper,
)
from tests.unit.situations import (
    DRAINED,
    LONG_AGO,
    NOW,
    after,
    emptied,
    failed,
    later,
    one_job,
    outcome,
    pending,
    resuming,
    running,
    settled,
    started,
    with_status,
)

NO_ROOM = ("Suspending", "NoRoomOnNodes", 0)
RETRIED = ("Resetting", "InsufficientPodsReady", 1)


def stuck(message="0/4 nodes are available", reason="Unschedulable", **annotations):
    obstacle = PodFailure(name="pod", reason=reason, message=message)
    return after(one_job(pending(obstacle=obstacle), **annotations), 302)


def fitting(observed):
    return replace(observed, lookups=Lookups(nodes_could_hold_it=True))


def with_history(observed, *reasons, lasted=5, **fields):
    times = {"started_at": format_time(NOW - lasted), "ended_at": format_time(NOW)}
    ended = [Attempt(number=n, reason=r, **times, **fields) for n, r in enumerate(reasons, 1)]
    current = Attempt(number=len(ended) + 1, started_at=format_time(NOW - lasted))
    return with_status(observed, observed.status.but(attempts=[*ended, current]))


def refused(outage):
    observed = resuming(wrapper("w"))
    refusals = {observed.plan.components[0].ref: Refusal("no", retryable=True, outage=outage)}
    return after(replace(observed, refusals=refusals), 62)


DRAINED_POD = started(wrapper("w", pod()), running(delete_at=NOW + 30, **DRAINED))
CASES = {
    "the nodes are taken": (fitting(stuck()), NO_ROOM),
    "its node was drained earlier": (with_history(stuck(), "PodDisrupted"), NO_ROOM),
    "no node could ever hold it": (stuck(), RETRIED),
    "the nodes that could hold it are gone": (with_history(stuck(), "NoRoomOnNodes"), RETRIED),
    "its claim is missing": (fitting(stuck('persistentvolumeclaim "x" not found')), RETRIED),
    "its image is missing": (with_history(stuck("", "ErrImagePull"), "PodDisrupted"), RETRIED),
    "a webhook is down": (refused(outage=True), ("Suspending", "CreateFailed", 0)),
    "its port is in use": (refused(outage=False), ("Resetting", "CreateFailed", 1)),
    "a third disruption resets in place": (
        with_history(DRAINED_POD, *["PodDisrupted"] * 2),
        ("Resetting", "PodDisrupted", 0),
    ),
    "a fourth gives the quota back": (
        with_history(DRAINED_POD, *["PodDisrupted"] * 3),
        ("Suspending", "PodDisrupted", 0),
    ),
    "unless the attempts were long": (
        with_history(DRAINED_POD, *["PodDisrupted"] * 3, lasted=3600),
        ("Resetting", "PodDisrupted", 0),
    ),
}


@pytest.mark.parametrize(("observed", "want"), CASES.values(), ids=CASES)
def test_phase_reason_and_retries_used(observed, want):
    assert outcome(observed) == want


@pytest.mark.parametrize(("earlier", "seconds"), [(0, 90), (1, 180), (4, 1440), (9, 1800)])
def test_the_back_off_doubles_up_to_half_an_hour(earlier, seconds):
    observed = with_history(fitting(stuck()), *["NoRoomOnNodes"] * earlier, back_off_seconds=1)

    assert decide(observed).status.attempts[-1].back_off_seconds == seconds


def test_the_workload_is_out_of_its_queue_for_just_that_long():
    observed = emptied(after(fitting(stuck()), 0))
    waiting = with_status(observed, settled(observed).status)

    decision = settled(waiting)

    assert decision.status.reason("QuotaReserved") == "BackingOff"
    assert "0/4 nodes are available" in decision.status.message("QuotaReserved")
    assert decision.wake_at == observed.now + 90
    assert decision.writes[-1].patch["spec"] == {"active": False}
    assert not later(waiting, 90).ineligible


def evicted(name, created_at):
    cause = {"disruption": "TerminationByKubelet", "disrupted_at": NOW, "pressure": True}
    return failed(name, created_at=created_at, **cause)


def test_pods_that_a_node_evicts_together_use_one_free_eviction():
    pods = [evicted(f"group-{index}", LONG_AGO) for index in range(8)]

    status = decide(started(wrapper("w", indexed_pods(size=8)), *pods)).status

    assert (status.phase, len(status.pressure_evictions)) == ("Running", 1)


@pytest.mark.parametrize("earlier", ["PodDisrupted", "NoRoomOnNodes"])
def test_an_earlier_run_is_no_evidence_that_a_rerun_fits_any_node(earlier):
    observed = with_history(stuck(rerun=1), earlier)
    *ended, current = observed.status.attempts
    failed = emptied(with_status(observed, observed.status.but(phase="Failed", attempts=ended)))
    first_attempt = settled(replace(failed, workloads=[])).status.first_attempt
    again = observed.status.but(rerun=1, first_attempt=first_attempt)

    assert (first_attempt, outcome(with_status(observed, again))) == (current.number, RETRIED)
