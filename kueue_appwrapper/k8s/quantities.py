"""Resource quantities, and a pod's total requests as the scheduler computes them."""

import re
from collections.abc import Iterable, Mapping
from decimal import MAX_EMAX, MIN_EMIN, ROUND_UP, Context, Decimal
from functools import lru_cache

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at

Resources = dict[str, Decimal]

_BINARY = {f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", start=1)}
_DECIMAL = {letter: Decimal(1000) ** power for power, letter in enumerate("num kMGTPE", start=-3)}
_QUANTITY = re.compile(
    r"([+-]?)([0-9]*+(?:\.[0-9]*+)?)(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?)0*([0-9]{1,19}))?"
)
_NANO, _LARGEST_BINARY = Decimal("1e-9"), Decimal(2**63 - 1)
# A larger amount is read as this. It is beyond any quota or usage, and cheap to compute with.
_LARGEST = Decimal(10**27)
_WIDE = Context(prec=60, rounding=ROUND_UP, Emin=MIN_EMIN, Emax=MAX_EMAX)
_LONGEST_SHARED = 64


def parse_quantity(value: object) -> Decimal:
    """Read all that apimachinery's ParseQuantity reads, and round it up to a nano as that does."""
    text = str(value).strip() if isinstance(value, str | int | float | Decimal) else ""
    amount = _shared_amount(text) if len(text) <= _LONGEST_SHARED else _amount(text)
    if amount is None:
        raise ValueError(f"{value!r} is not a quantity such as 2, 500m or 16Gi")
    return amount


def _amount(text: str) -> Decimal | None:
    if not (text and (match := _QUANTITY.fullmatch(text))):
        return None
    sign, number, suffix, exponent_sign, digits = match.groups("")
    if not -(2**63) <= (exponent := int(exponent_sign + (digits or "0"))) < 2**63:
        return None
    exponent = (exponent + 2**31) % 2**32 - 2**31  # Go keeps only the low 32 bits.
    if number in ("", "."):
        # Go takes a missing number for 0, except where it would need arbitrary precision.
        return None if suffix in ("Pi", "Ei") or exponent < -9 else Decimal(0)
    scale = _BINARY.get(suffix) or _DECIMAL.get(suffix) or 1
    amount = _WIDE.multiply(Decimal(f"{number}e{exponent}"), scale)
    amount = min(amount, _LARGEST_BINARY if suffix in _BINARY else _LARGEST) or Decimal(0)
    if amount != (rounded := amount.quantize(_NANO, context=_WIDE)):
        amount = rounded
    return amount.copy_negate() if sign == "-" and amount else amount


# Equal amounts share one object, of which a large cache holds very many.
_shared_amount = lru_cache(maxsize=1024)(_amount)


def format_quantity(resource: str, amount: Decimal) -> str:
    if amount and (resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages")):
        for suffix, scale in reversed(_BINARY.items()):
            if amount / scale == int(amount / scale):
                return f"{int(amount / scale)}{suffix}"
    return str(int(amount)) if amount == int(amount) else f"{int(amount * 1000)}m"


def parse_resources(amounts: Mapping[str, str]) -> Resources:
    return {name: parse_quantity(amount) for name, amount in amounts.items()}


def format_resources(resources: Mapping[str, Decimal]) -> dict[str, str]:
    return {name: format_quantity(name, amount) for name, amount in sorted(resources.items())}


def is_accelerator(resource: str) -> bool:
    """Return whether it is an extended resource other than RDMA. `gpus` says which are GPUs."""
    return "/" in resource and not resource.startswith("rdma/")


def total(parts: Iterable[tuple[Mapping[str, Decimal], int]]) -> Resources:
    """Return the sum of each part's resources times its count."""
    result: Resources = {}
    for resources, count in parts:
        for name, amount in resources.items():
            result[name] = result.get(name, Decimal(0)) + amount * count
    return {name: amount for name, amount in result.items() if amount}


def requests_of(holder: Manifest) -> Resources:
    """Return what a container or pod spec asks for. A limit without a request is the request."""
    asked = map_at(holder, "resources", "limits") | map_at(holder, "resources", "requests")
    return {name: parse_quantity(value) for name, value in asked.items() if value is not None}


def pod_requests(spec: Manifest) -> Resources:
    """Return what the scheduler counts for a pod. Raises ValueError for a malformed quantity."""
    if spec.keys().isdisjoint(("initContainers", "resources", "overhead")):
        return total([(requests_of(container), 1) for container in maps_at(spec, "containers")])
    highest = _peak_of_containers(spec)
    requested = map_at(spec, "resources", "requests")
    pod_level = {n: v for n, v in requests_of(spec).items() if n in requested or n not in highest}
    overhead = parse_resources(map_at(spec, "overhead"))
    return total([(highest | pod_level, 1), (overhead, 1)])


def _peak_of_containers(spec: Manifest) -> Resources:
    """Return the most that is requested at once. A sidecar runs with all later containers."""
    sidecars: Resources = {}
    peak: Resources = {}
    for container in maps_at(spec, "initContainers"):
        for name, own in requests_of(container).items():
            amount = own + sidecars.get(name, 0)
            peak[name] = max(peak.get(name, amount), amount)
            if container.get("restartPolicy") == "Always":
                sidecars[name] = amount
    regular = ((requests_of(container), 1) for container in maps_at(spec, "containers"))
    for name, amount in total([(sidecars, 1), *regular]).items():
        peak[name] = max(peak.get(name, amount), amount)
    return {name: amount for name, amount in peak.items() if amount}
