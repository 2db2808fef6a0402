"""The same manifest, queued by Kueue's own integration and then in an AppWrapper.

`docs/users/topology.md` lists the differences that are meant.
"""

from collections import Counter

import pytest

from tests.builders import K, deployment, job, job_set, pod, stage, stateful_set, wrapper
from tests.e2e.harness import condition, wait_for
from tests.e2e.kinds import manifests
from tests.e2e.kinds.manifests import kubeflow
from tests.e2e.kueue import resizing
from tests.e2e.kueue.racks import asking, build_racks
from tests.e2e.wrappers import devices, steps


def shape():
    return manifests.pods(cpu="1") | {"metadata": {"annotations": asking(required_topology="rack")}}


def mpi():
    made = manifests.mpi("serve")
    roles = made["spec"]["mpiReplicaSpecs"]
    roles["Launcher"]["template"], roles["Worker"] = shape(), {"replicas": 2, "template": shape()}
    return made


def leader_worker_set():
    made = manifests.leader_worker_set()
    made["spec"]["leaderWorkerTemplate"]["workerTemplate"] = deployment(pods=shape())["spec"][
        "template"
    ]
    return made


def roles(*names):
    return {name: (2 if name == "Worker" else 1, shape()) for name in names}


def ray():
    # Kueue's webhook turns absent parameters into a null, which the CRD refuses.
    parameters = {"rayStartParams": {"num-cpus": "1"}}
    spec = manifests.ray_spec(shape(), workers={"replicas": 2, "maxReplicas": 2} | parameters)
    return spec | {"headGroupSpec": spec["headGroupSpec"] | parameters}


KINDS = {
    "Job": lambda: job("x", shape(), parallelism=2, completions=2, completionMode="Indexed"),
    "Pod": lambda: pod("x", shape()),
    "Deployment": lambda: deployment("x", shape()),
    "StatefulSet": lambda: stateful_set("x", shape(), replicas=2, podManagementPolicy="Parallel"),
    "JobSet": lambda: job_set("x", stage("a", shape(), replicas=2)),
    "LeaderWorkerSet": leader_worker_set,
    "PyTorchJob": lambda: manifests.pytorch(**roles("Master", "Worker")),
    "TFJob": lambda: manifests.tensorflow(**roles("Chief", "Worker")),
    "XGBoostJob": lambda: kubeflow(
        "XGBoostJob", "xgbReplicaSpecs", "xgboost", **roles("Master", "Worker")
    ),
    "PaddleJob": lambda: kubeflow("PaddleJob", "paddleReplicaSpecs", "paddle", **roles("Worker")),
    "JAXJob": lambda: kubeflow("JAXJob", "jaxReplicaSpecs", "jax", **roles("Worker")),
    "MPIJob": mpi,
    "TrainJob": manifests.train_job,
    "RayCluster": lambda: manifests.ray_cluster(ray()),
    "RayJob": lambda: manifests.ray_job(
        cluster=ray(), submissionMode="HTTPMode", shutdownAfterJobFinishes=True
    ),
    "RayService": lambda: manifests.ray_service(ray()),
}


@pytest.fixture(autouse=True)
def _integrated(request, cluster):
    """Skip the training operator's kinds where Kueue, from 0.19, no longer queues them bare."""
    kind = request.node.callspec.params.get("kind", "")
    if kind in KINDS and KINDS[kind]()["apiVersion"] == "kubeflow.org/v1":
        stored = cluster.get("configmaps", "kueue-manager-config", "kueue-system")
        if f"kubeflow.org/{kind.lower()}" not in str(stored["data"]):
            pytest.skip(f"this Kueue has no integration for a {kind}")


def in_effect(pod_set):
    """The request, without the ranks of a single pod or of a single sub-group."""
    request = pod_set["topologyRequest"]
    idle = ["podIndexLabel"] if pod_set["count"] == 1 else []
    idle += ["subGroupCount", "subGroupIndexLabel"] if request.get("subGroupCount") == 1 else []
    return {field: value for field, value in request.items() if field not in idle}


def outcome(tenant, nodes):
    """Once all pods run: the charge, the requests, and the pods of each PodSet in each rack."""

    def settled():
        found, *others = tenant.list("workloads") or [{}]
        assert not others
        assert condition(found, "Admitted")["status"] == "True"
        running = [each for each in tenant.list("pods") if steps.phase(each) == "Running"]
        assert len(running) == sum(each["count"] for each in found["spec"]["podSets"])
        return found, running

    found, running = wait_for(settled, "all the pods to run")
    charge = Counter()
    for assignment in found["status"]["admission"]["podSetAssignments"]:
        charge["cpu"] += int(assignment["resourceUsage"]["cpu"])
    requests = [(each["count"], in_effect(each)) for each in found["spec"]["podSets"]]
    racks = Counter(
        (each["metadata"]["labels"][K + "podset"], nodes[each["spec"]["nodeName"]])
        for each in running
    )
    return dict(charge), sorted(requests, key=str), sorted((n, r) for (_, r), n in racks.items())


@pytest.mark.parametrize("kind", KINDS)
def test_charge_topology_request_and_placement_are_alike(new_tenant, needs, kind, kueue_mode):
    if (kind, kueue_mode) == ("TrainJob", "builtin"):
        pytest.skip("builtin mode refuses a TrainJob")
    needs(manifests.plural(KINDS[kind]()) if "." in KINDS[kind]()["apiVersion"] else "pods")
    bare, wrapped = new_tenant(), new_tenant()
    racks = [build_racks(each, "abbb") for each in (bare, wrapped)]
    if kind == "TrainJob":
        for each in (bare, wrapped):
            each.create(manifests.training_runtime(shape()))
    queued = KINDS[kind]()
    queued["metadata"]["labels"] = {K + "queue-name": bare.queue}

    bare.create(queued)
    wrapped.create(wrapper("w", KINDS[kind]()))

    try:
        assert outcome(wrapped, racks[1]) == outcome(bare, racks[0])
    finally:
        bare.delete(manifests.plural(queued).removesuffix(".v1"), "x")


@pytest.mark.only_in("external", "builtin mode refuses an elastic component")
@pytest.mark.parametrize("kind", resizing.KUEUES_OWN)
def test_an_elastic_job_is_charged_alike_as_it_grows_and_shrinks(new_tenant, needs, kind):
    needs(f"{kind.lower()}s")
    tenants = bare, wrapped = new_tenant(), new_tenant()
    books, head = resizing.Books(wrapped), kind.startswith("Ray")
    queued = resizing.elastic(resizing.KUEUES_OWN[kind]())

    wrapped.create(wrapper("w", queued, retryLimit=0))
    queued["metadata"]["labels"] = {K + "queue-name": bare.queue}
    bare.create(queued)

    for size, next_size in ((2, 4), (4, 1), (1, None)):
        for each in tenants:
            resizing.settles_at(each, size + head)
        for each in tenants if next_size else ():
            resizing.resize(each, kind, next_size)
    assert steps.ready(wrapped, "w", attempt=1)
    books.balance()


def with_claims(manifest):
    """Give each pod template a claim, in place of its topology request."""
    if isinstance(manifest, dict) and "containers" in manifest.get("spec", ()):
        manifest["metadata"].pop("annotations", None)
        manifest["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "100m"
        devices.claiming(manifest)
    elif isinstance(manifest, dict | list):
        for part in manifest.values() if isinstance(manifest, dict) else manifest:
            with_claims(part)
    return manifest


@pytest.mark.parametrize("kind", ["Job", "JobSet", "MPIJob", "RayCluster"])
def test_claimed_devices_are_charged_and_allocated_alike(new_tenant, needs, kind, kueue_mode):
    needs(manifests.plural(KINDS[kind]()) if "." in KINDS[kind]()["apiVersion"] else "pods")
    tenants = bare, wrapped = new_tenant(), new_tenant()
    for each in tenants:
        devices.offer(each, 8)
        each.create(devices.gpus(2))
    queued = with_claims(KINDS[kind]())

    wrapped.create(wrapper("w", queued))
    queued["metadata"]["labels"] = {K + "queue-name": bare.queue}
    bare.create(queued)

    def settled(tenant):
        found = tenant.list("workloads")[0]
        pods = sum(each["count"] for each in found["spec"]["podSets"])
        return devices.charged_in(found) == devices.allocated(tenant) == 2 * pods and pods

    try:
        assert wait_for(lambda: settled(wrapped)) == wait_for(lambda: settled(bare))
    finally:
        bare.delete(manifests.plural(queued).removesuffix(".v1"), "x")
