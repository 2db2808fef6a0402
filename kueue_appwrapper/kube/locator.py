"""Reaches an object in whichever version its CRD serves now.

A CRD can stop serving a version, and keep its objects. The 404 that follows is no deletion.
"""

import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import TypeVar

from cachetools import TTLCache

from kueue_appwrapper.k8s.manifest import Manifest, Ref, group_of, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import CRDS, Resource

T = TypeVar("T")


class Locator:
    def __init__(self, client: ApiClient) -> None:
        self.client = client.variant(proves_absence=True)
        self._lenient = client
        # Every AppWrapper of a kind asks the same question, and its answer takes several requests.
        self._substitutes: TTLCache[tuple[str, str], Resource | None] = TTLCache(
            256,
            5.0,
            lambda: time.time(),
        )

    async def resource(self, ref: Ref) -> Resource | None:
        """Return the kind's resource, if any. Raises ApiError if no version of it is served."""
        kind = ref.api_version, ref.kind
        try:
            return self._substitutes[kind]
        except KeyError:
            found = await self.client.discover(*kind)
        # A reference with no UID names an object that we have never seen.
        if found is None and ref.uid:
            found = self._substitutes[kind] = await self._substitute(*kind)
        return found

    async def send(
        self, ref: Ref, request: Callable[[Resource], Awaitable[T]]
    ) -> tuple[Resource, T] | tuple[None, None]:
        """Make a request about `ref`, unless the cluster has no such kind."""
        if (resource := await self.resource(ref)) is not None:
            try:
                return resource, await request(resource)
            except ApiError as error:
                if not error.unserved:
                    raise
            self.client.undiscover(resource)
            self._substitutes.pop(ref[:2], None)
            resource = await self.resource(ref)
        return (resource, await request(resource)) if resource else (None, None)

    async def get(self, namespace: str, ref: Ref) -> tuple[Resource | None, Manifest | None]:
        return await self.send(ref, lambda resource: self.client.get(resource, namespace, ref.name))

    async def _substitute(self, api_version: str, kind: str) -> Resource | None:
        group = group_of(api_version)
        for version in await self.client.versions(group):
            if found := await self.client.discover(version, kind):
                return found
        for listed in await self._lenient.metadata_only().list(CRDS) if group else ():
            if (name := listed["metadata"]["name"]).partition(".")[2] == group:
                crd = await self._lenient.get(CRDS, "", name)
                if text_at(crd, "spec", "names", "kind") == kind:
                    raise ApiError(HTTPStatus.NOT_FOUND, f"CRD {name} serves no version")
        return None
