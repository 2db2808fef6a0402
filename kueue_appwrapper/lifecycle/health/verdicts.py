"""Records each component's verdict in the status, before the component or its pods are deleted."""

from kueue_appwrapper.api.status import Status
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.model import Observed


def record_verdicts(observed: Observed, status: Status) -> tuple[Status, bool]:
    """Return the new status, and whether a verdict relies on an absence, so needs a live read."""
    unproven = False
    for state in observed.states(status):
        stored, inferred = driver_of(state).judge(observed, status)
        unproven |= inferred
        status = status.with_component(state.plan.index, stored)
    return status, unproven


def record_early_verdicts(observed: Observed, status: Status) -> Status:
    """Record the verdicts of an attempt that ends before its last component was created."""
    for state in observed.states(status):
        if state.live and state.live.ref.uid == state.stored.uid and not state.stored.verdict:
            status = status.with_component(
                state.plan.index, driver_of(state).with_reported_verdict(observed)
            )
    return status
