"""The pod-gang controller's watches. A change only puts a key on the work queue.

The key is a gang's, or else that of a pod which has left its gang.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.k8s.manifest import Manifest, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import PODS, Resource
from kueue_appwrapper.kube.workqueue import Key, WorkQueue
from kueue_appwrapper.operator.metrics import tracked
from kueue_appwrapper.podgroup import SCHEDULERS, ordinary
from kueue_appwrapper.podgroup.base import GangScheduler
from kueue_appwrapper.podgroup.ordinary import Member


def _key(namespace: str, scheduler: str, group: str) -> Key:
    return namespace, f"{scheduler}/{group}"


def _key_of(member: Member | None) -> Key | None:
    return _key(member.pod.namespace, member.scheduler.name, member.group) if member else None


class GangCaches:
    """A watch of PodGroups or of owners starts when a pod first needs it."""

    def __init__(self, client: ApiClient, queue: WorkQueue, config: Callable[[], Gangs]) -> None:
        self._client = client
        self._queue = queue
        self._informers: dict[Resource, Informer[Any]] = {}
        self._unstarted: asyncio.Queue[Informer[Any]] = asyncio.Queue()
        self.pods: Informer[Member | None] = Informer(
            client,
            PODS,
            ordinary.member_of,
            labels=ordinary.LABEL,
            index=_key_of,
            on_change=self._pod_changed,
        )
        self._start(self.pods)
        self.leavers: Informer[Member | None] = Informer(
            client,
            PODS,
            lambda pod: ordinary.leaver_of(pod, config()),
            labels=ordinary.LEFT,
            fields="spec.nodeName=",
            on_change=self._leaver_changed,
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as watches:
            watches.create_task(self.leavers.run())
            while True:
                watches.create_task(tracked(await self._unstarted.get()))

    def members(self, key: Key) -> list[Member]:
        return list(filter(None, self.pods.indexed(key)))

    def groups(self, resource: Resource, scheduler: GangScheduler) -> Informer[Manifest]:
        def changed(key: Key, old: object, new: object) -> None:
            self._wake(_key(key[0], scheduler.name, key[1]))

        if resource not in self._informers:
            label = ordinary.LABEL
            self._start(Informer(self._client, resource, dict, labels=label, on_change=changed))
        return self._informers[resource]

    def follow_owners(self, resource: Resource) -> None:
        """Watch the UIDs of all objects of this kind, because owners carry no label of ours."""

        def changed(key: Key, old: str | None, new: str | None) -> None:
            if new is not None:
                for scheduler in SCHEDULERS:
                    self._wake(_key(key[0], scheduler, ordinary.owner_group_name(new)))

        if resource not in self._informers:
            self._start(Informer(self._client, resource, _uid, on_change=changed))

    def _start(self, informer: Informer[Any]) -> None:
        self._informers[informer.resource] = informer
        self._unstarted.put_nowait(informer)

    def _pod_changed(self, pod: Key, old: Member | None, new: Member | None) -> None:
        if old != new:
            for key in filter(None, (_key_of(old), _key_of(new))):
                self._queue.add(key)

    def _leaver_changed(self, pod: Key, old: Member | None, new: Member | None) -> None:
        if new:
            self._queue.add(pod)

    def _wake(self, key: Key) -> None:
        if self.pods.count(key):
            self._queue.add(key)


def _uid(manifest: Manifest) -> str:
    return text_at(manifest, "metadata", "uid")
