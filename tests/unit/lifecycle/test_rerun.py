"""A rerun inherits nothing from the run before it."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api.status import PressureEviction
from kueue_appwrapper.k8s.writes import Delete
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.transitions import back_off, with_attempt
from kueue_appwrapper.workload.protocol import SUSPENDED
from tests.builders import template, wrapper
from tests.unit.situations import emptied, one_job, waiting, with_status, with_workload

RETRIED_CHECK = {"name": "check", "state": "Pending", "retryCount": 2}
WORKLOADS = {
    "one with no past keeps its place in line": ({}, False),
    "one that has used time goes": ({"status": {"accumulatedPastExecutionTimeSeconds": 5}}, True),
    "one that backs off goes": ({"status": {"requeueState": {"count": 3}}}, True),
    "one whose check was retried goes": ({"status": {"admissionChecks": [RETRIED_CHECK]}}, True),
    "one that was deactivated goes": ({"spec": {"active": False}}, True),
}


@pytest.mark.parametrize(("past", "goes"), WORKLOADS.values(), ids=WORKLOADS)
def test_the_workload_of_a_waiting_wrapper(past, goes):
    observed = with_workload(waiting(wrapper(rerun=1)), admitted=False, **past)

    decision = decide(with_status(observed, observed.status.but(phase="Suspended")))

    assert (Delete(observed.workload.ref) in decision.writes) is goes
    assert decision.status.rerun == (None if goes else 1)


def test_retries_back_off_evictions_time_and_templates_are_forgotten():
    observed = one_job(rerun=1)
    status = with_attempt(observed.status, disruption="a drain").but(
        resetting_count=2,
        seconds_run=60,
        pressure_evictions=[PressureEviction(uid="pod", time="2026-01-01T00:00:00Z")],
        pod_templates={"base": template()},
    )
    status = back_off(observed, status, SUSPENDED).status.but(phase="Suspended")
    before = replace(emptied(with_status(observed, status)), workloads=[])
    assert before.backs_off_until

    after = with_status(before, decide(before).status)

    status = after.status
    assert (status.resetting_count, status.seconds_run, status.pod_templates) == (0, None, None)
    assert (status.pressure_evictions, status.attempts_of_run) == ([], [])
    assert after.backs_off_until is None
