"""Keeps the pods that run for real, and the networks that they share."""

import asyncio
import logging
import math
import time
from dataclasses import dataclass, field
from pathlib import Path

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.kube.client import ApiClient, key_of
from kueue_appwrapper.kube.events import Events
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import NODES, PODS, Resource
from kueue_appwrapper.kube.workqueue import Key, WorkQueue
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.kubelet import pods
from kueue_appwrapper.sandbox.runner import endpoint, names
from kueue_appwrapper.sandbox.runner.bubblewrap import Network
from kueue_appwrapper.sandbox.runner.claims import Claims
from kueue_appwrapper.sandbox.runner.pod import Cluster, RunningPod

log = logging.getLogger("kubelet")

_SERVICES = Resource("v1", "Service", "services")


@dataclass
class _Job:
    """The pods that share a network."""

    network: Network
    hosts: Path
    members: list[RunningPod] = field(default_factory=list)


class Runner:
    def __init__(self, client: ApiClient, folder: Folder, events: Events, queue: WorkQueue) -> None:
        """`queue` gets the key of each pod whose status changes."""
        self._client, self._folder, self._queue = client, folder, queue
        self._settings = folder.setting("runner")
        self._port = folder.port(endpoint.PORT)
        self._cluster = Cluster(client, events, Claims(client, folder.claims, self.runs_in))
        self._services: Informer[Manifest] = Informer(
            client, _SERVICES, dict, on_change=lambda key, old, new: self._publish_names(key[0])
        )
        self._pods: dict[Key, RunningPod] = {}
        self._jobs: dict[Key, _Job] = {}
        self._tasks = asyncio.TaskGroup()

    def runs_in(self, namespace: str) -> bool:
        return bool(self._settings) and namespace.startswith(self._settings["prefix"])

    async def run(self) -> None:
        if not self._settings:
            return
        async with self._tasks, endpoint.serving(self._folder, self._pods.get):
            await asyncio.gather(self._cluster.claims.run(), self._services.run())

    def observe(self, key: Key, pod: Manifest | None) -> None:
        """End the processes of a pod that is gone, or whose phase someone else has ended."""
        if running := self._pods.get(key):
            gone = text_at(pod, "metadata", "uid") != running.manifest["metadata"]["uid"]
            if gone or text_at(pod, "status", "phase") in pods.TERMINAL:
                running.stop(0)
            if gone:
                del self._pods[key]

    async def sync(self, pod: Manifest, node: Manifest) -> float:
        """Start or stop the pod, and write its status. Returns when to call again at the latest."""
        key, boot_id = key_of(pod), text_at(node, "status", "nodeInfo", "bootID")
        self.observe(key, pod)
        if not (running := self._pods.get(key)):
            if pod["status"]["phase"] == "Running":
                await self._write(pod, _lost(pod))
                return math.inf
            running = self._start(key, pod)
            running.boot_id = boot_id
        running.manifest = pod
        if running.boot_id != boot_id:
            running.boot_id = boot_id
            for container in running.containers.values():
                container.reboot()
        if "deletionTimestamp" in pod["metadata"]:
            running.stop(pod["metadata"].get("deletionGracePeriodSeconds", 0))
        await self._advertise(node)
        deadline = running.check_deadline()
        if (status := running.status) != running.written:
            await self._write(pod, status)
            running.written = status
        return deadline

    async def _write(self, pod: Manifest, status: Manifest) -> None:
        metadata, existing = pod["metadata"], maps_at(pod, "status", "conditions")
        conditions = pods.dated(status["conditions"], existing, time.time())
        added = {"conditions": conditions, "observedGeneration": metadata.get("generation")}
        seen = {"resourceVersion": metadata["resourceVersion"]}
        await self._client.patch(
            PODS, *key_of(pod), {"metadata": seen, "status": status | added}, "status"
        )

    def _start(self, key: Key, pod: Manifest) -> RunningPod:
        folder, shared = (
            self._folder.private / "pods" / pod["metadata"]["uid"],
            names.network_of(pod),
        )
        running = RunningPod(pod, folder, self._cluster, lambda: self._queue.add(key))
        if not (job := self._jobs.get(shared)):
            job = _Job(Network(self._settings["bwrap"]), folder.with_suffix(".hosts"))
            job.hosts.parent.mkdir(exist_ok=True)
            job.hosts.write_text("127.0.0.1 localhost\n::1 localhost\n")
        job.members.append(running)
        self._pods[key], self._jobs[shared] = running, job
        self._publish_names(key[0])
        self._tasks.create_task(self._run_pod(running, shared))
        return running

    async def _run_pod(self, running: RunningPod, shared: Key) -> None:
        job = self._jobs[shared]
        try:
            await running.run(job.network, job.hosts)
        except Exception:
            log.exception("cannot run %s", running.name)
        self._queue.add(key_of(running.manifest))
        job.members.remove(running)
        if not job.members:
            del self._jobs[shared]
            job.hosts.unlink()
            await job.network.close()

    def _publish_names(self, namespace: str) -> None:
        """Add to each /etc/hosts, which running processes read, and so is never rewritten."""
        services = self._services.in_namespace(namespace)
        for job in (job for key, job in self._jobs.items() if key[0] == namespace):
            lines = (n for pod in job.members for n in names.hosts_lines(pod.manifest, services))
            with job.hosts.open("r+") as hosts:
                known = set(hosts.readlines())
                hosts.writelines(line for line in lines if line not in known)

    async def _advertise(self, node: Manifest) -> None:
        """Tell the API server where the logs of this node's pods are."""
        port = {"kubeletEndpoint": {"Port": self._port}}
        if map_at(node, "status", "daemonEndpoints") != port:
            address = {"type": "InternalIP", "address": "127.0.0.1"}
            patch = {"status": {"addresses": [address], "daemonEndpoints": port}}
            await self._client.patch(NODES, "", node["metadata"]["name"], patch, "status")


def _lost(pod: Manifest) -> Manifest:
    """Return the status of a pod whose processes ended with an earlier kubelet."""
    ended = {"exitCode": 137, "reason": "ContainerStatusUnknown"}
    gone = {
        "state": {"terminated": ended | {"finishedAt": format_time(time.time())}},
        "ready": False,
    }
    return {
        "phase": "Failed",
        "conditions": pods.conditions_of("Failed", initialized=True, ready=False),
    } | {
        part: [c if "terminated" in c["state"] else c | gone for c in maps_at(pod, "status", part)]
        for part in ("initContainerStatuses", "containerStatuses")
    }
