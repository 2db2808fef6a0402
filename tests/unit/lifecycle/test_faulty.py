"""What is decided when no plan can be made."""

from dataclasses import replace
from decimal import Decimal

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.resizes import Resize
from kueue_appwrapper.k8s.writes import Delete
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Deployed
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.validation.review import Review
from tests.builders import (
    claim,
    component,
    deployment,
    indexed_pods,
    job,
    pod_set,
    resource,
    service,
    template,
    wrapper,
)
from tests.unit.situations import (
    COMPLETE,
    FAILED,
    HEALTHY,
    NOW,
    WIDGET,
    after,
    conditions,
    failed,
    one_job,
    outcome,
    resuming,
    running,
    settled,
    started,
    succeeded,
    waiting,
    with_component,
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


def preempted(observed):
    return with_workload(observed, Evicted="Preempted")


def unreadable(observed):
    return replace(observed, deployed=[Deployed(pods=observed.deployed[0].pods, unreadable="no")])


def beside(other):
    return started(wrapper("w", job(), other), succeeded(ago=0), status=COMPLETE)


SUCCEEDED, DONE = ("Succeeded", "Succeeded", 0), one_job(succeeded(), status=COMPLETE)
INDEX_0 = succeeded("group-0", labels={keys.POD_INDEX_LABEL: "0"})
ENDS = {
    "a Job that has succeeded is not run again": (DONE, SUCCEEDED),
    "nor if it is preempted": (preempted(DONE), SUCCEEDED),
    "nor if its creation was not stored": (
        with_component(resuming(wrapper("w")), 0, status=COMPLETE),
        SUCCEEDED,
    ),
    "nor are indexed pods": (started(wrapper("w", indexed_pods(size=1)), INDEX_0), SUCCEEDED),
    "another Job is waited for": (beside(job("other")), HEALTHY),
    "so is a condition": (beside(component(service(), successCondition="condition=A")), HEALTHY),
    "a Job that has failed stays so": (
        one_job(status=FAILED, retryLimit=0),
        ("Failed", "FailedComponent", 0),
    ),
    "so does a terminal code": (
        one_job(failed(code=7, ago=3600), terminalExitCodes="7"),
        ("Failed", "FoundFailedPods", 0),
    ),
    "one that cannot be read is not given up": (unreadable(DONE), HEALTHY),
}


@pytest.mark.parametrize(("observed", "want"), ENDS.values(), ids=ENDS)
def test_an_end_is_still_acted_on(observed, want):
    assert outcome(faulty(observed)) == want


def test_a_helper_is_stopped_at_the_success():
    writes = settled(faulty(beside(component(deployment(), completion="ignore")))).writes

    assert [write.ref.kind for write in writes if isinstance(write, Delete)] == ["Deployment"]


def stopped_blindly(observed):
    return replace(after(unreadable(preempted(observed)), 9), deployed=observed.deployed)


STOPPED = ("Suspending", "Preempted", 0)
LATE = {
    "a success counts": (DONE, SUCCEEDED),
    "so does a failure": (one_job(status=FAILED), ("Resetting", "FailedComponent", 1)),
    "but not one since the stop": (
        one_job(status={"conditions": conditions(NOW + 1, Complete="Done")}),
        STOPPED,
    ),
    "nor one in its second, if the Job is being deleted": (
        with_component(DONE, 0, status=FAILED, deleting=True),
        STOPPED,
    ),
}


@pytest.mark.parametrize("seen", [faulty, lambda observed: observed], ids=["faulty", "sound"])
@pytest.mark.parametrize(("observed", "want"), LATE.values(), ids=LATE)
def test_a_verdict_that_is_first_read_during_the_stop(observed, want, seen):
    assert outcome(seen(stopped_blindly(observed))) == want


def test_a_custom_kind_that_says_it_runs_is_not_given_up_between_stages():
    part = component(WIDGET, pod_set("template.spec.template", 1))
    observed = started(wrapper("w", part), succeeded(ago=3600), status={"phase": "Running"})

    assert outcome(faulty(observed)) == HEALTHY


@pytest.mark.parametrize("stopped", [preempted, lambda same: same], ids=["evicted", "idle"])
def test_a_stop_keeps_the_completions(stopped):
    batch = {"parallelism": 1, "completions": 5}
    observed = one_job(succeeded("a"), succeeded("b"), status={"succeeded": 2}, spec=batch)

    status = decide(faulty(stopped(observed))).status

    entry = status.component(0)
    assert (status.phase, entry.kept, entry.members.succeeded) == ("Suspending", True, "0-1")


@pytest.mark.parametrize(("limit", "want"), [("1h", ("Failed", "TimeLimit", 0)), ("48h", HEALTHY)])
def test_the_time_limit_still_applies(limit, want):
    assert outcome(faulty(one_job(running(), timeLimit=limit))) == want


def asking(name, age=3600, resize=None, gpus=0, cpu=1):
    asked = {"cpu": Decimal(cpu), "nvidia.com/gpu": Decimal(gpus)}
    return running(name, created_at=NOW - age, asked=asked, resize=resize)


def edited(observed, cpu=None):
    (deployed,) = observed.deployed
    manifest = deployed.live.manifest
    manifest["metadata"]["generation"] = 2
    if cpu:
        manifest["spec"]["template"] = template(cpu=cpu)
    return replace(observed, deployed=[replace(deployed, live=Live.of(manifest))])


def rolling(pods):
    return edited(started(wrapper("w", deployment(replicas=4)), *map(asking, "abcdef"[:pods])))


def with_a_carried_submitter():
    spec = {"entrypoint": "x", "rayClusterSpec": {"headGroupSpec": {"template": template()}}}
    ray_job = resource("ray.io/v1", "RayJob", "r", spec=spec)
    observed = started(wrapper("w", ray_job), asking("head"), asking("submitter"))
    head, _ = observed.workload.charges
    admission = {"admission": {"podSetAssignments": [{"name": head.name, "count": 1}]}}
    status = observed.workload.status | admission
    return replace(observed, workloads=[replace(observed.workload, charges=(head,), status=status)])


_GROUPS = {"replicas": 2, "leaderWorkerTemplate": {"size": 4, "workerTemplate": template()}}
GROUPS = resource("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "groups", spec=_GROUPS)
UNDECLARED = resource("example.com/v1", "Report", "x")
OVER, RESIZED = ("Suspending", "ExceedsCharge", 0), Resize({}, frozenset())
GROWTH = {
    "a pod too many may be its controller's mistake": (
        one_job(asking("a"), asking("b", 60)),
        HEALTHY,
    ),
    "unless it stays": (one_job(asking("a"), asking("b", 120)), OVER),
    "or follows an edit": (edited(one_job(asking("a"), asking("b", 12))), OVER),
    "a pod that has ended counts for nothing": (one_job(asking("a"), succeeded("b")), HEALTHY),
    "a GPU without quota counts": (one_job(asking("a", gpus=1)), OVER),
    "a CPU that its controller added does not": (one_job(asking("a", cpu=2)), HEALTHY),
    "not even after another edit": (edited(one_job(asking("a", cpu=2))), HEALTHY),
    "one that an edit added does": (edited(one_job(asking("a", cpu=2)), cpu=2), OVER),
    "and so does one that a resize added": (one_job(asking("a", cpu=2, resize=RESIZED)), OVER),
    "a resize within the charge is free": (one_job(asking("a", resize=RESIZED)), HEALTHY),
    "so is a rollout's usual surge": (rolling(5), HEALTHY),
    "but no larger one": (rolling(6), OVER),
    "a surge is of whole groups": (
        edited(started(wrapper("w", GROUPS), *map(asking, "abcdefghijkl"))),
        HEALTHY,
    ),
    "a kind with no pod template is charged for no pods": (
        with_component(started(wrapper("w", job(), UNDECLARED), asking("a")), 1, asking("b")),
        HEALTHY,
    ),
    "a RayJob's submitter needs no PodSet of its own": (with_a_carried_submitter(), HEALTHY),
}


@pytest.mark.parametrize(("observed", "want"), GROWTH.values(), ids=GROWTH)
def test_it_cannot_outgrow_its_quota(observed, want):
    assert outcome(faulty(observed)) == want


def test_it_wakes_when_a_pod_too_many_is_due():
    assert settled(faulty(one_job(asking("a"), asking("b", 60)))).wake_at == NOW + 31
