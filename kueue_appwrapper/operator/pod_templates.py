"""Reads the PodTemplates that an AppWrapper refers to."""

from collections.abc import Iterable

from kueue_appwrapper.k8s.manifest import Manifest, map_at
from kueue_appwrapper.kube.client import Client
from kueue_appwrapper.kube.resources import POD_TEMPLATES
from kueue_appwrapper.validation.limits import MAX_STORED_BYTES, stored_bytes


async def read_pod_templates(
    client: Client, namespace: str, names: Iterable[str]
) -> dict[str, Manifest | None]:
    """None for one that does not exist. Reading stops once they are too large to be accepted."""
    found: dict[str, Manifest | None] = {}
    size = 0
    for name in names:
        manifest = await client.get(POD_TEMPLATES, namespace, name)
        found[name] = map_at(manifest, "template") if manifest else None
        if (size := size + stored_bytes(found[name])) > MAX_STORED_BYTES:
            break
    return found
