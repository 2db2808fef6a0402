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
from kueue_appwrapper.lifecycle.model import Decision, Observed, Part
from kueue_appwrapper.lifecycle.objects.labels import restore_labels
from kueue_appwrapper.lifecycle.objects.leftovers import stop_pods
from kueue_appwrapper.lifecycle.objects.refused import finish_removals
from kueue_appwrapper.lifecycle.objects.removal import (
    Removal,
    not_retained,
    release_verdict_finalizers,
    remove,
)
from kueue_appwrapper.lifecycle.permission import reason_to_stop
from kueue_appwrapper.lifecycle.transitions import end_attempt


def finishing(seen: Observed, status: Status) -> Decision:
    """Enter Succeeded once the last pod has stopped, because Kueue then frees the quota."""
    removal = _remove_leftovers(seen, status)
    if not removal.done:
        return removal.decision
    now, parts = seen.now, seen.parts(status)
    message = "; ".join(_outcome(part) for part in parts if part.plan.decides_success)
    status = end_attempt(
        removal.decision.status, Phase.SUCCEEDED, Cause(Phase.SUCCEEDED, message), now
    )
    status = status.set(QUOTA_RESERVED, False, Phase.SUCCEEDED, message, now)
    status = status.set(RESOURCES_DEPLOYED, True, Phase.SUCCEEDED, "", now)
    status = status.clear(UNHEALTHY, Phase.SUCCEEDED, now)
    return Decision(status.but(finished_at=format_time(now), reclaimed=None), confirm=True)


def _outcome(part: Part) -> str:
    detail = part.stored.verdict.message if part.stored.verdict else ""
    return f"{part.stored.ref} has ended: {detail}" if detail else f"{part.stored.ref} succeeded"


def _remove_leftovers(seen: Observed, status: Status) -> Removal:
    """Remove the pods that still run, and the components that could create more."""
    parts = seen.parts(status)
    targets = [p.plan.index for p in parts if p.plan.pod_sets and driver_of(p).must_be_deleted()]
    removal = remove(seen, status, targets, keep_logs=True)
    deletes = stop_pods(part for part in parts if part.plan.index not in targets)
    if removal.done:
        return removal
    decision = removal.decision.also(deletes)
    begun = seen.status.holds(DELETING_RESOURCES)
    return Removal(decision.also(confirm=bool(deletes) or not begun), done=False)


def succeeded(seen: Observed) -> Decision:
    status, now = seen.status, seen.now
    ended_at = parse_time(status.finished_at) or status.since(QUOTA_RESERVED) or now
    clean_at = deadline(ended_at, seen.policy.success_ttl)
    if not status.holds(RESOURCES_DEPLOYED):
        decision = _after_clean_up(seen, status)
    elif now >= clean_at:
        decision = _clean_up(seen, Phase.SUCCEEDED)
    elif _runs_again(seen):
        decision = _remove_leftovers(seen, status).decision.also(wake_at=clean_at)
    else:
        decision = Decision(status, release_verdict_finalizers(seen), clean_at)
    return _expire(seen, decision, ended_at, seen.policy.delete_after_success)


def _runs_again(seen: Observed) -> bool:
    """Whether a component created a pod after we inferred its success. That pod has no quota."""
    ours = bool(seen.status.finished_at) and not seen.spec_changed
    unfinished = any(not pod.finished for deployed in seen.deployed for pod in deployed.pods)
    return ours and (unfinished or seen.status.holds(DELETING_RESOURCES))


def failed(seen: Observed) -> Decision:
    status, now = seen.status, seen.now
    ended_at = parse_time(status.finished_at) or status.since(UNHEALTHY) or now
    if not status.holds(RESOURCES_DEPLOYED):
        reserved = status.set(QUOTA_RESERVED, False, Phase.FAILED, status.message(UNHEALTHY), now)
        return _expire(
            seen, _after_clean_up(seen, reserved), ended_at, seen.policy.delete_after_failure
        )
    hold_until = deadline(ended_at, seen.policy.failure_hold)
    released = seen.wrapper.spec.suspend or status.holds(DELETING_RESOURCES) or reason_to_stop(seen)
    if now >= hold_until or released or _has_grown(seen):
        return _clean_up(seen, Phase.FAILED)
    message = f"the components, and their quota, are kept until {format_time(hold_until)}"
    status = status.set(DELETING_RESOURCES, False, reasons.DELETION_PAUSED, message, now)
    return Decision(status, release_verdict_finalizers(seen), hold_until)


def _has_grown(seen: Observed) -> bool:
    comparable = not (seen.fault or seen.spec_changed)
    return comparable and any(map(excess_of, seen.parts(seen.status)))


def _after_clean_up(seen: Observed, status: Status) -> Decision:
    """Remove pods that appear now, without quota. Something orphaned or unseen has made them."""
    if seen.status.holds(DELETING_RESOURCES) or any(
        deployed.children or any(not pod.finished for pod in deployed.pods)
        for deployed in seen.deployed
    ):
        return remove(seen, status, not_retained(seen), status.phase == Phase.FAILED).decision.also(
            confirm=True
        )
    return finish_removals(seen, Decision(status))


def _clean_up(seen: Observed, phase: Phase) -> Decision:
    removal = remove(seen, seen.status, not_retained(seen), keep_logs=phase == Phase.FAILED)
    if not removal.done:
        return removal.decision
    status = removal.decision.status.set(RESOURCES_DEPLOYED, False, phase, "", seen.now)
    if status.holds(QUOTA_RESERVED):
        status = status.set(QUOTA_RESERVED, False, phase, status.message(UNHEALTHY), seen.now)
    return Decision(status.but(reclaimed=None), confirm=True)


def _expire(seen: Observed, decision: Decision, ended_at: float, ttl: float | None) -> Decision:
    """Once Kueue knows of its end, delete it after its TTL."""
    unfinished = seen.workload and not seen.workload.finished
    if ttl is None or unfinished or seen.relations.is_awaited or not seen.way.submitted_here:
        return decision
    if seen.now < (due := deadline(ended_at, ttl)):
        return decision.also(wake_at=due)
    return decision.also([Delete(seen.wrapper.ref)])


def terminating(seen: Observed) -> Decision:
    """Remove everything, and then the finalizers, which keep the quota until the last pod goes."""
    metadata, status = seen.wrapper.metadata, seen.status
    started = keys.WRAPPER_FINALIZER in metadata.finalizers
    if seen.deployed:
        status = end_attempt(
            status, Phase.TERMINATING, Cause("Deleted", "it was deleted"), seen.now
        )
        removal = remove(seen, status, range(len(seen.deployed)))
        if not removal.done:
            return removal.decision.also(restore_labels(seen))
        status = removal.decision.status
        for type_ in (RESOURCES_DEPLOYED, QUOTA_RESERVED):
            status = status.clear(type_, Phase.TERMINATING, seen.now)
    writes = seen.queueing.discard_workloads()
    objects = (seen.pod_group, *(deployed.live for deployed in seen.deployed))
    if not any(_only_we_can_delete(seen, live) for live in objects):
        writes += drop_finalizer(seen.wrapper.ref, metadata.finalizers, keys.WRAPPER_FINALIZER)
    decision = Decision(status, writes, confirm=bool(seen.deployed) and bool(writes))
    # Write the status only if someone else's finalizer keeps the AppWrapper from going.
    lingers = len(metadata.finalizers) > started
    return decision if lingers and started else replace(decision, status=seen.status)


def _only_we_can_delete(seen: Observed, live: Live | None) -> bool:
    """Whether its deletion failed, and the garbage collector will not repeat it for an orphan."""
    failure = seen.failed_writes.get(live.ref) if live else None
    orphans = "orphan" in seen.wrapper.metadata.finalizers or not (live and live.controller)
    return bool(failure and failure.retryable and orphans)
