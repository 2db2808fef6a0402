"""Reads the objects that an AppWrapper takes pod templates from."""

from collections.abc import Iterable

from cachetools import TTLCache

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.resources import CRDS, POD_TEMPLATES, Resource
from kueue_appwrapper.plan.references import content_of, is_read_by_a_controller, ref_in
from kueue_appwrapper.validation.limits import MAX_STORED_BYTES, stored_bytes

# A CRD is large, and changes only with an upgrade.
_releases: TTLCache[str, Manifest] = TTLCache(maxsize=8, ttl=10)


async def resource_of(client: ApiClient, key: str) -> Resource | None:
    return (
        await client.discover(*ref_in(key)[:2]) if is_read_by_a_controller(key) else POD_TEMPLATES
    )


async def read_pod_templates(
    client: ApiClient, namespace: str, keys: Iterable[str]
) -> dict[str, Manifest | None]:
    """Return each template, or None if it is absent. Reading stops once they are too large."""
    found: dict[str, Manifest | None] = {}
    size = 0
    for key in keys:
        found[key] = _releases.get(key) or await _read(client, namespace, key)
        if (size := size + stored_bytes(found[key])) > MAX_STORED_BYTES:
            break
    return found


async def _read(client: ApiClient, namespace: str, key: str) -> Manifest | None:
    resource = await resource_of(client, key)
    manifest = await client.get(resource, namespace, ref_in(key).name) if resource else None
    if manifest and ref_in(key).kind == CRDS.kind:
        _releases[key] = content_of(manifest)
    return content_of(manifest) if manifest else None
