"""Watch nodes and bound pods, and write each pod's status when it changes."""

import asyncio
import logging
import math
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from kueue_appwrapper.k8s.manifest import Manifest, condition_of, is_true, ref_of
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.kube.client import ApiClient, connect
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.events import Events
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import CONFIG_MAPS, NODES, PODS, SECRETS, Resource
from kueue_appwrapper.kube.workqueue import Key, WorkQueue, work_on
from kueue_appwrapper.lifecycle.announcements import Announcement
from kueue_appwrapper.sandbox import nodes
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.kubelet import pods
from kueue_appwrapper.sandbox.kubelet.programs import Programs
from kueue_appwrapper.sandbox.runner.runner import Runner

log = logging.getLogger("kubelet")

WORKERS = 8


@dataclass
class _Run:
    """A pod's timeline, kept in memory because API timestamps have no fractions of a second."""

    uid: str
    started: float
    boot_id: str
    mounted: float = math.inf
    reboot: float = math.inf
    deleted: float | None = None
    grace: int = 0
    warned: bool = False
    written: Manifest | None = None


class Kubelet:
    def __init__(self, client: ApiClient, folder: Folder) -> None:
        self._client = client
        self._queue = WorkQueue(capacity=2 * WORKERS, share=WORKERS)
        self._events = Events(client, "kubelet")
        self._runs: dict[Key, _Run] = {}
        self._runner = Runner(client, folder, self._events, self._queue)
        self._pods: Informer[Manifest] = Informer(
            client, PODS, dict, fields="spec.nodeName!=", on_change=self._changed
        )
        self._nodes: Informer[Manifest] = Informer(client, NODES, dict, on_change=self._changed)

    async def run(self) -> None:
        workers = (work_on(self._queue, self._sync, self._failed) for _ in range(WORKERS))
        parts = self._runner, self._nodes, self._pods, self._events
        await asyncio.gather(*(part.run() for part in parts), *workers)

    def _changed(self, key: Key, old: Manifest | None, new: Manifest | None) -> None:
        self._runner.observe(key, new)
        self._queue.add(key)

    def _failed(self, key: Key, problem: Exception) -> None:
        if not isinstance(problem, ApiError):
            log.error("cannot simulate %s", key, exc_info=problem)
        elif not (problem.not_found or problem.conflict):
            log.warning("%s: %s", key, problem)
            self._queue.add_after(key, 1)

    async def _sync(self, key: Key) -> None:
        if not key[0]:
            await self._sync_node(key[1])
        elif (next_change := await self._sync_pod(key)) < math.inf:
            self._queue.add_after(key, next_change - time.time())

    async def _sync_node(self, name: str) -> None:
        node = self._nodes.get("", name)
        if node and not condition_of(node, "Ready"):
            await self._write_status(NODES, node, nodes.ready_status(node.get("status", {})))
        for pod in self._pods:
            if pod["spec"]["nodeName"] == name:
                self._queue.add((pod["metadata"]["namespace"], pod["metadata"]["name"]))

    async def _sync_pod(self, key: Key) -> float:
        """Bring one pod up to date, and return when it will next change."""
        if not (pod := self._pods.get(*key)):
            self._runs.pop(key, None)
            return math.inf
        node, metadata = self._nodes.get("", pod["spec"]["nodeName"]), pod["metadata"]
        deleting = "deletionTimestamp" in metadata
        if not node or not is_true(node, "Ready"):
            return math.inf
        if pod["status"]["phase"] in pods.TERMINAL:
            if deleting and metadata.get("deletionGracePeriodSeconds"):
                # Like a kubelet, set no propagation: that would cut a foreground deletion short.
                await self._client.delete(
                    PODS, *key, propagation=None, grace=0, uid=metadata["uid"]
                )
            return math.inf
        observed = {"observedGeneration": metadata.get("generation")}
        if deleting and pod["status"] | observed != pod["status"]:
            # Only this shows, later, that the pod had not ended when its deletion began.
            await self._write_status(PODS, pod, observed)
            if pod["status"]["phase"] == "Running":
                stopping = f"Stopping container {pod['spec']['containers'][0]['name']}"
                event = Announcement("Killing", stopping, warning=False)
                self._events.post(key[0], ref_of(pod), event, pod["spec"]["nodeName"])
            return math.inf
        if self._runner.runs_in(key[0]):
            return await self._runner.sync(pod, node)
        if deleting and pods.hangs(pod):
            return math.inf
        return await self._play(key, pod, node)

    async def _play(self, key: Key, pod: Manifest, node: Manifest) -> float:
        metadata, deleting = pod["metadata"], "deletionTimestamp" in pod["metadata"]

        now, run = time.time(), self._runs.get(key)
        boot_id = node["status"].get("nodeInfo", {}).get("bootID", "")
        if not run or run.uid != metadata["uid"]:
            started = parse_time(pod["status"].get("startTime")) or now
            run = self._runs[key] = _Run(metadata["uid"], started, boot_id)
            if pod["status"]["phase"] == "Running":
                run.mounted = started
        if boot_id != run.boot_id:
            run.boot_id, run.reboot = boot_id, now
        if run.mounted == math.inf and await self._mount(pod, run):
            run.mounted = now if run.warned else run.started
        if deleting and run.deleted is None:
            run.deleted, run.grace = now, metadata.get("deletionGracePeriodSeconds", 30)
        if deleting:
            # A real kubelet keeps to the first grace period that it sees.
            pod = pod | {"metadata": metadata | {"deletionGracePeriodSeconds": run.grace}}
        report = pods.report(
            pod,
            started=run.started,
            now=now,
            deleted=run.deleted,
            mounted=run.mounted,
            reboot=run.reboot,
        )
        # Compare with our last write, so that a status set by hand stays until the next change.
        if report.status != run.written:
            existing = pod["status"].get("conditions", [])
            conditions = pods.dated(report.status["conditions"], existing, now)
            added = {"conditions": conditions, "observedGeneration": metadata.get("generation")}
            await self._write_status(PODS, pod, report.status | added)
            run.written = report.status
        return min(report.next_change, now + 0.5 if run.mounted == math.inf else math.inf)

    async def _mount(self, pod: Manifest, run: _Run) -> bool:
        """Whether the pod's volumes are ready. As on a real node, only an Event says why not."""
        metadata = pod["metadata"]
        for volume, kind, name in pods.required_sources(pod):
            resource = SECRETS if kind == "secret" else CONFIG_MAPS
            if not await self._client.get(resource, metadata["namespace"], name):
                if not run.warned:
                    problem = f'MountVolume.SetUp failed for volume "{volume}" : {kind} "{name}"'
                    event = Announcement("FailedMount", f"{problem} not found")
                    self._events.post(metadata["namespace"], ref_of(pod), event)
                run.warned = True
                return False
        return True

    async def _write_status(self, resource: Resource, seen: Manifest, status: Manifest) -> None:
        metadata = seen["metadata"]
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        namespace = metadata.get("namespace", "")
        await self._client.patch(resource, namespace, metadata["name"], patch, "status")


async def main(kubeconfig: str) -> None:
    async with connect(kubeconfig) as client:
        folder = Folder(Path(kubeconfig).parent)
        await asyncio.gather(Kubelet(client, folder).run(), Programs(client, folder).run())


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    asyncio.run(main(sys.argv[1]))
