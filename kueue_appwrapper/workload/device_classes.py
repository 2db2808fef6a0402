"""Reads from Kueue's config how it charges for devices that pods claim."""

from kueue_appwrapper.k8s.manifest import Manifest, maps_at, text_at


def mapped_classes(config: Manifest) -> dict[str, str]:
    """Return the resource of each DeviceClass, or "" where Kueue charges by a counter."""
    return {
        str(name): "" if mapping.get("sources") else text_at(mapping, "name")
        for mapping in maps_at(config, "resources", "deviceClassMappings")
        if isinstance(names := mapping.get("deviceClassNames"), list)
        for name in names
    }
