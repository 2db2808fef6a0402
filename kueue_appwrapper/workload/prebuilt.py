"""A prebuilt Workload is created by someone else in advance, and the AppWrapper names it."""

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.workload.view import Workload


def why_unavailable(wrapper: AppWrapper, found: Workload | None) -> Cause | None:
    """Say why the AppWrapper cannot adopt the Workload that it names."""
    name = wrapper.prebuilt_name
    if found is None or found.deleting:
        return Cause(reasons.PREBUILT_UNAVAILABLE, f"prebuilt Workload {name} does not exist")
    if owner := found.controller or found.wrapper:
        return Cause(reasons.PREBUILT_UNAVAILABLE, f"Workload {name} belongs to {owner}")
    return why_not_its_own(found, wrapper)


def why_not_its_own(workload: Workload, wrapper: AppWrapper) -> Cause | None:
    """Refuse a manager's Workload to all but a copy from that manager, which is charged for it."""
    if workload.origin in ("", wrapper.metadata.labels.get(keys.ORIGIN_LABEL)):
        return None
    message = f"Workload {workload.ref.name} belongs to the MultiKueue manager {workload.origin}"
    return Cause(reasons.PREBUILT_UNAVAILABLE, message)
