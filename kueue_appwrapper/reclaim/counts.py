"""Kueue's `reclaimablePods`.

Kueue gives reclaimed quota to others at once and never lowers a count. So a pod is counted
only if it is no longer running and no other pod will replace it during this admission.
"""

from collections.abc import Mapping
from decimal import Decimal

from kueue_appwrapper.api.status import Reclaimed
from kueue_appwrapper.k8s.gpus import gpus_in
from kueue_appwrapper.k8s.quantities import Resources, format_resources, total
from kueue_appwrapper.plan.model import Allocation, Place
from kueue_appwrapper.workload.admitted import PodSetNames
from kueue_appwrapper.workload.view import Workload

_WORTH_A_REQUEUE = Decimal("0.1")


def reclaimable(
    allocations: Mapping[Place, Allocation],
    workload: Workload,
    members: PodSetNames,
    setting: str,
    gpu_resources: Mapping[str, float],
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
    begun = current or setting == "true"
    return counts if begun or _worthwhile(workload, counts, gpu_resources) else {}


def _resources(workload: Workload, counts: Mapping[str, int]) -> Resources:
    return total((charge.requests, counts.get(charge.name, 0)) for charge in workload.held)


def _worthwhile(workload: Workload, counts: Mapping[str, int], named: Mapping[str, float]) -> bool:
    """Whether enough quota is freed to justify that a retry would have to queue again."""
    whole = total((charge.requests, charge.count) for charge in workload.held)
    freed = _resources(workload, counts)
    if gpus := gpus_in(whole, named):
        return gpus_in(freed, named) >= _WORTH_A_REQUEUE * gpus
    return any(freed[n] >= _WORTH_A_REQUEUE * whole[n] for n in freed.keys() & {"cpu", "memory"})


def summary(workload: Workload) -> Reclaimed | None:
    if not (counts := workload.reclaimed):
        return None
    return Reclaimed(
        pods=sum(counts.values()),
        pod_sets=counts,
        resources=format_resources(_resources(workload, counts)),
        message="This quota has been given back, so a retry will queue again for all of it.",
    )
