"""Components with no pods whose deletion has failed. They hold no quota, and are reported."""

from dataclasses import replace

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.status import RESOURCES_DEPLOYED, Status, clipped
from kueue_appwrapper.k8s.writes import Delete, Write, drop_finalizer
from kueue_appwrapper.lifecycle.model import Decision, Observed

_WARNING = "could not be deleted, and holds no quota"


def left_behind(status: Status, index: int, why: str, now: float) -> Status:
    stored = status.component_status[index]
    stored = stored.set(RESOURCES_DEPLOYED, True, reasons.DELETION_REFUSED, why, now)
    return _with_warnings(status.with_component(index, stored))


def finish_removals(seen: Observed, decision: Decision) -> Decision:
    """Try each deletion again. The reconciler repeats a write that fails, with a back-off."""
    status = decision.status
    writes: list[Write] = []
    for index, stored in enumerate(status.component_status[: len(seen.deployed)]):
        deployed = seen.deployed[index]
        if stored.reason(RESOURCES_DEPLOYED) != reasons.DELETION_REFUSED or deployed.unreadable:
            continue
        if live := deployed.live:
            writes += drop_finalizer(live.ref, live.finalizers, keys.VERDICT_FINALIZER)
            writes += [] if live.deleting else [Delete(live.ref)]
        else:
            gone = stored.set(RESOURCES_DEPLOYED, False, reasons.COMPONENT_DELETED, "", seen.now)
            status = status.with_component(index, gone)
    return replace(decision.also(writes), status=_with_warnings(status))


def _with_warnings(status: Status) -> Status:
    own = [
        clipped(f"{stored.ref} {_WARNING}: {stored.message(RESOURCES_DEPLOYED)}")
        for stored in status.component_status
        if stored.reason(RESOURCES_DEPLOYED) == reasons.DELETION_REFUSED
    ]
    warnings = [*own[:5], *(warning for warning in status.warnings if _WARNING not in warning)]
    return status if warnings == status.warnings else status.but(warnings=warnings)
