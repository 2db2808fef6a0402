"""Takes one pod through its volumes, its init containers, its containers and its sidecars."""

import asyncio
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, ref_of
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.events import Events
from kueue_appwrapper.lifecycle.announcements import Announcement
from kueue_appwrapper.sandbox.folder import remove_tree
from kueue_appwrapper.sandbox.kubelet import pods
from kueue_appwrapper.sandbox.runner import bubblewrap, environment, volumes
from kueue_appwrapper.sandbox.runner.claims import Claims
from kueue_appwrapper.sandbox.runner.container import Container, is_set_within
from kueue_appwrapper.sandbox.runner.environment import NotReadyError
from kueue_appwrapper.sandbox.runner.names import hostname_of

_MOUNT_RETRY_SECONDS = 0.5


@dataclass(frozen=True)
class Cluster:
    client: ApiClient
    events: Events
    claims: Claims


class RunningPod:
    def __init__(
        self, pod: Manifest, folder: Path, cluster: Cluster, changed: Callable[[], None]
    ) -> None:
        self.manifest, self.name = pod, pod["metadata"]["name"]
        self.boot_id = ""
        self.written: Manifest = {}
        """The status that was last sent, so that one set by hand stays until the next change."""
        self._spec, self._folder, self._cluster = pod["spec"], folder, cluster
        self._inits, self._mains = (
            [Container(spec, folder, changed) for spec in maps_at(pod, "spec", part)]
            for part in ("initContainers", "containers")
        )
        self._sidecars = [c for c in self._inits if c.spec.get("restartPolicy") == "Always"]
        self.containers = {c.spec["name"]: c for c in (*self._inits, *self._mains)}
        for container in self.containers.values():
            reason = "PodInitializing" if self._inits else "ContainerCreating"
            container.state = {"waiting": {"reason": reason}}
        self._volumes: dict[str, volumes.Volume] = {}
        self._started, self._kill_at = time.time(), math.inf
        self._stopping = asyncio.Event()
        self._initialized, self._expired, self._over = not self._inits, False, False

    @property
    def status(self) -> Manifest:
        """The conditions have no timestamps yet, so that equal states compare equal."""
        if self._over:
            failed = self._expired or any(main.exit_code != 0 for main in self._mains)
            phase = "Failed" if failed else "Succeeded"
        else:
            phase = "Running" if all(main.log for main in self._mains) else "Pending"
        ready = all("running" in c.state for c in (*self._mains, *self._sidecars))
        return {
            "phase": phase,
            "startTime": format_time(self._started),
            "conditions": pods.conditions_of(phase, initialized=self._initialized, ready=ready),
            "initContainerStatuses": [c.status for c in self._inits],
            "containerStatuses": [c.status for c in self._mains],
        } | (pods.EXPIRED if self._expired and self._over else {})

    def stop(self, grace: float) -> None:
        """Stop the containers. The sidecars follow once those have ended."""
        self._stopping.set()
        self._kill_at = min(self._kill_at, time.time() + grace)
        for container in self.containers.values():
            if container not in self._sidecars or not container.started.is_set():
                container.stop(grace)

    def check_deadline(self) -> float:
        """Stop the pod if it is past its `activeDeadlineSeconds`. Returns when to check again."""
        deadline = self._started + self.manifest["spec"].get("activeDeadlineSeconds", math.inf)
        if time.time() < deadline:
            return float(deadline)
        if not (self._stopping.is_set() or self._over):
            self._expired = True
            self.stop(self._spec["terminationGracePeriodSeconds"])
        return math.inf

    async def run(self, network: bubblewrap.Network, hosts: Path) -> None:
        self._hosts, policy = hosts, self._spec["restartPolicy"]
        try:
            await self._make_volumes()
            async with asyncio.TaskGroup() as sidecars:
                running = []
                for init in self._inits:
                    if init in self._sidecars:
                        task = sidecars.create_task(init.run("Always", self._prepare, network))
                        running.append((init, task))
                        await init.started.wait()
                        continue
                    retry = "Never" if policy == "Never" else "OnFailure"
                    await init.run(retry, self._prepare, network)
                    if init.exit_code != 0:
                        break
                else:
                    self._initialized = True
                    await asyncio.gather(
                        *(c.run(policy, self._prepare, network) for c in self._mains)
                    )
                self.stop(self._spec["terminationGracePeriodSeconds"])
                for sidecar, task in reversed(running):
                    sidecar.stop(self._kill_at - time.time())
                    await task
        finally:
            self._over = True
            await asyncio.to_thread(remove_tree, self._folder)

    async def _make_volumes(self) -> None:
        """Wait until every volume is made. As on a real node, only an Event says why one is not."""
        cluster, warned = self._cluster, False
        for volume in maps_at(self._spec, "volumes"):
            name = volume["name"]
            while name not in self._volumes and not self._stopping.is_set():
                try:
                    self._volumes[name] = await volumes.make(
                        volume, self.manifest, self._folder / name, cluster.client, cluster.claims
                    )
                except (NotReadyError, ApiError, OSError) as problem:
                    if not warned:
                        message = f'MountVolume.SetUp failed for volume "{name}" : {problem}'
                        namespace, pod = (
                            self.manifest["metadata"]["namespace"],
                            ref_of(self.manifest),
                        )
                        cluster.events.post(namespace, pod, Announcement("FailedMount", message))
                    warned = True
                    await is_set_within(self._stopping, _MOUNT_RETRY_SECONDS)

    async def _prepare(self, container: Manifest, message: Path) -> bubblewrap.Launch:
        pod, root = self.manifest, self._folder / f"{container['name']}.root"
        sources = await volumes.fetch(self._cluster.client, pod, environment.references(container))
        variables = environment.variables_of(container, pod, sources)
        await asyncio.to_thread(_renew, root, message)
        mounts = [
            bubblewrap.bind("/etc/hosts", self._hosts, read_only=True),
            bubblewrap.bind(container["terminationMessagePath"], message),
            *volumes.mounts_of(container, self._volumes, variables),
        ]
        security = map_at(self._spec, "securityContext") | map_at(container, "securityContext")
        of_the_image = {"PATH": os.environ["PATH"], "HOME": "/tmp", "HOSTNAME": hostname_of(pod)}
        return bubblewrap.Launch(
            environment.command_of(container, variables),
            of_the_image | variables,
            root,
            mounts,
            hostname=hostname_of(pod),
            working_dir=container.get("workingDir") or "/",
            user=security.get("runAsUser"),
            group=security.get("runAsGroup"),
            read_only=security.get("readOnlyRootFilesystem", False),
        )


def _renew(root: Path, message: Path) -> None:
    """Drop what the container's last run wrote."""
    remove_tree(root)
    root.mkdir(parents=True)
    message.unlink(missing_ok=True)
    message.touch()
