"""Each write that we make to a Workload. Kueue writes it too, so each carries a resourceVersion."""

from collections.abc import Mapping, Sequence

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import clipped
from kueue_appwrapper.k8s.manifest import Manifest, controller_reference, text_at
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import (
    Delete,
    Patch,
    Write,
    at_version,
    drop_finalizer,
    pointer,
    put,
)
from kueue_appwrapper.workload.amend import Amendment, amending_steps, recorded_requests
from kueue_appwrapper.workload.compose import (
    FINALIZERS,
    Composition,
    Priority,
    gates_in,
    max_execution_time,
)
from kueue_appwrapper.workload.view import Workload

_Change = tuple[str, bool, str, str]
"""A condition's type, value, reason and message."""

_OUR_EVICTION = "RequeuedByAppWrapper"
_REQUEUED_AT_ONCE = ("Preempted", "NodeFailures", _OUR_EVICTION)
_NOT_READY = "Not all pods are running or have succeeded"
_ELAPSED = "accumulatedPastExecutionTimeSeconds"
_PAID = Cause("PaidByAppWrapper", "the Workload of its AppWrapper pays for these pods")
# Kueue deletes a finished Workload after the admin's retention period, and would then stop its job.
_POSTDATED_BY = 10 * 365 * 86_400


def _patch(workload: Workload, metadata: Manifest | None = None, **parts: Manifest) -> Patch:
    patch = {"metadata": {"resourceVersion": workload.version, **(metadata or {})}, **parts}
    return Patch(workload.ref, patch, "status" if "status" in parts else "")


def _conditions(workload: Workload, now: float, *changes: _Change) -> list[Manifest]:
    conditions = {c["type"]: c for c in workload.status.get("conditions", ())}
    for type_, value, reason, message in changes:
        old = conditions.get(type_, {})
        time = old["lastTransitionTime"] if old.get("status") == str(value) else format_time(now)
        conditions[type_] = {
            "type": type_,
            "status": str(value),
            "reason": reason,
            "message": clipped(message),
            "lastTransitionTime": time,
        }
    return list(conditions.values())


def drop_finalizers(workload: Workload) -> list[Write]:
    """Remove our finalizer and Kueue's."""
    return drop_finalizer(workload.ref, workload.finalizers, *FINALIZERS)


def discard(workload: Workload) -> list[Write]:
    return [*drop_finalizers(workload), *([] if workload.deleting else [Delete(workload.ref)])]


def finish(workload: Workload, cause: Cause, now: float) -> Patch:
    conditions = _conditions(workload, now, ("Finished", True, cause.reason, cause.message))
    return _patch(workload, status={"conditions": conditions})


def end_second_charge(workload: Workload, now: float) -> Patch:
    """Finish a second Workload. Kueue then leaves its job alone, whose label cannot be removed."""
    return finish(workload, _PAID, now + _POSTDATED_BY)


def second_charge_ended_at(workload: Workload) -> float:
    """Return when it really finished. Kueue may have finished it, having failed to start it."""
    ours = workload.cause("Finished").reason == _PAID.reason
    return (workload.since("Finished") or 0.0) - (_POSTDATED_BY if ours else 0)


def report_readiness(workload: Workload, ready: bool, now: float) -> Patch | None:
    """Set PodsReady if it has changed. Kueue takes an absent one for `WaitForStart`."""
    old = workload.condition("PodsReady")
    if ready == (old.get("status") == "True"):
        return None
    if ready:
        reason = "Recovered" if old.get("reason") == "WaitForRecovery" else "Started"
        change = ("PodsReady", True, reason, "All pods are running or have succeeded")
    else:
        change = ("PodsReady", False, "WaitForRecovery", _NOT_READY)
    return _patch(workload, status={"conditions": _conditions(workload, now, change)})


def report_reclaimed(workload: Workload, counts: Mapping[str, int]) -> Patch:
    entries = [
        {"name": name, "count": count + workload.withheld.get(name, 0)}
        for name, count in counts.items()
    ]
    return _patch(workload, status={"reclaimablePods": entries})


def forget_reclaimed(workload: Workload) -> Patch:
    """Clear `reclaimablePods`. The Workload must hold no quota."""
    return _patch(workload, status={"reclaimablePods": None})


def evict(workload: Workload, message: str, now: float) -> Patch:
    """Evict as Kueue does, so that its admission checks end what they began for this admission."""
    conditions = _conditions(workload, now, ("Evicted", True, _OUR_EVICTION, message))
    status: Manifest = {"conditions": conditions}
    status |= dict.fromkeys(("unhealthyNodes", "clusterName", "nominatedClusterNames"))
    if workload.checks:
        status["admissionChecks"] = [_reset(check, message, now) for check in workload.checks]
    return _patch(workload, status=status)


def was_evicted_by_us(workload: Workload) -> bool:
    return workload.evicted and workload.cause("Evicted").reason == _OUR_EVICTION


def requeue_after_our_eviction(workload: Workload, now: float) -> Patch | None:
    """Set Requeued, which Kueue's own integration does only for evictions that it knows."""
    reason, message, _ = workload.cause("Requeued")
    if reason != _OUR_EVICTION or workload.holds("Requeued") or workload.reserved:
        return None
    conditions = _conditions(workload, now, ("Requeued", True, reason, message))
    return _patch(workload, status={"conditions": conditions})


def keep_in_queue(workload: Workload, now: float) -> list[Write]:
    """Set Requeued, if it is false although Kueue's scheduler has since found no room.

    Kueue queues a Workload that claims devices without storing that. Its scheduler tries it once,
    then reads the stored condition, and never tries it again.
    """
    reason, message, _ = workload.cause("QuotaReserved")
    requeued = workload.condition("Requeued")
    no_room = reason in (reasons.PENDING, *reasons.FINER_THAN_PENDING)
    if requeued.get("status") != "False" or not no_room or message == requeued.get("message"):
        return []
    change = ("Requeued", True, "Reactivated", "The workload is back in its queue")
    return [_patch(workload, status={"conditions": _conditions(workload, now, change)})]


def _reset(check: Manifest, message: str, now: float) -> Manifest:
    if check["state"] == "Pending":
        return check
    pending = {"state": "Pending", "message": message, "lastTransitionTime": format_time(now)}
    retries = {"retryCount": check.get("retryCount", 0) + 1} if check["state"] == "Retry" else {}
    return {"name": check["name"]} | pending | retries


def release_evicted(workload: Workload, now: float, requeue: bool = True) -> Patch:
    """Give the quota back. Without `requeue`, Kueue does not admit the Workload again."""
    reason, message, _ = workload.cause("Evicted")
    changes = [
        ("QuotaReserved", False, "Pending", message),
        ("Admitted", False, "NoReservation", "The workload has no reservation"),
        ("Requeued", requeue and reason in _REQUEUED_AT_ONCE, reason, message),
    ]
    if workload.condition("PodsReady"):
        changes.append(("PodsReady", False, "WaitForStart", _NOT_READY))
    conditions = _conditions(workload, now, *changes)
    status: Manifest = {"admission": None, "reclaimablePods": None, "conditions": conditions}
    admitted_at = workload.since("Admitted")
    if workload.holds("Admitted") and admitted_at:
        status[_ELAPSED] = workload.status.get(_ELAPSED, 0) + max(int(now - admitted_at), 0)
    return _patch(workload, status=status)


def park(workload: Workload, parked: bool, notes: Mapping[str, str | None] | None = None) -> Patch:
    """Deactivate or reactivate. The annotation shows that we did it, not Kueue or an admin."""
    mark = {keys.PARKED: "true" if parked else None, **(notes or {})}
    return _patch(workload, {"annotations": mark}, spec={"active": not parked})


def remind(workload: Workload, now: float) -> Patch:
    """Change an annotation, so that Kueue's controllers look at the Workload again."""
    return annotate(workload, {keys.REMINDED_AT: format_time(now)})


def annotate(workload: Workload, notes: Mapping[str, str | None]) -> Patch:
    return _patch(workload, {"annotations": dict(notes)})


def adopt(workload: Workload, wrapper: AppWrapper) -> Patch:
    metadata = {
        "ownerReferences": [controller_reference(wrapper.ref)],
        "labels": {keys.JOB_UID_LABEL: wrapper.metadata.uid},
        "annotations": {keys.OWNER_NAME: wrapper.name},
        "finalizers": list(dict.fromkeys([*FINALIZERS, *workload.finalizers])),
    }
    return _patch(workload, metadata)


def protect(workload: Workload, wrapper: AppWrapper, wanted: bool = True) -> list[Write]:
    """Add or remove our finalizer. Kueue's own integration removes its own while pods still run.

    Ours comes first, so that it keeps its position then. The name outlasts an orphaning delete.
    """
    others = [name for name in workload.finalizers if name != keys.WRAPPER_FINALIZER]
    named = keys.OWNER_NAME in workload.annotations
    if workload.deleting or (named and wanted == (keys.WRAPPER_FINALIZER in workload.finalizers)):
        return []
    finalizers = [keys.WRAPPER_FINALIZER, *others] if wanted else others
    owner = {keys.OWNER_NAME: wrapper.name}
    return [_patch(workload, {"finalizers": finalizers, "annotations": owner})]


def amend(workload: Workload, wanted: Sequence[Amendment]) -> Patch:
    """Add what Kueue left out of its PodSets. It must have annotations, and hold no quota."""
    record = put(pointer("metadata", "annotations", keys.POD_REQUESTS), recorded_requests(wanted))
    steps = amending_steps(workload, wanted)
    return Patch(workload.ref, at_version(workload.version, *steps, record))


def move_to_queue(workload: Workload, queue: str) -> Patch:
    return _patch(workload, spec={"queueName": queue})


def follow_priority(workload: Workload, priority: Priority | None) -> Patch | None:
    """Update the priority. With quota, Kueue allows only a change between its own classes."""
    old, new = workload.spec.get("priorityClassRef"), priority.reference if priority else None
    both_kueues = text_at(old, "group") == text_at(new, "group") == keys.KUEUE_GROUP
    if old == new or (workload.reserved and not both_kueues):
        return None
    spec = {"priorityClassRef": new, "priority": priority.value if priority else 0}
    return _patch(workload, spec=spec)


def follow_gates(workload: Workload, wrapper: AppWrapper) -> Patch | None:
    """Remove the admission gates that the AppWrapper has lost. Kueue lets none be added."""
    gates, wanted = gates_in(workload.annotations), gates_in(wrapper.metadata.annotations)
    left = [gate for gate in gates if gate in wanted]
    change = {"annotations": {keys.GATED_BY: ",".join(left) or None}}
    return _patch(workload, change) if left != gates else None


def follow_wrapper(
    workload: Workload, wrapper: AppWrapper, composition: Composition
) -> Patch | None:
    """Update the queue, the time limits and the PodSets. The Workload must hold no quota."""
    wanted = {
        "queueName": wrapper.queue or workload.spec.get("queueName"),
        "maximumExecutionTimeSeconds": max_execution_time(wrapper),
    }
    spec: Manifest = {k: v for k, v in wanted.items() if workload.spec.get(k) != v}
    annotations: Manifest = dict(composition.annotations)
    if workload.annotations.get(keys.COMPOSITION) != annotations[keys.COMPOSITION]:
        spec["podSets"] = composition.pod_sets
        annotations |= dict.fromkeys(workload.annotations.keys() & {keys.POD_REQUESTS})
    timeouts = wrapper.metadata.annotations.get(keys.WAIT_FOR_PODS_READY)
    changed = spec or timeouts != workload.annotations.get(keys.WAIT_FOR_PODS_READY)
    annotations[keys.WAIT_FOR_PODS_READY] = timeouts
    return _patch(workload, {"annotations": annotations}, spec=spec) if changed else None
