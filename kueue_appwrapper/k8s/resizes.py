"""What a pod requests after it was resized in place."""

from collections.abc import Container
from dataclasses import dataclass
from decimal import Decimal

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at
from kueue_appwrapper.k8s.quantities import Resources, pod_requests, requests_of

CONTAINER_LISTS = ("containers", "initContainers")


@dataclass(frozen=True, slots=True)
class Resize:
    spec: Manifest
    """The parts of the pod's spec that its requests follow from."""
    changed: frozenset[tuple[str, str]]
    """Each container and resource that was resized. The pod's own resources have no container."""

    def requests(self, own: Container[str]) -> Resources:
        """Return the requests for each resized resource, of the containers named in `own`.

        What an injected container began with is unknown, so a resized one counts only by itself.
        """
        lists = {part: [c for c in self.spec[part] if c["name"] in own] for part in CONTAINER_LISTS}
        named = {c["name"]: c for part in CONTAINER_LISTS for c in self.spec[part]}
        together, found = pod_requests(self.spec | lists), Resources()
        for container, name in self.changed:
            alone = requests_of(named.get(container, {}))
            found[name] = max(each.get(name, Decimal(0)) for each in (found, together, alone))
        return found


def resize_entries(metadata: Manifest) -> list[Manifest]:
    """Return the `managedFields` that record resizes, which nothing else on a pod does."""
    entries = metadata.get("managedFields") or ()
    return [entry for entry in entries if entry.get("subresource") == "resize"]


def resize_of(pod: Manifest) -> Resize | None:
    changed = set[tuple[str, str]]()
    for entry in resize_entries(map_at(pod, "metadata")):
        fields = map_at(entry, "fieldsV1", "f:spec")
        holders = {"": fields}
        for part in CONTAINER_LISTS:
            for container in maps_at(pod, "spec", part):
                name = container["name"]
                holders[name] = map_at(fields, f"f:{part}", f'k:{{"name":"{name}"}}')
        for name, holder in holders.items():
            keys = map_at(holder, "f:resources", "f:requests")
            changed |= {(name, key.removeprefix("f:")) for key in keys if key != "."}
    if not changed:
        return None
    kept = ("name", "resources", "restartPolicy")
    spec = {
        part: [{key: c.get(key) for key in kept} for c in maps_at(pod, "spec", part)]
        for part in CONTAINER_LISTS
    }
    return Resize(spec | {"resources": map_at(pod, "spec", "resources")}, frozenset(changed))
