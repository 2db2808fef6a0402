"""Kueue's `reclaimablePods`.

Kueue gives reclaimed quota to others at once and never takes a count back. So only places that
will never be filled again in this admission count, and none that a live pod still occupies.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from kueue_appwrapper.api.status import ComponentStatus, Reclaimed
from kueue_appwrapper.k8s.indexes import count_indexes
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.quantities import Resources, format_resources, is_accelerator, total
from kueue_appwrapper.plan.model import Place, PlannedComponent
from kueue_appwrapper.workload.admitted import PodSetNames
from kueue_appwrapper.workload.view import Workload

_WORTH_A_REQUEUE = Decimal("0.1")


@dataclass(frozen=True)
class Progress:
    component: PlannedComponent
    stored: ComponentStatus
    live: Manifest | None
    unfinished_pods: int


def spent_places(progress: Progress) -> dict[Place, int]:
    component, stored, live = progress.component, progress.stored, progress.live
    ended = stored.verdict is not None and (live is None or not component.may_make_pods(live))
    if ended and not progress.unfinished_pods:
        return {pod_set.place: pod_set.requested for pod_set in component.pod_sets}
    if component.has_indexed_pods:
        done = count_indexes(stored.members.succeeded) if stored.members else 0
        by_path = {component.pod_sets[0].path: done}
    else:
        by_path = component.kind.spent(component.manifest, live) if live else {}
    room = max(component.size - progress.unfinished_pods, 0)
    if len(by_path) > 1 and sum(by_path.values()) > room:
        # We cannot tell whose pod lingers.
        return {}
    return {p.place: min(by_path.get(p.path, 0), p.requested, room) for p in component.pod_sets}


def reclaimable(
    progress: Iterable[Progress], workload: Workload, members: PodSetNames, setting: str
) -> dict[str, int]:
    """The counts that the Workload should have, by PodSet. None is below its current one."""
    current = workload.reclaimed
    if setting == "false":
        return current
    needed: dict[str, int] = {}
    for part in progress:
        spent = spent_places(part)
        for pod_set in part.component.pod_sets:
            if name := members.get(pod_set.place):
                needed[name] = needed.get(name, 0) + pod_set.requested - spent.get(pod_set.place, 0)
    counts = {
        charge.name: count
        for charge in workload.charges
        if (
            count := max(
                charge.count - needed.get(charge.name, charge.count), 0, current.get(charge.name, 0)
            )
        )
    }
    # With nothing left to run the verdict is moments away, and it frees everything.
    if not any(needed.values()):
        return current
    return counts if current or setting == "true" or _worthwhile(workload, counts) else {}


def _resources(workload: Workload, counts: Mapping[str, int]) -> Resources:
    return total((charge.requests, counts.get(charge.name, 0)) for charge in workload.charges)


def _worthwhile(workload: Workload, counts: Mapping[str, int]) -> bool:
    """After any reclaim a retry must queue again, which a sliver of quota does not justify."""
    whole = total((charge.requests, charge.count) for charge in workload.charges)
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
        resources=format_resources(_resources(workload, counts)),
        message="This quota has been given back, so a retry will queue again for all of it.",
    )
