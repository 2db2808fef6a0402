"""Finds the Workloads and finalizers of an AppWrapper that no longer exists, or never came."""

import time
from collections.abc import Sequence
from functools import cache

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.writes import Write
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.attribution import End, wrapper_uid_of
from kueue_appwrapper.lifecycle.objects.orphans import remind_job_controller, sweep
from kueue_appwrapper.operator.wrappers.caches import Caches
from kueue_appwrapper.operator.wrappers.loose_pods import EVERYWHERE
from kueue_appwrapper.operator.wrappers.observer import Observer
from kueue_appwrapper.operator.wrappers.writer import Writer
from kueue_appwrapper.workload.claims import stand_ins
from kueue_appwrapper.workload.offer import decline
from kueue_appwrapper.workload.view import Workload

_CREATE_AGAIN_AFTER = 5.0


class Sweeper:
    def __init__(self, caches: Caches, observer: Observer, writer: Writer) -> None:
        self._caches, self._observer, self._writer = caches, observer, writer

    async def sweep(self, key: Key) -> None:
        if key == EVERYWHERE:
            await self._caches.loose_pods.search()
            return
        await self._release(key)
        if not self._caches.wrappers.count(key):
            await self._write(key, remind_job_controller(self._pods(key), time.time()))
            await self._decline_offers(key)
            await self._release_loose_pods(key)

    async def _release_loose_pods(self, key: Key) -> None:
        """Where no label names a pod's AppWrapper, its controllers show whether that exists."""
        held = [pod for pod in self._pods(key) if keys.VERDICT_FINALIZER in pod.finalizers]
        nameless = [pod for pod in held if not wrapper_uid_of(pod)]
        if pods := nameless + await self._caches.loose_pods.read(key):
            lineage = self._observer.deployed.lineage
            uids = {wrapper.uid for wrapper in self._caches.wrappers.in_namespace(key[0])}
            left = [pod for pod in pods if await lineage.ancestor(key, pod, uids) not in uids]
            await self._write(key, sweep([], left, ()))
            if left:
                self._caches.enqueue(key, delay=1.0)  # The next read forgets those released.

    async def _decline_offers(self, key: Key) -> None:
        for workload in self._caches.workloads.indexed(key):
            writes, due = decline(workload, time.time())
            await self._write(key, writes)
            if (await self._writer.perform(key[0], stand_ins(workload))).refusals:
                due = time.time() + _CREATE_AGAIN_AFTER
            if writes or due:
                self._caches.enqueue(key, due - time.time() if due else 1.0)

    async def _release(self, key: Key) -> None:
        workloads, kept = self._orphans(key)
        if not (kept or workloads):
            return
        # Check by a live read, because the AppWrapper may exist and only be missing from the cache.
        owners = [w.wrapper for w in workloads if w.wrapper] + [k.controller for k in kept]
        for name in {o.name if o and o.kind == keys.KIND else key[1] for o in owners}:
            if await self._caches.wrappers.read(key[0], name):
                self._caches.enqueue(key, delay=1.0)
        for workload in workloads:
            await self._caches.workloads.read(key[0], workload.ref.name)
        workloads, kept = self._orphans(key)
        if workloads:
            await self._watch_components(key)
        still_running = await self._with_pods(key, workloads)
        await self._write(key, sweep(workloads, kept, still_running))

    async def _watch_components(self, key: Key) -> None:
        """Watch the kinds above its pods. After a restart, no AppWrapper may name them any more."""
        lineage = self._observer.deployed.lineage
        for owner in {pod.controller for pod in self._caches.pods.indexed(key) if pod.controller}:
            if resource := await lineage.wrapped_resource(key[0], owner):
                self._caches.watch_components(resource)

    async def _write(self, key: Key, writes: Sequence[Write]) -> None:
        outcome = await self._writer.perform(key[0], writes)
        for error in outcome.errors.values():
            raise error

    def _pods(self, key: Key) -> list[Pod]:
        return [*self._caches.pods.indexed(key), *self._caches.unlabelled_pods.indexed(key)]

    def _orphans(self, key: Key) -> tuple[list[Workload], list[Live | Pod]]:
        caches = self._caches
        existing = {wrapper.uid for wrapper in caches.wrappers.indexed(key)}

        @cache
        def others() -> set[str]:
            """Someone may have edited the label by which an object is under this key."""
            return {wrapper.uid for wrapper in caches.wrappers.in_namespace(key[0])}

        def abandoned(finalizers: tuple[str, ...], owner_uid: str | None) -> bool:
            held = keys.VERDICT_FINALIZER in finalizers and owner_uid not in (None, "", *existing)
            return held and owner_uid not in others()

        kept: list[Live | Pod] = [
            pod for pod in self._pods(key) if abandoned(pod.finalizers, wrapper_uid_of(pod))
        ]
        components = caches.components_under(key)
        kept += (each.outline for each in components if abandoned(each.finalizers, each.owner_uid))
        workloads = caches.workloads.indexed(key)
        return [w for w in workloads if w.wrapper and w.wrapper.uid not in existing], kept

    async def _with_pods(self, key: Key, workloads: list[Workload]) -> set[str]:
        """The UIDs of deleted AppWrappers that still have pods, as after a finalizer's removal."""
        uids = {w.wrapper.uid for w in workloads if w.wrapper and w.reserved and not w.finished}
        running: set[str] = set()
        for pod in await self._observer.deployed.pods(key, live=True) if uids else ():
            if not pod.finished:
                ancestor = await self._observer.deployed.lineage.ancestor(key, pod, uids)
                running |= uids if ancestor is End.GONE else uids & {ancestor}
        return running
