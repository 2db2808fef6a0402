"""The status fields that general tools read: Flux, Helm and `kubectl wait`."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import (
    COMPLETE,
    FAILED,
    PODS_READY,
    QUOTA_RESERVED,
    READY,
    RECONCILING,
    STALLED,
    UNHEALTHY,
    Phase,
    Status,
)
from kueue_appwrapper.lifecycle.model import Observed

_MESSAGE_LIMIT = 300


def with_standard_fields(observed: Observed, status: Status) -> Status:
    """Derive those fields from the rest. Each condition but Ready is present only while True."""
    phase = status.phase
    ready = phase == Phase.SUCCEEDED or (phase == Phase.RUNNING and status.holds(PODS_READY))
    stalled = phase == Phase.FAILED or status.reason(QUOTA_RESERVED) in reasons.NEVER_STARTS
    holding = {
        RECONCILING: not (ready or stalled),
        STALLED: stalled,
        COMPLETE: phase == Phase.SUCCEEDED,
        FAILED: phase == Phase.FAILED,
    }
    cause = cause_of_phase(status)
    status = status.report(READY, ready, cause, observed.now)
    for type_ in filter(holding.get, holding):
        status = status.report(type_, True, cause, observed.now)
    return status.but(
        conditions=[each for each in status.conditions if holding.get(each.type, True)],
        # A copy's status ends up on the manager, whose AppWrapper has another generation.
        observed_generation=observed.wrapper.metadata.generation
        if observed.way.submitted_here
        else None,
    )


def cause_of_phase(status: Status) -> Cause:
    explaining: dict[str, str] = {
        Phase.RESUMING: PODS_READY,
        Phase.RUNNING: PODS_READY,
        Phase.RESETTING: UNHEALTHY,
        Phase.FAILED: UNHEALTHY,
    }
    type_ = explaining.get(status.phase, QUOTA_RESERVED)
    reason = status.reason(type_) or status.phase or reasons.PENDING
    return Cause(reason, status.message(type_)[:_MESSAGE_LIMIT])
