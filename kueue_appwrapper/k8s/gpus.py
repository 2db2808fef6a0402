"""Which extended resources are GPUs, and how much of one."""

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
_MIG_SLICE = re.compile(r"nvidia\.com/mig-(?:([1-7])c\.)?([1-7])g\.[0-9]+gb.*")
_MIG_SLICES_PER_GPU = 7


def gpus_per_unit(resource: str, named: Mapping[str, float]) -> Decimal:
    """Return how many GPUs one unit is. The longest of the admin's patterns that matches wins."""
    if matching := [pattern for pattern in named if fnmatchcase(resource, pattern)]:
        return Decimal(str(named[max(matching, key=lambda each: (each == resource, len(each)))]))
    if mig := _MIG_SLICE.fullmatch(resource):
        return Decimal(mig[1] or mig[2]) / _MIG_SLICES_PER_GPU
    return Decimal(any(fnmatchcase(resource, pattern) for pattern in _WHOLE))


def gpus_in(resources: Mapping[str, Decimal], named: Mapping[str, float]) -> Decimal:
    parts = (amount * gpus_per_unit(name, named) for name, amount in resources.items())
    return sum(parts, Decimal(0))
