"""Run one simulated scheduler: decide whenever something changes, and carry the plan out."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kueue_appwrapper.kube.blocking import UNREACHABLE, ApiError, Client, Object
from kueue_appwrapper.sandbox.gangs import coscheduling, room, volcano
from kueue_appwrapper.sandbox.gangs.cycle import Cluster, Plan
from kueue_appwrapper.sandbox.kubelet.pods import dated
from kueue_appwrapper.sandbox.mirror import Mirror

log = logging.getLogger("gangs")

_SHORTEST_CYCLE = 0.1


class Scheduler:
    groups: str
    status_subresource: str

    def __init__(self, client: Client, name: str, decide: Callable[[Cluster], Plan]) -> None:
        self._client, self._name, self._decide = client, name, decide
        self._changed = threading.Event()
        self._mirrors: list[Mirror] = []
        self._pods = self._mirror("pods")
        self._nodes = self._mirror("nodes")
        self._groups = self._mirror(self.groups)
        # Pod UID → node, for bindings that the watch has not shown yet.
        self._assumed: dict[str, str] = {}

    def run(self) -> None:
        for mirror in self._mirrors:
            mirror.start()
        while self._changed.wait():
            self._changed.clear()
            try:
                cluster = self._observe()
                if cluster.groups or any(room.awaits(pod, self._name) for pod in cluster.pods):
                    self._carry_out(self._decide(cluster))
            except Exception:
                log.exception("the cycle failed")
            time.sleep(_SHORTEST_CYCLE)

    def _mirror(self, resource: str) -> Mirror:
        self._mirrors.append(Mirror(self._client, resource, lambda _: self._changed.set()))
        return self._mirrors[-1]

    def _observe(self) -> Cluster:
        pods, assumed = [], {}
        for pod in self._pods.all():
            uid = pod["metadata"]["uid"]
            if uid in self._assumed and not room.is_bound(pod):
                assumed[uid] = self._assumed[uid]
                pod = pod | {"spec": pod["spec"] | {"nodeName": assumed[uid]}}
            pods.append(pod)
        self._assumed = assumed
        groups = [group | {"spec": group.get("spec", {})} for group in self._groups.all()]
        return Cluster(self._nodes.all(), pods, groups)

    def _carry_out(self, plan: Plan) -> None:
        for pod, node in plan.bind:
            metadata = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
            path = self._client.path("pods", metadata["name"], metadata["namespace"])
            binding = {"metadata": metadata, "target": {"name": node}}
            with self._retried():
                self._client.request("POST", f"{path}/binding", binding)
                self._assumed[metadata["uid"]] = node
        for pod, message in plan.unschedulable:
            refusal = {"status": "False", "reason": "Unschedulable", "message": message}
            existing = pod["status"].get("conditions", [])
            if not any(refusal.items() <= condition.items() for condition in existing):
                conditions = dated([{"type": "PodScheduled", **refusal}], existing, time.time())
                self._write_status("pods", pod, {"conditions": conditions}, "status")
        for group, status in plan.statuses:
            if any(group.get("status", {}).get(key) != value for key, value in status.items()):
                self._write_status(self.groups, group, status, self.status_subresource)

    def _write_status(self, resource: str, seen: Object, status: Object, subresource: str) -> None:
        metadata = seen["metadata"]
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        name, namespace = metadata["name"], metadata.get("namespace")
        with self._retried():
            self._client.patch(resource, name, patch, namespace, subresource=subresource)

    @contextmanager
    def _retried(self) -> Iterator[None]:
        """A write that fails is decided afresh in the next cycle."""
        try:
            yield
        except (ApiError, *UNREACHABLE) as error:
            log.info("a write failed: %s", error)
            self._changed.set()


class Coscheduling(Scheduler):
    groups, status_subresource = coscheduling.GROUPS, "status"

    def __init__(self, client: Client) -> None:
        super().__init__(client, coscheduling.SCHEDULER, coscheduling.decide)


class Volcano(Scheduler):
    groups, status_subresource = volcano.GROUPS, ""

    def __init__(self, client: Client) -> None:
        super().__init__(client, volcano.SCHEDULER, volcano.decide)
        self._queues = self._mirror(volcano.QUEUES)
        self._priority_classes = self._mirror("priorityclasses")

    def _observe(self) -> Cluster:
        """Also opens each new queue, as Volcano's queue controller does."""
        queues = self._queues.all()
        for queue in queues:
            if not queue.get("status", {}).get("state"):
                self._write_status(volcano.QUEUES, queue, {"state": "Open"}, "status")
        seen = super()._observe()
        return Cluster(seen.nodes, seen.pods, seen.groups, queues, self._priority_classes.all())


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    kind = {"coscheduling": Coscheduling, "volcano": Volcano}[sys.argv[1]]
    kind(Client.from_kubeconfig(sys.argv[2])).run()
