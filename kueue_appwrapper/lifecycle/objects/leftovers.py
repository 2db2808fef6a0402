"""Stops pods that still run after their component's verdict. Finished pods stay for their logs."""

from collections.abc import Iterable

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.manifest import controller_reference
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.writes import Delete, Patch, Write
from kueue_appwrapper.lifecycle.model import ComponentState


def keep_finished_pods(wrapper: AppWrapper, pods: Iterable[Pod]) -> list[Write]:
    """Make the AppWrapper a second owner, so that the pods and their logs outlive the component."""
    loosely = {"blockOwnerDeletion": False}
    second = controller_reference(wrapper.ref) | loosely | {"controller": False}
    writes: list[Write] = []
    for pod in pods:
        new = keys.COMPONENT_LABEL in pod.labels and keys.OWNER_UID not in pod.annotations
        if pod.finished and pod.controller and new and not pod.deleting:
            metadata = {
                "uid": pod.uid,
                "annotations": {keys.OWNER_UID: wrapper.metadata.uid},
                "ownerReferences": [controller_reference(pod.controller) | loosely, second],
            }
            writes.append(Patch(pod.ref, {"metadata": metadata}))
    return writes


def stop_pods(states: Iterable[ComponentState]) -> list[Write]:
    """Delete active pods, or the controller that would replace them, such as a RayJob's cluster.

    These deletes need a live read, because a cache may show a finished pod as still running.
    """
    deletes: dict[Write, None] = {}
    for state in states:
        deletes |= {Delete(child.ref): None for child in state.children if not child.deleting}
        for pod in state.pods:
            if pod.active and not state.plan.kind.is_clean_up_pod(pod):
                owner = pod.controller
                between = owner and owner.uid != state.stored.uid and owner.kind != keys.KIND
                deletes[Delete(owner if owner and between else pod.ref)] = None
    return list(deletes)


def has_ended(state: ComponentState) -> bool:
    """Whether its controller says that it ended. One that only met a condition may still serve."""
    live = state.live
    return bool(state.stored.verdict and live and state.plan.kind.verdict(live.manifest))
