"""Which objects in the cluster are an AppWrapper's components."""

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import RESOURCES_DEPLOYED, Status
from kueue_appwrapper.k8s.manifest import Live, Ref, map_at, text_at
from kueue_appwrapper.plan.model import Plan


def component_refs(wrapper: AppWrapper, plan: Plan) -> list[Ref]:
    """Where to look for each component: under its stored name, if it has one."""
    refs = [component.ref for component in plan.components]
    for index, stored in enumerate(wrapper.status.component_status):
        if index >= len(refs):
            refs.append(stored.ref)
        elif stored.name:
            refs[index] = stored.ref
    return refs


def may_exist(status: Status, index: int) -> bool:
    """Whether we may have created the component, and have not removed it since."""
    entry = status.component(index)
    if entry.reason(RESOURCES_DEPLOYED) == reasons.COMPONENT_DELETED:
        return False
    # Components are created in order, up to the first that is refused.
    so_far = (each.reason(RESOURCES_DEPLOYED) for each in status.component_status[: index + 1])
    return bool(entry.uid or (entry.name and reasons.CREATION_ERRORED not in so_far))


def is_component(wrapper: AppWrapper, ref: Ref, live: Live) -> bool:
    """Whether we created `live`. Once its owner is edited, its UID or our annotation shows that."""
    metadata, uid = live.manifest["metadata"], wrapper.metadata.uid
    annotated = text_at(metadata, "annotations", keys.OWNER_UID) == uid
    # A UID in the status is not enough, because someone may have written it there.
    recorded = live.ref.uid == ref.uid
    if live.controller:
        return live.controller.uid == uid or (recorded and annotated)
    return annotated or (recorded and keys.WRAPPER_LABEL in map_at(metadata, "labels"))
