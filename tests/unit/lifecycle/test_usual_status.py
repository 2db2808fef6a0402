"""A custom kind ends when its status says so. A gap between two stages is no success."""

from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.writes import Delete
from kueue_appwrapper.lifecycle.decide import decide
from tests.builders import component, job, pod_set, resource, wrapper
from tests.unit.situations import (
    HEALTHY,
    NOW,
    WIDGET,
    after,
    conditions,
    failed,
    outcome,
    running,
    settled,
    started,
    succeeded,
    with_component,
)

SUCCEEDED, FAILED = ("Succeeded", "Succeeded", 0), ("Resetting", "FailedComponent", 1)
RUNS = {"phase": "Running"}


def widget(*pods, status=None, **annotations):
    part = component(WIDGET, pod_set(replicas=2), **annotations)
    return started(wrapper("w", part), *pods, status=status)


def condition(type_, status, reason="", **fields):
    return {"conditions": [{"type": type_, "status": status, "reason": reason}], **fields}


DONE = succeeded("a"), succeeded("b")
STATUSES = {
    "none, so its pods decide": ({}, SUCCEEDED),
    "one that is not about progress": (condition("Ready", "True"), SUCCEEDED),
    "a wait": ({"phase": "Pending"}, HEALTHY),
    "a word that we do not know": ({"phase": "StageTwo"}, HEALTHY),
    "a status of another shape": ({"phase": 3, "state": ["Done"], "conditions": "x"}, SUCCEEDED),
    "a phase": ({"phase": "Succeeded"}, SUCCEEDED),
    "a state": ({"state": "COMPLETED"}, SUCCEEDED),
    "a phase in a state": ({"state": {"phase": "Failed"}}, FAILED),
    "Flink's": ({"jobStatus": {"state": "FINISHED"}}, SUCCEEDED),
    "a condition": (condition("Complete", "True"), SUCCEEDED),
    "one that is not true yet": (condition("Succeeded", "False"), HEALTHY),
    "a failed one": (condition("Failed", "True"), FAILED),
    "Argo's failure": (condition("Completed", "True", phase="Error"), FAILED),
    "Tekton's run": (condition("Succeeded", "Unknown", "Running"), HEALTHY),
    "Tekton's failure": (
        condition("Succeeded", "False", "TaskRunTimeout", completionTime="t"),
        FAILED,
    ),
    "an end whose reason is a failure": (condition("Finished", "True", "Failed"), FAILED),
    "a stage's condition while it runs": (condition("Complete", "True", phase="Training"), HEALTHY),
    "a Running that stayed true": (
        {"conditions": conditions(Running="a", Succeeded="b")},
        SUCCEEDED,
    ),
    "a run after a failure": (
        {"conditions": conditions(Failed="a") + conditions(NOW, Running="b")},
        HEALTHY,
    ),
}


@pytest.mark.parametrize(("status", "want"), STATUSES.values(), ids=STATUSES)
def test_long_after_its_pods_have_succeeded(status, want):
    assert outcome(after(widget(*DONE, status=status), 3600)) == want


MISSING = ("Resetting", "InsufficientPodsReady", 1)
CASES = {
    "a stage may be smaller than the charge": (
        widget(succeeded(), status={"phase": "Pending"}),
        HEALTHY,
    ),
    "while it runs, it may have few pods": (widget(running(), status=RUNS), HEALTHY),
    "or none": (widget(status=RUNS), HEALTHY),
    "or a failed one": (widget(failed(), status=RUNS), HEALTHY),
    "also with a condition": (widget(*DONE, status=RUNS, successCondition="condition=A"), HEALTHY),
    "one that is only pending must get its pods": (widget(status={"phase": "Pending"}), MISSING),
    "a success condition replaces the usual words": (
        widget(*DONE, status={"phase": "Succeeded"}, successCondition="condition=A"),
        MISSING,
    ),
    "the status of a kind with no pods is not read": (
        with_component(
            started(wrapper("w", job(), resource("a.io/v1", "B", "c")), running()),
            1,
            status={"phase": "Failed"},
        ),
        HEALTHY,
    ),
}


@pytest.mark.parametrize(("observed", "want"), CASES.values(), ids=CASES)
def test_phase_reason_and_retries_used(observed, want):
    assert outcome(after(observed, 3600)) == want


@pytest.mark.parametrize("status", [RUNS, {"phase": "Pending"}])
def test_a_gap_is_explained(status):
    (blocker,) = decide(widget(*DONE, status=status)).status.blocked_by("PodsReady")

    assert (blocker.code, blocker.name) == ("BetweenStages", "x")


@pytest.mark.parametrize(("status", "want"), [(RUNS, HEALTHY), ({"phase": "Failed"}, FAILED)])
def test_a_late_status_withdraws_the_success_of_its_pods(status, want):
    observed = with_component(after(widget(*DONE), 3), 0, *DONE, status=status)

    assert outcome(after(observed, 60)) == want


def test_one_that_said_it_succeeded_stays_until_it_creates_another_pod():
    def deletions(observed):
        return [w.ref.kind for w in settled(observed).writes if isinstance(w, Delete)]

    done = {"phase": "Succeeded"}
    ended = after(after(widget(*DONE, status=done), 11), 60)
    again = with_component(ended, 0, *DONE, running("late", created_at=ended.now), status=done)

    assert (ended.status.phase, deletions(ended), deletions(again)) == ("Succeeded", [], ["Widget"])
    assert "successCondition" in settled(again).status.warnings[0]


LOST = ("Resetting", "NodeFailure", 0)
OTHERS = {"alone": (None, LOST), "with a peer": (-900, LOST), "with a later pod": (-5, HEALTHY)}


@pytest.mark.parametrize(("created", "want"), OTHERS.values(), ids=OTHERS)
def test_a_running_one_does_not_wait_for_a_pod_that_terminates_on_a_lost_node(created, want):
    stuck = replace(running("a"), node="lost", delete_at=NOW, delete_grace=30)
    others = [replace(running("b"), created_at=NOW + created)] if created else []

    assert outcome(replace(widget(stuck, *others, status=RUNS), nodes={"lost": None})) == want
