"""Reads what the user's rights allow, and remembers what they did not."""

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import Client
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import Resource


class Reader:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.hidden: set[str] = set()
        """Plural names."""

    async def get(self, resource: Resource, namespace: str, name: str) -> Manifest | None:
        try:
            return await self.client.get(resource, namespace, name)
        except ApiError as refusal:
            self.note(resource.plural, refusal)
            return None

    async def all(
        self, resource: Resource, namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> list[Manifest]:
        """A kind that is not installed has no objects."""
        try:
            return await self.client.list(resource, namespace, labels=labels, fields=fields)
        except ApiError as refusal:
            if not refusal.not_found:
                self.note(resource.plural, refusal)
            return []

    def note(self, plural: str, refusal: ApiError) -> None:
        """Raises what is not a lack of rights."""
        if not refusal.forbidden:
            raise refusal
        self.hidden.add(plural)
