"""Which extended resources and DeviceClasses are GPUs, and how much of one."""

import re
from collections.abc import Mapping
from decimal import Decimal
from fnmatch import fnmatchcase

_WHOLE = (
    "*/gpu",
    "gpu.intel.com/i915",
    "gpu.intel.com/xe",
    "habana.ai/gaudi",
    "google.com/tpu",
    "aws.amazon.com/neuron",
    "aws.amazon.com/neurondevice",
    "huawei.com/Ascend[0-9][0-9][0-9]",
    "huawei.com/Ascend[0-9][0-9][0-9][A-Z]",
)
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


def with_device_classes(named: Mapping[str, float], mapped: Mapping[str, str]) -> dict[str, float]:
    """Add each resource as which Kueue charges a class of GPUs, unless the admin has named it."""
    shares: dict[str, float] = {}
    for device_class, resource in mapped.items():
        share = float(gpus_per_unit(device_class, named))
        if share > shares.get(resource, 0) and not any(fnmatchcase(resource, p) for p in named):
            shares[resource] = share
    return shares | dict(named)


def gpus_in(resources: Mapping[str, Decimal], named: Mapping[str, float]) -> Decimal:
    parts = (amount * gpus_per_unit(name, named) for name, amount in resources.items())
    return sum(parts, Decimal(0))
