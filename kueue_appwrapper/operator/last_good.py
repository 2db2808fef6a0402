"""Keeps a copy of a ConfigMap as it last was usable, so that a restart outlasts a bad edit."""

import asyncio
import logging

from prometheus_client import Gauge

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Manifest, controller_reference, map_at, ref_of, text_at
from kueue_appwrapper.k8s.writes import put
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.events import Events
from kueue_appwrapper.kube.resources import CONFIG_MAPS
from kueue_appwrapper.lifecycle.announcements import Announcement
from kueue_appwrapper.operator.tasks import retry_at_start, together

log = logging.getLogger(__name__)

_COPY_OF = f"{keys.PREFIX}copyOf"
_RETRY_SECONDS = 30.0


class LastGood:
    def __init__(self, client: ApiClient, namespace: str, name: str, invalid: Gauge) -> None:
        self._client, self._namespace, self._name = client, namespace, name
        self._invalid, self._events = invalid, Events(client)
        self._good: Manifest = {}
        self._changed = asyncio.Event()

    def keep(self, config_map: Manifest) -> None:
        """Have `run` copy this version."""
        self._good = config_map
        self._changed.set()

    def refuse(self, config_map: Manifest, message: str) -> None:
        """Say why this version cannot be used: in the log, in a metric and in an Event on it."""
        log.error("%s", message)
        self._invalid.set(1)
        namespace = text_at(config_map, "metadata", "namespace")
        self._events.post(namespace, ref_of(config_map), Announcement("ConfigInvalid", message))

    async def before(self, config_map: Manifest) -> Manifest | None:
        """Return the last usable version of this ConfigMap, if there is a copy of one."""
        try:
            copy = await retry_at_start(self._copy)
        except ApiError as error:
            if error.transient:
                raise
            return None
        if text_at(copy, "metadata", "annotations", _COPY_OF) != _place(config_map):
            return None
        return config_map | {"data": map_at(copy, "data")}

    async def run(self) -> None:
        await together(self._events.run(), self._copy_each())

    async def _copy_each(self) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            try:
                await self._store(self._good)
            except ApiError as error:
                if not error.conflict:
                    log.warning("cannot write ConfigMap %s: %s", self._name, error)
                await asyncio.sleep(1 if error.conflict else _RETRY_SECONDS)
                self._changed.set()

    async def _copy(self) -> Manifest | None:
        return await self._client.get(CONFIG_MAPS, self._namespace, self._name)

    async def _store(self, good: Manifest) -> None:
        data = map_at(good, "data")
        marks: Manifest = {"annotations": {_COPY_OF: _place(good)}}
        if good["metadata"]["namespace"] == self._namespace:
            # The copy goes with its original. Blocking that deletion would need a further right.
            owner = controller_reference(ref_of(good)) | {"blockOwnerDeletion": False}
            marks["ownerReferences"] = [owner]
        if (copy := await self._copy()) is None:
            metadata = {"namespace": self._namespace, "name": self._name} | marks
            await self._client.create(CONFIG_MAPS, {"metadata": metadata, "data": data})
        elif copy.get("data") != data or copy["metadata"] | marks != copy["metadata"]:
            steps = [put("/data", data), *(put(f"/metadata/{k}", v) for k, v in marks.items())]
            await self._client.patch(CONFIG_MAPS, self._namespace, self._name, steps)


def _place(config_map: Manifest) -> str:
    return "/".join(config_map["metadata"][part] for part in ("namespace", "name"))
