"""The ceiling for when there is no plan: what all pods ask for, beside what Kueue has admitted.

It stores nothing, because the fault may be that no status can be stored.
"""

from collections.abc import Iterator
from decimal import Decimal

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.k8s.gpus import gpus_in
from kueue_appwrapper.k8s.manifest import was_edited
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.quantities import Resources, format_quantity, parse_resources, total
from kueue_appwrapper.k8s.times import deadline
from kueue_appwrapper.kinds import kind_of
from kueue_appwrapper.lifecycle.health.surplus import TO_HAND_OVER, TO_SETTLE, largest_surge
from kueue_appwrapper.lifecycle.model import Observed, PendingFailure
from kueue_appwrapper.workload.view import Workload

_ONE_POD = {"pods": Decimal(1)}
# Kueue rounds its figures, and a stored quantity is rounded down to a thousandth.
_SLACK = Decimal("0.001")


def overdraft(observed: Observed) -> PendingFailure | None:
    """Return when the oldest pod that does not fit in the admission ends the attempt."""
    if not (observed.workload and observed.workload.admitted):
        return None
    pods = sorted(_charged_pods(observed), key=lambda pod: pod.created_at)
    lives = (each.live.manifest for each in observed.deployed if each.live)
    edited = any(map(was_edited, lives)) or any(pod.resize for pod in pods)
    budget, used = _budget(observed, observed.workload), Resources()
    for pod in pods:
        used = total([(used, 1), (pod.asked, 1), (_ONE_POD, 1)])
        for name, amount in used.items():
            # Without an edit, a controller has added the rest, which is free for a bare job too.
            counts = name in _ONE_POD or (edited and name in budget)
            counts = counts or bool(gpus_in({name: amount}, observed.config.gpu_resources))
            if counts and amount > (held := budget.get(name, Decimal(0))) + _SLACK * len(pods):
                message = f"it uses more than the {format_quantity(name, held)} {name} it holds"
                due = deadline(pod.created_at, TO_HAND_OVER if edited else TO_SETTLE)
                return PendingFailure(due, Cause(reasons.OVER_CHARGE, message))
    return None


def _charged_pods(observed: Observed) -> Iterator[Pod]:
    """Yield the active pods, but not those that wait for quota, or a rollout's usual surge."""
    for stored, deployed in zip(observed.status.component_status, observed.deployed, strict=False):
        pods = [pod for pod in deployed.pods if pod.active and keys.ELASTIC not in pod.gates]
        if kind_of(*stored.ref[:2], observed.config.kinds).traits.surge_field:
            size = sum(each.size for each in stored.pod_sets)
            pods.sort(key=lambda pod: pod.created_at)
            del pods[size : size + largest_surge(size)]
        yield from pods


def _budget(observed: Observed, workload: Workload) -> Resources:
    """Return what it holds, under Kueue's names and ours, with what was added at its creation.

    The fault may be that the PodSets cannot be read, so the admission also counts by itself.
    """
    asked = {charge.name: charge.requests for charge in workload.charges}
    counts = {charge.name: charge.count for charge in workload.charges}
    counts |= {each["name"]: each["count"] for each in workload.assignments if "count" in each}
    reclaimed, parts = workload.reclaimed, []
    for name, count in counts.items():
        held = workload.usage_of_a_pod(name)
        most = {key: max(n, held.get(key, n)) for key, n in asked.get(name, {}).items()}
        parts.append((held | most | _ONE_POD, count - reclaimed.get(name, 0)))
    for stored in observed.status.component_status:
        for each in stored.pod_sets:
            added = parse_resources((stored.baseline or {}).get(each.path, {}))
            parts.append((added, each.size))
    return total(parts)
