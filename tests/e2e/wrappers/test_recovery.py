"""Failures, retries, grace periods and clean-up."""

import pytest

from tests.builders import (
    A,
    container,
    deployment,
    job,
    job_set,
    pod,
    resource,
    service,
    stage,
    template,
    wrapper,
)
from tests.e2e.harness import (
    TERMINATION_REASON,
    TERMINATION_SECONDS,
    UNPULLABLE_IMAGE,
    condition,
    wait_for,
)
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import AT_ONCE, end, in_phase, name_of, ready, running_pods, says


def failure(tenant, name="w"):
    steps.workload_says(tenant, name, "Finished")
    return in_phase(tenant, name, "Failed")["status"]


def test_a_wrapper_retries_exactly_retry_limit_times_and_keeps_the_cause(tenant):
    jobs = tenant.record("jobs")
    out_of_memory = template("exit 137", annotations={TERMINATION_REASON: "OOMKilled"})
    tenant.create(wrapper("w", job(pods=out_of_memory, backoffLimit=0), retryLimit=2, **AT_ONCE))

    status = failure(tenant)

    jobs.wait("DELETED", count=3)
    assert [steps.phase(kept) for kept in tenant.list("pods")] == ["Failed"]
    assert (status["resettingCount"], len(jobs.matching("ADDED")), len(status["attempts"])) == (
        2,
        3,
        3,
    )
    culprit = status["attempts"][-1]["failedPod"]
    assert (culprit["container"], culprit["exitCode"], culprit["reason"]) == (
        "main",
        137,
        "OOMKilled",
    )
    assert culprit["node"]
    cause = says(tenant, "w", "Unhealthy", "FailedComponent", culprit["name"])["message"]
    assert steps.why_it_failed(tenant, "w") == cause
    warning = steps.event(tenant, "w", "Failed")
    assert (warning["type"], cause in warning["message"]) == ("Warning", True)


@pytest.mark.parametrize(
    "codes", [{"terminalExitCodes": "3,42"}, {"retryableExitCodes": "1"}], ids=str
)
def test_a_terminal_exit_code_skips_the_jobs_retries_and_ours(tenant, codes):
    tenant.create(wrapper("w", job(pods=template("exit 42"), backoffLimit=6), **codes, **AT_ONCE))

    status = failure(tenant)

    assert status["resettingCount"] == 0
    assert "exit code 42" in status["attempts"][0]["message"]


def test_the_reset_policy_restarts_all_ranks_for_a_crash_loop(tenant):
    looping = template("exit 1", restartPolicy="OnFailure")
    tenant.create(
        wrapper(
            "w",
            job(pods=looping, backoffLimit=100),
            podFailurePolicy="reset",
            retryLimit=1,
            **AT_ONCE,
        )
    )

    assert [a["reason"] for a in failure(tenant)["attempts"]] == ["FoundFailedPods"] * 2


def unpullable():
    return template(containers=[container(image=UNPULLABLE_IMAGE)])


STUCK = {
    "InitContainerRunning": template(initContainers=[container("sleep infinity", name="stall")]),
    "ImagePullBackOff": unpullable(),
    "Unschedulable": template(nodeSelector={"no": "such-node"}),
}


@pytest.mark.parametrize("reason", STUCK)
def test_a_pod_that_never_starts_is_explained_and_fails_the_attempt(tenant, reason):
    tenant.create(wrapper("w", job(pods=STUCK[reason]), retryLimit=0))
    says(tenant, "w", "PodsReady", "InsufficientPodsReady", reason)

    steps.annotate(tenant, "aw", "w", {A + "warmupGracePeriodDuration": "3s"})

    (attempt,) = failure(tenant)["attempts"]
    assert (attempt["reason"], attempt["failedPod"]["reason"]) == ("InsufficientPodsReady", reason)


def test_a_job_that_creates_no_pod_fails_the_attempt(tenant):
    tenant.create(wrapper("w", job(suspend=True), retryLimit=0, admissionGracePeriodDuration="1s"))

    assert "Job job has 0 of its 1 pods" in failure(tenant)["attempts"][0]["message"]


def test_a_first_stage_longer_than_the_warm_up_does_not_fail_the_attempt(tenant, needs):
    needs("jobsets")
    stages = [
        stage("prepare"),
        stage("train", template("exit 0"), size=3, after=("prepare", "Complete")),
    ]
    tenant.create(wrapper("w", job_set("set", *stages), retryLimit=0))
    assert ready(tenant, "w")["status"]["pods"] == {"running": 1, "expected": 1, "ready": 1}
    periods = [A + "warmupGracePeriodDuration", A + "admissionGracePeriodDuration", A + "typo"]

    steps.annotate(tenant, "aw", "w", dict.fromkeys(periods, "0s"))
    # The warning shows that the operator has reconciled the AppWrapper with these annotations.
    assert steps.phase(steps.warns(tenant, "w", "typo")) == "Running"
    steps.annotate(tenant, "aw", "w", dict.fromkeys(periods))
    end(tenant, running_pods(tenant, "w", 1)[0])

    in_phase(tenant, "w", "Succeeded")


@pytest.mark.parametrize("doomed", [deployment("x"), pod("x")], ids=["Deployment", "Pod"])
def test_a_deleted_component_fails_the_wrapper(tenant, doomed):
    tenant.create(wrapper("w", job(), doomed))
    ready(tenant, "w")

    tenant.delete(doomed["kind"], "x")

    assert [a["reason"] for a in failure(tenant)["attempts"]] == ["MissingComponent"]
    steps.gone(tenant, "pods")


def test_unmonitored_components_may_be_deleted_by_hand(tenant):
    tenant.create(wrapper("w", service(), job(), deployment(), monitorComponents="false"))
    ready(tenant, "w")

    tenant.delete("services", "service")
    tenant.delete("deployments", "server")
    steps.until(tenant, "w", lambda w: w["status"]["reclaimed"]["pods"] == 1)
    end(tenant, running_pods(tenant, "w", 1)[0])

    in_phase(tenant, "w", "Succeeded")


def test_a_component_that_loses_our_label_is_not_missing(tenant):
    tenant.create(wrapper("w"))
    ready(tenant, "w")

    tenant.patch("jobs", "job", {"metadata": {"labels": None}})

    wait_for(
        lambda: tenant.get("jobs", "job")["metadata"]["labels"]["workload.codeflare.dev/appwrapper"]
    )
    end(tenant, running_pods(tenant, "w", 1)[0])
    assert len(in_phase(tenant, "w", "Succeeded")["status"]["attempts"]) == 1


def test_someone_elses_object_of_the_same_name_is_neither_adopted_nor_deleted(tenant):
    theirs = tenant.create(service("taken"))
    tenant.create(wrapper("w", job(), service("taken")))

    assert "did not create it" in failure(tenant)["attempts"][0]["message"]
    tenant.delete("aw", "w")

    steps.gone(tenant, "aw", "jobs")
    assert tenant.get("services", "taken") == theirs


def test_creation_waits_for_a_terminating_object_of_the_same_name_and_a_resource_quota(tenant):
    leaving = service("taken")
    leaving["metadata"]["finalizers"] = ["example.com/slow"]
    tenant.create(leaving)
    tenant.delete("services", "taken")
    tenant.create(resource("v1", "ResourceQuota", "cap", spec={"hard": {"count/jobs.batch": "0"}}))
    wait_for(lambda: tenant.get("resourcequotas", "cap")["status"]["used"])
    tenant.create(wrapper("w", service("taken"), job()))

    says(tenant, "w", "PodsReady", "CreateFailed", "still terminating")
    tenant.patch("services", "taken", {"metadata": {"finalizers": None}})
    says(tenant, "w", "PodsReady", "CreateFailed", "exceeded quota")
    tenant.delete("resourcequotas", "cap")

    ready(tenant, "w", attempt=1)


def test_quota_is_kept_while_a_finalizer_holds_a_pod_that_was_deleted_by_force(tenant):
    tenant.set_quota(cpu=2)
    stuck = template(annotations={TERMINATION_SECONDS: "never"})
    tenant.create(
        wrapper("w", job(pods=stuck, parallelism=2), forcefulDeletionGracePeriodDuration="1s")
    )
    held = name_of(running_pods(tenant, "w", 2)[0])
    tenant.patch(
        "pods", held, [{"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/keep"}]
    )

    tenant.delete("aw", "w")

    says(tenant, "w", "DeletingResources", "DeletionInitiated", "example.com/keep")
    wait_for(lambda: list(map(name_of, tenant.list("pods"))) == [held])
    assert condition(steps.workload(tenant, "w"), "QuotaReserved")["status"] == "True"
    tenant.patch("pods", held, {"metadata": {"finalizers": None}})
    steps.gone(tenant, "aw", "workloads", "jobs", "pods")


def test_the_debugging_hold_keeps_pods_and_quota_until_it_is_ended(tenant):
    crashing = job(pods=template("exit 1"), backoffLimit=0)
    tenant.create(wrapper("w", crashing, retryLimit=0, deletionOnFailureGracePeriodDuration="1h"))

    says(tenant, "w", "DeletingResources", "DeletionPaused")
    assert steps.pods(tenant, "w", "Failed")
    assert not condition(steps.workload(tenant, "w"), "Finished")
    steps.annotate(tenant, "aw", "w", {A + "deletionOnFailureGracePeriodDuration": "1s"})

    failure(tenant)
    assert not tenant.list("jobs")


def test_the_success_ttl_removes_the_components_and_keeps_the_wrapper(tenant):
    tenant.create(wrapper("w", service(), job(pods=template("exit 0")), successTTLDuration="1s"))

    wait_for(lambda: condition(tenant.get("aw", "w"), "ResourcesDeployed")["status"] == "False")

    assert steps.phase(tenant.get("aw", "w")) == "Succeeded"
    steps.gone(tenant, "jobs", "services", "pods")


def test_a_wrapper_deletes_itself_only_after_the_ending_that_was_asked_for(tenant):
    wrappers = tenant.record("aw")
    for name, code, ttl in [
        ("a", 0, "Failure"),
        ("b", 1, "Success"),
        ("c", 0, "Success"),
        ("d", 1, "Failure"),
    ]:
        ending = job(name, template(f"exit {code}"), backoffLimit=0)
        tenant.create(wrapper(name, ending, retryLimit=0, **{f"deleteAfter{ttl}Duration": "2s"}))
        wrappers.wait(name=name, where=lambda w: w["status"]["finishedAt"])

    wrappers.wait("DELETED", count=2)

    assert list(map(name_of, tenant.list("aw"))) == ["a", "b"]
