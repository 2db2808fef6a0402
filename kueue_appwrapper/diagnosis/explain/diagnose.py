"""The entry point of `explain`, which picks the most important cause of the current state."""

from collections.abc import Callable
from dataclasses import replace

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.status import QUOTA_RESERVED, Phase
from kueue_appwrapper.diagnosis.explain import ending
from kueue_appwrapper.diagnosis.explain.advice import IF_IT_LASTS
from kueue_appwrapper.diagnosis.explain.model import DOCTOR, Diagnosis, ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.running import running
from kueue_appwrapper.diagnosis.explain.waiting import waiting

_PHASES: dict[str, Callable[[ExplainSnapshot], Diagnosis]] = {
    Phase.SUSPENDED: waiting,
    Phase.RESUMING: running,
    Phase.RUNNING: running,
    Phase.RESETTING: ending.resetting,
    Phase.SUSPENDING: ending.stopping,
    Phase.FAILED: ending.failed,
}


def diagnose(snapshot: ExplainSnapshot) -> Diagnosis:
    found, cluster = _diagnose(snapshot), snapshot.cluster
    return replace(found, cause=f"{found.cause} Its cluster is {cluster}.") if cluster else found


def _diagnose(snapshot: ExplainSnapshot) -> Diagnosis:
    wrapper = snapshot.wrapper
    if not wrapper.is_managed:
        return Diagnosis("ManagedElsewhere", f"It is managed by {wrapper.spec.managed_by}.")
    if slow := ending.removing(snapshot):
        return slow
    if wrapper.metadata.deletion_timestamp:
        return ending.deleting(snapshot)
    if wrapper.awaits_rerun:
        return Diagnosis(reasons.REQUEUED, "It is being run again.")
    if (phase := snapshot.status.phase) == Phase.SUCCEEDED:
        return Diagnosis("Succeeded", "It succeeded.", snapshot.status.message(QUOTA_RESERVED))
    if phase in _PHASES:
        return _PHASES[phase](snapshot)
    return Diagnosis("Unseen", "The operator has not looked at it yet.", "", IF_IT_LASTS, (DOCTOR,))
