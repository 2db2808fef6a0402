"""Restarts Kueue or the operator when the pod that stands for it is replaced."""

import asyncio
import logging
import time

from kueue_appwrapper.k8s.manifest import Manifest, is_true, maps_at
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import PODS
from kueue_appwrapper.kube.workqueue import Key, WorkQueue, work_on
from kueue_appwrapper.sandbox import kueue
from kueue_appwrapper.sandbox.errors import SandboxError
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.stand_ins import PROGRAM_LABEL

log = logging.getLogger("kubelet")


class Programs:
    def __init__(self, client: ApiClient, folder: Folder) -> None:
        self._client, self._folder = client, folder
        self._queue = WorkQueue(capacity=2, share=2)
        self._pods: Informer[Manifest] = Informer(
            client, PODS, dict, labels=PROGRAM_LABEL, on_change=self._changed
        )

    async def run(self) -> None:
        workers = (work_on(self._queue, self._sync, self._failed) for _ in range(2))
        await asyncio.gather(self._pods.run(), *workers)

    def _changed(self, key: Key, old: Manifest | None, new: Manifest | None) -> None:
        if new and not old:
            self._queue.add(("", new["metadata"]["labels"][PROGRAM_LABEL]))

    def _failed(self, key: Key, problem: Exception) -> None:
        log.warning("cannot restart %s: %s", key[1], problem)

    async def _sync(self, key: Key) -> None:
        """Restart the program of a new pod. If it exits, raise, so that it gets a back-off."""
        program = key[1]
        for pod in await self._client.list(PODS, labels=f"{PROGRAM_LABEL}={program}"):
            if is_true(pod, "Ready"):
                continue
            try:
                await asyncio.to_thread(self._restart, program)
            except SandboxError:
                await self._report(pod, crash=self._folder.process(program).tail())
                raise
            await self._report(pod)

    def _restart(self, program: str) -> None:
        """Restart the program, except for the first pod, which stands for the running one."""
        adopted = self._folder.private / f"{program}.adopted"
        if not adopted.exists():
            adopted.touch()
        elif program == "kueue":
            kueue.restart(self._folder)
        else:
            self._folder.process(program).restart()

    async def _report(self, pod: Manifest, crash: str | None = None) -> None:
        now, ready = format_time(time.time()), crash is None
        earlier = maps_at(pod, "status", "containerStatuses")
        container = {key: pod["spec"]["containers"][0][key] for key in ("name", "image")} | {
            "ready": ready,
            "restartCount": earlier[0]["restartCount"] + 1 if earlier else 0,
            "state": {"running": {"startedAt": now}},
        }
        if not ready:
            container["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}
            container["lastState"] = {"terminated": {"exitCode": 1, "message": crash}}
        status = {
            "phase": "Running",
            "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": now}],
            "containerStatuses": [container],
        }
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        await self._client.patch(PODS, namespace, name, {"status": status}, "status")
