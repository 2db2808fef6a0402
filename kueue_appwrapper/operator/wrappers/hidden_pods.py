"""Keeps sight of pods that have left our watch without being deleted, or were never in it.

The watch selects pods by a label, and reports the loss of that label just like a deletion.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.pods import Pod, pod_of
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import PODS
from kueue_appwrapper.kube.workqueue import Key

SEARCH_AGAIN_AFTER = 5.0


class HiddenPods:
    def __init__(
        self, client: ApiClient, watched: Informer[Pod], owners: Callable[[str], Mapping[str, Key]]
    ) -> None:
        """`owners` gives the key of each AppWrapper and component in a namespace, by its UID."""
        self._client, self._watched, self._owners = client, watched, owners
        self._suspects: dict[Key, dict[str, Pod]] = {}
        """For each AppWrapper, the last state of the pods that may be hidden, by UID."""
        self._unsearched: dict[str, asyncio.Lock] = {}
        self._next_search: dict[Key, float] = {}
        self.watched_since = 0.0
        """When the pods were last listed. One that came and went before that was never seen."""

    def may_have_missed(self, namespaces: Iterable[str]) -> None:
        """Each of these is searched once, for pods that lost the label while nothing watched."""
        self.watched_since = time.time()
        self._unsearched = {namespace: asyncio.Lock() for namespace in namespaces}

    def suspect(self, key: Key, pod: Pod) -> None:
        """Note a pod that is no longer watched under `key`, unless its last state shows why."""
        removed = pod.deleting and not pod.delete_grace
        if keys.VERDICT_FINALIZER in pod.finalizers or not removed:
            self._suspects.setdefault(key, {})[pod.uid] = pod
        else:
            self.clear(key, pod.uid)

    def clear(self, key: Key, uid: str) -> None:
        suspects = self._suspects.get(key, {})
        suspects.pop(uid, None)
        if not suspects:
            self._suspects.pop(key, None)

    def forget(self, key: Key) -> Iterable[Pod]:
        """Return the pods that may still be hidden."""
        self._next_search.pop(key, None)
        return self._suspects.pop(key, {}).values()

    async def read(self, key: Key) -> list[Pod]:
        """Those that exist, by live reads. Call it again soon if there are any."""
        while lock := self._unsearched.get(namespace := key[0]):
            async with lock:
                if self._unsearched.get(namespace) is lock:
                    await self._search(namespace)
                # A new lock means that the watch has broken again meanwhile.
                if self._unsearched.get(namespace) is lock:
                    del self._unsearched[namespace]
        found = []
        suspects = self._suspects.get(key, {})
        for uid, last in list(suspects.items()):
            watched = self._watched.get(key[0], last.name)
            in_sight = (
                watched and watched.uid == uid and watched.labels[keys.WRAPPER_LABEL] == key[1]
            )
            pod = None if in_sight else await self._watched.peek(key[0], last.name)
            if pod and pod.uid == uid:
                found.append(pod)
                suspects[uid] = pod
            else:
                self.clear(key, uid)
        return found

    async def search_for(
        self, key: Key, is_own: Callable[[Pod], Awaitable[bool]], live: bool
    ) -> None:
        """Find pods that were made without our label. Unless `live`, a recent search stands."""
        if live or time.time() >= self._next_search.get(key, 0.0):
            self._next_search[key] = time.time() + SEARCH_AGAIN_AFTER / 2
            async for pod in self._unlabelled(key[0]):
                if await is_own(pod):
                    self.suspect(key, pod)

    async def _search(self, namespace: str) -> None:
        owners = self._owners(namespace)

        def check(pod: Pod) -> None:
            by_label = pod.labels.get(keys.COMPONENT_LABEL, "").partition(".")[0]
            key = owners.get(by_label) or owners.get(pod.controller.uid if pod.controller else "")
            if key and key[1] != pod.labels.get(keys.WRAPPER_LABEL):
                self._suspects.setdefault(key, {})[pod.uid] = pod

        # A pod whose label has another value is watched, but under another key.
        for pod in self._watched.in_namespace(namespace):
            check(pod)
        async for pod in self._unlabelled(namespace):
            check(pod)

    async def _unlabelled(self, namespace: str) -> AsyncIterator[Pod]:
        lists = self._client.metadata_only()
        async for page in lists.pages(PODS, namespace, labels=f"!{keys.WRAPPER_LABEL}"):
            for manifest in page["items"]:
                yield pod_of(manifest)
