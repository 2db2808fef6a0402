"""Compares an AppWrapper's requests with the quota of each flavor of a ClusterQueue."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from kueue_appwrapper.diagnosis.wording import amount
from kueue_appwrapper.k8s.manifest import Manifest, maps_at, text_at
from kueue_appwrapper.k8s.quantities import Resources, parse_quantity, total

_TOO_SMALL = re.compile(r"insufficient quota for \S+ in flavor ([^\s,]+)")
_BUSY = re.compile(r"insufficient unused quota for \S+ in flavor ([^\s,]+)")
_MISMATCHES = ("doesn't match node affinity", "untolerated taint")


@dataclass(frozen=True)
class Allowance:
    flavor: str
    resource: str
    asked: Decimal
    free: Decimal
    limit: Decimal
    """The nominal quota."""
    borrowable: Decimal | None
    """The borrowing limit. None means as much as the cohort can lend."""

    @property
    def ceiling(self) -> Decimal:
        return Decimal("Infinity") if self.borrowable is None else self.limit + self.borrowable

    def cells(self) -> dict[str, str]:
        numbers = {"asked": self.asked, "free": self.free, "limit": self.limit}
        shown = {name: amount(self.resource, value) for name, value in numbers.items()}
        more = (
            "from its cohort" if self.borrowable is None else amount(self.resource, self.borrowable)
        )
        return {"flavor": self.flavor, "resource": self.resource, **shown, "borrowable": more}


def allowances(cluster_queue: Manifest, pod_sets: Sequence[Resources]) -> list[Allowance]:
    asked = total((resources, 1) for resources in pod_sets)
    in_cohort = bool(text_at(cluster_queue, "spec", "cohortName"))
    used = {
        (flavor["name"], entry["name"]): parse_quantity(entry.get("total", 0))
        for flavor in maps_at(cluster_queue, "status", "flavorsReservation")
        for entry in maps_at(flavor, "resources")
    }
    rows = []
    for flavor, entry in _quotas(cluster_queue):
        if (name := entry["name"]) in asked:
            limit, cap = parse_quantity(entry["nominalQuota"]), entry.get("borrowingLimit")
            capped = None if cap is None else parse_quantity(cap)
            free = max(limit - used.get((flavor, name), Decimal(0)), Decimal(0))
            borrowable = capped if in_cohort else Decimal(0)
            rows.append(Allowance(flavor, name, asked[name], free, limit, borrowable))
    return rows


def _quotas(cluster_queue: Manifest) -> Iterator[tuple[str, Manifest]]:
    for group in maps_at(cluster_queue, "spec", "resourceGroups"):
        for flavor in maps_at(group, "flavors"):
            yield from ((flavor["name"], entry) for entry in maps_at(flavor, "resources"))


def excess(rows: Sequence[Allowance], pod_sets: Sequence[Resources]) -> str | None:
    """Describe a request that exceeds even an empty queue. Each pod set must fit in one flavor."""
    for resource in dict.fromkeys(row.resource for row in rows):
        ceilings = [row.ceiling for row in rows if row.resource == resource]
        wanted = [resources.get(resource, Decimal(0)) for resources in pod_sets]
        for asked, most in ((sum(wanted), sum(ceilings)), (max(wanted), max(ceilings))):
            if asked > most:
                has, needs = (amount(resource, Decimal(value)) for value in (most, asked))
                return f"it asks for {needs} {resource}, and the queue's limit is {has}"
    return None


def shortage(rows: Sequence[Allowance]) -> str | None:
    for resource in dict.fromkeys(row.resource for row in rows):
        best = max((row for row in rows if row.resource == resource), key=lambda row: row.free)
        if best.asked > best.free:
            cells = best.cells()
            return f"it asks for {cells['asked']} {resource}, and {cells['free']} is free"
    return None


def kueue_says_never(message: str) -> bool:
    """Whether Kueue's per-flavor reasons are all permanent. A flavor that is full may free up."""
    too_small = set(_TOO_SMALL.findall(message))
    lasting = bool(too_small) or any(words in message for words in _MISMATCHES)
    later = set(_BUSY.findall(message)) - too_small or "topology" in message
    return "unavailable in ClusterQueue" in message or (lasting and not later)
