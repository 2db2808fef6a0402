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
from kueue_appwrapper.k8s.writes import Write
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.ceiling import enforce_charges
from kueue_appwrapper.lifecycle.health.disruption import (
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
    record_first_failure,
)
from kueue_appwrapper.lifecycle.health.notices import running_warnings
from kueue_appwrapper.lifecycle.health.readiness import PodCensus, record_readiness, shortfalls
from kueue_appwrapper.lifecycle.health.room import lacks_room
from kueue_appwrapper.lifecycle.health.time_limit import start_the_clock, time_out
from kueue_appwrapper.lifecycle.health.verdicts import record_verdicts
from kueue_appwrapper.lifecycle.health.warning_events import record_warnings
from kueue_appwrapper.lifecycle.model import (
    CREATE_AGAIN_AFTER,
    LOOK_AGAIN_AFTER,
    Decision,
    Observed,
    Part,
    earliest,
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


def running(seen: Observed, status: Status | None = None) -> Decision:
    """Decide for a running AppWrapper, or for one that enters this phase with `status`."""
    status = status or seen.status
    if seen.spec_changed:
        return stop(seen, status, EDITED)
    if not status.attempts or status.attempts[-1].ended_at:
        # Another controller, such as upstream's, started this attempt and did not record it.
        status = with_new_attempt(status, status.since(RESOURCES_DEPLOYED) or seen.now)
    status, unproven = record_verdicts(seen, status)
    parts = seen.parts(status)
    status = record_first_failure(parts, record_disruption(parts, status))
    status = start_the_clock(seen, record_warnings(seen, parts, status))
    return _judge(seen, status, parts).also(confirm=unproven)


def _judge(seen: Observed, status: Status, parts: Sequence[Part]) -> Decision:
    # Success is checked first, so that an eviction just after it does not discard finished work.
    if _has_succeeded(parts):
        settled = max(driver_of(part).settled_at(seen) for part in parts)
        if seen.now < settled and not status.holds(DELETING_RESOURCES):
            return Decision(status, wake_at=settled)
        return finishing(seen, status)
    if (limit := time_out(seen, status)) and seen.now >= limit.due:
        return fail(seen, status, limit.cause)
    if cause := reason_to_stop(seen):
        return _stopped(seen, status, parts, cause)
    if pressure := own_pressure(seen, parts, status):
        return retry(seen, blame(status, pressure.pod), pressure.cause)
    disruption = min(disruptions(seen, parts, status), key=lambda t: t.due, default=None)
    if disruption and seen.now >= disruption.due:
        return disrupt(seen, blame(status, disruption.pod), disruption.cause)
    if ending := failed_component(seen, status, parts) or _unrecoverable(seen, status, parts):
        return ending

    charges = enforce_charges(seen, status, parts)
    status, excess = charges.status, min(charges.deadlines, key=lambda t: t.due, default=None)
    if excess and seen.now >= excess.due:
        return retry(seen, status, excess.cause)
    status, gang_writes = maintain_gang(seen, status, parts)
    censuses = PodCensus.of_each(seen, parts)
    status = record_readiness(seen, status, censuses).but(
        reclaimed=summary(seen.workload) if seen.workload else None,
        warnings=running_warnings(seen, parts, charges.warnings),
    )
    decision = failed_pod(seen, status, parts)
    if decision is None:
        status = status.clear(UNHEALTHY, reasons.FOUND_NO_FAILED_PODS, seen.now)
        shortfall = min(shortfalls(seen, status, censuses), key=lambda t: t.due, default=None)
        if shortfall and seen.now >= shortfall.due:
            status = blame(status, shortfall.pod)
            if lacks_room(seen, status, parts):
                return back_off(seen, status, Cause(reasons.NO_ROOM, shortfall.cause.message))
            if any(refusal.outage for refusal in seen.refusals.values()):
                return back_off(seen, status, shortfall.cause)
            began = status.since(PODS_READY) or seen.now
            return give_up_attempt(seen, status, parts, shortfall.cause, began)
        decision = Decision(status, wake_at=shortfall.due if shortfall else None)
    wake_at = earliest(
        disruption.due if disruption else None,
        excess.due if excess else None,
        limit.due if limit else None,
        seen.now + CREATE_AGAIN_AFTER if seen.refusals else None,
        seen.now + LOOK_AGAIN_AFTER if any(part.unreadable for part in parts) else None,
        *(census.look_again_at for census in censuses),
    )
    leftovers = stop_pods(filter(has_ended, seen.parts(seen.status)))
    writes = [*charges.writes, *gang_writes, *_upkeep(seen), *leftovers]
    return reporting_progress(seen, decision.also(writes, wake_at, bool(leftovers)))


def _stopped(seen: Observed, status: Status, parts: Sequence[Part], cause: Cause) -> Decision:
    """Stop the attempt. Kueue's timeout for ready pods uses a retry, or it would never end."""
    if cause.reason != reasons.PODS_READY_TIMEOUT:
        return stop(seen, status, cause)
    if lacks_room(seen, status, parts) or disruption_behind(
        seen, status, status.since(PODS_READY) or 0.0
    ):
        return stop(seen, status, cause)
    return retry(seen, status, cause.adding(status.message(PODS_READY)), evicted=True)


def _has_succeeded(parts: Sequence[Part]) -> bool:
    judged = [(part.plan, part.stored.verdict) for part in parts if not part.plan.helper]
    deciding = [verdict for plan, verdict in judged if plan.decides_success]
    failed = any(verdict and not verdict.succeeded for _, verdict in judged)
    return bool(deciding) and all(deciding) and not failed


def _unrecoverable(seen: Observed, status: Status, parts: Sequence[Part]) -> Decision | None:
    """Fail for what a retry cannot fix: a deleted component, or a pod that is refused for good."""
    for part in (part for part in parts if part.watched):
        if part.missing:
            cause = Cause(reasons.MISSING_COMPONENT, f"{part.stored.ref} was deleted")
            return fail(seen, status, cause)
        refusal = driver_of(part).pod_refusal(seen)
        if refusal and not refusal.retryable:
            return fail(seen, status, Cause(reasons.CREATE_FAILED, refusal.message))
    return None


def _upkeep(seen: Observed) -> list[Write]:
    """Return the routine writes. They let finished objects go, so they use the stored status."""
    writes = seen.queueing.mark_started()
    for part in seen.parts(seen.status):
        noted = all(is_noted(pod, seen.status) for pod in part.pods if pod.disruption)
        writes += driver_of(part).upkeep(seen, noted)
    return writes
