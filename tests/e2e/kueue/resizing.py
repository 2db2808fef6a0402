"""Elastic jobs of each kind, and the steps that resize them. Each worker asks for one CPU."""

from collections import Counter

from kueue_appwrapper.k8s.quantities import parse_quantity
from tests.builders import K, deployment, job, stateful_set
from tests.e2e.harness import wait_for
from tests.e2e.kinds import manifests
from tests.e2e.wrappers import steps
from tests.faults.checker.objects import (
    ELASTIC,
    ENDED,
    allowance,
    is_gated,
    labels_of,
    phase,
    uid_of,
)


def elastic(manifest):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": {ELASTIC: "true"}}}


def worker(command="serve"):
    return manifests.pods(command, cpu="1")


def ray(**fields):
    """The autoscaler has no bound, and takes nothing from the quota."""
    # Kueue's webhook turns absent parameters into a null, which the CRD refuses.
    shared = {"rayStartParams": {"num-cpus": "1"}, "template": worker()}
    group = {"groupName": "g", "replicas": 2, "minReplicas": 0, "maxReplicas": 2**31 - 1}
    return {
        "enableInTreeAutoscaling": True,
        "autoscalerOptions": {"resources": {"requests": {"cpu": "0"}}},
        "headGroupSpec": shared,
        "workerGroupSpecs": [group | shared],
    } | fields


def batch(command="serve", **spec):
    return job("x", worker(command), **{"parallelism": 2, "completions": 100} | spec)


def pytorch():
    policy = {"minReplicas": 1, "maxReplicas": 8, "rdzvBackend": "c10d"}
    return manifests.pytorch(Worker=(2, worker()), spec={"elasticPolicy": policy})


KUEUES_OWN = {
    "Job": batch,
    "RayCluster": lambda: manifests.ray_cluster(ray()),
    "RayJob": lambda: manifests.ray_job(
        cluster=ray(), submissionMode="HTTPMode", shutdownAfterJobFinishes=True
    ),
    "RayService": lambda: manifests.ray_service(ray()),
}
ONLY_WRAPPED = {
    "PyTorchJob": pytorch,
    "Deployment": lambda: deployment("x", worker(), replicas=2),
    "StatefulSet": lambda: stateful_set("x", worker(), replicas=2),
}


def resize(tenant, kind, size):
    """Do what a user or the kind's autoscaler does."""
    if kind == "Job":
        tenant.patch("jobs", "x", {"spec": {"parallelism": size}})
    elif kind.startswith("Ray"):
        names = sorted(map(steps.name_of, tenant.list("pods", labels="ray.io/node-type=worker")))
        changes = {"replicas": size, "scaleStrategy": {"workersToDelete": names[size:]}}
        patch = [
            {"op": "add", "path": f"/spec/workerGroupSpecs/0/{key}", "value": value}
            for key, value in changes.items()
        ]
        tenant.patch("rayclusters", steps.name_of(tenant.list("rayclusters")[0]), patch)
    else:
        tenant.patch(f"{kind.lower()}s", "x", {"spec": {"replicas": size}}, subresource="scale")


def charge(tenant):
    """The CPUs that Kueue counts against the tenant's queue."""
    (flavor,) = tenant.get("clusterqueues", tenant.name)["status"]["flavorsReservation"]
    return next(parse_quantity(r["total"]) for r in flavor["resources"] if r["name"] == "cpu")


def settles_at(tenant, running, gated=0):
    """Wait until so many pods run and are charged, and so many wait. Return those that run."""
    __tracebackhide__ = True

    def check():
        pods = [pod for pod in tenant.list("pods") if phase(pod) not in ENDED]
        states = Counter("gated" if is_gated(pod) else phase(pod) for pod in pods)
        assert (states, charge(tenant)) == (Counter(Running=running, gated=gated), running)
        return [pod for pod in pods if not is_gated(pod)] or True

    return wait_for(check, f"{running} pods to run, and {gated} to wait")


class Books:
    """Records pods and Workloads, to show that no pod was ever without quota."""

    def __init__(self, tenant):
        self._recorders = tenant.record("pods"), tenant.record("workloads")

    def balance(self):
        # Each watch may be behind the other, so only what both have reached is compared.
        changes = [list(recorder.changes) for recorder in self._recorders]
        reached, objects = min(each[-1].version for each in changes), {}
        for change in sorted(changes[0] + changes[1]):
            objects[uid_of(change.object)] = change.object if change.type != "DELETED" else {}
            paid, used = Counter(), Counter()
            for each in filter(None, objects.values()) if change.version <= reached else ():
                if each["kind"] == "Workload":
                    paid |= Counter(allowance(each))
                elif phase(each) not in ENDED and not is_gated(each):
                    used[labels_of(each)[K + "podset"]] += 1
            assert used <= paid, f"at {change.type} {change.name}"
