"""A copy of some objects, kept current by a watch, for the simulators."""

import logging
import threading
import time
from collections.abc import Callable

from kueue_appwrapper.kube.blocking import (
    UNREACHABLE,
    ApiError,
    Client,
    Object,
    Objects,
    UnknownResourceError,
)

log = logging.getLogger(__name__)


class Mirror:
    """`changed` is called with each new state, and with the last state of a deleted object."""

    def __init__(
        self, client: Client, resource: str, changed: Callable[[Object], None], fields: str = ""
    ) -> None:
        self._client, self._resource, self._fields = client.within(None), resource, fields
        self._changed = changed
        self._objects: dict[str, Object] = {}
        self._listed = threading.Event()

    def start(self) -> None:
        """Return once the copy is complete."""
        threading.Thread(target=self._follow, daemon=True).start()
        self._listed.wait()

    def get(self, key: str) -> Object | None:
        return self._objects.get(key)

    def all(self) -> Objects:
        return list(self._objects.values())

    def _follow(self) -> None:
        while True:
            try:
                self._list_and_watch()
            except (ApiError, UnknownResourceError, *UNREACHABLE) as error:
                log.warning("cannot watch %s: %s", self._resource, error)
                time.sleep(0.5)

    def _list_and_watch(self) -> None:
        objects, version = self._client.snapshot(self._resource, fields=self._fields)
        before, self._objects = self._objects, {key_of(o): o for o in objects}
        for o in (before | self._objects).values():
            self._changed(o)
        self._listed.set()
        while True:
            watch = self._client.watch(self._resource, since=version, fields=self._fields)
            for change, o in watch:
                if change == "DELETED":
                    self._objects.pop(key_of(o), None)
                else:
                    self._objects[key_of(o)] = o
                version = o["metadata"]["resourceVersion"]
                self._changed(o)


def key_of(o: Object) -> str:
    """`namespace/name`, or the name of a cluster-scoped object."""
    return f"{o['metadata'].get('namespace', '')}/{o['metadata']['name']}".lstrip("/")
