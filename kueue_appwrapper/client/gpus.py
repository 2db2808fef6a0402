"""Finds out by what a queue offers its GPUs: by a vendor's resource, or by a DeviceClass."""

from collections.abc import Awaitable, Mapping
from typing import TypeVar

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import Kueue
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.k8s import devices
from kueue_appwrapper.k8s.gpus import is_a_vendors, offered_gpus
from kueue_appwrapper.k8s.manifest import maps_at, text_at
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.k8s.quantities import parse_quantity
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.finding_kueue import located
from kueue_appwrapper.kube.resources import CLUSTER_QUEUES, CONFIG_MAPS, LOCAL_QUEUES, Resource
from kueue_appwrapper.plan.claims import claims_of, wrapped_devices
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.workload.kueue import read_kueue_config

T = TypeVar("T")
_DEVICE_CLASSES = Resource(f"{devices.GROUP}/v1", "DeviceClass", "deviceclasses", False)


async def gpus_of_queue(client: ApiClient, namespace: str, queue: str, flavor: str) -> list[str]:
    """Return the resources and DeviceClasses, best first. Empty if the queue does not tell."""
    quotas = await _quotas(client, namespace, queue, flavor)
    if not quotas.keys() - {"cpu", "memory", "pods"}:
        return []
    classes = await device_classes(client)
    mapped = await mapped_classes(client) if classes else None
    funded = [resource for resource, has_quota in quotas.items() if has_quota]
    offered = offered_gpus(funded, classes or (), mapped)
    offered = offered or offered_gpus(list(quotas), classes or (), mapped)
    if classes is None and offered and not is_a_vendors(offered[0]):
        fix = "ask your admin for the role appwrapper-quota-viewer-role"
        raise ClientError(f"you may not list DeviceClasses, to ask for {offered[0]}: {fix}")
    return offered


async def device_classes(client: ApiClient) -> list[str] | None:
    """Return their names, or None if the user may not list them."""
    if _DEVICE_CLASSES.api_version not in await client.versions(devices.GROUP):
        return []
    found = await _if_allowed(client.list(_DEVICE_CLASSES))
    return None if found is None else [each["metadata"]["name"] for each in found]


async def claimed_devices(
    client: ApiClient, namespace: str, plan: Plan
) -> dict[str, Mapping[str, int]]:
    """Return the devices of each template that its pods name, as far as the user can tell."""
    found = wrapped_devices(plan)
    shared = {name for each in plan.pod_sets() for name in claims_of(each)} - found.keys()
    for version in (await client.versions(devices.GROUP))[:1] if shared else ():
        templates = Resource(version, devices.CLAIM_TEMPLATE, "resourceclaimtemplates")
        for name in filter(is_object_name, shared):
            stored = await _if_allowed(client.get(templates, namespace, name))
            found[name] = devices.devices_in(stored or {})
    return found


async def _quotas(client: ApiClient, namespace: str, queue: str, flavor: str) -> dict[str, bool]:
    """Return each resource of the queue's flavors, and whether it may have any of its own."""
    queues = await _if_allowed(client.list(LOCAL_QUEUES, namespace)) or []
    named = (q for q in queues if q["metadata"]["name"] == (queue or keys.DEFAULT_QUEUE))
    # The admin's config may name the default queue, and a user cannot read that.
    if (local := next(named, queues[0] if len(queues) == 1 and not queue else None)) is None:
        return {}
    behind = await _if_allowed(
        client.get(CLUSTER_QUEUES, "", text_at(local, "spec", "clusterQueue"))
    )
    groups = maps_at(behind, "spec", "resourceGroups")
    flavors = [each for group in groups for each in maps_at(group, "flavors")]
    flavors = flavors or maps_at(local, "status", "flavorsUsage")
    quotas: dict[str, bool] = {}
    for each in [f for f in flavors if flavor.lower() in f["name"]] or flavors:
        for entry in maps_at(each, "resources"):
            has_quota = bool(parse_quantity(entry.get("nominalQuota", 1)))
            quotas[entry["name"]] = quotas.get(entry["name"]) or has_quota
    return quotas


async def mapped_classes(client: ApiClient) -> Mapping[str, str] | None:
    """Return the resource of each DeviceClass, or None if the user may not read Kueue's config."""
    place = await located(client, Kueue())
    stored = await _if_allowed(client.get(CONFIG_MAPS, place.namespace, place.config_map))
    config = read_kueue_config(stored) if stored else None
    return config.device_classes if config else None


async def _if_allowed(read: Awaitable[T]) -> T | None:
    try:
        return await read
    except ApiError as refusal:
        if refusal.transient:
            raise
        return None
