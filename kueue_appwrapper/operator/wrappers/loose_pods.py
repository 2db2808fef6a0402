"""Keeps sight of pods that carry our finalizer, although no label says whose they are.

No watch can select them, so they are read live until the sweeper has let them go.
"""

from collections.abc import Callable

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.pods import Pod, pod_of
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import PODS
from kueue_appwrapper.kube.workqueue import Key

EVERYWHERE: Key = ("", "")
"""The key under which the whole cluster is searched. With a namespace, it is that of its pods."""

_LABELS = (keys.WRAPPER_LABEL, keys.COMPONENT_LABEL)


class LoosePods:
    def __init__(
        self, client: ApiClient, watched: Informer[Pod], enqueue: Callable[[Key], None]
    ) -> None:
        self._client, self._watched, self._enqueue = client, watched, enqueue
        self._names: dict[Key, set[str]] = {}

    def suspect(self, pod: Pod) -> None:
        if keys.VERDICT_FINALIZER in pod.finalizers:
            self._names.setdefault(key := (pod.namespace, ""), set()).add(pod.name)
            self._enqueue(key)

    def count(self, key: Key) -> int:
        return len(self._names.get(key, ()))

    async def search(self) -> None:
        """Find those that lost the labels while nothing watched."""
        selector = ",".join(f"!{label}" for label in _LABELS)
        async for page in self._client.metadata_only().pages(PODS, labels=selector):
            for manifest in page["items"]:
                self.suspect(pod_of(manifest))

    async def read(self, key: Key) -> list[Pod]:
        found = []
        for name in list(self._names.get(key, ())):
            pod = await self._watched.peek(key[0], name)
            if pod and _is_loose(pod):
                found.append(pod)
            else:
                self._names[key].discard(name)
        if not self.count(key):
            self._names.pop(key, None)
        return found


def _is_loose(pod: Pod) -> bool:
    labelled = any(label in pod.labels for label in _LABELS)
    return keys.VERDICT_FINALIZER in pod.finalizers and not labelled
