"""The entry point of `explain`, which picks the most important cause of the current state."""

from collections.abc import Callable
from dataclasses import replace

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.status import QUOTA_RESERVED, Phase
from kueue_appwrapper.diagnosis.explain.ending import (
    deleting,
    failed,
    removing,
    resetting,
    stopping,
)
from kueue_appwrapper.diagnosis.explain.model import DOCTOR, Diagnosis, ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.running import running
from kueue_appwrapper.diagnosis.explain.waiting import waiting


def _succeeded(snapshot: ExplainSnapshot) -> Diagnosis:
    return Diagnosis("Succeeded", "It succeeded.", snapshot.status.message(QUOTA_RESERVED))


def _unseen(snapshot: ExplainSnapshot) -> Diagnosis:
    advice = "If that lasts more than a few seconds, your admin can run:"
    return Diagnosis("Unseen", "The operator has not looked at it yet.", "", advice, (DOCTOR,))


_PHASES: dict[str, Callable[[ExplainSnapshot], Diagnosis]] = {
    Phase.SUSPENDED: waiting,
    Phase.RESUMING: running,
    Phase.RUNNING: running,
    Phase.RESETTING: resetting,
    Phase.SUSPENDING: stopping,
    Phase.SUCCEEDED: _succeeded,
    Phase.FAILED: failed,
}


def diagnose(snapshot: ExplainSnapshot) -> Diagnosis:
    found, cluster = _diagnose(snapshot), snapshot.cluster
    return replace(found, cause=f"{found.cause} Its cluster is {cluster}.") if cluster else found


def _diagnose(snapshot: ExplainSnapshot) -> Diagnosis:
    wrapper = snapshot.wrapper
    if not wrapper.is_managed:
        return Diagnosis("ManagedElsewhere", f"It is managed by {wrapper.spec.managed_by}.")
    if slow := removing(snapshot):
        return slow
    if wrapper.metadata.deletion_timestamp:
        return deleting(snapshot)
    if wrapper.awaits_rerun:
        return Diagnosis(reasons.REQUEUED, "It is being run again.")
    return _PHASES.get(snapshot.status.phase, _unseen)(snapshot)
