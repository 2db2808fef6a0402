"""Watches Warning Events, and finds the AppWrapper that each is about.

Nothing waits for this watch. Without it AppWrappers run normally, but their status has less detail.
"""

import asyncio
import logging
from collections.abc import Iterable

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.events import WarningEvent, warning_of
from kueue_appwrapper.k8s.manifest import Ref, group_of
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.lineage import MAX_DEPTH, read_controller
from kueue_appwrapper.kube.locator import Locator
from kueue_appwrapper.kube.resources import APPWRAPPERS, EVENTS, WORKLOADS
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.attribution import End
from kueue_appwrapper.operator.metrics import tracked
from kueue_appwrapper.operator.tasks import together
from kueue_appwrapper.operator.wrappers.caches import Caches, pod_key

log = logging.getLogger(__name__)

_NEVER_IN_A_WRAPPER = (keys.GROUP, keys.KUEUE_GROUP)
# Kueue warns of each Workload that waits, and a cached Event stays for its whole TTL.
_OF_INTEREST = ",".join(
    [
        "type=Warning",
        *(f"involvedObject.apiVersion!={r.api_version}" for r in (APPWRAPPERS, WORKLOADS)),
    ]
)


class WarningWatch:
    def __init__(self, client: ApiClient, caches: Caches) -> None:
        # Events about any object cause these reads, so they get their own concurrency limit.
        self._locator, self._caches = Locator(client.variant(concurrency=1)), caches
        self._events: Informer[WarningEvent] = Informer(
            client,
            EVENTS,
            warning_of,
            fields=_OF_INTEREST,
            index=lambda event: event.subject.uid,
            on_change=self._changed,
        )
        self._untraced: asyncio.Queue[tuple[str, Ref]] = asyncio.Queue()
        self._traced: dict[str, tuple[Key, str] | None] = {}
        """By a subject's UID: the key of its AppWrapper, and the UID of its component."""
        self._below: dict[str, set[str]] = {}
        """By a component's UID, the subjects that were traced to it."""

    async def run(self) -> None:
        await together(tracked(self._events), self._trace_each())

    def about(self, component_uid: str, pod_uids: Iterable[str] = ()) -> list[WarningEvent]:
        uids = {component_uid, *self._below.get(component_uid, ()), *pod_uids} - {""}
        return [event for uid in uids for event in self._events.indexed(uid)]

    def _changed(self, name: Key, old: WarningEvent | None, new: WarningEvent | None) -> None:
        if old and not self._events.count(old.subject.uid):
            self._forget(old.subject.uid)
        if new is None or group_of(new.subject.api_version) in _NEVER_IN_A_WRAPPER:
            return
        subject = new.subject
        if subject.kind == "Pod":
            # If the pod is not cached yet, its own watch event will enqueue the AppWrapper.
            if pod := self._caches.pods.get(name[0], subject.name):
                self._caches.enqueue_pod_change(pod_key(pod))
        elif subject.uid not in self._traced and subject.uid:
            self._traced[subject.uid] = None
            self._untraced.put_nowait((name[0], subject))
        elif place := self._traced.get(subject.uid):
            self._caches.enqueue(place[0])

    async def _trace_each(self) -> None:
        while True:
            namespace, subject = await self._untraced.get()
            try:
                place = await self._trace(namespace, subject)
            except ApiError:
                self._untraced.put_nowait((namespace, subject))
                await asyncio.sleep(1)
                continue
            except Exception:  # An Event may name any text as its subject.
                log.debug("an Event's subject cannot be read", exc_info=True)
                continue
            if place and subject.uid in self._traced:
                self._traced[subject.uid] = place
                self._below.setdefault(place[1], set()).add(subject.uid)
                self._caches.enqueue(place[0])

    async def _trace(self, namespace: str, subject: Ref) -> tuple[Key, str] | None:
        for _ in range(MAX_DEPTH):
            owner = await read_controller(self._locator, namespace, subject)
            if isinstance(owner, End):
                break
            if owner.kind == keys.KIND:
                return (namespace, names.label_value(owner.name)), subject.uid
            subject = owner
        return None

    def _forget(self, uid: str) -> None:
        if place := self._traced.pop(uid, None):
            self._below[place[1]].discard(uid)
            if not self._below[place[1]]:
                del self._below[place[1]]
