"""Which extended resources and DeviceClasses are GPUs, and how much of one."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fnmatch import fnmatchcase

NVIDIA = "nvidia.com/gpu"
_OF_PLUGINS = (
    NVIDIA,
    "amd.com/gpu",
    "gpu.intel.com/i915",
    "gpu.intel.com/xe",
    "habana.ai/gaudi",
    "google.com/tpu",
    "aws.amazon.com/neuron",
    "aws.amazon.com/neurondevice",
    "huawei.com/Ascend[0-9][0-9][0-9]",
    "huawei.com/Ascend[0-9][0-9][0-9][A-Z]",
)
_WHOLE = ("*/gpu", *_OF_PLUGINS)
_WHOLE_CLASSES = (
    "gpu.*",
    "*.gpu.nvidia.com",
    "gaudi.intel.com",
    "neuron.aws.com",
    "tpu.google.com",
)
# A claim picks its profile by a selector, so the class alone counts as the smallest.
_MIG_CLASS = "mig.nvidia.com"
_MIG_SLICE = re.compile(r"nvidia\.com/mig-(?:([1-7])c\.)?([1-7])g\.[0-9]+gb.*")
_MIG_SLICES_PER_GPU = 7


def gpus_per_unit(resource: str, named: Mapping[str, float]) -> Decimal:
    """Return how many GPUs one unit is. The longest of the admin's patterns that matches wins."""
    if matching := [pattern for pattern in named if fnmatchcase(resource, pattern)]:
        return Decimal(str(named[max(matching, key=lambda each: (each == resource, len(each)))]))
    if mig := _MIG_SLICE.fullmatch(resource):
        return Decimal(mig[1] or mig[2]) / _MIG_SLICES_PER_GPU
    if resource == _MIG_CLASS:
        return Decimal(1) / _MIG_SLICES_PER_GPU
    whole = _WHOLE if "/" in resource else _WHOLE_CLASSES
    return Decimal(any(fnmatchcase(resource, pattern) for pattern in whole))


def is_a_vendors(resource: str) -> bool:
    """Whether it is what a known device plugin calls a whole GPU."""
    return any(fnmatchcase(resource, pattern) for pattern in _OF_PLUGINS)


def _is_an_admins_name(resource: str) -> bool:
    usual = ("cpu", "memory", "pods", "ephemeral-storage", "hugepages-", "rdma/", "vpc.", "nvidia.")
    return not resource.startswith(usual)


def resources_for_claims(covered: Sequence[str]) -> list[str]:
    """Return the resources whose names suggest that a class of GPUs stands behind them."""
    own = [r for r in covered if _is_an_admins_name(r) and not is_a_vendors(r)]
    named = [r for r in own if "gpu" in r.lower()]
    return named or ([] if any(map(is_a_vendors, covered)) else own)


def offered_gpus(
    covered: Sequence[str], classes: Sequence[str], mapped: Mapping[str, str] | None
) -> list[str]:
    """Return by what to ask a queue for whole GPUs: resources, with a slash, and DeviceClasses.

    `mapped` is None where Kueue's config cannot be read. A class of GPUs is then taken to stand
    behind a resource that is no vendor's.
    """
    whole = [name for name in classes if gpus_per_unit(name, {}) == 1]
    plugins = list(filter(is_a_vendors, covered))
    others = [r for r in covered if r not in plugins and "gpu" in r.lower()]
    if mapped is None:
        unknown = others or (not plugins and any(map(_is_an_admins_name, covered)))
        by_class = sorted(whole, key=len) if unknown else []
        return [*plugins, *(by_class or (r for r in others if gpus_per_unit(r, {}) == 1))]
    behind = [name for name in classes if mapped.get(name) in covered]
    # An admin's own class tells nothing by its name, but its resource may.
    by_class = [name for name in behind if name in whole] or [
        name for name in behind if mapped[name] in (*plugins, *others) and name != _MIG_CLASS
    ]
    plain = (r for r in (*plugins, *others) if r not in mapped.values())
    return [*(r for r in plain if gpus_per_unit(r, {}) == 1), *by_class]


def with_device_classes(named: Mapping[str, float], mapped: Mapping[str, str]) -> dict[str, float]:
    """Add each resource as which Kueue charges a class of GPUs, unless the admin has named it."""
    shares: dict[str, float] = {}
    for device_class, resource in mapped.items():
        share = float(gpus_per_unit(device_class, named))
        is_open = resource and not any(fnmatchcase(resource, pattern) for pattern in named)
        if is_open and share > shares.get(resource, 0):
            shares[resource] = share
    return shares | dict(named)


def gpus_in(resources: Mapping[str, Decimal], named: Mapping[str, float]) -> Decimal:
    parts = (amount * gpus_per_unit(name, named) for name, amount in resources.items())
    return sum(parts, Decimal(0))
