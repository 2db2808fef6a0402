"""Record what happens to a resource, so that tests can assert order without sleeping."""

import itertools
import time
from typing import NamedTuple

from kueue_appwrapper.kube.blocking import in_background
from kueue_appwrapper.kube.errors import UNREACHABLE, ApiError
from tests.e2e.harness.waiting import TIMEOUT, wait_for


class Change(NamedTuple):
    """One watch event. One etcd holds every resource, so versions compare across recorders."""

    version: int
    type: str
    name: str
    object: dict
    seen_at: float = 0.0
    """When the event arrived, on the monotonic clock. For benchmarks: tests compare versions."""


class Recorder:
    """Records in `changes`, in order, every watch event from its creation until `close`."""

    def __init__(self, client, resource, labels="", keep=Change):
        self.changes, self._keep = [], keep
        self._resource = resource
        listed = client.request("GET", client.path(resource), query={"labelSelector": labels})
        self._version = listed["metadata"]["resourceVersion"]
        scope = client.resolve(resource), client.namespace
        self._recording = in_background(self._record(client.api, scope, labels))

    def matching(self, type=None, name=None, where=None):  # noqa: A002
        """The changes so far of this type (ADDED, MODIFIED, DELETED), name and object state."""
        return [
            change
            for change in list(self.changes)
            if type in (None, change.type)
            and name in (None, change.name)
            and (where is None or _holds(where, change.object))
        ]

    def wait(self, type=None, name=None, where=None, *, count=1, timeout=TIMEOUT):  # noqa: A002
        """Wait for `count` matching changes, and return the last of those."""
        __tracebackhide__ = True

        def reached():
            ended = self._recording.done()
            found = self.matching(type, name, where)
            if len(found) >= count:
                return found[count - 1]
            if ended:
                failure = self._recording.exception()
                raise RuntimeError(f"the watch of {self._resource} has ended: {failure}")
            latest = [
                (c.type, c.name, c.object.get("status", {}).get("phase")) for c in self.changes
            ]
            raise AssertionError(f"{len(found)} of {count}; the latest changes: {latest[-20:]}")

        return wait_for(reached, f"a change of {self._resource}", timeout=timeout)

    def history(self, name, read):
        """The values that `read(object)` has taken for one object, without repeats or None."""
        values = (_holds(read, change.object) for change in self.matching(name=name))
        return [value for value, _ in itertools.groupby(v for v in values if v is not None)]

    def close(self):
        self._recording.cancel()

    async def _record(self, api, scope, labels):
        # The API server hangs up on a watcher that falls behind a burst.
        while True:
            since = self._version
            try:
                async for kind, obj in api.watch(*scope, version=since, seconds=600, labels=labels):
                    self._version = obj["metadata"]["resourceVersion"]
                    if kind != "BOOKMARK":
                        version, name = int(self._version), obj["metadata"]["name"]
                        self.changes.append(self._keep(version, kind, name, obj, time.monotonic()))
            except ApiError as error:
                if error.status != UNREACHABLE or self._version == since:
                    raise


def _holds(read, obj):
    try:
        return read(obj)
    except LookupError:
        return None
