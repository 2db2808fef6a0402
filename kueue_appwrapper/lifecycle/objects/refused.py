"""Components with no pods whose deletion has failed. They hold no quota, and are reported."""

from dataclasses import replace

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.status import RESOURCES_DEPLOYED, Status, clipped
from kueue_appwrapper.k8s.writes import Delete, Write
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.objects.pod_deletion import release_verdict_finalizer


def finish_removals(observed: Observed, decision: Decision) -> Decision:
    """Try each deletion again. The reconciler repeats a write that fails, with a back-off."""
    status = decision.status
    writes: list[Write] = []
    for index, deployed in enumerate(observed.deployed):
        stored = status.component(index)
        if stored.reason(RESOURCES_DEPLOYED) != reasons.DELETION_REFUSED or deployed.unreadable:
            continue
        if live := deployed.live:
            writes += release_verdict_finalizer(live)
            writes += [] if live.deleting else [Delete(live.ref)]
        else:
            gone = stored.clear(RESOURCES_DEPLOYED, reasons.COMPONENT_DELETED, observed.now)
            status = status.with_component(index, gone)
    return replace(decision.also(writes), status=with_warnings(observed.status, status))


def with_warnings(old: Status, new: Status) -> Status:
    """Return `new` with a warning for each component that it leaves behind, in place of `old`'s."""
    own, outdated = _warnings(new), _warnings(old)
    warnings = [*own, *(each for each in new.warnings if each not in (*own, *outdated))]
    return new.but(warnings=warnings)


def _warnings(status: Status) -> list[str]:
    problem = "could not be deleted, and holds no quota"
    return [
        clipped(f"{stored.ref} {problem}: {stored.message(RESOURCES_DEPLOYED)}")
        for stored in status.component_status
        if stored.reason(RESOURCES_DEPLOYED) == reasons.DELETION_REFUSED
    ][:5]
