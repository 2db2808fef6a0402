"""A namespace, queue and quota for one test."""

import secrets
from contextlib import suppress

from kueue_appwrapper.kube.errors import ApiError
from tests.e2e.harness.client import SandboxClient
from tests.e2e.harness.recorder import Recorder
from tests.e2e.harness.waiting import condition, note_read, wait_for

QUEUE = "user-queue"
DEFAULT_QUOTA = {"cpu": "16", "memory": "64Gi", "nvidia.com/gpu": "8"}


class Tenant(SandboxClient):
    """A client for a new namespace that has LocalQueue `user-queue`.

    The namespace, its ClusterQueue and its ResourceFlavor are all called `name`. Higher priority
    preempts lower. Cluster-scoped objects that a test creates through it are removed with it.
    """

    queue = QUEUE

    def __init__(self, cluster, name=None):
        self.name = name or f"test-{secrets.token_hex(4)}"
        super().__init__(cluster.api, self.name)
        self._served = cluster._served
        self._cluster_scoped, self._recorders = [], []
        self._resources = dict.fromkeys(("appwrappers", "jobs"))
        super().create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}})
        # Pods are refused until this exists, and the controller manager may be slower than we are.
        self.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})
        self.create(_kueue("ResourceFlavor", self.name, spec={}))
        policy = {
            "namespaceSelector": {},
            "preemption": {"withinClusterQueue": "LowerPriority"},
            "resourceGroups": self._resource_groups({}),
        }
        self.create(_kueue("ClusterQueue", self.name, spec=policy))
        self.create(_kueue("LocalQueue", QUEUE, spec={"clusterQueue": self.name}))

    def set_quota(self, **amounts):
        """As in `set_quota(cpu=2, gpu=1)`, over DEFAULT_QUOTA. Waits until Kueue has seen it."""
        spec = {"resourceGroups": self._resource_groups(amounts)}
        changed = self.patch("clusterqueues", self.name, {"spec": spec})

        def seen():
            active = condition(self.get("clusterqueues", self.name), "Active")
            return active["observedGeneration"] >= changed["metadata"]["generation"]

        wait_for(seen, "Kueue to see the new quota")

    def priority_class(self, value):
        """The name of a new WorkloadPriorityClass."""
        name = f"{self.name}-priority-{value}"
        self.create(_kueue("WorkloadPriorityClass", name, value=value))
        return name

    def record(self, resource, labels=""):
        """A Recorder of this namespace's changes from now on."""
        self._recorders.append(Recorder(self, resource, labels))
        return self._recorders[-1]

    def create(self, manifest, **options):
        created = super().create(manifest, **options)
        resource = f"{created['kind']}.{created['apiVersion'].rpartition('/')[0]}"
        if "namespace" in created["metadata"]:
            self._resources[resource] = None
        elif (name := created["metadata"].get("name")) and not options.get("dry_run"):
            self._cluster_scoped.append((resource, name))
        return created

    def request(self, method, *arguments, **options):
        reply = super().request(method, *arguments, **options)
        if method == "GET":
            note_read(reply)
        return reply

    def close(self):
        """Start the removal of what it has created, without waiting for it.

        The namespace stays, because to empty one takes hundreds of requests.
        """
        for recorder in self._recorders:
            recorder.close()
        for resource in self._resources:
            with suppress(ApiError):
                self.request("DELETE", self.path(resource), {"propagationPolicy": "Background"})
        # Without a grace period, so that a pod told never to terminate goes too.
        self.request("DELETE", self.path("pods"), {"gracePeriodSeconds": 0})
        for resource, name in self._cluster_scoped:
            with suppress(ApiError):
                self.delete(resource, name)

    def _resource_groups(self, amounts):
        named = {"nvidia.com/gpu" if key == "gpu" else key: v for key, v in amounts.items()}
        quota = DEFAULT_QUOTA | named
        resources = [{"name": key, "nominalQuota": str(value)} for key, value in quota.items()]
        flavor = {"name": self.name, "resources": resources}
        return [{"coveredResources": list(quota), "flavors": [flavor]}]


def _kueue(kind, name, **fields):
    version = "kueue.x-k8s.io/v1beta2"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}
