"""Ray's kinds under the real KubeRay. Ray's own dashboard is simulated."""

import pytest

from tests.builders import K, wrapper
from tests.e2e.harness import condition, wait_for
from tests.e2e.kinds.manifests import pods, ray_cluster, ray_job, ray_service, ray_spec
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import in_phase, name_of, ready, running_pods

pytestmark = pytest.mark.usefixtures("kuberay")

REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis.invalid:6379"}}


@pytest.fixture
def kuberay(needs):
    needs("rayjobs")


def has_finished(workload):
    return condition(workload, "Finished")


@pytest.mark.only_in("external", "in builtin mode the submitter has no PodSet of its own")
def test_a_submitter_is_charged_and_the_cluster_goes_before_the_quota(tenant):
    shape = pods()
    shape["spec"]["containers"][0]["resources"]["requests"]["memory"] = "1Gi"
    clusters, workloads = tenant.record("rayclusters"), tenant.record("workloads")
    tenant.create(wrapper("w", ray_job("sleep 1", ray_spec(shape))))

    live = wait_for(lambda: tenant.get("rayjobs", "x"))
    assert K + "podset" in live["spec"]["submitterPodTemplate"]["metadata"]["labels"]
    assignments = steps.workload(tenant, "w")["status"]["admission"]["podSetAssignments"]
    assert assignments[-1]["resourceUsage"] == {"cpu": "500m", "memory": "200Mi"}
    assert clusters.wait("DELETED").version < workloads.wait(where=has_finished).version
    assert [steps.phase(pod) for pod in tenant.list("pods")].count("Running") == 0
    assert tenant.find("rayjobs", "x")


@pytest.mark.parametrize(
    "manifest",
    [ray_cluster(ray_spec(enableInTreeAutoscaling=True)), ray_job(cluster=ray_spec(**REDIS))],
    ids=["RayCluster", "RayJob"],
)
def test_templates_that_ask_only_for_cpu_run_in_a_queue_with_no_memory(tenant, manifest):
    flavor = {"name": tenant.name, "resources": [{"name": "cpu", "nominalQuota": "4"}]}
    groups = [{"coveredResources": ["cpu"], "flavors": [flavor]}]
    tenant.patch("clusterqueues", tenant.name, {"spec": {"resourceGroups": groups}})
    tenant.create(wrapper("w", manifest))

    ready(tenant, "w")


def scale(tenant, replicas, *leaving):
    """Do to the only RayCluster what Ray's autoscaler does."""
    changes = {"replicas": replicas, "scaleStrategy": {"workersToDelete": list(leaving)}}
    patch = [
        {"op": "add", "path": f"/spec/workerGroupSpecs/0/{key}", "value": value}
        for key, value in changes.items()
    ]
    tenant.patch("rayclusters", name_of(tenant.list("rayclusters")[0]), patch)


def workers(tenant):
    return tenant.list("pods", labels="ray.io/node-type=worker")


@pytest.mark.parametrize("scheduler", ["coscheduling", "volcano"])
def test_a_gang_shrinks_with_an_autoscaling_job_so_that_a_later_worker_binds(
    tenant, needs, scheduler
):
    needs(steps.GROUPS[scheduler])
    cluster = ray_spec(workers={"replicas": 4}, enableInTreeAutoscaling=True)
    tenant.create(wrapper("w", ray_job(cluster=cluster), podGroup=scheduler, retryLimit=0))
    running_pods(tenant, "w", 6)

    scale(tenant, 0, *map(name_of, workers(tenant)))
    wait_for(lambda: not workers(tenant))
    scale(tenant, 1)

    wait_for(lambda: [steps.phase(pod) for pod in workers(tenant)] == ["Running"])
    steps.survives_without_grace(tenant, "w")


@pytest.mark.parametrize(
    "make",
    [ray_cluster, ray_service, lambda spec: ray_job(cluster=spec, submissionMode="HTTPMode")],
    ids=["RayCluster", "RayService", "RayJob"],
)
def test_an_autoscaling_cluster_stays_healthy_below_its_maximum_and_on_full_nodes(
    tenant, make, kueue_mode
):
    steps.place_on_own_nodes(tenant)
    steps.own_node(tenant, pods="2")
    tenant.create(wrapper("w", make(ray_spec(enableInTreeAutoscaling=True)), retryLimit=0))
    running_pods(tenant, "w", 2)
    assert [p["count"] for p in steps.workload(tenant, "w")["spec"]["podSets"]] == [1, 4]

    scale(tenant, 2)

    steps.warning_event(tenant, "w", "FailedScheduling")
    counts = steps.survives_without_grace(tenant, "w")["status"]["pods"]
    assert counts == {"running": 2, "expected": 2, "ready": 2}
    if kueue_mode == "external":
        steps.workload_says(tenant, "w", "PodsReady")


def is_a_clean_up_that_succeeded(pod):
    is_clean_up_pod = pod["metadata"]["labels"]["ray.io/node-type"] == "redis-cleanup"
    return is_clean_up_pod and steps.phase(pod) == "Succeeded"


@pytest.mark.parametrize(("command", "shuts_down"), [("sleep 1", True), ("exit 1", False)])
def test_the_quota_and_the_gang_stay_until_redis_is_cleaned_after_a_job(
    tenant, needs, command, shuts_down
):
    needs(steps.GROUPS["volcano"])
    changes, workloads = tenant.record("pods"), tenant.record("workloads")
    manifest = ray_job(command, ray_spec(**REDIS), shutdownAfterJobFinishes=shuts_down)
    tenant.create(wrapper("w", manifest, podGroup="volcano", retryLimit=0))

    finished = workloads.wait(where=has_finished)

    assert changes.wait(where=is_a_clean_up_that_succeeded).version < finished.version
    assert not tenant.list("rayclusters")


@pytest.mark.parametrize(
    "make",
    [ray_cluster, ray_service, lambda spec: ray_job(cluster=spec)],
    ids=["RayCluster", "RayService", "RayJob"],
)
def test_the_quota_stays_until_redis_is_cleaned_after_an_eviction(tenant, make):
    changes, wrappers = tenant.record("pods"), tenant.record("aw")
    tenant.create(wrapper("w", make(ray_spec(**REDIS))))
    ready(tenant, "w")

    steps.set_annotations(tenant, "w", hold="true")

    released = wrappers.wait(where=lambda w: condition(w, "QuotaReserved")["reason"] == "Held")
    assert changes.wait(where=is_a_clean_up_that_succeeded).version < released.version
    assert not tenant.list("rayclusters")


@pytest.mark.parametrize("manifest", [ray_cluster(), ray_job("sleep 1")], ids=["cluster", "job"])
def test_a_default_queue_causes_no_refusal_and_no_warning(tenant, manifest):
    steps.default_queue(tenant)

    tenant.create(wrapper("w", manifest))

    assert tenant.warnings == []
    steps.until(tenant, "w", lambda w: condition(w, "PodsReady")["status"] == "True")
    assert len(tenant.list("workloads")) == 1


def test_a_job_that_kuberay_finds_invalid_is_not_retried(tenant):
    tenant.create(wrapper("w", ray_job(ttlSecondsAfterFinished=5)))

    assert in_phase(tenant, "w", "Failed")["status"]["resettingCount"] == 0
