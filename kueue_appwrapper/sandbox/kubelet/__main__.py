"""Watch nodes and bound pods, and write each pod's status when it changes."""

import logging
import math
import sys
import threading
import time
from dataclasses import dataclass
from datetime import datetime

from kueue_appwrapper.kube.blocking import UNREACHABLE, ApiError, Client, Object
from kueue_appwrapper.sandbox import nodes
from kueue_appwrapper.sandbox.kubelet import pods
from kueue_appwrapper.sandbox.kubelet.agenda import Agenda
from kueue_appwrapper.sandbox.kubelet.containers import timestamp
from kueue_appwrapper.sandbox.mirror import Mirror, key_of

log = logging.getLogger("kubelet")

WORKERS = 8


@dataclass
class _Run:
    """What the API cannot hold: its timestamps have no fractions of a second."""

    uid: str
    started: float
    boot_id: str
    mounted: float = math.inf
    reboot: float = math.inf
    deleted: float | None = None
    warned: bool = False
    written: Object | None = None


class Kubelet:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._agenda = Agenda()
        self._runs: dict[str, _Run] = {}
        self._pods = Mirror(client, "pods", self._pod_changed, fields="spec.nodeName!=")
        self._nodes = Mirror(client, "nodes", self._node_changed)

    def run(self) -> None:
        self._nodes.start()
        self._pods.start()
        for _ in range(WORKERS - 1):
            threading.Thread(target=self._work, daemon=True).start()
        self._work()

    def _pod_changed(self, pod: Object) -> None:
        self._agenda.add(key_of(pod))

    def _node_changed(self, node: Object) -> None:
        self._agenda.add(key_of(node))

    def _work(self) -> None:
        while True:
            key = self._agenda.take()
            try:
                self._agenda.add(key, self._sync_pod(key) if "/" in key else self._sync_node(key))
            except (ApiError, *UNREACHABLE) as error:
                # The object has changed or gone, and its watch event is on the way.
                if not (isinstance(error, ApiError) and error.status in (404, 409)):
                    log.warning("%s: %s", key, error)
                    self._agenda.add(key, time.time() + 1)
            except Exception:
                log.exception("cannot simulate %s", key)
            finally:
                self._agenda.done(key)

    def _sync_node(self, name: str) -> float:
        node = self._nodes.get(name)
        if node and nodes.readiness(node) is None:
            self._write_status("nodes", node, nodes.ready_status(node.get("status", {})))
        for pod in self._pods.all():
            if pod["spec"]["nodeName"] == name:
                self._pod_changed(pod)
        return math.inf

    def _sync_pod(self, key: str) -> float:
        """Bring one pod up to date, and return when it will next change."""
        if not (pod := self._pods.get(key)):
            self._runs.pop(key, None)
            return math.inf
        node, metadata = self._nodes.get(pod["spec"]["nodeName"]), pod["metadata"]
        deleting = "deletionTimestamp" in metadata
        if not node or nodes.readiness(node) != "True":
            return math.inf
        if pod["status"]["phase"] in pods.TERMINAL:
            if deleting and metadata.get("deletionGracePeriodSeconds"):
                name, namespace = metadata["name"], metadata["namespace"]
                # Naming a propagation would cut short a foreground deletion, which no kubelet does.
                uid = metadata["uid"]
                self._client.delete("pods", name, namespace, propagation=None, grace=0, uid=uid)
            return math.inf
        if deleting and pods.hangs(pod):
            return math.inf

        now, run = time.time(), self._runs.get(key)
        boot_id = node["status"].get("nodeInfo", {}).get("bootID", "")
        if not run or run.uid != metadata["uid"]:
            known = pod["status"].get("startTime")
            started = datetime.fromisoformat(known).timestamp() if known else now
            run = self._runs[key] = _Run(metadata["uid"], started, boot_id)
            if pod["status"]["phase"] == "Running":
                run.mounted = started
        if boot_id != run.boot_id:
            run.boot_id, run.reboot = boot_id, now
        if run.mounted == math.inf and self._mount(pod, run):
            run.mounted = now if run.warned else run.started
        if deleting and run.deleted is None:
            run.deleted = now
        report = pods.report(
            pod,
            started=run.started,
            now=now,
            deleted=run.deleted,
            mounted=run.mounted,
            reboot=run.reboot,
        )
        # Comparing with our last write lets a status set by hand stand until the next change.
        if report.status != run.written:
            existing = pod["status"].get("conditions", [])
            conditions = pods.dated(report.status["conditions"], existing, now)
            self._write_status("pods", pod, report.status | {"conditions": conditions})
            run.written = report.status
        return min(report.next_change, now + 0.5 if run.mounted == math.inf else math.inf)

    def _mount(self, pod: Object, run: _Run) -> bool:
        """Whether its volumes are ready. A real kubelet says why not in an Event alone."""
        metadata = pod["metadata"]
        for volume, kind, name in pods.required_sources(pod):
            if not self._client.find(f"{kind}s", name, metadata["namespace"]):
                if not run.warned:
                    problem = f'MountVolume.SetUp failed for volume "{volume}" : {kind} "{name}"'
                    self._client.create(_warning(metadata, "FailedMount", f"{problem} not found"))
                run.warned = True
                return False
        return True

    def _write_status(self, resource: str, seen: Object, status: Object) -> None:
        metadata = seen["metadata"]
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        name, namespace = metadata["name"], metadata.get("namespace")
        self._client.patch(resource, name, patch, namespace, subresource="status")


def _warning(pod: Object, reason: str, message: str) -> Object:
    subject = {key: pod[key] for key in ("namespace", "name", "uid")}
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": f"{pod['name']}-", "namespace": pod["namespace"]},
        "involvedObject": {"apiVersion": "v1", "kind": "Pod", **subject},
        "type": "Warning",
        "reason": reason,
        "message": message,
        "lastTimestamp": timestamp(time.time()),
    }


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    Kubelet(Client.from_kubeconfig(sys.argv[1])).run()
