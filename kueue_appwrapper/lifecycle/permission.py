"""Whether a wrapper may start, and whether it may go on."""

from kueue_appwrapper.api import annotations, keys, reasons
from kueue_appwrapper.api.appwrapper import PodSetInfo
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.k8s.manifest import text_at
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.lifecycle.model import Cause, Observed
from kueue_appwrapper.plan.model import Place
from kueue_appwrapper.workload.admitted import admitted_infos, flavor_names, is_hidden_from_kueue
from kueue_appwrapper.workload.view import Workload

_HELD = Cause(reasons.HELD, f"annotation {annotations.HOLD.key} is true")
_SUSPENDED = Cause(reasons.SUSPENDED, "spec.suspend is true")
EDITED = Cause(reasons.SPEC_CHANGED, "its components were edited")
NOT_YET_CONSIDERED = "waiting for Kueue to consider it"


def reason_to_stop(seen: Observed) -> Cause | None:
    workload, suspend = seen.workload, seen.wrapper.spec.suspend
    if seen.spec_changed:
        return EDITED
    if seen.policy.hold:
        return _HELD
    if not seen.queued:
        return _SUSPENDED if suspend else None
    if workload is None or workload.deleting:
        return Cause(reasons.WORKLOAD_DELETED, "its Workload was deleted")
    if workload.evicted:
        return _mirror(workload, "Evicted")
    if not workload.active:
        return Cause(reasons.DEACTIVATED, "its Workload was deactivated")
    if not workload.admitted:
        return Cause(reasons.NOT_ADMITTED, "its Workload is no longer admitted")
    # In external mode `suspend` only reports the admission, and we put it right.
    return _SUSPENDED if suspend and not seen.external else None


def needs_new_admission(seen: Observed) -> Cause | None:
    """The current admission cannot carry a new attempt."""
    if seen.workload and seen.workload.reclaimed:
        return Cause(reasons.REQUEUED, "it gave quota back, and a retry needs all of it again")
    if seen.workload and not seen.workload_fits:
        return Cause(reasons.REQUEUED, "its Workload does not match its pods, and is recomposed")
    if seen.workload and seen.external and _pinned_to_a_bad_node(seen, seen.workload):
        return Cause(reasons.REQUEUED, "its topology assignment includes a node that it must leave")
    return None


def _pinned_to_a_bad_node(seen: Observed, workload: Workload) -> bool:
    last = seen.status.attempts[-1] if seen.status.attempts else None
    if last is None or last.reason not in reasons.THE_CLUSTERS_FAULT:
        return False
    reserved_at = parse_time(workload.condition("QuotaReserved").get("lastTransitionTime"))
    same_admission = (reserved_at or 0.0) <= (parse_time(last.started_at) or 0.0)
    return same_admission and any(a.get("topologyAssignment") for a in workload.assignments)


def spec_obstacle(seen: Observed) -> Cause | None:
    if seen.errors:
        return Cause(reasons.INVALID_SPEC, "; ".join(map(str, seen.errors)))
    if missing := seen.plan.missing_templates:
        return Cause(reasons.POD_TEMPLATE_MISSING, f"waiting for PodTemplate {', '.join(missing)}")
    return None


def reason_to_wait(seen: Observed) -> Cause | None:
    workload = seen.workload
    if seen.kueue.mismatch:
        return Cause(reasons.MODE_MISMATCH, seen.kueue.mismatch)
    if seen.policy.hold:
        # The command line takes this reason to mean that the Workload has been dealt with.
        settled = workload is None or keys.PARKED in workload.annotations
        return _HELD if settled else Cause(reasons.SUSPENDED, _HELD.message)
    if obstacle := spec_obstacle(seen):
        return obstacle
    if not seen.queued:
        return _SUSPENDED if seen.wrapper.spec.suspend else None
    return _awaiting_admission(seen, workload) if workload else _awaiting_workload(seen)


def _awaiting_workload(seen: Observed) -> Cause:
    wrapper, prebuilt = seen.wrapper, seen.lookups.prebuilt
    if name := wrapper.prebuilt_workload:
        if prebuilt is None or prebuilt.deleting:
            return Cause(reasons.PREBUILT_UNAVAILABLE, f"prebuilt Workload {name} does not exist")
        if owner := prebuilt.controller or prebuilt.wrapper:
            return Cause(reasons.PREBUILT_UNAVAILABLE, f"Workload {name} belongs to {owner}")
    elif not wrapper.queue:
        message = f"Kueue runs nothing here without a queue: add the label {keys.QUEUE_LABEL}"
        return Cause(reasons.NO_QUEUE, message)
    elif missing := _missing_priority(seen):
        return missing
    elif refusal := next((r for ref, r in seen.refusals.items() if ref.kind == "Workload"), None):
        return Cause(reasons.WORKLOAD_REFUSED, f"its Workload was refused: {refusal.message}")
    elif seen.status.reason(QUOTA_RESERVED) == reasons.WORKLOAD_REFUSED:
        return Cause(reasons.WORKLOAD_REFUSED, seen.status.message(QUOTA_RESERVED))
    return Cause(reasons.PENDING, NOT_YET_CONSIDERED)


def _missing_priority(seen: Observed) -> Cause | None:
    if missing := seen.lookups.missing_priority:
        message = f"{missing.kind} {missing.name} does not exist"
        return Cause(reasons.PRIORITY_CLASS_MISSING, message)
    return None


def _awaiting_admission(seen: Observed, workload: Workload) -> Cause | None:
    if check := seen.lookups.multikueue_check:
        message = f"admission check {check} is MultiKueue's, which needs builtin mode"
        return Cause(reasons.MULTIKUEUE_UNSUPPORTED, f"{message}; it will not run on this cluster")
    if workload.deleting:
        return Cause(reasons.REQUEUED, "its Workload was deleted, and a new one will be queued")
    if keys.PARKED in workload.annotations:
        return Cause(reasons.PENDING, NOT_YET_CONSIDERED)
    if workload.finished or not workload.active:
        why = _mirror(workload, "Finished" if workload.finished else "Evicted").message
        fix = "`kubectl appwrapper resume` queues it again"
        return Cause(reasons.DEACTIVATED, f"{why or 'its Workload was deactivated'}; {fix}")
    if not workload.reserved:
        return _missing_priority(seen) or _pending(workload)
    if workload.evicted:
        return Cause(reasons.PENDING, _mirror(workload, "Evicted").message)
    if not workload.admitted:
        return Cause(reasons.ADMISSION_CHECK_PENDING, _open_checks(workload))
    if obstacle := needs_new_admission(seen) or missing_flavor(seen):
        return obstacle
    waits_for_kueue = not seen.external and seen.wrapper.spec.suspend
    return Cause(reasons.PENDING, NOT_YET_CONSIDERED) if waits_for_kueue else None


def missing_flavor(seen: Observed) -> Cause | None:
    for name in flavor_names(seen.workload) if seen.workload else ():
        if name not in seen.lookups.flavors:
            return Cause(reasons.FLAVOR_MISSING, f"ResourceFlavor {name} does not exist")
    return None


def _pending(workload: Workload) -> Cause:
    said = _mirror(workload, "QuotaReserved")
    return Cause(said.reason or reasons.PENDING, said.message or NOT_YET_CONSIDERED)


def _open_checks(workload: Workload) -> str:
    checks = [
        f"{check['name']} is {check['state']}" + (f" ({m})" if (m := check.get("message")) else "")
        for check in workload.checks
        if check["state"] != "Ready"
    ]
    return "quota is reserved, but " + (
        f"admission check {', '.join(checks)}" if checks else "Kueue has not admitted it yet"
    )


def _mirror(workload: Workload, type_: str) -> Cause:
    condition = workload.condition(type_)
    return Cause(text_at(condition, "reason"), text_at(condition, "message"))


def _queued_again(seen: Observed) -> set[Place]:
    config = seen.kueue.config
    by_default = seen.lookups.has_default_queue or config.manage_without_queue
    return {
        pod_set.place
        for component in seen.plan.components
        if is_hidden_from_kueue(component.ref, config)
        for pod_set in component.pod_sets
        if by_default or text_at(pod_set.template, "metadata", "labels", keys.QUEUE_LABEL)
    }


def granted_infos(seen: Observed) -> dict[Place, PodSetInfo]:
    """What to inject. The spec's word counts only with no Workload. Raises ConflictError."""
    if seen.workload:
        flavors, again = seen.lookups.flavors, _queued_again(seen)
        return admitted_infos(seen.workload, seen.plan, seen.members, flavors, again)
    return {
        pod_set.place: info
        for planned, given in zip(seen.plan.components, seen.wrapper.spec.components, strict=True)
        for pod_set, info in zip(planned.pod_sets, given.pod_set_infos or (), strict=False)
    }
