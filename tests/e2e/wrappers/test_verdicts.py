"""A component's verdict comes from its own status."""

import pytest

from tests.builders import (
    K,
    claim,
    component,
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
from tests.e2e.harness import UNPULLABLE_IMAGE, condition, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, ready, running_pods

IMPATIENT = {"failureGracePeriodDuration": "0s", "retryLimit": 0}


def test_a_job_keeps_its_quota_through_all_its_waves(tenant):
    pods, workloads = tenant.record("pods"), tenant.record("workloads")
    tenant.create(wrapper("w", job(pods=template("sleep 0.2"), parallelism=2, completions=8)))

    finished = workloads.wait(where=lambda w: condition(w, "Finished"))

    last = pods.wait(
        "MODIFIED",
        where=lambda p: p["status"]["phase"] == "Succeeded" and "finalizers" not in p["metadata"],
        count=8,
    )
    assert last.version < finished.version
    assert tenant.get("jobs", "job")["status"]["succeeded"] == 8


def test_a_job_within_its_backoff_limit_is_not_failed(tenant):
    tenant.create(wrapper("w", job(backoffLimit=2), admissionGracePeriodDuration="3s", **IMPATIENT))
    end(tenant, running_pods(tenant, "w", 1)[0], 1)
    steps.until(tenant, "w", lambda w: w["status"]["attempts"][0]["failedPod"])

    # The Job waits 10 s before this pod: longer than the grace period.
    end(tenant, running_pods(tenant, "w", 1)[0])

    assert len(in_phase(tenant, "w", "Succeeded")["status"]["attempts"]) == 1


@pytest.mark.parametrize(("command", "outcome"), [("exit 0", "Succeeded"), ("exit 4", "Failed")])
def test_a_verdict_survives_the_jobs_own_ttl(tenant, command, outcome):
    vanishing = job(pods=template(command), backoffLimit=0, ttlSecondsAfterFinished=0)
    tenant.create(wrapper("w", vanishing, retryLimit=0))

    steps.workload_says(tenant, "w", "Finished")
    steps.gone(tenant, "jobs")

    status = tenant.get("aw", "w")["status"]
    assert status["phase"] == outcome
    assert status["attempts"][0]["reason"] in ("Succeeded", "FailedComponent")


def test_training_keeps_its_claim_when_preempted_and_stops_its_helper_before_finishing(tenant):
    tenant.set_quota(cpu=3)
    pods, workloads = tenant.record("pods"), tenant.record("workloads")
    board = component(deployment("tensorboard"), completion="ignore")
    tenant.create(wrapper("train", claim(), service(), job(parallelism=2), board))
    ready(tenant, "train")
    (checkpoints,) = tenant.list("pvc")

    urgent = {K + "priority-class": tenant.priority_class(10)}
    tenant.create(wrapper("urgent", job("urgent", template("sleep 0.1")), labels=urgent))
    in_phase(tenant, "urgent", "Succeeded")
    ready(tenant, "train", attempt=2)
    for running in running_pods(tenant, "train", 3):
        if "app" not in running["metadata"]["labels"]:
            end(tenant, running)

    name = steps.name_of(steps.workload(tenant, "train"))
    finished = workloads.wait(
        name=name, where=lambda w: condition(w, "Finished")["reason"] == "Succeeded"
    )
    helper_gone = pods.wait("DELETED", where=lambda p: p["metadata"]["labels"]["app"], count=2)
    assert helper_gone.version < finished.version
    assert steps.uids(tenant.list("pvc")) == steps.uids([checkpoints])
    assert len(steps.pods(tenant, "train")) == len(steps.pods(tenant, "train", "Succeeded")) == 2


def test_a_helpers_trouble_is_only_a_warning(tenant):
    broken = template()
    broken["spec"]["containers"][0]["image"] = UNPULLABLE_IMAGE
    tenant.create(
        wrapper("w", job(), component(deployment(pods=broken), completion="ignore"), **IMPATIENT)
    )

    steps.warns(tenant, "w", "helper Deployment server")
    ready(tenant, "w")
    tenant.delete("deployments", "server")
    steps.warns(tenant, "w", "it was deleted")
    end(tenant, running_pods(tenant, "w", 1)[0])

    in_phase(tenant, "w", "Succeeded")


def test_a_server_beside_a_job_keeps_the_wrapper_running(tenant):
    tenant.create(wrapper("w", job(pods=template("exit 0")), deployment()))

    steps.until(tenant, "w", lambda w: w["status"]["componentStatus"][0]["verdict"]["succeeded"])

    assert "never finishes" in ready(tenant, "w")["status"]["warnings"][0]


def test_conditions_override_a_kinds_own_verdict(tenant):
    flag = resource("v1", "ConfigMap", "flag")
    judged = {
        "successCondition": "jsonpath={.data.state}=done",
        "failureCondition": "jsonpath={.data.state}=broken",
    }
    server = component(deployment(), successCondition="condition=Available")
    tenant.create(wrapper("w", server, component(flag, **judged), **steps.AT_ONCE))
    steps.until(tenant, "w", lambda w: w["status"]["componentStatus"][0]["verdict"])
    running_pods(tenant, "w", 1)

    tenant.patch("configmaps", "flag", {"data": {"state": "broken"}})
    assert "failureCondition" in ready(tenant, "w", attempt=2)["status"]["attempts"][0]["message"]
    tenant.patch("configmaps", "flag", {"data": {"state": "done"}})

    in_phase(tenant, "w", "Succeeded")
    assert not tenant.list("pods")


def test_bare_pods_succeed_and_lose_our_finalizer(tenant):
    tenant.create(wrapper("w", pod("a", template("exit 0")), pod("b", template("sleep 0.5"))))

    in_phase(tenant, "w", "Succeeded")

    wait_for(lambda: [p["metadata"].get("finalizers") for p in tenant.list("pods")] == [None, None])


def test_a_job_set_runs_its_stages_under_its_real_controller(tenant, needs):
    needs("jobsets")
    stages = [
        stage("prepare", template("sleep 0.2")),
        stage("train", replicas=2, size=2, after=("prepare", "Complete")),
    ]
    tenant.create(wrapper("w", job_set("set", *stages)))

    steps.until(tenant, "w", lambda w: w["status"]["reclaimed"]["pods"] == 1)
    for running in running_pods(tenant, "w", 4):
        end(tenant, running)

    in_phase(tenant, "w", "Succeeded")
    (only,) = tenant.list("workloads")
    assert [p["count"] for p in only["spec"]["podSets"]] == [1, 4]
    assert len(steps.pods(tenant, "w", "Succeeded")) == 5


def test_a_job_set_fails_under_its_real_controller(tenant, needs):
    needs("jobsets")
    tenant.create(
        wrapper(
            "w", job_set("set", stage("a"), stage("b", template("exit 5"))), terminalExitCodes="5"
        )
    )

    assert "exit code 5" in steps.why_it_failed(tenant, "w")
    assert steps.only_ended_pods_remain(tenant, "jobsets", "jobs") == {"Failed"}


def mpi_job(launcher):
    roles = {
        "Launcher": {"replicas": 1, "template": template(launcher)},
        "Worker": {"replicas": 2, "template": template()},
    }
    spec = {
        "launcherCreationPolicy": "WaitForWorkersReady",
        "runPolicy": {"backoffLimit": 0},
        "mpiReplicaSpecs": roles,
    }
    for role in roles.values():
        role["restartPolicy"] = "Never"
    return resource("kubeflow.org/v2beta1", "MPIJob", "pi", spec=spec)


def test_mpi_workers_go_before_the_quota_under_the_real_controller(tenant, needs):
    needs("mpijobs")
    pods, workloads = tenant.record("pods"), tenant.record("workloads")
    tenant.create(wrapper("w", mpi_job("sleep 0.5")))

    finished = workloads.wait(where=lambda w: condition(w, "Finished")["reason"] == "Succeeded")

    for worker in ("pi-worker-0", "pi-worker-1"):
        stopped = pods.wait(name=worker, where=lambda p: p["status"]["phase"] == "Failed")
        assert stopped.version < finished.version
    assert len(steps.pods(tenant, "w", "Succeeded")) == 1
    assert len(workloads.matching("ADDED")) == 1


def test_an_mpi_job_fails_under_the_real_controller(tenant, needs):
    needs("mpijobs")
    tenant.create(wrapper("w", mpi_job("exit 2"), retryLimit=0))

    assert "MPIJob pi failed" in steps.why_it_failed(tenant, "w")
    assert steps.only_ended_pods_remain(tenant, "mpijobs") == {"Failed"}


def test_a_leader_worker_set_serves_until_deleted_under_its_real_controller(tenant, needs):
    needs("leaderworkersets")
    serving = template(restartPolicy="Always")
    group = {"size": 3, "leaderTemplate": serving, "workerTemplate": serving}
    spec = {"replicas": 2, "startupPolicy": "LeaderReady", "leaderWorkerTemplate": group}
    tenant.create(
        wrapper("w", resource("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "lws", spec=spec))
    )

    all_six = {"running": 6, "expected": 6, "ready": 6}
    steps.until(tenant, "w", lambda w: w["status"]["pods"] == all_six)
    (only,) = tenant.list("workloads")
    assert [p["count"] for p in only["spec"]["podSets"]] == [2, 4]
    pods, workloads = tenant.record("pods"), tenant.record("workloads")
    tenant.delete("aw", "w")

    freed = workloads.wait("DELETED")
    steps.gone(tenant, "aw", "pods", "statefulsets")
    assert all(
        c.version < freed.version
        for c in pods.matching(where=lambda p: p["status"]["phase"] == "Running")
    )
