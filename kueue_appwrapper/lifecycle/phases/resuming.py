"""Resuming and Resetting: creating the components, at first and for a retry."""

from contextlib import suppress

from kueue_appwrapper.api import foreign, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import PODS_READY, RESOURCES_DEPLOYED, UNHEALTHY, Phase, Status
from kueue_appwrapper.k8s.times import deadline, format_time
from kueue_appwrapper.k8s.writes import Create, Refusal, Write
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.ceiling import within_charges
from kueue_appwrapper.lifecycle.health.disruption import record_disruption
from kueue_appwrapper.lifecycle.health.failures import deleted_by_hand, unless_it_failed
from kueue_appwrapper.lifecycle.health.time_limit import count_time, time_out
from kueue_appwrapper.lifecycle.health.verdicts import created_components, record_early_verdicts
from kueue_appwrapper.lifecycle.limits import gives_way
from kueue_appwrapper.lifecycle.model import CREATE_AGAIN_AFTER, ComponentState, Decision, Observed
from kueue_appwrapper.lifecycle.objects.claim_copies import copy_writes
from kueue_appwrapper.lifecycle.objects.gang import replace_kept_members
from kueue_appwrapper.lifecycle.objects.removal import remove
from kueue_appwrapper.lifecycle.pacing import reporting_progress
from kueue_appwrapper.lifecycle.permission import reason_to_stop
from kueue_appwrapper.lifecycle.phases.running import running
from kueue_appwrapper.lifecycle.transitions import (
    as_suspended,
    back_off,
    fail,
    retry,
    start_attempt,
    stop,
)
from kueue_appwrapper.plan.inject import ConflictError


def resuming(observed: Observed) -> Decision:
    if observed.spec_changed:
        return running(observed)
    begun = any(each.live for each in observed.deployed)
    if begun and (marks := _unwritten_admission(observed)):
        return Decision(observed.status, marks)
    status = _note_created(observed)
    waiting = [p for p in observed.states(status) if not p.stored.holds(RESOURCES_DEPLOYED)]
    if not waiting:
        return running(observed, status.but(phase=Phase.RUNNING))
    status = record_disruption(created_components(observed, status), status)
    status = record_early_verdicts(observed, status)
    created = created_components(observed, status)
    status = count_time(observed, created, status)
    decision = within_charges(observed, _start(observed, status, waiting), created)
    deleted = deleted_by_hand(observed, status, created)
    return deleted or unless_it_failed(observed, status, decision)


def _start(observed: Observed, status: Status, waiting: list[ComponentState]) -> Decision:
    started = any(deployed.live for deployed in observed.deployed)
    if (limit := time_out(observed, status)) and observed.now >= limit.due:
        return fail(observed, status, limit.cause)
    if cause := reason_to_stop(observed) or observed.spec_obstacle:
        return stop(observed, status, cause)
    if not started and (cause := observed.queueing.reason_to_requeue()):
        return stop(observed, status, cause)
    if paused := observed.queueing.paused:
        return Decision(status.report(PODS_READY, False, paused, observed.now))
    copies = copy_writes(observed)
    refused = filter(None, (observed.refusal_to_create(write.ref) for write in copies))
    if refusal := next(refused, None) or _refusal(observed, waiting[0]):
        return _refused(observed, status, waiting[0], refusal)
    if copies:
        # The watch that shows them has also shown any earlier change of their originals.
        return reporting_progress(observed, Decision(status, copies))
    goes_ahead = observed.wrapper.is_protected and _unwritten_admission(observed)
    try:
        creates = _creates(observed, waiting[:1] if goes_ahead else waiting)
    except ConflictError as conflict:
        return fail(observed, status, Cause(reasons.FAILED_TO_START, str(conflict)))
    marks = [] if goes_ahead else observed.queueing.mark_started()
    return reporting_progress(observed, Decision(status, [*marks, *creates]))


def _unwritten_admission(observed: Observed) -> list[Write]:
    """Return the write that puts the admission into the spec, if the start has gone before it."""
    wrapper, queueing = observed.wrapper, observed.queueing
    is_due = wrapper.spec.suspend and not wrapper.metadata.deletion_timestamp
    if is_due and not (reason_to_stop(observed) or queueing.missing_flavor()):
        with suppress(ConflictError):
            return queueing.mark_started(queueing.granted_infos())
    return []


def _note_created(observed: Observed) -> Status:
    status = observed.status
    for state in observed.states(status):
        stored = state.stored
        if not (stored.kept and stored.verdict):
            if not (state.live and driver_of(state).has_started()):
                continue
            stored = stored.but(**state.live.ref._asdict())
        stored = stored.set(RESOURCES_DEPLOYED, True, reasons.CREATED, "", observed.now)
        status = status.with_component(state.plan.index, stored)
    return status


def _creates(observed: Observed, waiting: list[ComponentState]) -> list[Write]:
    """Create the gang, then each component in order. The writer stops at the first refusal."""
    gang, stored, writes = observed.gang, observed.status.pod_group, list[Write]()
    if gang and stored and observed.pod_group is None:
        writes += map(Create, gang.objects(observed.wrapper, stored.min_member))
    return writes + [driver_of(state).start(observed) for state in waiting]


def _refusal(observed: Observed, state: ComponentState) -> Refusal | None:
    """Return what keeps this component, the next in order, from being created."""
    if cause := observed.queueing.missing_flavor():
        return Refusal(cause.message, retryable=True)
    if observed.gang and observed.pod_group is None:
        if objection := observed.lookups.gang_objection:
            return Refusal(f"cannot create {observed.gang.ref}: {objection}", retryable=False)
        if refusal := observed.refusal_to_create(observed.gang.ref):
            return refusal
    return driver_of(state).start_refusal(observed)


def _refused(
    observed: Observed, status: Status, state: ComponentState, refusal: Refusal
) -> Decision:
    now, cause = observed.now, Cause(reasons.CREATE_FAILED, refusal.message)
    stored = state.stored.set(
        RESOURCES_DEPLOYED, False, reasons.CREATION_ERRORED, cause.message, now
    )
    status = status.with_component(state.plan.index, stored)
    if not refusal.retryable:
        return fail(observed, status, cause)
    if now >= deadline(stored.since(RESOURCES_DEPLOYED) or now, observed.policy.admission_grace):
        if foreign.is_about_a_full_resource_quota(refusal.message):
            return back_off(observed, status, cause._replace(reason=reasons.RESOURCE_QUOTA_FULL))
        if refusal.outage:
            return back_off(observed, status, cause)
        return retry(observed, status, cause)
    status = status.report(PODS_READY, False, cause, now)
    return reporting_progress(observed, Decision(status, wake_at=now + CREATE_AGAIN_AFTER))


def resetting(observed: Observed) -> Decision:
    status, now = observed.status, observed.now
    if cause := reason_to_stop(observed):
        return stop(observed, status, cause)
    retry_at = deadline(status.since(UNHEALTHY) or now, observed.policy.retry_pause)
    if status.holds(RESOURCES_DEPLOYED):
        removal = remove(observed, status, keep_progress=True)
        if not removal.done:
            return removal.decision
        message = f"the next attempt starts at {format_time(max(retry_at, now))}"
        status = removal.decision.status.set(
            RESOURCES_DEPLOYED, False, Phase.RESETTING, message, now
        )
        return Decision(status, confirm=True)
    if gives_way(observed, retry_at):
        why = Cause(reasons.RETRY_PAUSE, "it gives its quota back for its retry pause")
        return Decision(as_suspended(status, why, now), confirm=True)
    if now < retry_at:
        return Decision(status, wake_at=retry_at)
    if paused := observed.queueing.paused:
        return Decision(status.report(PODS_READY, False, paused, observed.now))
    if due := observed.queueing.replacement_due():
        return Decision(status, wake_at=due)
    if cause := observed.spec_obstacle or observed.queueing.reason_to_requeue():
        return stop(observed, status, cause)
    if replacing := replace_kept_members(observed, status):
        return replacing
    # Read live: if a reclaim's response was lost, we could otherwise retry on quota we gave back.
    return Decision(start_attempt(observed, status), confirm=True)
