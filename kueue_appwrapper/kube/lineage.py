"""Follows a pod's chain of controllers upwards, and remembers what it has read."""

from collections import OrderedDict
from collections.abc import Container, Mapping

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Ref, controller_of, text_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.kube.client import Client
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.attribution import End

MAX_DEPTH = 8
_REMEMBERED_PER_KEY = 20_000


class Lineage:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._controllers: dict[Key, OrderedDict[str, Ref | End]] = {}

    def forget(self, key: Key) -> None:
        self._controllers.pop(key, None)

    async def ancestor(self, key: Key, pod: Pod, wanted: Container[str]) -> str | End:
        """The first UID in `wanted` among the pod and its controllers."""
        if pod.uid in wanted:
            return pod.uid
        owner = pod.controller or End.ELSEWHERE
        for _ in range(MAX_DEPTH):
            if isinstance(owner, End):
                return owner
            if owner.uid in wanted:
                return owner.uid
            known: Mapping[str, Ref | End] = self._controllers.get(key, {})
            owner = known.get(owner.uid) or await self._read(key, owner)
        return End.ELSEWHERE

    async def _read(self, key: Key, ref: Ref) -> Ref | End:
        found = await read_controller(self._client, key[0], ref)
        # We read an AppWrapper only while it is being replaced, so that result is not cached.
        if ref.kind != keys.KIND:
            known = self._controllers.setdefault(key, OrderedDict())
            known[ref.uid] = found
            if len(known) > _REMEMBERED_PER_KEY:
                known.popitem(last=False)
        return found


async def read_controller(client: Client, namespace: str, ref: Ref) -> Ref | End:
    try:
        resource = await client.discover(ref.api_version, ref.kind)
        if resource is None:
            return End.UNREADABLE
        manifest = await client.get(resource, namespace, ref.name)
    except ApiError as error:
        if error.transient:
            raise
        return End.UNREADABLE
    if manifest is None or text_at(manifest, "metadata", "uid") != ref.uid:
        return End.GONE
    return controller_of(manifest) or End.ELSEWHERE
