"""The one entry point: the cause that matters most now."""

from collections.abc import Callable

from kueue_appwrapper.api.status import QUOTA_RESERVED, Phase
from kueue_appwrapper.diagnosis.explain.ending import (
    deleting,
    failed,
    removing,
    resetting,
    stopping,
)
from kueue_appwrapper.diagnosis.explain.model import DOCTOR, Diagnosis, Sight
from kueue_appwrapper.diagnosis.explain.running import running
from kueue_appwrapper.diagnosis.explain.waiting import waiting


def _succeeded(sight: Sight) -> Diagnosis:
    return Diagnosis("Succeeded", "It succeeded.", sight.status.message(QUOTA_RESERVED))


def _unseen(sight: Sight) -> Diagnosis:
    advice = "If that lasts more than a few seconds, your admin can run:"
    return Diagnosis("Unseen", "The operator has not looked at it yet.", "", advice, (DOCTOR,))


_PHASES: dict[str, Callable[[Sight], Diagnosis]] = {
    Phase.SUSPENDED: waiting,
    Phase.RESUMING: running,
    Phase.RUNNING: running,
    Phase.RESETTING: resetting,
    Phase.SUSPENDING: stopping,
    Phase.SUCCEEDED: _succeeded,
    Phase.FAILED: failed,
}


def diagnose(sight: Sight) -> Diagnosis:
    wrapper = sight.wrapper
    if not wrapper.is_ours:
        return Diagnosis("ManagedElsewhere", f"It is managed by {wrapper.spec.managed_by}.")
    if slow := removing(sight):
        return slow
    if wrapper.metadata.deletion_timestamp:
        return deleting(sight)
    return _PHASES.get(sight.status.phase, _unseen)(sight)
