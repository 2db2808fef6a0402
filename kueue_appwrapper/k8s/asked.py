"""What a pod's creator asked for, as opposed to what an admission added to the pod.

The API server records a creator's fields in `managedFields` before any admission runs.
"""

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at
from kueue_appwrapper.k8s.quantities import Resources, pod_requests
from kueue_appwrapper.k8s.resizes import CONTAINER_LISTS


def request_entries(metadata: Manifest) -> list[Manifest]:
    """Return the `managedFields` that name a pod's containers, cut down to their resources."""
    entries = []
    for entry in metadata.get("managedFields") or ():
        spec = map_at(entry, "fieldsV1", "f:spec")
        if "f:containers" in spec and not entry.get("subresource"):
            lists = {
                f"f:{part}": {
                    key: {"f:resources": map_at(fields, "f:resources")}
                    for key, fields in map_at(spec, f"f:{part}").items()
                }
                for part in CONTAINER_LISTS
            }
            entries.append(entry | {"fieldsV1": {"f:spec": lists}})
    return entries


def asked_for(pod: Manifest) -> Resources:
    """Return the requests of the pod's containers that were there before its admission."""
    written = [map_at(e, "fieldsV1", "f:spec") for e in maps_at(pod, "metadata", "managedFields")]

    def as_asked(part: str, container: Manifest) -> Manifest:
        place = (f"f:{part}", f'k:{{"name":"{container.get("name")}"}}', "f:resources")
        fields = {k for spec in written for k in map_at(spec, *place, "f:requests")}
        requests = map_at(container, "resources", "requests")
        kept = {name: amount for name, amount in requests.items() if f"f:{name}" in fields}
        return {"resources": {"requests": kept}, "restartPolicy": container.get("restartPolicy")}

    lists = ((part, maps_at(pod, "spec", part)) for part in CONTAINER_LISTS)
    return pod_requests({part: [as_asked(part, c) for c in each] for part, each in lists if each})
