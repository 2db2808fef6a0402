"""Records each component's verdict in the status, before the component or its pods are deleted."""

from kueue_appwrapper.api.status import RESOURCES_DEPLOYED, Phase, Status
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.model import ComponentState, Observed


def created_components(observed: Observed, status: Status) -> list[ComponentState]:
    """Return the components that the current attempt has started."""
    running = status.phase == Phase.RUNNING
    return [s for s in observed.states(status) if running or s.stored.holds(RESOURCES_DEPLOYED)]


def record_verdicts(observed: Observed, status: Status) -> tuple[Status, bool]:
    """Return the new status, and whether a verdict relies on an absence, so needs a live read."""
    unproven = False
    for state in observed.states(status):
        stored, inferred = driver_of(state).judge(observed, status)
        unproven |= inferred
        status = status.with_component(state.plan.index, stored)
    return status, unproven


def record_early_verdicts(observed: Observed, status: Status) -> Status:
    """Record the verdicts of an attempt whose last component has yet to be created."""
    for state in created_components(observed, status):
        if not state.stored.verdict:
            status = status.with_component(
                state.plan.index, driver_of(state).with_reported_verdict(observed)
            )
    return status
