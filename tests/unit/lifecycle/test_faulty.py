"""What is decided when no plan can be made."""

from dataclasses import replace

from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.validation.review import Review
from tests.builders import (
    claim,
    job,
    service,
    wrapper,
)
from tests.unit.situations import (
    outcome,
    resuming,
    running,
    settled,
    started,
    succeeded,
    waiting,
    with_workload,
)

RUNNING = started(wrapper("w", job(), claim(), service()), running())


def faulty(observed):
    return replace(observed, fault="it raised", review=Review(Plan((), (), ()), None, ()))


def test_a_running_job_is_left_running_with_a_warning():
    decision = settled(faulty(RUNNING))

    assert decision.status.phase == "Running"
    assert decision.status.warnings == ["its health is not being checked, because it raised"]


def test_an_eviction_removes_only_what_has_pods():
    decision = settled(faulty(with_workload(RUNNING, Evicted="Preempted")))

    assert [w.ref.kind for w in decision.writes if w.ref.kind != "AppWrapper"] == ["Job"]


def test_a_start_that_cannot_go_on_gives_its_quota_back():
    assert outcome(faulty(resuming(wrapper("w")))) == ("Suspending", "ReconcileError", 0)


def test_a_waiting_wrapper_says_why_and_does_not_sit_on_an_admission():
    decision = settled(faulty(with_workload(waiting(wrapper("w")))))

    assert decision.status.reason("QuotaReserved") == "ReconcileError"
    assert decision.writes[-1].patch["spec"] == {"active": False}


def test_quota_is_not_held_for_ever_once_the_pods_have_ended():
    observed = faulty(started(wrapper("w"), succeeded(ago=3600)))

    assert outcome(observed) == ("Suspending", "ReconcileError", 0)
