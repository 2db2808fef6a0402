"""Whose pod is this? Anyone can copy our label, so only the chain of controllers tells."""

from collections import OrderedDict
from collections.abc import Container
from enum import Enum, auto

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.manifest import Ref, controller_of, text_at
from kueue_appwrapper.api.pods import Pod
from kueue_appwrapper.kube.client import Client
from kueue_appwrapper.kube.errors import ApiError

_MAX_DEPTH = 8
_REMEMBERED = 20_000


class End(Enum):
    """How a chain ends when it reaches none of the objects that we look for."""

    ELSEWHERE = auto()
    GONE = auto()
    UNREADABLE = auto()


class Lineage:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._controllers: OrderedDict[str, Ref | End] = OrderedDict()

    async def ancestor(self, pod: Pod, wanted: Container[str]) -> str | End:
        """The first UID in `wanted` among the pod and its controllers."""
        if pod.uid in wanted:
            return pod.uid
        owner = pod.controller or End.ELSEWHERE
        for _ in range(_MAX_DEPTH):
            if isinstance(owner, End):
                return owner
            if owner.uid in wanted:
                return owner.uid
            owner = self._controllers.get(owner.uid) or await self._read(pod.namespace, owner)
        return End.ELSEWHERE

    async def _read(self, namespace: str, ref: Ref) -> Ref | End:
        found = await self._controller_of(namespace, ref)
        # A wrapper is asked about only while it is being replaced, so that answer will not last.
        if ref.kind != keys.KIND:
            self._controllers[ref.uid] = found
            if len(self._controllers) > _REMEMBERED:
                self._controllers.popitem(last=False)
        return found

    async def _controller_of(self, namespace: str, ref: Ref) -> Ref | End:
        try:
            resource = await self._client.discover(ref.api_version, ref.kind)
            if resource is None:
                return End.UNREADABLE
            manifest = await self._client.get(resource, namespace, ref.name)
        except ApiError as error:
            if error.transient:
                raise
            return End.UNREADABLE
        if manifest is None or text_at(manifest, "metadata", "uid") != ref.uid:
            return End.GONE
        return controller_of(manifest) or End.ELSEWHERE
