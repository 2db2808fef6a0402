"""Kinds whose controller does not run here, against their real CRDs.

The test plays the controller: it writes the status and, where they matter, the pods.
"""

import pytest

from tests.builders import K, pod, resource, template, wrapper
from tests.e2e.harness import condition, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import in_phase, owned_by, ready

TIME = "2026-01-01T00:00:00Z"


def ray_cluster(**group):
    workers = {
        "groupName": "workers",
        "replicas": 1,
        "minReplicas": 1,
        "maxReplicas": 4,
        "rayStartParams": {},
    }
    head = {"rayStartParams": {}, "template": template()}
    return {"headGroupSpec": head, "workerGroupSpecs": [workers | {"template": template()} | group]}


def conditions(type_):
    return {
        "conditions": [{"type": type_, "status": "True", "lastTransitionTime": TIME}],
        "replicaStatuses": {},
    }


PYTORCH = resource(
    "kubeflow.org/v1",
    "PyTorchJob",
    "x",
    spec={"pytorchReplicaSpecs": {"Master": {"template": template()}}},
)
RAY_JOB = resource(
    "ray.io/v1", "RayJob", "x", spec={"entrypoint": "true", "rayClusterSpec": ray_cluster()}
)
VOLCANO = resource(
    "batch.volcano.sh/v1alpha1",
    "Job",
    "x",
    spec={"tasks": [{"name": "a", "replicas": 1, "template": template()}]},
)


def ray(deployment, job):
    return {"jobDeploymentStatus": deployment, "jobStatus": job}


CASES = {
    "PyTorchJob succeeds": (
        PYTORCH,
        conditions("Restarting"),
        conditions("Succeeded"),
        "Succeeded",
    ),
    "PyTorchJob fails": (PYTORCH, conditions("Running"), conditions("Failed"), "Failed"),
    "RayJob succeeds": (
        RAY_JOB,
        ray("Running", "SUCCEEDED"),
        ray("Complete", "SUCCEEDED"),
        "Succeeded",
    ),
    "RayJob fails": (RAY_JOB, ray("Retrying", "FAILED"), ray("Failed", "FAILED"), "Failed"),
    "RayJob is stopped": (RAY_JOB, ray("Running", "RUNNING"), ray("Complete", "STOPPED"), "Failed"),
    "Volcano Job succeeds": (
        VOLCANO,
        {"state": {"phase": "Completing"}},
        {"state": {"phase": "Completed"}},
        "Succeeded",
    ),
    "Volcano Job fails": (
        VOLCANO,
        {"state": {"phase": "Restarting"}},
        {"state": {"phase": "Terminated"}},
        "Failed",
    ),
}


def plural(manifest):
    return f"{manifest['kind'].lower()}s.{manifest['apiVersion'].partition('/')[0]}"


@pytest.mark.parametrize(("manifest", "passing", "final", "outcome"), CASES.values(), ids=CASES)
def test_verdicts(tenant, needs, manifest, passing, final, outcome):
    needs(plural(manifest))
    wrappers = tenant.record("aw")
    tenant.create(wrapper("w", manifest, retryLimit=0, admissionGracePeriodDuration="5m"))
    in_phase(tenant, "w", "Running")

    tenant.patch_status(plural(manifest), "x", passing)
    written = tenant.patch_status(plural(manifest), "x", final)

    assert steps.workload_says(tenant, "w", "Finished")["reason"] == outcome
    judged = wrappers.wait(where=lambda w: w["status"]["componentStatus"][0]["verdict"])
    assert judged.version > int(written["metadata"]["resourceVersion"])


def start_ray_pods(tenant, cluster):
    spec = cluster["spec"]
    for name, group in (("head", spec["headGroupSpec"]), ("worker", spec["workerGroupSpecs"][0])):
        group["template"]["metadata"]["labels"]["ray.io/node-type"] = name
        tenant.create(owned_by(cluster, pod(name, group["template"])))


def test_a_ray_jobs_submitter_is_charged_and_its_cluster_goes_before_the_quota(tenant, needs):
    needs("rayjobs")
    pods, workloads = tenant.record("pods"), tenant.record("workloads")
    tenant.create(wrapper("w", RAY_JOB))
    live = wait_for(lambda: tenant.get("rayjobs", "x"))
    assert K + "podset" in live["spec"]["submitterPodTemplate"]["metadata"]["labels"]
    usage = [
        a["resourceUsage"]
        for a in steps.workload(tenant, "w")["status"]["admission"]["podSetAssignments"]
    ]
    assert usage[-1] == {"cpu": "500m", "memory": "200Mi"}
    cluster = resource("ray.io/v1", "RayCluster", "child", spec=live["spec"]["rayClusterSpec"])
    start_ray_pods(tenant, tenant.create(owned_by(live, cluster)))
    ready(tenant, "w")

    tenant.patch_status("rayjobs", "x", ray("Complete", "SUCCEEDED"))

    finished = workloads.wait(where=lambda w: condition(w, "Finished"))
    for name in ("head", "worker"):
        assert (
            pods.wait(name=name, where=lambda p: p["status"]["phase"] == "Failed").version
            < finished.version
        )
    assert not tenant.list("rayclusters")
    assert tenant.find("rayjobs", "x")


def test_an_autoscaler_below_its_maximum_is_left_in_peace(tenant, needs):
    needs("rayclusters")
    spec = ray_cluster() | {"enableInTreeAutoscaling": True}
    tenant.create(wrapper("w", resource("ray.io/v1", "RayCluster", "x", spec=spec), retryLimit=0))
    start_ray_pods(tenant, wait_for(lambda: tenant.get("rayclusters", "x")))
    assert ready(tenant, "w")["status"]["pods"] == {"running": 2, "expected": 2}
    assert [p["count"] for p in steps.workload(tenant, "w")["spec"]["podSets"]] == [1, 4]

    no_grace = {
        "admissionGracePeriodDuration": "0s",
        "warmupGracePeriodDuration": "0s",
        "typo": "x",
    }
    steps.annotate(
        tenant,
        "aw",
        "w",
        {f"workload.codeflare.dev.appwrapper/{k}": v for k, v in no_grace.items()},
    )

    # The warning shows that the operator has judged the wrapper under these annotations.
    assert steps.phase(steps.warns(tenant, "w", "typo")) == "Running"
    steps.workload_says(tenant, "w", "PodsReady")


def test_pods_that_kueue_queues_again_are_reported(tenant, needs):
    needs(plural(VOLCANO))
    tenant.create(wrapper("w", VOLCANO))
    live = wait_for(lambda: tenant.get(plural(VOLCANO), "x"))
    pods = live["spec"]["tasks"][0]["template"]
    pods["metadata"]["labels"][K + "queue-name"] = tenant.queue

    tenant.create(owned_by(live, pod("task", pods)))

    steps.warns(tenant, "w", "Job.v1alpha1.batch.volcano.sh")
