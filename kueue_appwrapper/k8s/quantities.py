"""Resource quantities, and a pod's total requests as the scheduler computes them."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at

Resources = dict[str, Decimal]

_BINARY = {f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", start=1)}
_DECIMAL = {letter: Decimal(1000) ** power for power, letter in enumerate("num kMGTPE", start=-3)}
_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))"
    r"(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?[0-9]{1,2}))?"
)


def parse_quantity(value: object) -> Decimal:
    match = None if isinstance(value, bool) else _QUANTITY.fullmatch(str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a quantity such as 2, 500m or 16Gi")
    return _amount(*match.groups())


@lru_cache(maxsize=1024)
def _amount(number: str, suffix: str, exponent: str | None) -> Decimal:
    """Equal amounts share one object, of which a large cache holds very many."""
    scale = _BINARY.get(suffix) or _DECIMAL.get(suffix) or Decimal(10) ** int(exponent or 0)
    return Decimal(number) * scale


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
    """Every extended resource counts as an accelerator, except RDMA network devices."""
    return "/" in resource and not resource.startswith("rdma/")


def total(parts: Iterable[tuple[Mapping[str, Decimal], int]]) -> Resources:
    """The sum of each part's resources times its count."""
    result: Resources = {}
    for resources, count in parts:
        for name, amount in resources.items():
            result[name] = result.get(name, Decimal(0)) + amount * count
    return {name: amount for name, amount in result.items() if amount}


def requests_of(holder: Manifest) -> Resources:
    """What a container or pod spec asks for. A limit without a request is the request."""
    asked = map_at(holder, "resources", "limits") | map_at(holder, "resources", "requests")
    return {name: parse_quantity(value) for name, value in asked.items() if value is not None}


def pod_requests(spec: Manifest) -> Resources:
    """Raises ValueError for a malformed quantity."""
    if spec.keys().isdisjoint(("initContainers", "resources", "overhead")):
        return total([(requests_of(container), 1) for container in maps_at(spec, "containers")])
    highest = _peak_of_containers(spec)
    requested = map_at(spec, "resources", "requests")
    pod_level = {n: v for n, v in requests_of(spec).items() if n in requested or n not in highest}
    overhead = {name: parse_quantity(value) for name, value in map_at(spec, "overhead").items()}
    return total([(highest | pod_level, 1), (overhead, 1)])


def _peak_of_containers(spec: Manifest) -> Resources:
    """An init container runs with the sidecars before it; regular containers with all sidecars."""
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
