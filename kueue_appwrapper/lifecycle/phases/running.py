"""Running: record what has happened, then check it. An earlier check takes precedence."""

from collections.abc import Sequence

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    PODS_READY,
    RESOURCES_DEPLOYED,
    UNHEALTHY,
    Status,
)
from kueue_appwrapper.k8s.numbers import lowest
from kueue_appwrapper.k8s.writes import Write
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.ceiling import enforce_charges
from kueue_appwrapper.lifecycle.health.disruption import (
    awaiting_nodes,
    disruption_behind,
    disruptions,
    is_noted,
    own_pressure,
    record_disruption,
)
from kueue_appwrapper.lifecycle.health.failures import (
    failed_component,
    failed_pod,
    give_up_attempt,
    missing_component,
    record_first_failure,
    unless_it_failed,
)
from kueue_appwrapper.lifecycle.health.notices import running_warnings
from kueue_appwrapper.lifecycle.health.readiness import PodCensus, record_readiness, shortfalls
from kueue_appwrapper.lifecycle.health.resource_quota import (
    full_resource_quota,
    works_with_fewer_pods,
)
from kueue_appwrapper.lifecycle.health.room import lacks_room
from kueue_appwrapper.lifecycle.health.time_limit import count_time, time_out
from kueue_appwrapper.lifecycle.health.verdicts import record_verdicts
from kueue_appwrapper.lifecycle.health.warning_events import record_warnings
from kueue_appwrapper.lifecycle.model import (
    CREATE_AGAIN_AFTER,
    LOOK_AGAIN_AFTER,
    ComponentState,
    Decision,
    Observed,
)
from kueue_appwrapper.lifecycle.objects.gang import maintain_gang
from kueue_appwrapper.lifecycle.objects.leftovers import has_ended, stop_pods
from kueue_appwrapper.lifecycle.pacing import reporting_progress
from kueue_appwrapper.lifecycle.permission import EDITED, reason_to_stop
from kueue_appwrapper.lifecycle.phases.ended import finishing
from kueue_appwrapper.lifecycle.transitions import (
    back_off,
    blame,
    disrupt,
    fail,
    retry,
    stop,
    with_new_attempt,
)
from kueue_appwrapper.reclaim.counts import summary


def running(observed: Observed, status: Status | None = None) -> Decision:
    """Decide for a running AppWrapper, or for one that enters this phase with `status`."""
    status = status or observed.status
    if observed.spec_changed:
        return stop(observed, status, EDITED)
    if not status.attempts or status.attempts[-1].ended_at:
        # Another controller, such as upstream's, started this attempt and did not record it.
        status = with_new_attempt(status, status.since(RESOURCES_DEPLOYED) or observed.now)
    status, unproven = record_verdicts(observed, status)
    states = observed.states(status)
    status = record_first_failure(states, record_disruption(states, status))
    status = count_time(observed, states, record_warnings(observed, states, status))
    decision = unless_it_failed(observed, status, _judge(observed, status, states))
    return decision.also(confirm=unproven)


def _judge(observed: Observed, status: Status, states: Sequence[ComponentState]) -> Decision:
    # Success is checked first, so that an eviction just after it does not discard finished work.
    if success := succeeding(observed, status, states):
        return success
    if (limit := time_out(observed, status)) and observed.now >= limit.due:
        return fail(observed, status, limit.cause)
    if cause := reason_to_stop(observed):
        return _stopped(observed, status, states, cause)
    if pressure := own_pressure(observed, states, status):
        return retry(observed, blame(status, pressure.pod), pressure.cause)
    disruption = min(disruptions(observed, states, status), key=lambda t: t.due, default=None)
    if disruption and observed.now >= disruption.due:
        return disrupt(observed, blame(status, disruption.pod), disruption.cause)
    failure = awaiting_nodes(observed, status, states) or failed_component(observed, status, states)
    if ending := failure or _unrecoverable(observed, status, states):
        return ending

    charges = enforce_charges(observed, status, states)
    status, excess = charges.status, min(charges.deadlines, key=lambda t: t.due, default=None)
    if excess and observed.now >= excess.due:
        return retry(observed, status, excess.cause)
    status, gang_writes = maintain_gang(observed, status, states)
    censuses = list(PodCensus.of_each(observed, states))
    status = record_readiness(observed, status, censuses).but(
        reclaimed=summary(observed.workload) if observed.workload else None,
        warnings=running_warnings(observed, states, charges.warnings),
    )
    decision = failed_pod(observed, status, states)
    if decision is None:
        status = status.clear(UNHEALTHY, reasons.FOUND_NO_FAILED_PODS, observed.now)
        lacking = shortfalls(observed, status, censuses)
        full = full_resource_quota(observed, status)
        if full and works_with_fewer_pods(observed, states):
            lacking = (each for each in lacking if each.pod)
        shortfall = min(lacking, key=lambda t: t.due, default=None)
        if shortfall and observed.now >= shortfall.due:
            status = blame(status, shortfall.pod)
            if full:
                return back_off(observed, status, full)
            if lacks_room(observed, status, states):
                return back_off(observed, status, Cause(reasons.NO_ROOM, shortfall.cause.message))
            if any(refusal.outage for refusal in observed.refusals.values()):
                return back_off(observed, status, shortfall.cause)
            began = status.since(PODS_READY) or observed.now
            return give_up_attempt(observed, status, states, shortfall.cause, began)
        decision = Decision(status, wake_at=shortfall.due if shortfall else None)
    wake_at = lowest(
        *(pending.due for pending in (disruption, excess, limit) if pending),
        observed.now + CREATE_AGAIN_AFTER if observed.refusals else None,
        observed.now + LOOK_AGAIN_AFTER if any(state.unreadable for state in states) else None,
        *(census.look_again_at for census in censuses),
        *(
            d.settled_at(observed)
            for d in map(driver_of, states)
            if d.awaits_a_late_stage(observed)
        ),
        *(driver_of(state).cautious_until(observed) for state in states),
    )
    leftovers = stop_pods(filter(has_ended, observed.states(observed.status)))
    writes = [*charges.writes, *gang_writes, *_upkeep(observed), *leftovers]
    return reporting_progress(observed, decision.also(writes, wake_at, bool(leftovers)))


def _stopped(
    observed: Observed, status: Status, states: Sequence[ComponentState], cause: Cause
) -> Decision:
    """Stop the attempt. Kueue's timeout for ready pods uses a retry, or it would never end."""
    disrupted = disruption_behind(observed, status, status.since(PODS_READY) or 0.0)
    timed_out = cause.reason == reasons.PODS_READY_TIMEOUT
    had_to_wait = lacks_room(observed, status, states) or full_resource_quota(observed, status)
    if not timed_out or disrupted or had_to_wait:
        return stop(observed, status, cause)
    return retry(observed, status, cause.adding(status.message(PODS_READY)), evicted=True)


def succeeding(
    observed: Observed, status: Status, states: Sequence[ComponentState]
) -> Decision | None:
    """Return the next step to Succeeded, if every component that decides that has succeeded."""
    judged = [(state.plan, state.stored.verdict) for state in states if not state.plan.helper]
    deciding = [verdict for plan, verdict in judged if plan.decides_success]
    failed = any(verdict and not verdict.succeeded for _, verdict in judged)
    if failed or not (deciding and all(deciding)):
        return None
    drivers = [driver_of(state) for state in states]
    settled = max(driver.settled_at(observed) for driver in drivers)
    if observed.now < settled and not status.holds(DELETING_RESOURCES):
        # A long wait must not hold up an eviction or a time limit.
        is_long = any(driver.awaits_a_late_stage(observed) for driver in drivers)
        return None if is_long else Decision(status, wake_at=settled)
    is_cautious = any(driver.cautious_until(observed) for driver in drivers)
    return None if is_cautious and _may_go_on(observed, status) else finishing(observed, status)


def _may_go_on(observed: Observed, status: Status) -> bool:
    limit = time_out(observed, status)
    ending = observed.wrapper.metadata.deletion_timestamp or status.holds(DELETING_RESOURCES)
    return not (ending or reason_to_stop(observed) or (limit and observed.now >= limit.due))


def _unrecoverable(
    observed: Observed, status: Status, states: Sequence[ComponentState]
) -> Decision | None:
    """Fail for what a retry cannot fix: a deleted component, or a pod that is refused for good."""
    if ending := missing_component(observed, status, states):
        return ending
    for state in (state for state in states if state.watched):
        refusal = driver_of(state).pod_refusal(observed)
        if refusal and not refusal.retryable:
            return fail(observed, status, Cause(reasons.CREATE_FAILED, refusal.message))
    return None


def _upkeep(observed: Observed) -> list[Write]:
    """Return the routine writes. They let finished objects go, so they use the stored status."""
    writes = observed.queueing.mark_started()
    for state in observed.states(observed.status):
        noted = all(is_noted(pod, observed.status) for pod in state.pods if pod.disruption)
        writes += driver_of(state).upkeep(observed, noted)
    return writes
