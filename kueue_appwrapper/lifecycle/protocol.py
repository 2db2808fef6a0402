"""The next write to the Workload.

It follows from the wrapper's stored status. `QuotaReserved=False` there is written only after a
live read has found the pods gone, so it is our proof that the quota may be given back.
"""

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.status import (
    ENDED_PHASES,
    PODS_READY,
    QUOTA_RESERVED,
    UNHEALTHY,
    WAITING_PHASES,
    Phase,
)
from kueue_appwrapper.k8s.writes import Create, Delete, Write
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.permission import needs_new_admission, spec_obstacle
from kueue_appwrapper.reclaim.counts import Progress, reclaimable
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.compose import compose_pod_sets, compose_workload
from kueue_appwrapper.workload.view import Workload


def with_workload_writes(seen: Observed, decision: Decision) -> Decision:
    workload = seen.workload
    if seen.kueue.mismatch or not seen.queued:
        return decision
    if not seen.external:
        return decision.also(_parking(seen, workload) if workload else [])
    if workload is None:
        return decision.also(_first_workload(seen))
    spare = [w for other in seen.workloads if other is not workload for w in writes.discard(other)]
    if reclaim := _reclaim(seen, workload, decision):
        # That a finished component has no pods left is the one count that a cache can get wrong.
        whole = any(stored.verdict for stored in seen.status.component_status)
        return decision.also([*spare, reclaim], confirm=whole)
    return decision.also([*spare, *_next(seen, workload)])


def _pods_gone(seen: Observed) -> bool:
    status = seen.status
    idle = status.phase in (*WAITING_PHASES, *ENDED_PHASES) and not status.holds(QUOTA_RESERVED)
    return idle and all(pod.finished for deployed in seen.deployed for pod in deployed.pods)


def _first_workload(seen: Observed) -> list[Write]:
    wrapper, lookups = seen.wrapper, seen.lookups
    waiting = seen.status.phase in WAITING_PHASES and _pods_gone(seen)
    if not waiting or seen.policy.hold or spec_obstacle(seen):
        return []
    if wrapper.prebuilt_workload:
        prebuilt = lookups.prebuilt
        free = prebuilt and not (prebuilt.controller or prebuilt.wrapper or prebuilt.deleting)
        return [writes.adopt(prebuilt, wrapper)] if prebuilt and free else []
    # What is charged must be what is stored, because that is what will run.
    stored = lookups.pod_templates == (seen.status.pod_templates or {})
    if not (wrapper.queue and stored) or lookups.missing_priority or seen.refusals:
        return []
    labels = seen.kueue.config.labels_to_copy
    return [Create(compose_workload(wrapper, seen.plan, lookups.priority, labels))]


def _next(seen: Observed, workload: Workload) -> list[Write]:
    status, now = seen.status, seen.now
    if workload.finished:
        return writes.let_go(workload) or _parking(seen, workload)
    if not _pods_gone(seen):
        ready = status.phase == Phase.RUNNING and status.holds(PODS_READY)
        report = writes.report_readiness(workload, ready, now) if workload.admitted else None
        running = status.phase in (Phase.RUNNING, Phase.RESETTING)
        return [report] if report and running else _follow(seen, workload)
    if workload.deleting:
        return writes.let_go(workload)
    if status.phase in ENDED_PHASES:
        return [writes.finish(workload, *_verdict(seen), now)]
    if workload.reserved and workload.evicted:
        return [writes.release_evicted(workload, now)]
    if parking := _parking(seen, workload):
        return parking
    prebuilt_differs = bool(seen.wrapper.prebuilt_workload) and not seen.workload_fits
    may_release = workload.reserved and not (spec_obstacle(seen) or prebuilt_differs)
    if may_release and (cause := needs_new_admission(seen)):
        return [writes.release_to_requeue(workload, cause.message, now)]
    return _follow(seen, workload)


def _verdict(seen: Observed) -> tuple[str, str]:
    status = seen.status
    if status.phase == Phase.SUCCEEDED:
        return Phase.SUCCEEDED, status.message(QUOTA_RESERVED)
    reason = status.reason(UNHEALTHY)
    kueues_own = reason in (reasons.FAILED_TO_START, reasons.OUT_OF_SYNC)
    return reason if kueues_own else Phase.FAILED, status.message(UNHEALTHY)


def _parking(seen: Observed, workload: Workload) -> list[Write]:
    """A wrapper that cannot run leaves the queue, lest it be given quota that it would waste."""
    if seen.status.phase not in WAITING_PHASES or not _pods_gone(seen) or workload.deleting:
        return []
    parked, wanted = keys.PARKED in workload.annotations, seen.policy.hold or bool(seen.errors)
    if workload.finished or (not workload.active and not parked):
        # Kueue may never run this one again, so a hold makes way for a new one.
        replaceable = seen.policy.hold and not seen.wrapper.prebuilt_workload
        if replaceable:
            return [Delete(workload.ref)]
        return [writes.park(workload, True)] if seen.policy.hold and not parked else []
    return (
        [] if (parked, workload.active) == (wanted, not wanted) else [writes.park(workload, wanted)]
    )


def _follow(seen: Observed, workload: Workload) -> list[Write]:
    """Changes to the wrapper's labels, and a new composition, as far as Kueue allows them now."""
    if seen.wrapper.prebuilt_workload or workload.deleting or spec_obstacle(seen):
        return []
    lookups = seen.lookups
    change = (
        None if lookups.missing_priority else writes.follow_priority(workload, lookups.priority)
    )
    if change is None and not workload.reserved:
        composition = compose_pod_sets(seen.wrapper, seen.plan)
        change = writes.follow_wrapper(workload, seen.wrapper, composition)
    return [change] if change else []


def _reclaim(seen: Observed, workload: Workload, decision: Decision) -> Write | None:
    phases = {seen.status.phase, decision.status.phase}
    if phases != {Phase.RUNNING} or not workload.admitted:
        return None
    # With trouble in snapshot, a retry in place is worth more than the quota.
    if decision.status.holds(UNHEALTHY) or any(not pod.finished for pod in seen.strays):
        return None
    progress = (
        Progress(
            p.plan,
            p.stored,
            p.live.manifest if p.live else None,
            sum(not x.finished for x in p.pods) + len(p.children),
        )
        for p in seen.parts(seen.status)
    )
    counts = reclaimable(progress, workload, seen.members, seen.policy.reclaim)
    return None if counts == workload.reclaimed else writes.report_reclaimed(workload, counts)
