"""Suspending and Suspended: the way out of an admission, and the wait for the next."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.status import (
    PODS_READY,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    UNHEALTHY,
    Phase,
    Status,
)
from kueue_appwrapper.lifecycle.health.notices import spec_warnings
from kueue_appwrapper.lifecycle.model import CREATE_AGAIN_AFTER, Cause, Decision, Observed
from kueue_appwrapper.lifecycle.objects.removal import not_retained, remove
from kueue_appwrapper.lifecycle.permission import granted_infos, reason_to_wait, spec_obstacle
from kueue_appwrapper.lifecycle.spec_writes import add_default_queue, mark_started, mark_suspended
from kueue_appwrapper.lifecycle.transitions import fail, planned_components, start_attempt, stop
from kueue_appwrapper.plan.inject import ConflictError

_AFTER_LASTING_REFUSAL = 30.0


def suspending(seen: Observed) -> Decision:
    # Kueue hands the quota on as soon as we let go, so the pods must be gone first.
    removal = remove(seen, seen.status, not_retained(seen))
    if not removal.done:
        return removal.decision.also(mark_suspended(seen))
    status = removal.decision.status.but(phase=Phase.SUSPENDED, reclaimed=None)
    for type_ in (RESOURCES_DEPLOYED, PODS_READY, UNHEALTHY):
        status = status.clear(type_, Phase.SUSPENDED, seen.now)
    why = reason_to_wait(seen) or Cause(reasons.SUSPENDED, "")
    return Decision(status.set(QUOTA_RESERVED, False, *why, seen.now), confirm=True)


def suspended(seen: Observed) -> Decision:
    if _has_leftovers(seen):
        return stop(seen, seen.status, Cause(reasons.NOT_ADMITTED, "it has pods but no admission"))
    if labelling := add_default_queue(seen):
        return Decision(seen.status, labelling)
    status = seen.status.but(
        phase=Phase.SUSPENDED,
        component_status=planned_components(seen),
        pod_templates=dict(seen.lookups.pod_templates) or None,
        warnings=spec_warnings(seen),
    )
    if _out_of_sync(seen):
        message = f"prebuilt Workload {seen.wrapper.prebuilt_workload} has other pod sets"
        return fail(seen, status, Cause(reasons.OUT_OF_SYNC, message))
    if why := reason_to_wait(seen):
        return _wait(seen, status, why)
    try:
        marks = mark_started(seen, granted_infos(seen))
    except ConflictError as conflict:
        return fail(seen, status, Cause(reasons.FAILED_TO_START, str(conflict)))
    if marks:
        return Decision(seen.status, marks, confirm=not seen.queued)
    # That it needs no admission must not be the word of a cache.
    return Decision(start_attempt(seen, status), confirm=not seen.queued)


def _has_leftovers(seen: Observed) -> bool:
    """A status that says Suspended may have been written by anyone."""
    return any(
        any(not pod.finished for pod in deployed.pods)
        or (deployed.live is not None and bool(component.pod_sets))
        for deployed, component in zip(seen.deployed, seen.plan.components, strict=False)
    )


def _out_of_sync(seen: Observed) -> bool:
    workload, comparable = seen.workload, seen.external and not spec_obstacle(seen)
    prebuilt = workload is not None and workload.ref.name == seen.wrapper.prebuilt_workload
    return prebuilt and comparable and not seen.kueue.mismatch and not seen.workload_fits


def _wait(seen: Observed, status: Status, why: Cause) -> Decision:
    status = status.set(QUOTA_RESERVED, False, *why, seen.now)
    # An object that was made a moment ago may be missing from the caches.
    news = why.reason in reasons.NEEDS_A_PERSON and why.reason != seen.status.reason(QUOTA_RESERVED)
    pauses = [
        CREATE_AGAIN_AFTER if r.retryable else _AFTER_LASTING_REFUSAL
        for r in seen.refusals.values()
    ]
    wake_at = seen.now + min(pauses) if pauses else None
    return Decision(status, mark_suspended(seen), wake_at, confirm=news)
