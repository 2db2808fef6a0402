"""The status that each change of phase writes."""

from itertools import takewhile
from typing import Any

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    NO_ENTRY,
    PODS_READY,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    UNHEALTHY,
    Attempt,
    ComponentStatus,
    GangStatus,
    Lifetime,
    Phase,
    Status,
    clipped,
)
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.times import format_time, parse_time
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.objects.kept import drop_progress, keep_progress, taken_over

KEPT_ATTEMPTS = 10
_SHORTEST_BACK_OFF, _LONGEST_BACK_OFF = 2, 30 * 60
# After this long, a dry run tells whether it has room by now.
_LONGEST_FOR_RESOURCE_QUOTA = 3 * 60
# The quota is kept through this many disruptions in a row that each come soon after a start.
_RESETS_IN_PLACE, _SOON = 3, 10 * 60


def planned_components(observed: Observed) -> list[ComponentStatus]:
    """A status entry with pod sets for each component. In builtin mode Kueue charges by them."""
    entries = []
    for component in observed.plan.components:
        pod_sets = [pod_set.reported for pod_set in component.pod_sets if pod_set.reported]
        old = observed.status.component(component.index)
        entry = old if old.ref[:3] == component.ref[:3] else NO_ENTRY
        entries.append(entry.but(pod_sets=pod_sets))
    return entries


def with_attempt(status: Status, **changes: Any) -> Status:
    """Change the current attempt, unless it has ended."""
    if not status.attempts or status.attempts[-1].ended_at:
        return status
    return status.but(attempts=[*status.attempts[:-1], status.attempts[-1].but(**changes)])


def with_new_attempt(status: Status, started_at: float) -> Status:
    number = status.attempts[-1].number + 1 if status.attempts else status.resetting_count + 1
    attempt = Attempt(number=number, started_at=format_time(started_at))
    return status.but(attempts=[*status.attempts, attempt][-KEPT_ATTEMPTS:])


def blame(status: Status, pod: PodFailure | None) -> Status:
    """Record the attempt's first failed pod. Later failures are usually caused by the first."""
    known = bool(status.attempts and status.attempts[-1].failed_pod)
    return status if known or pod is None else with_attempt(status, failed_pod=pod)


def end_attempt(status: Status, phase: Phase, cause: Cause, now: float) -> Status:
    if seconds := status.seconds_run_by(now):
        status = status.but(seconds_run=int(seconds))
    status = with_attempt(
        status, ended_at=format_time(now), reason=cause.reason, message=clipped(cause.message)
    )
    return status.but(phase=phase, pods=None, pods_missing_since=None, clock=None)


def as_suspended(status: Status, why: Cause, now: float) -> Status:
    """Return the status of an AppWrapper whose components are gone, which releases its quota."""
    for type_ in (RESOURCES_DEPLOYED, PODS_READY, UNHEALTHY):
        status = status.clear(type_, Phase.SUSPENDED, now)
    return status.but(phase=Phase.SUSPENDED, reclaimed=None).report(QUOTA_RESERVED, False, why, now)


def start_attempt(observed: Observed, status: Status) -> Status:
    """Enter Resuming. Names are stored before anything is created, so that a crash loses none."""
    now, gang = observed.now, observed.next_gang
    components = []
    for component, old in zip(observed.plan.components, planned_components(observed), strict=True):
        ref = component.ref._asdict() | {"uid": old.uid if component.retained else None}
        fresh = ComponentStatus(**ref, pod_sets=old.pod_sets)
        fresh = fresh.set(RESOURCES_DEPLOYED, None, reasons.CREATION_INITIATED, "", now)
        components.append(taken_over(fresh, old))
    # A partial admission leaves fewer pods than the gang was planned with.
    members = (observed.plan.components[member.index] for member in (gang.members if gang else ()))
    at_start = sum(pod_set.at_start for member in members for pod_set in member.pod_sets)
    pod_group = gang and GangStatus(
        name=gang.name, scheduler=gang.scheduler.name, min_member=min(gang.min_member, at_start)
    )
    status = with_new_attempt(status, now).without(Lifetime.ATTEMPT)
    status = status.but(phase=Phase.RESUMING, component_status=components, pod_group=pod_group)
    values = {QUOTA_RESERVED: True, RESOURCES_DEPLOYED: True, PODS_READY: False, UNHEALTHY: False}
    for type_, value in values.items():
        status = status.set(type_, value, Phase.RESUMING, "", now)
    return status


def _removing(status: Status, now: float) -> Status:
    """Set DeletingResources now, which saves the removal a status write of its own."""
    return status.set(DELETING_RESOURCES, True, reasons.DELETION_INITIATED, "", now)


def stop(observed: Observed, status: Status, cause: Cause) -> Decision:
    status = end_attempt(keep_progress(observed, status), Phase.SUSPENDING, cause, observed.now)
    status = status.set(QUOTA_RESERVED, True, Phase.SUSPENDING, cause.message, observed.now)
    # A stale cache can miss a Workload or its admission, but cannot show a false eviction.
    unproven = cause.reason in (reasons.WORKLOAD_DELETED, reasons.NOT_ADMITTED)
    # It can also miss finished work, which the removal would discard.
    return Decision(_removing(status, observed.now), confirm=unproven, refresh=True)


def fail(observed: Observed, status: Status, cause: Cause) -> Decision:
    status = end_attempt(drop_progress(status), Phase.FAILED, cause, observed.now)
    status = status.report(UNHEALTHY, True, cause, observed.now).but(
        finished_at=format_time(observed.now)
    )
    status = status.clear(PODS_READY, Phase.FAILED, observed.now)
    kept_for_debugging = observed.policy.failure_hold and cause.reason != reasons.TIME_LIMIT
    removes = status.holds(RESOURCES_DEPLOYED) and not kept_for_debugging
    return Decision(_removing(status, observed.now) if removes else status, confirm=True)


def back_off(observed: Observed, status: Status, cause: Cause) -> Decision:
    """Give the quota back, and stay out of the queue for twice as long as the last time."""
    ended = (attempt for attempt in reversed(status.attempts_of_run) if attempt.ended_at)
    in_a_row = len(list(takewhile(lambda attempt: attempt.back_off_seconds, ended)))
    seconds = min(
        max(observed.policy.retry_pause, _SHORTEST_BACK_OFF) * 2**in_a_row, _LONGEST_BACK_OFF
    )
    if cause.reason == reasons.RESOURCE_QUOTA_FULL:
        seconds = min(seconds, _LONGEST_FOR_RESOURCE_QUOTA)
    if status.phase == Phase.RESETTING:
        status = with_new_attempt(status, observed.now)
    return stop(observed, with_attempt(status, back_off_seconds=int(seconds)), cause).also(
        confirm=True
    )


def disrupt(observed: Observed, status: Status, cause: Cause) -> Decision:
    """Start again without using up a retry."""

    def was_disrupted_soon(attempt: Attempt) -> bool:
        lasted = (parse_time(attempt.ended_at) or observed.now) - (
            parse_time(attempt.started_at) or 0
        )
        return attempt.reason in (None, *reasons.THE_CLUSTERS_FAULT) and lasted < _SOON

    in_a_row = len(list(takewhile(was_disrupted_soon, reversed(status.attempts_of_run))))
    if in_a_row > _RESETS_IN_PLACE:
        return back_off(observed, status, cause)
    return _reset(observed, keep_progress(observed, status), cause)


def _reset(observed: Observed, status: Status, cause: Cause) -> Decision:
    status = end_attempt(status, Phase.RESETTING, cause, observed.now)
    status = status.report(UNHEALTHY, True, cause, observed.now)
    status = status.clear(PODS_READY, Phase.RESETTING, observed.now)
    return Decision(_removing(status, observed.now), confirm=True)


def retry(observed: Observed, status: Status, cause: Cause, evicted: bool = False) -> Decision:
    """Use up a retry, or fail if none is left. One that is `evicted` retries through its queue."""
    used, limit = status.resetting_count, observed.policy.retry_limit
    if used >= limit:
        exhausted = f"no retry is left (retryLimit is {limit})"
        return fail(observed, status, cause.adding(exhausted))
    if evicted:
        return stop(observed, status.but(resetting_count=used + 1), cause).also(confirm=True)
    return _reset(observed, drop_progress(status).but(resetting_count=used + 1), cause)
