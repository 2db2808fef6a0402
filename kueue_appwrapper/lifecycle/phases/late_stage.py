"""Takes back a success that only a custom kind's pods vouched for, once it creates another pod.

That pod has no quota, and only deleting the component stops it. So the AppWrapper queues and runs
again, as after an eviction, and then waits longer for each next stage.
"""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    PODS_READY,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    Phase,
)
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.k8s.writes import Write
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.objects.kept import keep_progress


def after_a_late_stage(observed: Observed) -> Decision | None:
    """In Succeeded, return the step to Suspending if a component has gone on."""
    status, now = observed.status, observed.now
    intact = status.holds(RESOURCES_DEPLOYED) and not status.holds(DELETING_RESOURCES)
    can_queue = observed.way.submitted_here and not observed.wrapper.prebuilt_name
    judged_here = status.finished_at and status.attempts and observed.way.runs_here
    if not (intact and can_queue and judged_here and observed.deployed) or observed.spec_changed:
        return None
    cause = None
    for state in observed.states(status):
        if entry := driver_of(state).with_success_taken_back():
            status = status.with_component(state.plan.index, entry)
            message = f"{entry.ref} began another stage after its success, so it runs again"
            cause = Cause(reasons.LATE_STAGE, message)
    if cause is None:
        return None
    last = status.attempts[-1].but(reason=cause.reason, message=cause.message)
    status = keep_progress(observed, status.but(phase=Phase.RUNNING)).but(
        phase=Phase.SUSPENDING, finished_at=None, attempts=[*status.attempts[:-1], last]
    )
    status = status.report(QUOTA_RESERVED, False, cause, now).clear(PODS_READY, status.phase, now)
    status = status.set(DELETING_RESOURCES, True, reasons.DELETION_INITIATED, "", now)
    return Decision(status, confirm=True)


def discard_finished_workloads(observed: Observed) -> list[Write]:
    """Delete the Workload of a success that was taken back. Kueue never admits it again."""
    last = observed.status.last_attempt
    if not last or last.reason != reasons.LATE_STAGE:
        return []
    # Kueue's own integration makes the next one at once.
    began = parse_time(last.started_at) or 0.0
    old = any(each.finished or each.created_at <= began for each in observed.workloads)
    return observed.queueing.discard_workloads() if old else []
