"""What the installed Kueue can do.

Kueue states neither its version nor its feature gates in any object. Its Workload CRD shows the
release, and so which gates are on by default. Its Deployment's flag, which Helm uses, and its
config change those.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Manifest, dig, maps_at, text_at

DEFAULT_MAX_POD_SETS = 8


class Feature(StrEnum):
    """The feature gates that matter to us, by their newest names."""

    DRA = "KueueDRAIntegration"
    DRA_EXTENDED_RESOURCES = "KueueDRAIntegrationExtendedResource"
    SLICES = "ElasticJobsViaWorkloadSlices"
    SLICES_WITH_TOPOLOGY = "ElasticJobsViaWorkloadSlicesWithTAS"
    DEFAULT_PRIORITY = "WorkloadPriorityClassDefaulting"
    NO_PODS_READY_TIMEOUT = "DisableWaitForPodsReady"
    OWN_PODS_READY_TIMEOUT = "WorkloadLevelWaitForPodsReady"


_OLDER_NAMES = {
    "DynamicResourceAllocation": Feature.DRA,
    "DRAExtendedResources": Feature.DRA_EXTENDED_RESOURCES,
}
_ON_SINCE = {
    Feature.DRA: (0, 18),
    Feature.SLICES: (0, 18),
    Feature.DRA_EXTENDED_RESOURCES: (0, 19),
    Feature.DEFAULT_PRIORITY: (0, 20),
}
_GATES_FLAG = re.compile(r"(?:^| )--?feature-gates[= ](\S+)")

Gates = frozenset[tuple[str, bool]]
"""The gates that an admin has set, and whether each is on."""


@dataclass(frozen=True)
class Capabilities:
    """What differs between installs of Kueue, apart from its config. The defaults are 0.17's."""

    max_pod_sets: int = DEFAULT_MAX_POD_SETS
    release: tuple[int, int] = (0, 17)
    """The newest release that the CRD gives evidence of."""
    flags: Gates = frozenset()
    takes_limits_first: bool = False
    """A missing request is the container's limit, and only then a LimitRange's default."""

    @property
    def default_pods_ready_timeout(self) -> float | None:
        return 30 * 60.0 if self.release >= (0, 19) else None

    def has(self, feature: Feature, configured: Gates) -> bool:
        by_default = feature in _ON_SINCE and self.release >= _ON_SINCE[feature]
        return (dict(configured) | dict(self.flags)).get(feature, by_default)


def gates_of(settings: Mapping[str, object]) -> Gates:
    return frozenset((_OLDER_NAMES.get(name, name), on is True) for name, on in settings.items())


def flags_of(deployment: Manifest, config_map: str) -> Gates:
    """Return the gates on a Deployment's command line, if it is Kueue's: if it has its config."""
    pod = dig(deployment, "spec", "template", "spec")
    if all(text_at(each, "configMap", "name") != config_map for each in maps_at(pod, "volumes")):
        return frozenset()
    containers = maps_at(pod, "containers")
    words = [word for c in containers for key in ("command", "args") for word in c.get(key) or ()]
    listed = "".join(_GATES_FLAG.findall(" ".join(words))[-1:])
    pairs = (pair.partition("=") for pair in listed.split(",") if pair)
    return gates_of({name: on.lower() in ("true", "t", "1") for name, _, on in pairs})


def _serves_v1beta1(crd: Manifest | None) -> bool:
    versions = maps_at(crd, "spec", "versions")
    return any(each.get("name") == "v1beta1" and each.get("served") for each in versions)


def capabilities_of(workload_crd: Manifest | None) -> Capabilities:
    """Return what Kueue's CRD shows: 0.18 and 0.19 raised a limit, and 0.20 added a minimum."""
    for version in maps_at(workload_crd, "spec", "versions"):
        spec = dig(version, "schema", "openAPIV3Schema", "properties", "spec", "properties")
        limit = int(dig(spec, "podSets", "maxItems") or 0)
        if limit and keys.KUEUE_API_VERSION.endswith(f"/{version.get('name')}"):
            topology = dig(spec, "podSets", "items", "properties", "topologyRequest", "properties")
            signs = {
                17: True,
                18: limit >= 10,
                19: limit >= 18,
                20: limit >= 18 and dig(topology, "podSetSliceSize", "minimum"),
            }
            minor = max(minor for minor, seen in signs.items() if seen)
            # Early builds of 0.20 still serve v1beta1, and still take the default first.
            released = minor >= 20 and not _serves_v1beta1(workload_crd)
            return Capabilities(limit, (0, minor), takes_limits_first=released)
    return Capabilities()
