"""Sends all the AppWrapper controller's writes, and puts each response into the caches."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from kueue_appwrapper.api import foreign, keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import Status
from kueue_appwrapper.k8s.manifest import Live, Manifest, Ref, dig
from kueue_appwrapper.k8s.writes import Create, Delete, Patch, Refusal, Write, at_version, put
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.locator import Locator
from kueue_appwrapper.kube.resources import APPWRAPPERS, WORKLOADS, Resource
from kueue_appwrapper.operator.wrappers.caches import Caches

SHARED_POD_WRITERS = 32
"""Extra concurrent pod writes, shared by all reconciles. Each can always send one of its own."""

_RELIED_ON = (APPWRAPPERS[:2], WORKLOADS[:2])


@dataclass(frozen=True)
class Outcome:
    refusals: dict[Ref, Refusal] = field(default_factory=dict)
    """The creates that were refused."""
    errors: dict[Ref, ApiError] = field(default_factory=dict)
    """The components, pods and PodGroups that could not be patched or deleted."""


class Writer:
    def __init__(self, client: ApiClient, caches: Caches) -> None:
        self._locator, self._caches = Locator(client), caches
        self._client = self._locator.client
        self._free_writers = SHARED_POD_WRITERS

    async def store_status(self, wrapper: AppWrapper, status: Status) -> None:
        patch = at_version(wrapper.metadata.resource_version, put("/status", status.dump()))
        await self.perform(wrapper.metadata.namespace, [Patch(wrapper.ref, patch, "status")])

    async def perform(self, namespace: str, writes: Sequence[Write]) -> Outcome:
        """Write in order, up to the first refused create. Different pods are written at once.

        A failed write to the AppWrapper or its Workload raises, as later writes may rely on it. Any
        other stands alone, so that one object that cannot be deleted keeps no other alive.
        """
        outcome = Outcome()

        async def in_order(series: Sequence[Write]) -> None:
            for write in series:
                if outcome.refusals:
                    return
                try:
                    if not isinstance(write, Create):
                        await self._change(namespace, write)
                    elif refusal := await self._create(namespace, write):
                        outcome.refusals[write.ref] = refusal
                except ApiError as error:
                    if isinstance(write, Create) or write.ref[:2] in _RELIED_ON:
                        raise
                    outcome.errors[write.ref] = error

        for on_pods, run in groupby(writes, key=lambda write: write.ref[:2] == ("v1", "Pod")):
            by_pod: dict[str, list[Write]] = {}
            for write in run:
                by_pod.setdefault(write.ref.name if on_pods else "", []).append(write)
            if len(by_pod) == 1:
                await in_order(*by_pod.values())
            else:
                await self._concurrently(in_order, deque(by_pod.values()))
        return outcome

    async def _concurrently(
        self, send: Callable[[list[Write]], Awaitable[None]], unsent: deque[list[Write]]
    ) -> None:
        """Use only the writers that are free, so slow pods in one namespace delay no other."""
        problems: list[Exception] = []

        async def worker() -> None:
            while unsent:
                try:
                    await send(unsent.popleft())
                except Exception as problem:  # One pod must not keep the others from going.
                    problems.append(problem)

        borrowed = min(len(unsent) - 1, self._free_writers // 2)
        self._free_writers -= borrowed
        try:
            await asyncio.gather(*(worker() for _ in range(1 + borrowed)))
        finally:
            self._free_writers += borrowed
        if problems:
            raise problems[0]

    async def _change(self, namespace: str, write: Patch | Delete) -> None:
        ref = write.ref

        async def send(resource: Resource) -> Manifest | None:
            if isinstance(write, Delete):
                options: Manifest = {"propagation": write.propagation, "grace": write.grace}
                return await self._client.delete(
                    resource, namespace, ref.name, uid=ref.uid, **options
                )
            try:
                return await self._client.patch(
                    resource, namespace, ref.name, write.patch, write.subresource
                )
            except ApiError as error:
                if error.unserved or not error.not_found:
                    raise
                return None

        resource, left = await self._locator.send(ref, send)
        if resource is None:
            return
        if left is not None and _remains(left, deleted=isinstance(write, Delete)):
            self._caches.remember(resource, left)
        elif informer := self._caches.holder_of(resource):
            informer.forget(namespace, ref.name, ref.uid)

    async def _create(self, namespace: str, write: Create) -> Refusal | None:
        ref = write.ref
        resource = await self._client.discover(ref.api_version, ref.kind)
        no_such_kind = f"the cluster has no {ref.kind} in {ref.api_version}: is its CRD installed?"
        if resource is None:
            return Refusal(no_such_kind, retryable=False)
        if not resource.namespaced:
            return Refusal("it is cluster-scoped, so it cannot be wrapped", retryable=False)
        try:
            self._caches.remember(resource, await self._client.create(resource, write.manifest))
        except ApiError as error:
            if error.reason == "AlreadyExists":
                return await self._existing(resource, namespace, write)
            if error.unserved:
                return Refusal(no_such_kind, retryable=False)
            retryable = error.transient or error.conflict or foreign.is_retryable(error.message)
            return Refusal(error.message, retryable, outage=error.transient)
        return None

    async def _existing(self, resource: Resource, namespace: str, write: Create) -> Refusal | None:
        """Handle AlreadyExists. The object is ours if an earlier try's response was lost."""
        manifest = await self._client.get(resource, namespace, write.ref.name)
        if manifest is None:
            return Refusal("an object of that name was still terminating", retryable=True)
        existing, meant = Live.of(manifest), Live.of(write.manifest).controller
        owner = existing.controller
        if owner == meant:
            self._caches.rediscover(resource, manifest, meant)
        if owner == meant and not existing.deleting:
            return None
        of_predecessor = owner and meant and (owner.kind, owner.name) == (keys.KIND, meant.name)
        if existing.deleting or of_predecessor:
            return Refusal("an object of that name is still terminating", retryable=True)
        return Refusal("it already exists, and this AppWrapper did not create it", retryable=False)


def _remains(manifest: Manifest, deleted: bool) -> bool:
    """Whether the object still exists. A response may hold one that this request just removed."""
    deleting = deleted or dig(manifest, "metadata", "deletionTimestamp")
    held = dig(manifest, "metadata", "finalizers")
    return bool(not deleting or held or dig(manifest, "metadata", "deletionGracePeriodSeconds"))
