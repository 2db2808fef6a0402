"""Pods whose quota Kueue has already given away stop soon, and nothing says that they hold it."""

from dataclasses import replace

import pytest

from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.queue import from_wrapper
from kueue_appwrapper.diagnosis.summary import summarize
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Delete
from tests.builders import wrapper
from tests.unit.situations import (
    LONG_AGO,
    NOW,
    after,
    one_job,
    running,
    settled,
    started,
    with_status,
    with_workload,
)

DAY = 86_400
SLOW = after(one_job(running(termination_grace=DAY)), 0)
DEACTIVATED = with_workload(SLOW, spec={"active": False})


def deleted(observed):
    metadata = observed.wrapper.metadata.but(deletion_timestamp=format_time(NOW))
    return replace(observed, wrapper=observed.wrapper.but(metadata=metadata))


def preempted(**spec):
    return with_workload(SLOW, spec=spec, Evicted="Preempted")


GONE, HELD = ([30], "QuotaRevoked", {}), {"cpu": "1"}
CASES = {
    "a deactivation cuts the period": (DEACTIVATED, GONE),
    "also of a Job that is suspended in place": (
        with_workload(
            after(one_job(running(termination_grace=DAY), keepProgress="true"), 0),
            spec={"active": False},
        ),
        GONE,
    ),
    "also of one that is being deleted": (deleted(DEACTIVATED), GONE),
    "so does a finished Workload": (with_workload(SLOW, Finished="Succeeded"), GONE),
    "and one that has lost its admission": (with_workload(SLOW, admitted=False), GONE),
    "and one that is gone": (replace(SLOW, workloads=[]), GONE),
    "a short period stays": (
        with_workload(one_job(running(termination_grace=30)), spec={"active": False}),
        ([], "QuotaRevoked", {}),
    ),
    "a preemption keeps the quota and the period": (preempted(), ([], "Suspending", HELD)),
    "but no longer than Kueue's time limit lets it": (
        preempted(maximumExecutionTimeSeconds=int(NOW - LONG_AGO) + 100),
        ([130], "Suspending", HELD),
    ),
    "an AppWrapper with no queue has no quota to lose": (
        replace(
            started(wrapper("w", queue=None, hold="true"), running(termination_grace=DAY)),
            workloads=[],
        ),
        ([], "Suspending", HELD),
    ),
}


@pytest.mark.parametrize(("observed", "want"), CASES.values(), ids=CASES)
def test_a_stop(observed, want):
    decision = settled(observed)
    cuts = [w.grace for w in decision.writes if isinstance(w, Delete) and w.ref.kind == "Pod"]
    status = decision.status

    assert (cuts, status.reason("QuotaReserved"), status.usage.holding) == want


def test_a_reactivation_during_the_stop_charges_it_again():
    stopping = with_status(DEACTIVATED, settled(DEACTIVATED).status)

    status = settled(with_workload(stopping, Evicted="Deactivated")).status

    assert (status.reason("QuotaReserved"), status.usage.holding) == ("Suspending", HELD)


def test_the_commands_say_that_it_runs_outside_quota():
    stopping = DEACTIVATED.wrapper.but(status=settled(DEACTIVATED).status)

    summary = summarize(ExplainSnapshot(stopping, NOW))

    assert (summary.held, summary.diagnosis.code) == ({}, "QuotaRevoked")
    assert from_wrapper(stopping, {}, NOW) is None
