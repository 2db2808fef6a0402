"""Resuming and Resetting: creating the components, at first and for a retry."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import PODS_READY, RESOURCES_DEPLOYED, UNHEALTHY, Phase, Status
from kueue_appwrapper.k8s.times import deadline, format_time
from kueue_appwrapper.k8s.writes import Create, Refusal, Write
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.verdicts import record_early_verdicts
from kueue_appwrapper.lifecycle.model import CREATE_AGAIN_AFTER, Decision, Observed, Part
from kueue_appwrapper.lifecycle.objects.removal import not_retained, remove
from kueue_appwrapper.lifecycle.pacing import reporting_progress
from kueue_appwrapper.lifecycle.permission import reason_to_stop
from kueue_appwrapper.lifecycle.phases.running import running
from kueue_appwrapper.lifecycle.transitions import back_off, fail, retry, start_attempt, stop
from kueue_appwrapper.plan.inject import ConflictError


def resuming(seen: Observed) -> Decision:
    if seen.spec_changed:
        return running(seen)
    status = _note_created(seen)
    waiting = [p for p in seen.parts(status) if not p.stored.holds(RESOURCES_DEPLOYED)]
    if not waiting:
        return running(seen, status.but(phase=Phase.RUNNING))
    started = any(deployed.live for deployed in seen.deployed)
    if cause := reason_to_stop(seen) or seen.spec_obstacle:
        return stop(seen, record_early_verdicts(seen, status), cause)
    if not started and (cause := seen.queueing.reason_to_requeue()):
        return stop(seen, status, cause)
    if paused := seen.queueing.paused:
        return Decision(status.report(PODS_READY, False, paused, seen.now))
    if refusal := _refusal(seen, waiting[0]):
        return _refused(seen, status, waiting[0], refusal)
    try:
        creates = _creates(seen, waiting)
    except ConflictError as conflict:
        return fail(seen, status, Cause(reasons.FAILED_TO_START, str(conflict)))
    return reporting_progress(seen, Decision(status, [*seen.queueing.mark_started(), *creates]))


def _note_created(seen: Observed) -> Status:
    status = seen.status
    for part in seen.parts(status):
        if part.stored.kept and part.stored.verdict:
            stored = part.stored.set(RESOURCES_DEPLOYED, True, reasons.CREATED, "", seen.now)
            status = status.with_component(part.plan.index, stored)
        elif part.live and driver_of(part).has_started():
            ref = part.live.ref
            stored = part.stored.but(
                name=ref.name, kind=ref.kind, api_version=ref.api_version, uid=ref.uid
            ).set(RESOURCES_DEPLOYED, True, reasons.CREATED, "", seen.now)
            status = status.with_component(part.plan.index, stored)
    return status


def _creates(seen: Observed, waiting: list[Part]) -> list[Write]:
    """Create the gang, then each component in order. The writer stops at the first refusal."""
    writes: list[Write] = []
    if seen.gang and seen.status.pod_group and seen.pod_group is None:
        writes += map(Create, seen.gang.objects(seen.wrapper, seen.status.pod_group.min_member))
    return writes + [driver_of(part).start(seen) for part in waiting]


def _refusal(seen: Observed, part: Part) -> Refusal | None:
    """Return what keeps this component, the next in order, from being created."""
    if cause := seen.queueing.missing_flavor():
        return Refusal(cause.message, retryable=True)
    if seen.gang and seen.pod_group is None:
        if objection := seen.lookups.gang_objection:
            return Refusal(f"cannot create {seen.gang.ref}: {objection}", retryable=False)
        if refusal := seen.refusal_to_create(seen.gang.ref):
            return refusal
    return driver_of(part).start_refusal(seen)


def _refused(seen: Observed, status: Status, part: Part, refusal: Refusal) -> Decision:
    now, cause = seen.now, Cause(reasons.CREATE_FAILED, refusal.message)
    stored = part.stored.set(
        RESOURCES_DEPLOYED, False, reasons.CREATION_ERRORED, cause.message, now
    )
    status = status.with_component(part.plan.index, stored)
    if not refusal.retryable:
        return fail(seen, status, cause)
    if now >= deadline(stored.since(RESOURCES_DEPLOYED) or now, seen.policy.admission_grace):
        if refusal.outage:
            return back_off(seen, record_early_verdicts(seen, status), cause)
        return retry(seen, status, cause)
    status = status.report(PODS_READY, False, cause, now)
    return reporting_progress(seen, Decision(status, wake_at=now + CREATE_AGAIN_AFTER))


def resetting(seen: Observed) -> Decision:
    status, now = seen.status, seen.now
    if cause := reason_to_stop(seen):
        return stop(seen, status, cause)
    retry_at = deadline(status.since(UNHEALTHY) or now, seen.policy.retry_pause)
    if status.holds(RESOURCES_DEPLOYED):
        removal = remove(seen, status, not_retained(seen), keep_progress=True)
        if not removal.done:
            return removal.decision
        message = f"the next attempt starts at {format_time(max(retry_at, now))}"
        status = removal.decision.status.set(
            RESOURCES_DEPLOYED, False, Phase.RESETTING, message, now
        )
        return Decision(status, confirm=True)
    if now < retry_at:
        return Decision(status, wake_at=retry_at)
    if paused := seen.queueing.paused:
        return Decision(status.report(PODS_READY, False, paused, seen.now))
    if due := seen.queueing.replacement_due():
        return Decision(status, wake_at=due)
    if cause := seen.spec_obstacle or seen.queueing.reason_to_requeue():
        return stop(seen, status, cause)
    # Read live: if a reclaim's response was lost, we could otherwise retry on quota we gave back.
    return Decision(start_attempt(seen, status), confirm=True)
