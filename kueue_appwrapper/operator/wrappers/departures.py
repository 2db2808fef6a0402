"""Keeps the last state of pods and components that are deleted during an attempt.

A controller may delete a failed pod, or a finished Job itself, before any reconcile has seen it.
"""

from collections import deque
from collections.abc import Callable, Iterable

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.operator.wrappers.stored import StoredComponent

_PODS_KEPT = 20


class Departures:
    def __init__(
        self, is_running: Callable[[Key], bool], informers: Iterable[Informer[StoredComponent]]
    ) -> None:
        self._is_running, self._informers = is_running, informers
        self._pods: dict[Key, deque[Pod]] = {}
        self._with_logs: dict[Key, deque[Pod]] = {}
        self._components: dict[Key, dict[str, bytes]] = {}

    def note_pod(self, key: Key, pod: Pod) -> None:
        """Keep a component's pod if it failed or was disrupted. Our own pods have a finalizer."""
        of_a_component = pod.controller and pod.controller.kind != keys.KIND
        if (pod.disruption or pod.has_failed) and of_a_component and self._is_running(key):
            self._pods.setdefault(key, deque(maxlen=_PODS_KEPT)).append(pod)
        if pod.failure and pod.failure.log:
            self._with_logs.setdefault(key, deque(maxlen=_PODS_KEPT)).append(pod)

    def note_component(self, deleted: StoredComponent | None) -> None:
        ours = deleted and deleted.controller and deleted.controller.kind == keys.KIND
        if deleted and ours and self._is_running(deleted.key):
            self._components.setdefault(deleted.key, {})[deleted.ref.uid] = deleted.packed

    def pods(self, key: Key) -> list[Pod]:
        return list(self._pods.get(key, ()))

    def with_logs(self, key: Key) -> list[Pod]:
        return list(self._with_logs.get(key, ()))

    async def component(self, key: Key, uid: str) -> Live | None:
        for informer in list(self._informers):
            if uid not in self._components.get(key, ()):
                self.note_component(await informer.last_state(uid))
        packed = self._components.get(key, {}).get(uid)
        return Live.of(orjson.loads(packed)) if packed else None

    def forget(self, key: Key) -> None:
        self._pods.pop(key, None)
        self._with_logs.pop(key, None)
        self._components.pop(key, None)
