"""A prebuilt Workload is created by someone else in advance, and the AppWrapper names it."""

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.workload.view import Workload

PREBUILT_KEYS = (("labels", keys.PREBUILT_LABEL), ("annotations", keys.PREBUILT_LABEL))


def why_unavailable(name: str, found: Workload | None) -> Cause | None:
    if found is None or found.deleting:
        return Cause(reasons.PREBUILT_UNAVAILABLE, f"prebuilt Workload {name} does not exist")
    if owner := found.controller or found.wrapper:
        return Cause(reasons.PREBUILT_UNAVAILABLE, f"Workload {name} belongs to {owner}")
    return None
