"""Watches ResourceClaimTemplates, from the time that an AppWrapper first names one."""

from collections.abc import Callable, Set

from kueue_appwrapper.k8s import devices
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import Resource
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.workload.claims import ClaimTemplate

_MOST_LIVE_READS = 16


class ClaimTemplates:
    def __init__(
        self,
        client: ApiClient,
        watch: Callable[..., Informer[ClaimTemplate]],
        enqueue: Callable[[Key], None],
    ) -> None:
        self._client, self._watch, self._enqueue = client, watch, enqueue
        self._informer: Informer[ClaimTemplate] | None = None
        self._named: dict[Key, Set[str]] = {}
        self._users: dict[Key, set[Key]] = {}

    async def read(
        self, key: Key, originals: Set[str], copies: Set[str], live: bool
    ) -> dict[str, ClaimTemplate | None]:
        """Return the templates, and wake the AppWrapper whenever one of them changes."""
        self.forget(key)
        names = originals | copies
        if not names or (informer := await self._watched()) is None:
            return dict.fromkeys(names)
        self._named[key] = names
        for name in names:
            self._users.setdefault((key[0], name), set()).add(key)
        found = {name: informer.get(key[0], name) for name in sorted(names)}
        # A copy is absent for as long as its AppWrapper waits, which is not worth a request.
        doubted = (name for name in sorted(originals) if live or not found[name])
        unsure = list(doubted if informer.trusted else found)
        for name in filter(is_object_name, unsure[:_MOST_LIVE_READS]):
            found[name] = await informer.peek(key[0], name)
        return found

    def forget(self, key: Key) -> None:
        for name in self._named.pop(key, ()):
            self._users[key[0], name].discard(key)
            if not self._users[key[0], name]:
                del self._users[key[0], name]

    async def _watched(self) -> Informer[ClaimTemplate] | None:
        versions = () if self._informer else await self._client.versions(devices.GROUP)
        if versions and self._informer is None:
            resource = Resource(versions[0], devices.CLAIM_TEMPLATE, "resourceclaimtemplates")
            self._informer = self._watch(resource, ClaimTemplate.of, self._changed)
        return self._informer

    def _changed(self, name: Key, *_: ClaimTemplate | None) -> None:
        for key in self._users.get(name, ()):
            self._enqueue(key)
