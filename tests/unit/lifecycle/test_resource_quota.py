"""A full ResourceQuota is a wait. It uses no retry, and holds no idle quota of Kueue's."""

from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.events import WarningEvent
from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.k8s.writes import Refusal
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.health.resource_quota import components_to_try
from kueue_appwrapper.lifecycle.model import Lookups
from tests.builders import deployment, indexed_pods, wrapper
from tests.unit.situations import (
    HEALTHY,
    NOW,
    after,
    emptied,
    later,
    one_job,
    outcome,
    resuming,
    running,
    settled,
    started,
    with_status,
    with_workload,
)

FULL = 'pods "x" is forbidden: exceeded quota: cap, requested: pods=1'
WAITS, TWO = ("Suspending", "ResourceQuotaFull", 0), {"parallelism": 2}


def reported(observed, message=FULL):
    first, *others = observed.deployed
    event = WarningEvent(first.live.ref, "FailedCreate", message, NOW)
    return replace(observed, deployed=[replace(first, warnings=[event]), *others])


def refused(observed, ref):
    return replace(observed, refusals={ref: Refusal(FULL, retryable=True)})


CASES = {
    "its controller reports it": (reported(one_job()), WAITS),
    "a dry run finds it": (replace(one_job(), lookups=Lookups(pod_refusal=FULL)), WAITS),
    "it refuses a component": (refused(resuming(wrapper()), Ref("batch/v1", "Job", "job")), WAITS),
    "it refuses a pod of ours": (
        refused(started(wrapper("w", indexed_pods())), Ref("v1", "Pod", "group-0")),
        WAITS,
    ),
    "a Job goes on with the pods that fit": (reported(one_job(running(), spec=TWO)), HEALTHY),
    "a gang does not": (reported(one_job(running(), spec=TWO, podGroup="volcano")), WAITS),
    "nor does another kind": (
        reported(started(wrapper("w", deployment(replicas=2)), running())),
        WAITS,
    ),
    "a pod that can never pass it uses a retry": (
        reported(one_job(), "failed quota: cap: must specify limits.cpu"),
        ("Resetting", "InsufficientPodsReady", 1),
    ),
}


@pytest.mark.parametrize(("observed", "want"), CASES.values(), ids=CASES)
def test_after_the_admission_grace_period(observed, want):
    assert (outcome(observed)[1:], outcome(after(observed, 62))) == ((None, 0), want)


def test_it_backs_off_and_says_why():
    attempt = decide(after(reported(one_job()), 62)).status.attempts[-1]

    assert (attempt.back_off_seconds, "exceeded quota: cap" in attempt.message) == (90, True)


def test_kueues_timeout_for_ready_pods_uses_no_retry_either():
    observed = with_workload(reported(one_job()), Evicted="PodsReadyTimeout")

    assert outcome(observed) == ("Suspending", "PodsReadyTimeout", 0)


def test_it_stays_out_of_its_queue_until_a_pod_would_fit():
    observed = emptied(after(after(reported(one_job()), 62), 0))
    waiting = with_status(observed, settled(observed).status)
    due = later(waiting, 90)
    still_full = replace(due, lookups=Lookups(pod_refusal=FULL))

    assert [len(components_to_try(each, live=False)) for each in (waiting, due)] == [0, 1]
    assert (still_full.ineligible, due.ineligible) == (True, False)
    assert FULL in settled(still_full).status.message("QuotaReserved")
    assert settled(still_full).wake_at == due.now + 30
