"""Dynamic Resource Allocation: what claims ask for, and what a kubelet says of the devices."""

import re
from collections import Counter
from collections.abc import Mapping

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.names import digest

GROUP = "resource.k8s.io"
CLAIM_TEMPLATE = "ResourceClaimTemplate"
CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
"""The class of a ComputeDomain's template. A channel joins GPUs, and takes none."""
_COPY = re.compile(r"-[0-9a-f]{8}\.appwrapper$")


def copy_name(template: str, wrapper_uid: str) -> str:
    """Return the name of an AppWrapper's own copy. An admission policy reserves this ending."""
    return f"{template[:233].rstrip('.')}-{digest(wrapper_uid, template)}.appwrapper"


def original_name(template: str) -> str:
    return _COPY.sub("", template)


def claimed_templates(spec: Manifest) -> tuple[str, ...]:
    """Return the name of the ResourceClaimTemplate of each claim in a pod spec."""
    names = (text_at(each, "resourceClaimTemplateName") for each in maps_at(spec, "resourceClaims"))
    return tuple(filter(None, names))


def rename_templates(spec: Manifest, new_names: Mapping[str, str]) -> None:
    for claim in maps_at(spec, "resourceClaims"):
        if name := new_names.get(text_at(claim, "resourceClaimTemplateName")):
            claim["resourceClaimTemplateName"] = name


def without_claims(spec: Manifest, templates: set[str]) -> Manifest:
    """Return the pod spec without the claims from these templates, and their uses."""
    claims = maps_at(spec, "resourceClaims")
    dropped = [c for c in claims if text_at(c, "resourceClaimTemplateName") in templates]
    names = {text_at(claim, "name") for claim in dropped}

    def stripped(container: Manifest) -> Manifest:
        if not (uses := maps_at(container, "resources", "claims")):
            return container
        kept = [use for use in uses if text_at(use, "name") not in names]
        return container | {"resources": container["resources"] | {"claims": kept}}

    parts = (part for part in ("initContainers", "containers") if spec.get(part))
    changes = {part: list(map(stripped, maps_at(spec, part))) for part in parts}
    changes["resourceClaims"] = [claim for claim in claims if claim not in dropped]
    return spec | changes if dropped else spec


def requests_in(template: Manifest) -> list[Manifest]:
    """Return the class and count of each request. Of alternatives, that is the first."""
    # Before resource.k8s.io/v1beta2, a request had no `exactly`.
    return [
        map_at(request, "exactly") or next(iter(maps_at(request, "firstAvailable")), request)
        for request in maps_at(template, "spec", "spec", "devices", "requests")
    ]


def devices_in(template: Manifest) -> dict[str, int]:
    """Count by class the devices that each pod gets from a ResourceClaimTemplate."""
    devices = Counter[str]()
    for request in requests_in(template):
        count = request.get("count")
        devices[text_at(request, "deviceClassName")] += max(count, 1) if type(count) is int else 1
    return {name: count for name, count in devices.items() if name}


def is_exact(template: Manifest) -> bool:
    """Whether `devices_in` is certain, as it is not with alternatives or for all of a node's."""
    requests = maps_at(template, "spec", "spec", "devices", "requests")
    takes_all = any(each.get("allocationMode") == "All" for each in requests_in(template))
    return not (takes_all or any(each.get("firstAvailable") for each in requests))


def unhealthy_device(containers: list[Manifest]) -> str:
    """Return a device that its driver or plugin reports as unhealthy, from containers' statuses."""
    for container in containers:
        for held in maps_at(container, "allocatedResourcesStatus"):
            for device in maps_at(held, "resources"):
                if device.get("health") == "Unhealthy":
                    return (text_at(device, "resourceID") or text_at(held, "name"))[:253]
    return ""
