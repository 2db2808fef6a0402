"""Tells which changes to pods and components end no phase and free no quota.

Most of the changes in a healthy run are of this kind. They can share one later reconcile. If such
a change starts a grace period, as a surplus pod does, that period starts as much later.
"""

from dataclasses import replace

from kueue_appwrapper.api.status import DELETING_RESOURCES, Phase
from kueue_appwrapper.k8s.manifest import Manifest, map_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.kinds import kind_of
from kueue_appwrapper.lifecycle.model import Observed


def may_debounce(observed: Observed) -> bool:
    """Whether such changes may wait: not if a user's condition may read them, or pods must go."""
    status = observed.status
    conditions = any(each.success or each.failure for each in observed.plan.components)
    ending = observed.wrapper.metadata.deletion_timestamp or status.holds(DELETING_RESOURCES)
    ended = any(each.verdict for each in status.component_status)
    return status.phase == Phase.RUNNING and not (conditions or ending or ended or observed.fault)


def is_routine_for_a_pod(old: Pod | None, new: Pod | None) -> bool:
    """Whether it is starting with nothing in its way, or its Job has counted its success."""
    if new is None or new.deleting or new.obstacle or new.failure:
        return False
    if new.phase == "Pending":
        return old is None or new == replace(old, node=new.node, progressed_at=new.progressed_at)
    return old is not None and new.succeeded and new == replace(old, finalizers=new.finalizers)


def is_routine_for_a_component(old: Manifest, new: Manifest) -> bool:
    routine = kind_of(new["apiVersion"], new["kind"]).traits.routine_status

    def rest(live: Manifest) -> Manifest:
        status = map_at(live, "status") | dict.fromkeys(routine)
        return live | {"metadata": live["metadata"] | {"resourceVersion": ""}, "status": status}

    return bool(routine) and rest(old) == rest(new)
