"""Which changes may share a later reconcile."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.lifecycle.debounce import (
    is_routine_for_a_component,
    is_routine_for_a_pod,
    may_debounce,
)
from tests.builders import component, deployment, job, wrapper
from tests.unit.situations import (
    COMPLETE,
    NOW,
    failed,
    one_job,
    pending,
    resuming,
    running,
    started,
    succeeded,
    with_status,
)

COUNTED = ("batch.kubernetes.io/job-tracking",)
STUCK = PodFailure(name="pod", reason="Unschedulable")
PODS = {
    "created": (None, pending(), True),
    "bound": (pending(), pending(node="node", progressed_at=NOW), True),
    "counted as succeeded": (succeeded(finalizers=COUNTED), succeeded(), True),
    "first seen with an obstacle": (None, pending(obstacle=STUCK), False),
    "rid of its obstacle": (pending(obstacle=STUCK), pending(node="node"), False),
    "relabelled": (pending(), pending(labels={"a": "b"}), False),
    "first seen running": (None, running(), False),
    "started": (pending(node="node"), running(), False),
    "succeeded": (running(), succeeded(), False),
    "first seen succeeded": (None, succeeded(), False),
    "counted as failed": (failed(finalizers=COUNTED), failed(), False),
    "let go while deleted": (
        succeeded(finalizers=COUNTED, delete_at=NOW),
        succeeded(delete_at=NOW),
        False,
    ),
    "gone": (pending(), None, False),
}


@pytest.mark.parametrize(("old", "new", "routine"), PODS.values(), ids=PODS)
def test_a_change_to_a_pod(old, new, routine):
    assert is_routine_for_a_pod(old, new) == routine


COMPONENTS = {
    "started": (job, {"status": {"active": 1, "startTime": "2026-01-01T00:00:00Z"}}, True),
    "ready": (job, {"status": {"ready": 1}}, True),
    "a completion frees quota": (job, {"status": {"succeeded": 1}}, False),
    "a failure": (job, {"status": {"failed": 1}}, False),
    "a verdict": (job, {"status": COMPLETE}, False),
    "resized": (job, {"spec": {"parallelism": 2}}, False),
    "being deleted": (job, {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}, False),
    "a kind that names no such field": (deployment, {"status": {"ready": 1}}, False),
}


@pytest.mark.parametrize(("make", "change", "routine"), COMPONENTS.values(), ids=COMPONENTS)
def test_a_change_to_a_component(make, change, routine):
    old, new = make(), make()
    old["metadata"]["resourceVersion"], new["metadata"]["resourceVersion"] = "1", "2"
    new |= {part: new.get(part, {}) | fields for part, fields in change.items()}

    assert is_routine_for_a_component(old, new) == routine


def test_only_a_running_wrapper_with_no_conditions_may_debounce():
    judged = component(job(), successCondition="jsonpath={.status.ready}=1")

    assert may_debounce(one_job())
    assert not may_debounce(resuming(wrapper("w", job())))
    assert not may_debounce(started(wrapper("w", judged)))
    assert not may_debounce(replace(one_job(), fault="a reconcile raised"))


def test_debouncing_stops_once_anything_ends():
    observed = one_job()
    judged = observed.status.component_status[0].but(verdict=Verdict(succeeded=True))
    removing = observed.status.set("DeletingResources", True, "DeletionInitiated", "", NOW)
    deleted = observed.wrapper.metadata.but(deletion_timestamp="2026-01-01T00:00:00Z")

    assert not may_debounce(with_status(observed, observed.status.with_component(0, judged)))
    assert not may_debounce(with_status(observed, removing))
    assert not may_debounce(replace(observed, wrapper=observed.wrapper.but(metadata=deleted)))
