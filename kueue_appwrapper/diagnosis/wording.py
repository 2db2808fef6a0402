"""Formats amounts, durations and shell commands for people to read."""

import shlex
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import pairwise

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.quantities import format_quantity

_BYTES = ("memory", "ephemeral-storage", "hugepages")
_UNITS = ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(names: Iterable[str], limit: int = 5) -> str:
    listed = list(names)
    more = f" and {len(listed) - limit} more" if listed[limit:] else ""
    return ", ".join(listed[:limit]) + more


def amount(resource: str, value: Decimal) -> str:
    """Format a quantity exactly, for comparison with a quota. Only long byte counts are rounded."""
    exact = format_quantity(resource, value)
    if not resource.startswith(_BYTES):
        return exact if abs(value) < 1 else f"{value.normalize():f}"
    if len(exact) <= 6:
        return exact
    for suffix, scale in (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10)):
        if value >= scale:
            return f"{value / scale:.2f}{suffix}"
    return exact


def amounts(resources: Mapping[str, Decimal]) -> str:
    return ",".join(f"{name}={amount(name, value)}" for name, value in sorted(resources.items()))


def span(seconds: float) -> str:
    """Format a duration in two units, or in one if the first is 10 or more: 45s, 2m10s, 17h."""
    whole = max(int(seconds), 0)
    for (scale, unit), (smaller, small_unit) in pairwise(_UNITS):
        if whole >= scale:
            first, second = whole // scale, whole % scale // smaller
            return f"{first}{unit}" + (f"{second}{small_unit}" if second and first < 10 else "")
    return f"{whole}s"


def kubectl(namespace: str, *words: str) -> str:
    """Return a command line that is quoted for the shell, and so is safe to paste."""
    return shlex.join(("kubectl", *(("-n", namespace) if namespace else ()), *words))


def plugin_command(wrapper: AppWrapper, verb: str, name: str = "") -> str:
    """Return a command line of ours about the AppWrapper, or about another in its namespace."""
    place = ("-n", wrapper.metadata.namespace) if wrapper.metadata.namespace else ()
    return kubectl("", "appwrapper", verb, name or wrapper.name, *place)
