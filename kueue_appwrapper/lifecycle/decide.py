"""The entry point of the lifecycle: decides what to do next for an AppWrapper."""

from collections.abc import Callable
from dataclasses import replace

from kueue_appwrapper.api.status import ENDED_PHASES, UNHEALTHY, Phase, Status
from kueue_appwrapper.k8s.writes import Write
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.elastic import with_resizing
from kueue_appwrapper.lifecycle.held_pods import with_held_pods
from kueue_appwrapper.lifecycle.holdings import gpu_resources
from kueue_appwrapper.lifecycle.last_lines import with_last_lines
from kueue_appwrapper.lifecycle.limits import recording_limits, under_limits
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.objects.claim_copies import with_claim_copies
from kueue_appwrapper.lifecycle.objects.labels import restore_labels
from kueue_appwrapper.lifecycle.phases.awaited import among_others
from kueue_appwrapper.lifecycle.phases.dispatched import on_a_worker, on_the_manager
from kueue_appwrapper.lifecycle.phases.ended import (
    failed,
    handing_over_until,
    succeeded,
    terminating,
)
from kueue_appwrapper.lifecycle.phases.faulty import despite_a_fault
from kueue_appwrapper.lifecycle.phases.rerun import rerun
from kueue_appwrapper.lifecycle.phases.resuming import resetting, resuming
from kueue_appwrapper.lifecycle.phases.running import running
from kueue_appwrapper.lifecycle.phases.suspended import suspended, suspending
from kueue_appwrapper.lifecycle.standard import with_standard_fields
from kueue_appwrapper.lifecycle.usage import with_usage
from kueue_appwrapper.reclaim.counts import reclaimable

_PHASES: dict[str, Callable[[Observed], Decision]] = {
    "": suspended,
    Phase.SUSPENDED: suspended,
    Phase.RESUMING: resuming,
    Phase.RUNNING: running,
    Phase.RESETTING: resetting,
    Phase.SUCCEEDED: succeeded,
    Phase.FAILED: failed,
}


def decide(observed: Observed) -> Decision:
    observed = under_limits(observed)
    decision = with_claim_copies(observed, among_others(observed, _by_phase))
    return with_resizing(observed, decision) if observed.plan.is_elastic else decision


def _by_phase(observed: Observed) -> Decision:
    if observed.wrapper.metadata.deletion_timestamp:
        return with_held_pods(observed, terminating(observed))
    if observed.queueing.on_a_worker:
        return on_a_worker(observed)
    if observed.wrapper.awaits_rerun and not observed.fault:
        decision = rerun(observed)
    elif not observed.way.runs_here and observed.status.phase not in ENDED_PHASES:
        decision = on_the_manager(observed)
    else:
        # An unknown phase is treated as Suspending, because removing everything is always safe.
        phase = (
            despite_a_fault if observed.fault else _PHASES.get(observed.status.phase, suspending)
        )
        decision = _with_workload_writes(observed, phase(observed).also(restore_labels(observed)))
    decision = recording_limits(observed, with_held_pods(observed, decision))
    status = with_usage(observed, with_last_lines(observed, decision.status))
    # These alone must not delay a write, nor add to a status that may be too large to store.
    if not observed.fault and (status != observed.status or not decision.writes):
        status = with_standard_fields(observed, status)
    return replace(decision, status=status)


def _with_workload_writes(observed: Observed, decision: Decision) -> Decision:
    if reclaim := _reclaim(observed, decision.status):
        # Only the count for a finished component can be too high because of a stale cache.
        whole = any(stored.verdict for stored in observed.status.component_status)
        return decision.also(reclaim, confirm=whole)
    writes = observed.queueing.workload_writes()
    if observed.status.phase == Phase.SUCCEEDED:
        if (due := handing_over_until(observed)) and observed.workloads[0].finished:
            return decision.also(wake_at=due)
        # The next job waits for this quota, and nothing waits for our finalizers.
        return replace(decision, writes=[*writes, *decision.writes])
    return decision.also(writes)


def _reclaim(observed: Observed, status: Status) -> list[Write]:
    queueing, workload = observed.queueing, observed.workload
    keeps_running = observed.status.phase == status.phase == Phase.RUNNING
    if not (keeps_running and workload and workload.admitted):
        return []
    if observed.fault or any(deployed.unreadable for deployed in observed.deployed):
        return []
    # Keep all quota while a retry is likely or a stray pod runs: a retry then needs no requeueing.
    if status.holds(UNHEALTHY) or any(not pod.finished for pod in observed.strays):
        return []
    drivers = map(driver_of, observed.states(observed.status))
    allocations = {place: a for driver in drivers for place, a in driver.allocations().items()}
    settings = observed.policy.reclaim, gpu_resources(observed)
    counts = reclaimable(allocations, workload, queueing.pod_set_names, *settings)
    return queueing.reclaim(counts)
