"""Components with no pods whose deletion has failed. They hold no quota, and are reported."""

from dataclasses import replace

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.status import RESOURCES_DEPLOYED, Status, clipped
from kueue_appwrapper.k8s.writes import Delete, Write, drop_finalizer
from kueue_appwrapper.lifecycle.model import Decision, Observed


def left_behind(status: Status, index: int, why: str, now: float) -> Status:
    stored = status.component_status[index]
    stored = stored.set(RESOURCES_DEPLOYED, True, reasons.DELETION_REFUSED, why, now)
    return status.with_component(index, stored)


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
    return replace(decision.also(writes), status=with_warnings(seen.status, status))


def with_warnings(old: Status, new: Status) -> Status:
    """Return `new` with a warning for each component that it leaves behind, in place of `old`'s."""
    own, outdated = _warnings(new), _warnings(old)
    warnings = [*own, *(each for each in new.warnings if each not in (*own, *outdated))]
    return new if warnings == new.warnings else new.but(warnings=warnings)


def _warnings(status: Status) -> list[str]:
    problem = "could not be deleted, and holds no quota"
    return [
        clipped(f"{stored.ref} {problem}: {stored.message(RESOURCES_DEPLOYED)}")
        for stored in status.component_status
        if stored.reason(RESOURCES_DEPLOYED) == reasons.DELETION_REFUSED
    ][:5]
