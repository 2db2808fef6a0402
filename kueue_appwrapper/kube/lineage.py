"""Follows a pod's chain of controllers upwards, and remembers what it has read."""

from collections import OrderedDict
from collections.abc import Container, Mapping

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.manifest import Live, Ref, text_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.locator import Locator
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.attribution import Ancestor, End, is_orphaned_part

MAX_DEPTH = 8
_REMEMBERED_PER_KEY = 20_000


class Lineage:
    def __init__(self, client: ApiClient) -> None:
        self._locator = Locator(client)
        self._controllers: dict[Key, OrderedDict[str, Ref | End]] = {}

    def forget(self, key: Key) -> None:
        self._controllers.pop(key, None)

    async def ancestor(self, key: Key, pod: Pod, wanted: Container[str]) -> Ancestor:
        """Return the first wanted UID among the pod and its controllers, or how that chain ends."""
        if pod.uid in wanted:
            return pod.uid
        below, owner = pod.ref, pod.controller or End.ELSEWHERE
        for _ in range(MAX_DEPTH):
            if isinstance(owner, End):
                return below if owner is End.ELSEWHERE else owner
            if owner.uid in wanted:
                return owner.uid
            known: Mapping[str, Ref | End] = self._controllers.get(key, {})
            below, owner = owner, known.get(owner.uid) or await self._read(key, owner)
        return End.ELSEWHERE

    async def top(self, namespace: str, ref: Ref) -> Live | None:
        """Read live the object at or above `ref` that has no controller, if there is one."""
        for _ in range(MAX_DEPTH):
            found = await _read_object(self._locator, namespace, ref)
            if isinstance(found, End) or ref.kind == keys.KIND:
                break
            if found.controller is None:
                return found
            ref = found.controller
        return None

    async def paid_by(self, wrapper: AppWrapper, ref: Ref) -> Live | None:
        """Read live an object that a component has made, if its pods count as the AppWrapper's."""
        namespace, uid = wrapper.metadata.namespace, wrapper.metadata.uid
        found = await _read_object(self._locator, namespace, ref)
        if isinstance(found, End) or not found.controller or found.controller.uid == uid:
            return None
        owner: Ref | End = found.controller
        for _ in range(MAX_DEPTH):
            if isinstance(owner, End) or owner.uid == uid:
                break
            owner = await read_controller(self._locator, namespace, owner)
        descends = owner is End.UNREADABLE or (isinstance(owner, Ref) and owner.uid == uid)
        indexes = range(len(wrapper.spec.components))
        labelled = any(is_orphaned_part(wrapper, index, found) for index in indexes)
        return found if descends and labelled else None

    async def wrapped_resource(self, namespace: str, ref: Ref) -> Resource | None:
        """Return the resource of the object at or above `ref` that an AppWrapper controls."""
        for _ in range(MAX_DEPTH):
            owner = await read_controller(self._locator, namespace, ref)
            if isinstance(owner, End):
                break
            if owner.kind == keys.KIND:
                return await self._locator.resource(ref)
            ref = owner
        return None

    async def _read(self, key: Key, ref: Ref) -> Ref | End:
        found = await read_controller(self._locator, key[0], ref)
        # We read an AppWrapper only while it is being replaced, so that result is not cached.
        if ref.kind != keys.KIND:
            known = self._controllers.setdefault(key, OrderedDict())
            known[ref.uid] = found
            if len(known) > _REMEMBERED_PER_KEY:
                known.popitem(last=False)
        return found


async def read_controller(locator: Locator, namespace: str, ref: Ref) -> Ref | End:
    found = await _read_object(locator, namespace, ref)
    return found if isinstance(found, End) else found.controller or End.ELSEWHERE


async def _read_object(locator: Locator, namespace: str, ref: Ref) -> Live | End:
    try:
        resource, manifest = await locator.get(namespace, ref)
    except ApiError as error:
        if error.transient:
            raise
        return End.UNREADABLE
    if manifest is None or text_at(manifest, "metadata", "uid") != ref.uid:
        return End.GONE if resource else End.UNREADABLE
    return Live.of(manifest)
