"""Any phase, when the full decision cannot be made: stop what must stop, and say what is wrong.

Stopping reads no plan and judges no health, so no manifest and no pod can keep it from working.
"""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import (
    JUDGED_PHASES,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    WAITING_PHASES,
    Phase,
    clipped,
)
from kueue_appwrapper.k8s.numbers import lowest
from kueue_appwrapper.k8s.times import deadline
from kueue_appwrapper.lifecycle.health.overdraft import overdraft
from kueue_appwrapper.lifecycle.health.time_limit import count_time_without_a_plan
from kueue_appwrapper.lifecycle.limits import maximum_reached
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.objects.removal import release_verdict_finalizers
from kueue_appwrapper.lifecycle.permission import reason_to_stop
from kueue_appwrapper.lifecycle.phases.concluded import is_between_stages, unless_it_ended
from kueue_appwrapper.lifecycle.phases.ended import failed
from kueue_appwrapper.lifecycle.phases.suspended import suspending
from kueue_appwrapper.lifecycle.transitions import back_off, fail, stop

# Seconds without a pod after which a job is taken to need no quota. A Job backs off for less.
_LONGEST_GAP = 15 * 60


def despite_a_fault(observed: Observed) -> Decision:
    decision = _without_a_plan(observed)
    judged = observed.status.phase in JUDGED_PHASES
    return unless_it_ended(observed, decision) if judged else decision


def _without_a_plan(observed: Observed) -> Decision:
    status, cause = observed.status, Cause(reasons.RECONCILE_ERROR, observed.fault)
    if status.phase in WAITING_PHASES:
        # `suspend` waits for the reason Held.
        held = observed.policy.hold and observed.queueing.has_left_the_queue
        why = Cause(reasons.HELD, f"it is held, and {observed.fault}") if held else cause
        waiting = status.but(phase=Phase.SUSPENDED).report(QUOTA_RESERVED, False, why, observed.now)
        busy = any(each.has_unfinished_pods for each in observed.deployed)
        return stop(observed, status, cause) if busy else Decision(waiting, confirm=True)
    if status.phase == Phase.SUSPENDING:
        return suspending(observed)
    if status.phase == Phase.FAILED:
        return failed(observed)
    if status.phase == Phase.SUCCEEDED:
        return Decision(status, release_verdict_finalizers(observed))
    limit = maximum_reached(observed, status) if status.phase in JUDGED_PHASES else None
    if limit and observed.now >= limit.due:
        return fail(observed, count_time_without_a_plan(observed, status), limit.cause)
    if stops := reason_to_stop(observed):
        return stop(observed, count_time_without_a_plan(observed, status), stops)
    excess = overdraft(observed) if status.phase in JUDGED_PHASES else None
    if excess and observed.now >= excess.due:
        # Without a plan it cannot be put back or started again, so it gives its quota up.
        return back_off(observed, count_time_without_a_plan(observed, status), excess.cause)
    if status.phase in (Phase.RESUMING, Phase.RESETTING):
        # Its pods may never be created, so it must not hold quota for longer than a start may take.
        timeout = observed.policy.admission_grace + observed.policy.retry_pause
        if observed.now >= deadline(status.since(RESOURCES_DEPLOYED) or 0.0, timeout):
            return back_off(observed, status, cause)
    # One that cannot be read may have finished, and could not be removed anyway.
    readable = not any(each.unreadable for each in observed.deployed)
    if status.phase == Phase.RUNNING and readable and all(pod.finished for pod in observed.pods()):
        ends = (pod.ended_at or pod.created_at for pod in observed.pods())
        idle_since = max((*ends, status.since(RESOURCES_DEPLOYED) or 0.0))
        if observed.now >= deadline(idle_since, _LONGEST_GAP) and not is_between_stages(observed):
            return back_off(observed, count_time_without_a_plan(observed, status), cause)
    warning = clipped(f"its health is not being checked, because {observed.fault}")
    wake_at = lowest(*(pending.due for pending in (limit, excess) if pending))
    return Decision(status.but(warnings=[warning]), wake_at=wake_at)
