"""Pods that outlive their component's verdict. Finished ones stay for their logs."""

from collections.abc import Iterable

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.k8s.writes import Delete, Write
from kueue_appwrapper.lifecycle.model import Part


def must_go(part: Part) -> bool:
    """Only deleting the component itself will stop its pods."""
    unfinished, verdict = [pod for pod in part.pods if not pod.finished], part.stored.verdict
    if not part.plan.pod_sets:
        return False
    if part.live is None:
        return bool(unfinished)
    if verdict is None or part.plan.may_make_pods(part.live.manifest):
        return True
    ended_at = parse_time(verdict.time) or 0.0
    return part.plan.kind.traits.opaque and any(
        pod.created_at >= ended_at or (pod.controller and pod.controller.uid != part.live.ref.uid)
        for pod in unfinished
    )


def stop_pods(parts: Iterable[Part]) -> list[Write]:
    """A pod's own controller, such as a RayJob's cluster, would replace it, so that is deleted.

    These need a live read: to a cache, a pod that has just finished is still running.
    """
    deletes: dict[Write, None] = {}
    for part in parts:
        deletes |= {Delete(child.ref): None for child in part.children if not child.deleting}
        for pod in part.pods:
            if pod.active and not part.plan.kind.is_clean_up_pod(pod):
                owner = pod.controller
                between = owner and owner.uid != part.stored.uid and owner.kind != keys.KIND
                deletes[Delete(owner if owner and between else pod.ref)] = None
    return list(deletes)


def has_ended(part: Part) -> bool:
    """By its controller's word. A server that only met a condition may still be needed."""
    live = part.live
    return bool(part.stored.verdict and live and part.plan.kind.verdict(live.manifest))
