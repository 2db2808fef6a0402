"""Succeeded, Failed and Terminating."""

from dataclasses import replace

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    UNHEALTHY,
    Phase,
    Status,
)
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.k8s.writes import Delete, drop_finalizer
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.health.ceiling import excess_of
from kueue_appwrapper.lifecycle.limits import maximum_reached
from kueue_appwrapper.lifecycle.model import ComponentState, Decision, Observed
from kueue_appwrapper.lifecycle.objects.labels import restore_labels
from kueue_appwrapper.lifecycle.objects.leftovers import stop_pods
from kueue_appwrapper.lifecycle.objects.refused import finish_removals
from kueue_appwrapper.lifecycle.objects.removal import (
    Removal,
    release_verdict_finalizers,
    remove,
)
from kueue_appwrapper.lifecycle.permission import reason_to_stop
from kueue_appwrapper.lifecycle.phases.late_stage import after_a_late_stage
from kueue_appwrapper.lifecycle.transitions import end_attempt
from kueue_appwrapper.lifecycle.usage import with_usage, with_usage_ended

_TO_START_THE_NEXT = 0.25
_RAN_AGAIN = (
    "a component created a pod after the success, with no quota, and was stopped, so its work may "
    "be unfinished: give it a successCondition that holds only at its end"
)


def finishing(observed: Observed, status: Status) -> Decision:
    """Enter Succeeded once the last pod has stopped, because Kueue then frees the quota."""
    removal = _remove_leftovers(observed, status)
    if not removal.done:
        return removal.decision
    now, states = observed.now, observed.states(status)
    message = "; ".join(_outcome(state) for state in states if state.plan.decides_success)
    status = end_attempt(
        removal.decision.status, Phase.SUCCEEDED, Cause(Phase.SUCCEEDED, message), now
    )
    status = status.set(QUOTA_RESERVED, False, Phase.SUCCEEDED, message, now)
    status = status.set(RESOURCES_DEPLOYED, True, Phase.SUCCEEDED, "", now)
    status = status.clear(UNHEALTHY, Phase.SUCCEEDED, now)
    return Decision(status.but(finished_at=format_time(now), reclaimed=None), confirm=True)


def _outcome(state: ComponentState) -> str:
    detail = state.stored.verdict.message if state.stored.verdict else ""
    return f"{state.stored.ref} has ended: {detail}" if detail else f"{state.stored.ref} succeeded"


def _remove_leftovers(observed: Observed, status: Status) -> Removal:
    """Remove the pods that still run, and the components that could create more."""
    states = observed.states(status)
    targets = [p.plan.index for p in states if p.plan.pod_sets and driver_of(p).must_be_deleted()]
    removal = remove(observed, status, targets, keep_logs=True)
    deletes = stop_pods(state for state in states if state.plan.index not in targets)
    if removal.done:
        return removal
    confirm = bool(deletes) or not observed.status.holds(DELETING_RESOURCES)
    return Removal(removal.decision.also(deletes, confirm=confirm), done=False)


def succeeded(observed: Observed) -> Decision:
    if again := after_a_late_stage(observed):
        return again
    status, now = observed.status, observed.now
    ended_at = parse_time(status.finished_at) or status.since(QUOTA_RESERVED) or now
    clean_at = deadline(ended_at, observed.policy.success_ttl)
    if not status.holds(RESOURCES_DEPLOYED):
        decision = _after_clean_up(observed, status)
    elif now >= clean_at:
        decision = _clean_up(observed)
    elif _runs_again(observed):
        warned = status.but(warnings=[*dict.fromkeys([*status.warnings, _RAN_AGAIN])])
        decision = _remove_leftovers(observed, warned).decision.also(wake_at=clean_at)
    elif due := handing_over_until(observed):
        decision = Decision(status, wake_at=min(due, clean_at))
    else:
        decision = Decision(status, release_verdict_finalizers(observed), clean_at)
    return _expire(observed, decision, ended_at, observed.policy.delete_after_success)


def handing_over_until(observed: Observed) -> float | None:
    """Return until when our finalizers stay, because removing them would slow the next start."""
    due = deadline(parse_time(observed.status.finished_at) or 0.0, _TO_START_THE_NEXT)
    # A MultiKueue worker's clock may be ahead of ours.
    is_recent = observed.now < due <= deadline(observed.now, _TO_START_THE_NEXT)
    return due if is_recent and len(observed.workloads) == 1 else None


def _runs_again(observed: Observed) -> bool:
    """Whether a component created a pod after a success that stands. That pod has no quota."""
    ours = bool(observed.status.finished_at) and not observed.spec_changed
    unfinished = any(each.has_unfinished_pods for each in observed.deployed)
    return ours and (unfinished or observed.status.holds(DELETING_RESOURCES))


def failed(observed: Observed) -> Decision:
    status, now = observed.status, observed.now
    ended_at = parse_time(status.finished_at) or status.since(UNHEALTHY) or now
    if not status.holds(RESOURCES_DEPLOYED):
        reserved = status.set(QUOTA_RESERVED, False, Phase.FAILED, status.message(UNHEALTHY), now)
        decision = _after_clean_up(observed, reserved)
        return _expire(observed, decision, ended_at, observed.policy.delete_after_failure)
    hold_until = deadline(ended_at, observed.policy.failure_hold)
    if limit := maximum_reached(observed, status):
        hold_until = min(hold_until, limit.due)
    released = observed.wrapper.spec.suspend or status.holds(DELETING_RESOURCES)
    if now >= hold_until or released or reason_to_stop(observed) or _has_grown(observed):
        return _clean_up(observed)
    message = f"the components, and their quota, are kept until {format_time(hold_until)}"
    status = status.set(DELETING_RESOURCES, False, reasons.DELETION_PAUSED, message, now)
    return Decision(status, release_verdict_finalizers(observed), hold_until)


def _has_grown(observed: Observed) -> bool:
    comparable = not (observed.fault or observed.spec_changed)
    return comparable and any(excess_of(observed, s) for s in observed.states(observed.status))


def _after_clean_up(observed: Observed, status: Status) -> Decision:
    """Remove pods that appear now, without quota. Something orphaned or unseen has made them."""
    busy = any(each.children or each.has_unfinished_pods for each in observed.deployed)
    if busy or observed.status.holds(DELETING_RESOURCES):
        removal = remove(observed, status, keep_logs=status.phase == Phase.FAILED)
        return removal.decision.also(confirm=True)
    return finish_removals(observed, Decision(status))


def _clean_up(observed: Observed) -> Decision:
    phase = observed.status.phase
    removal = remove(observed, observed.status, keep_logs=phase == Phase.FAILED)
    if not removal.done:
        return removal.decision
    status = removal.decision.status.set(RESOURCES_DEPLOYED, False, phase, "", observed.now)
    if status.holds(QUOTA_RESERVED):
        status = status.set(QUOTA_RESERVED, False, phase, status.message(UNHEALTHY), observed.now)
    return Decision(status.but(reclaimed=None), confirm=True)


def _expire(observed: Observed, decision: Decision, ended_at: float, ttl: float | None) -> Decision:
    """Once Kueue knows of its end, delete it after its TTL."""
    unfinished = observed.workload and not observed.workload.finished
    is_needed = unfinished or observed.relations.is_awaited
    if ttl is None or is_needed or not observed.way.submitted_here:
        return decision
    if observed.now < (due := deadline(ended_at, ttl)):
        return decision.also(wake_at=due)
    return decision.also([Delete(observed.wrapper.ref)])


def terminating(observed: Observed) -> Decision:
    """Remove everything, and then the finalizers, which keep the quota until the last pod goes."""
    metadata, status = observed.wrapper.metadata, observed.status
    started = keys.WRAPPER_FINALIZER in metadata.finalizers
    if observed.deployed:
        status = end_attempt(
            status, Phase.TERMINATING, Cause("Deleted", "it was deleted"), observed.now
        )
        removal = remove(observed, status, range(len(observed.deployed)))
        if not removal.done:
            status = with_usage(observed, removal.decision.status)
            return replace(removal.decision, status=status).also(restore_labels(observed))
        status = removal.decision.status
        for type_ in (RESOURCES_DEPLOYED, QUOTA_RESERVED):
            status = status.clear(type_, Phase.TERMINATING, observed.now)
    writes = observed.queueing.discard_workloads()
    status = with_usage_ended(observed, status)
    if observed.relations.must_stay:
        # Its dependents take it to have ended once its status says that it holds no quota.
        status = status.clear(QUOTA_RESERVED, Phase.TERMINATING, observed.now)
        return Decision(status, writes, confirm=bool(observed.deployed))
    objects = (observed.pod_group, *(deployed.live for deployed in observed.deployed))
    if not any(_only_we_can_delete(observed, live) for live in objects):
        writes += drop_finalizer(observed.wrapper.ref, metadata.finalizers, *keys.OUR_FINALIZERS)
    decision = Decision(status, writes, confirm=bool(observed.deployed) and bool(writes))
    # Write the status only if someone else's finalizer keeps the AppWrapper from going.
    lingers = any(name not in keys.OUR_FINALIZERS for name in metadata.finalizers)
    return decision if lingers and started else replace(decision, status=observed.status)


def _only_we_can_delete(observed: Observed, live: Live | None) -> bool:
    """Whether its deletion failed, and the garbage collector will not repeat it for an orphan."""
    failure = observed.failed_writes.get(live.ref) if live else None
    orphans = "orphan" in observed.wrapper.metadata.finalizers or not (live and live.controller)
    return bool(failure and failure.retryable and orphans)
