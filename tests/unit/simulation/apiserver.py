"""A simulated API server for one namespace: versions, patches, finalizers and a log to watch."""

import itertools

import jsonpatch

from kueue_appwrapper.k8s.manifest import clone
from kueue_appwrapper.k8s.times import format_time, parse_time
from kueue_appwrapper.kube.errors import ApiError

NAMESPACE = "team"
FOREGROUND, ORPHAN = "foregroundDeletion", "orphan"
_GC_FINALIZERS = {"Foreground": [FOREGROUND], "Orphan": [ORPHAN], "Background": []}


class ApiServer:
    """Stored objects are never changed in place, so a reference to one is a snapshot."""

    def __init__(self, clock, on_change=lambda change, obj: None):
        self.version = 1
        self.webhook = None
        self._clock, self._on_change = clock, on_change
        self._objects, self._logs = {}, {}
        self._serials = itertools.count(1)

    def timestamp(self, later=0):
        return format_time(self._clock() + later)

    def all(self, *kinds):
        return [o for kind in kinds or self._objects for o in self._objects.get(kind, {}).values()]

    def find(self, kind, name):
        return self._objects.get(kind, {}).get(name)

    def get(self, kind, name):
        if found := self.find(kind, name):
            return found
        raise ApiError(404, f"{kind} {name} not found", "NotFound")

    def log(self, kind):
        """Every (change, object) so far."""
        return self._logs.setdefault(kind, [])

    def create(self, manifest, by_operator=False):
        new, serial = clone(manifest), next(self._serials)
        metadata = new["metadata"]
        metadata.setdefault("name", f"{metadata.get('generateName')}{serial}")
        if self.find(new["kind"], metadata["name"]):
            raise ApiError(409, f"{metadata['name']} already exists", "AlreadyExists")
        metadata.setdefault("namespace", NAMESPACE)
        metadata.update(uid=f"uid-{serial}", generation=1, creationTimestamp=self.timestamp())
        if new["kind"] == "Pod":
            new["status"] = {"phase": "Pending"}
        return self._store("ADDED", self._admitted({}, new, by_operator))

    def patch(self, kind, name, patch, by_operator=False):
        old = self.get(kind, name)
        new = clone(old)
        try:
            if isinstance(patch, dict):
                new = _merged(new, clone(patch))
            else:
                jsonpatch.apply_patch(new, clone(patch), in_place=True)
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException) as problem:
            raise ApiError(422, str(problem), "Invalid") from None
        if new["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]:
            raise ApiError(409, "the object has been modified", "Conflict")
        if new["metadata"]["uid"] != old["metadata"]["uid"]:
            raise ApiError(409, "the UID in the precondition does not match", "Conflict")
        new = self._admitted(old, new, by_operator)
        added = set(finalizers(new)) - set(finalizers(old))
        if added and "deletionTimestamp" in old["metadata"]:
            raise ApiError(422, "no new finalizers can be added", "Invalid")
        # A pod's spec changes only as it is bound, which is not a new generation.
        new["metadata"]["generation"] += kind != "Pod" and new.get("spec") != old.get("spec")
        return self._update(old, new)

    def change(self, obj, **patch):
        return self.patch(obj["kind"], obj["metadata"]["name"], patch)

    def drop_finalizer(self, obj, finalizer):
        self.change(obj, metadata={"finalizers": [f for f in finalizers(obj) if f != finalizer]})

    def set_conditions(self, obj, *changes, **status):
        """Each change is (type, value, reason)."""
        conditions = {c["type"]: c for c in obj.get("status", {}).get("conditions", ())}
        for kind, value, reason in changes:
            words = {"reason": reason, "message": f"simulated {reason}"}
            stamp = {"type": kind, "status": str(value), "lastTransitionTime": self.timestamp()}
            conditions[kind] = stamp | words
        return self.change(obj, status=status | {"conditions": list(conditions.values())})

    def delete(self, obj, propagation="Background", grace=None, uid=None):
        old = self.get(obj["kind"], obj["metadata"]["name"])
        if uid and uid != old["metadata"]["uid"]:
            raise ApiError(409, "the UID in the precondition does not match", "Conflict")
        new = clone(old)
        metadata = new["metadata"]
        runs = new.get("status", {}).get("phase") in ("Pending", "Running")
        graceful = new["kind"] == "Pod" and runs and "nodeName" in new["spec"]
        asked = 30 if grace is None else grace
        seconds = min(asked if graceful else 0, metadata.get("deletionGracePeriodSeconds", 30))
        if (before := metadata.get("deletionGracePeriodSeconds")) is None:
            metadata["deletionTimestamp"] = self.timestamp(seconds)
            metadata["generation"] += 1
        elif seconds < before:
            # A shorter period counts from the first deletion, but never ends in the past.
            due = parse_time(metadata["deletionTimestamp"]) - before + seconds
            metadata["deletionTimestamp"] = format_time(max(due, self._clock()))
            seconds = min(seconds, 1) if due < self._clock() else seconds
        metadata["deletionGracePeriodSeconds"] = seconds
        if propagation:
            others = [f for f in finalizers(new) if f not in (FOREGROUND, ORPHAN)]
            metadata["finalizers"] = others + _GC_FINALIZERS[propagation]
        # A pod is marked as deleted first, even if it then goes at once.
        return self._update(old, new, last=new if new["kind"] == "Pod" else old)

    def half_delete(self, pod):
        """A pod's deletion is two writes, and a request that is cut off can make only the first."""
        new = clone(self.get("Pod", pod["metadata"]["name"]))
        new["metadata"].pop("finalizers", None)
        new["metadata"].update(deletionTimestamp=self.timestamp(), deletionGracePeriodSeconds=0)
        self._store("MODIFIED", new)

    def _admitted(self, old, new, by_operator):
        return self.webhook.mutate(old, new) if self.webhook and not by_operator else new

    def _update(self, old, new, last=None):
        metadata = new["metadata"]
        if not metadata.get("finalizers"):
            metadata.pop("finalizers", None)
            if metadata.get("deletionGracePeriodSeconds") == 0:
                # The watch gets the last stored state, and the caller gets the updated object.
                self._store("DELETED", clone(last or old))
                return new
        return old if new == old else self._store("MODIFIED", new)

    def _store(self, change, obj):
        self.version += 1
        obj["metadata"]["resourceVersion"] = str(self.version)
        stored = self._objects.setdefault(obj["kind"], {})
        stored[obj["metadata"]["name"]] = obj
        if change == "DELETED":
            del stored[obj["metadata"]["name"]]
        self.log(obj["kind"]).append((change, obj))
        self._on_change(change, obj)
        return obj


def finalizers(obj):
    return obj["metadata"].get("finalizers") or []


def _merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        else:
            target[key] = _merged(target.get(key), value)
    return target
