"""A tenant's complete history, for the checker.

A restarted API server has forgotten recent events, so the history is read through a second one on
the same etcd, which no fault touches.
"""

import threading

import orjson

from tests.builders import WRAPPER_LABEL
from tests.e2e.harness import Recorder, SandboxClient, wait_for
from tests.faults.checker import Checker

_LABELLED = (
    *("jobs", "stagers", "deployments", "statefulsets", "jobsets", "podtemplates", "services"),
    *("persistentvolumeclaims", "podgroups.scheduling.x-k8s.io", "podgroups.scheduling.volcano.sh"),
    "resourceclaimtemplates",
)


def start_second_apiserver(sandbox):
    """Start a second API server on the same etcd, and return the administrator's client for it."""
    port = sandbox.port("witness")
    command = [a for a in sandbox.process("apiserver").command if not a.startswith("--secure-port")]
    # Without a cache it never hangs up on a watcher that is slow.
    process = sandbox.process("witness").define(
        [*command, f"--secure-port={port}", "--watch-cache=false"]
    )
    kubeconfig = sandbox.private / "witness.kubeconfig"
    addresses = sandbox.address("apiserver"), sandbox.address("witness")
    kubeconfig.write_text(sandbox.kubeconfig.read_text().replace(*addresses))
    client = SandboxClient.from_kubeconfig(kubeconfig)
    process.start().wait_until(client.is_ready, "become ready")
    return client


class _PackedChange:
    """A Change that holds JSON, because the soak's history would not fit in memory once parsed."""

    __slots__ = ("_text", "name", "seen_at", "type", "version")

    def __init__(self, version, kind, name, obj, seen_at):
        self.version, self.type, self.name, self.seen_at = version, kind, name, seen_at
        obj["metadata"].pop("managedFields", None)
        self._text = orjson.dumps(obj).decode()

    @property
    def object(self):
        return orjson.loads(self._text)


class Witness:
    def __init__(self, cluster, namespace):
        self.client = cluster.within(namespace)
        self._selectors = {"appwrappers": "", "workloads": "", "pods": ""}
        self._selectors |= {r: WRAPPER_LABEL for r in _LABELLED if self.client.serves(r)}
        self._recorders = {
            r: Recorder(self.client, r, s, _PackedChange) for r, s in self._selectors.items()
        }
        self._current = {resource: {} for resource in self._selectors}
        self._read, self._lock = dict.fromkeys(self._selectors, 0), threading.Lock()

    def close(self):
        for recorder in self._recorders.values():
            recorder.close()

    def changes(self, resource):
        return self._recorders[resource].changes

    def current(self, resource):
        """The objects that exist, as far as the record has come."""
        with self._lock:
            objects = self._current[resource]
            for change in self.changes(resource)[self._read[resource] :]:
                self._read[resource] += 1
                objects[change.name] = change.object
                if change.type == "DELETED":
                    del objects[change.name]
            return list(objects.values())

    def remaining(self):
        """The name and the finalizers of everything that exists now."""
        return [
            f"{resource}/{obj['metadata']['name']} {obj['metadata'].get('finalizers', [])}"
            for resource, selector in self._selectors.items()
            for obj in self.client.list(resource, labels=selector)
        ]

    def replay(self, **allowances):
        """A Checker that has seen the history up to now. Call it once the tenant is at rest."""
        for resource in self._selectors:
            wait_for(lambda r=resource: self._has_caught_up(r), f"the record of {resource}")
        checker = Checker(**allowances)
        for change in self._history():
            checker.see(change.type, change.object)
        return checker

    def save(self, path, about):
        """Write each change of the objects whose names contain one of `about`, as lines of JSON."""
        with path.open("wb") as file:
            for change in self._history():
                if any(name in change.name for name in about):
                    file.write(orjson.dumps({"type": change.type, "object": change.object}) + b"\n")

    def _history(self):
        changes = (change for r in self._selectors for change in list(self.changes(r)))
        return sorted(changes, key=lambda change: change.version)

    def _has_caught_up(self, resource):
        listed = self.client.list(resource, labels=self._selectors[resource])
        latest = {change.name: change for change in list(self.changes(resource))}
        recorded = {change.version for change in latest.values() if change.type != "DELETED"}
        return recorded == {int(obj["metadata"]["resourceVersion"]) for obj in listed}
