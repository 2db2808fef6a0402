"""Record what happens to a resource, so that tests can assert order without sleeping."""

import itertools
import threading
import time
from typing import NamedTuple

from kueue_appwrapper.kube.blocking import UNREACHABLE, ApiError
from tests.e2e.harness.waiting import TIMEOUT, wait_for


class Change(NamedTuple):
    """One watch event. One etcd holds every resource, so versions compare across recorders."""

    version: int
    type: str
    name: str
    object: dict
    seen_at: float = 0.0
    """On the monotonic clock. It is for benchmarks: tests compare versions."""


class Recorder:
    """Holds in `changes`, in order, all that happens from its creation until `close`."""

    def __init__(self, client, resource, labels=""):
        self.changes = []
        self._resource = resource
        self._open = lambda since: client.watch(resource, since=since, labels=labels)
        self._closed, self._failure = threading.Event(), None
        _, self._version = client.snapshot(resource, labels=labels)
        self._watch = self._open(self._version)
        self._thread = threading.Thread(target=self._record, daemon=True)
        self._thread.start()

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
        """Wait for `count` matching changes, and return the one that makes that count."""
        __tracebackhide__ = True

        def reached():
            ended = not self._thread.is_alive()
            found = self.matching(type, name, where)
            if len(found) >= count:
                return found[count - 1]
            if ended:
                raise RuntimeError(f"the watch of {self._resource} has ended: {self._failure}")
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
        self._closed.set()
        while self._thread.is_alive():
            self._watch.close()
            self._thread.join(0.05)

    def _record(self):
        try:
            while True:
                for kind, obj in self._watch:
                    self._version = obj["metadata"]["resourceVersion"]
                    name = obj["metadata"]["name"]
                    self.changes.append(
                        Change(int(self._version), kind, name, obj, time.monotonic())
                    )
                if self._closed.is_set():
                    return
                # The API server hangs up on a watcher that falls behind a burst.
                self._watch = self._open(self._version)
        except (ApiError, *UNREACHABLE) as error:
            self._failure = error


def _holds(read, obj):
    try:
        return read(obj)
    except LookupError:
        return None
