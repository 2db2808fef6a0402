"""Kueue's `reclaimablePods`.

Kueue gives reclaimed quota to others at once and never lowers a count. So a pod is counted
only if it is no longer running and no other pod will replace it during this admission.
"""

from collections.abc import Mapping
from decimal import Decimal

from kueue_appwrapper.api.status import Reclaimed
from kueue_appwrapper.k8s.quantities import Resources, format_resources, is_accelerator, total
from kueue_appwrapper.plan.model import Allocation, Place
from kueue_appwrapper.workload.admitted import PodSetNames
from kueue_appwrapper.workload.view import Workload

_WORTH_A_REQUEUE = Decimal("0.1")


def reclaimable(
    allocations: Mapping[Place, Allocation], workload: Workload, members: PodSetNames, setting: str
) -> dict[str, int]:
    """Return the wanted `reclaimablePods`, by PodSet. No count is lower than it is now."""
    current = workload.reclaimed
    if setting == "false":
        return current
    needed: dict[str, int] = {}
    for place, allocation in allocations.items():
        if name := members.get(place):
            needed[name] = needed.get(name, 0) + allocation.granted - allocation.given_back
    # If nothing is left to run, the AppWrapper is about to end, which frees all of its quota.
    if not any(needed.values()):
        return current
    counts = {}
    for charge in workload.held:
        spare = charge.count - needed.get(charge.name, charge.count)
        if count := max(spare, 0, current.get(charge.name, 0)):
            counts[charge.name] = count
    return counts if current or setting == "true" or _worthwhile(workload, counts) else {}


def _resources(workload: Workload, counts: Mapping[str, int]) -> Resources:
    return total((charge.requests, counts.get(charge.name, 0)) for charge in workload.held)


def _worthwhile(workload: Workload, counts: Mapping[str, int]) -> bool:
    """Whether enough quota is freed to justify that a retry would have to queue again."""
    whole = total((charge.requests, charge.count) for charge in workload.held)
    freed = _resources(workload, counts)
    accelerators = [name for name in whole if is_accelerator(name)]
    for names in [accelerators] if accelerators else [["cpu"], ["memory"]]:
        amount = sum(freed.get(name, 0) for name in names)
        if amount and amount >= _WORTH_A_REQUEUE * sum(whole.get(name, 0) for name in names):
            return True
    return False


def summary(workload: Workload) -> Reclaimed | None:
    if not (counts := workload.reclaimed):
        return None
    return Reclaimed(
        pods=sum(counts.values()),
        pod_sets=counts,
        resources=format_resources(_resources(workload, counts)),
        message="This quota has been given back, so a retry will queue again for all of it.",
    )
