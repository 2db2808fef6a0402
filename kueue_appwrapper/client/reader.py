"""Reads objects with the user's permissions, and records which resources were forbidden."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import Resource

T = TypeVar("T")


class Reader:
    def __init__(self, client: ApiClient) -> None:
        self.client = client
        self.hidden: set[str] = set()
        """The plural names of the resources that the user may not read."""

    async def get(self, resource: Resource, namespace: str, name: str) -> Manifest | None:
        try:
            return await self.client.get(resource, namespace, name)
        except ApiError as refusal:
            self.note(resource.plural, refusal)
            return None

    async def all(
        self, resource: Resource, namespace: str = "", *, labels: str = ""
    ) -> list[Manifest]:
        """List the objects. The list is empty if the kind is not installed or is forbidden."""
        listing = self.client.list(resource, namespace, labels=labels)
        return await self._unless_refused(resource, listing)

    async def widest(
        self, resource: Resource, namespace: str, view: Callable[[Manifest], T]
    ) -> tuple[list[T], bool]:
        """Return the objects of every namespace and True, or of `namespace` and False."""
        everywhere, survey = Reader(self.client), partial(self.client.survey, resource, view)
        found = await everywhere._unless_refused(resource, survey())
        if not everywhere.hidden:
            return found, True
        return await self._unless_refused(resource, survey(namespace)), False

    async def _unless_refused(self, resource: Resource, listing: Awaitable[Sequence[T]]) -> list[T]:
        try:
            return list(await listing)
        except ApiError as refusal:
            if not refusal.not_found:
                self.note(resource.plural, refusal)
            return []

    def note(self, plural: str, refusal: ApiError) -> None:
        """Record a Forbidden error in `hidden`, and raise any other error."""
        if not refusal.forbidden:
            raise refusal
        self.hidden.add(plural)
