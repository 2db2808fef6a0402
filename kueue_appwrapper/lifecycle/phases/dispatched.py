"""On a MultiKueue manager, where no component is ever created."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.annotations import CARRIED, CLUSTER
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    QUOTA_RESERVED,
    WAITING_PHASES,
    Lifetime,
    Phase,
    Status,
)
from kueue_appwrapper.k8s.writes import Patch, Write
from kueue_appwrapper.lifecycle.carried import to_carry
from kueue_appwrapper.lifecycle.limits import recording_limits, with_limits
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.phases.suspended import suspended
from kueue_appwrapper.lifecycle.transitions import as_suspended, end_attempt
from kueue_appwrapper.lifecycle.usage import with_usage


def on_a_worker(observed: Observed) -> Decision:
    """Make the Workload, and so the manager's quota, follow the status that the worker writes."""
    queueing, status, workload = observed.queueing, observed.status, observed.workload
    writes = _annotate(observed, {CLUSTER.key: queueing.worker} if queueing.worker else {})
    reclaims: list[Write] = []
    if workload and workload.admitted and status.reclaimed and status.reclaimed.pod_sets:
        own = workload.reclaimed
        given = {name: max(n, own.get(name, 0)) for name, n in status.reclaimed.pod_sets.items()}
        reclaims = queueing.reclaim(own | given)
    if (status.observed_generation or 0) > 0:
        # Kueue's own integration copies only the fields that it knows, and has left ours.
        status = status.but(observed_generation=observed.wrapper.metadata.generation)
        status = with_usage(observed, status)
    if (overdue := queueing.overdue_worker) and not status.holds(DELETING_RESOURCES):
        status = status.report(DELETING_RESOURCES, True, overdue, observed.now)
    writes += reclaims or queueing.workload_writes()
    decision = Decision(status, writes, queueing.next_deadline())
    return recording_limits(observed, decision) if queueing.kueue_reads_status else decision


def on_the_manager(observed: Observed) -> Decision:
    """Queue one that no worker has and that has not ended, keeping what a worker has recorded."""
    status = observed.status
    if status.phase not in WAITING_PHASES or status.holds(QUOTA_RESERVED):
        noting = observed.queueing.note_lost_copy()
        return Decision(status if noting else _taken_back(observed, status), noting, confirm=True)
    # This is written before the Workload is created or released, and so before the next dispatch.
    carried = to_carry(with_limits(observed, status))
    if writes := _annotate(observed, {CLUSTER.key: None, CARRIED.key: carried}):
        return Decision(status, writes, confirm=True)
    decision = suspended(observed)
    # Once there is quota, a stale cache may hide that a worker has the AppWrapper.
    reserved = bool(observed.workload and observed.workload.reserved)
    queueing = observed.queueing
    return decision.also(queueing.workload_writes(), queueing.next_deadline(), reserved)


def _taken_back(observed: Observed, status: Status) -> Status:
    cause = observed.queueing.reason_to_stop() or Cause(reasons.REQUEUED, "its worker has lost it")
    status = end_attempt(status, Phase.SUSPENDED, cause, observed.now).without(Lifetime.ATTEMPT)
    status = status.clear(DELETING_RESOURCES, Phase.SUSPENDED, observed.now)
    return as_suspended(status, Cause(reasons.RETURNED, cause.message), observed.now)


def _annotate(observed: Observed, wanted: dict[str, str | None]) -> list[Write]:
    own = observed.wrapper.metadata
    changes = {key: value for key, value in wanted.items() if own.annotations.get(key) != value}
    metadata = {"resourceVersion": own.resource_version, "annotations": changes}
    return [Patch(observed.wrapper.ref, {"metadata": metadata})] if changes else []
