"""Binds each claim to a folder of the sandbox, as a cluster's provisioner would to a disk."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from kueue_appwrapper.k8s.manifest import Manifest, map_at, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.kube.workqueue import Key, WorkQueue, work_on
from kueue_appwrapper.sandbox.folder import remove_tree
from kueue_appwrapper.sandbox.runner.environment import NotReadyError

log = logging.getLogger("kubelet")

CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", False)


class Claims:
    def __init__(self, client: ApiClient, folder: Path, serves: Callable[[str], bool]) -> None:
        self._client, self._folder, self._serves = client, folder, serves
        self._queue = WorkQueue(capacity=2, share=2)
        self._claims: Informer[Manifest] = Informer(client, CLAIMS, dict, on_change=self._changed)
        self._provided: dict[Key, str] = {}

    async def run(self) -> None:
        await asyncio.gather(self._claims.run(), work_on(self._queue, self._sync, self._failed))

    async def folder_of(self, namespace: str, name: str) -> Path:
        """Return the `hostPath` of the claim's volume, or else the claim's own folder."""
        bound_to = text_at(await self._client.get(CLAIMS, namespace, name), "spec", "volumeName")
        if not (volume := await self._client.get(VOLUMES, "", bound_to)):
            raise NotReadyError(f'the claim "{name}" is not bound')
        path = Path(text_at(volume, "spec", "hostPath", "path") or self._folder / namespace / name)
        path.mkdir(parents=True, exist_ok=True)  # noqa: ASYNC240
        return path

    def _changed(self, key: Key, old: Manifest | None, new: Manifest | None) -> None:
        if self._serves(key[0]):
            self._queue.add(key)

    def _failed(self, key: Key, problem: Exception) -> None:
        log.warning("cannot provide for the claim %s: %s", key, problem)

    async def _sync(self, key: Key) -> None:
        claim, folder = self._claims.get(*key), self._folder.joinpath(*key)
        uid, spec = text_at(claim, "metadata", "uid"), map_at(claim, "spec")
        name = f"pvc-{uid}"
        if self._provided.get(key, name) != name:
            await self._client.delete(VOLUMES, "", self._provided[key])
            await asyncio.to_thread(remove_tree, folder)
            del self._provided[key]
        by_hand = (
            spec.get("volumeName") or spec.get("selector") or spec.get("storageClassName") == ""
        )
        if not claim or by_hand or key in self._provided:
            return
        folder.mkdir(parents=True, exist_ok=True)
        offer = {field: spec.get(field) for field in ("accessModes", "storageClassName")} | {
            "capacity": spec["resources"]["requests"],
            "claimRef": {"namespace": key[0], "name": key[1], "uid": uid},
            "hostPath": {"path": str(folder)},
        }
        await self._client.create(VOLUMES, {"metadata": {"name": name}, "spec": offer})
        self._provided[key] = name
