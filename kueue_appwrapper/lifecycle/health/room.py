"""Whether pods that fit no node are waiting for the cluster, or ask for what it does not have."""

from collections.abc import Iterable, Sequence

from kueue_appwrapper.api import foreign, reasons
from kueue_appwrapper.api.status import Status
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.lifecycle.model import ComponentState, Observed


def unplaced(pods: Iterable[Pod]) -> list[Pod]:
    return [
        pod
        for pod in pods
        if pod.active and not pod.node and pod.obstacle and pod.obstacle.reason == "Unschedulable"
        if not foreign.is_about_a_claim(pod.obstacle.message or "")
    ]


def lacks_room(observed: Observed, status: Status, states: Sequence[ComponentState]) -> bool:
    """Whether its pods wait for room on nodes that could hold them.

    A job that lost a node has shown that it fits, even if that node is gone by now.
    """
    if not any(state.unaccepted_group or unplaced(state.pods) for state in states if state.watched):
        return False
    run = status.attempts_of_run
    lost_a_node = any(a.disrupted_at or a.reason in reasons.THE_CLUSTERS_FAULT for a in run)
    return lost_a_node or observed.lookups.nodes_could_hold_it
