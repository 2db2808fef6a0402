"""Records each component's verdict in the status, before the component or its pods are deleted."""

from kueue_appwrapper.api.status import Status
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.model import Observed


def record_verdicts(seen: Observed, status: Status) -> tuple[Status, bool]:
    """Return the new status, and whether a verdict relies on an absence, so needs a live read."""
    unproven = False
    for part in seen.parts(status):
        stored, inferred = driver_of(part).judge(seen, status)
        unproven |= inferred
        status = status.with_component(part.plan.index, stored)
    return status, unproven


def record_early_verdicts(seen: Observed, status: Status) -> Status:
    """Record the verdicts of an attempt that ends before its last component was created."""
    for part in seen.parts(status):
        if part.live and part.live.ref.uid == part.stored.uid and not part.stored.verdict:
            status = status.with_component(
                part.plan.index, driver_of(part).with_reported_verdict(seen)
            )
    return status
