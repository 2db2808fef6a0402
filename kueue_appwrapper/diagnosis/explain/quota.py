"""Compares an AppWrapper's requests with the quota of each flavor of a ClusterQueue."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.diagnosis.explain.cohorts import (
    UNLIMITED,
    cohort_of,
    nominal,
    quotas,
    share_of,
)
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.wording import amount
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.quantities import Resources, parse_quantity, total


@dataclass(frozen=True)
class Allowance:
    flavor: str
    resource: str
    asked: Decimal
    limit: Decimal
    """The nominal quota."""
    free: Decimal | None
    """What it can have now, also by borrowing. None if the cohort could not be read."""
    ceiling: Decimal

    def cells(self) -> dict[str, str]:
        numbers = {"asked": self.asked, "free": self.free, "limit": self.limit}
        shown = {k: "?" if v is None else amount(self.resource, v) for k, v in numbers.items()}
        more = self.ceiling - self.limit
        borrowable = "from its cohort" if more == UNLIMITED else amount(self.resource, more)
        return {"flavor": self.flavor, "resource": self.resource, **shown, "borrowable": borrowable}


def allowances(snapshot: ExplainSnapshot) -> list[Allowance]:
    if snapshot.cluster_queue is None or snapshot.status.phase != Phase.SUSPENDED:
        return []
    return allowances_in(snapshot.cluster_queue, snapshot.quota_holders, snapshot.needed)


def allowances_in(
    queue: Manifest, others: Sequence[Manifest] | None, needed: Sequence[Resources]
) -> list[Allowance]:
    """`others` are all ClusterQueues and Cohorts, or None if they could not be read."""
    asked, rows = total((resources, 1) for resources in needed), []
    for slot, entry in quotas(queue).items():
        if slot[1] in asked:
            limit, cap = nominal(queue, slot), entry.get("borrowingLimit")
            if others is None and cohort_of(queue):
                free, ceiling = None, UNLIMITED if cap is None else limit + parse_quantity(cap)
            else:
                share = share_of(queue, others or (), slot)
                free, ceiling = share.free, share.ceiling
            rows.append(Allowance(*slot, asked[slot[1]], limit, free, ceiling))
    return rows


def excess(rows: Sequence[Allowance], pod_sets: Sequence[Resources]) -> str | None:
    """Describe a request that exceeds even an empty queue. Each pod set must fit in one flavor."""
    for resource in dict.fromkeys(row.resource for row in rows):
        ceilings = [row.ceiling for row in rows if row.resource == resource]
        wanted = [resources.get(resource, Decimal(0)) for resources in pod_sets]
        for asked, most in ((sum(wanted), sum(ceilings)), (max(wanted, default=0), max(ceilings))):
            if asked > most:
                has, needs = (amount(resource, Decimal(value)) for value in (most, asked))
                return f"it asks for {needs} {resource}, and the queue's limit is {has}"
    return None


def shortage(rows: Sequence[Allowance]) -> str | None:
    for resource in dict.fromkeys(row.resource for row in rows):
        best = max((row for row in rows if row.resource == resource), key=lambda r: r.free or 0)
        if best.free is not None and best.asked > best.free:
            cells = best.cells()
            return f"it asks for {cells['asked']} {resource}, and {cells['free']} is free"
    return None
