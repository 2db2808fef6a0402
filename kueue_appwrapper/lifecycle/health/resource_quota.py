"""A full ResourceQuota keeps pods from being created. That is a wait, and uses no retry."""

from collections.abc import Sequence

from kueue_appwrapper.api import foreign, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import QUOTA_RESERVED, Status
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.lifecycle.health.readiness import PodCensus
from kueue_appwrapper.lifecycle.model import ComponentState, Observed
from kueue_appwrapper.plan.model import PlannedComponent


def full_resource_quota(observed: Observed, status: Status) -> Cause | None:
    """Return the refusal, whether we met it, a controller reported it, or a dry run found it."""
    refusals = (
        *(f"cannot create {ref}: {each.message}" for ref, each in observed.refusals.items()),
        *map(str, status.attempts[-1].blocking_warnings),
        observed.lookups.pod_refusal,
    )
    refusal = next(filter(foreign.is_about_a_full_resource_quota, refusals), None)
    return Cause(reasons.RESOURCE_QUOTA_FULL, refusal) if refusal else None


def components_to_try(observed: Observed, live: bool) -> list[PlannedComponent]:
    """Return the components for whose pods a dry run should ask whether they would be refused.

    That is before a retry for missing pods, as not every controller reports a refusal, and at the
    end of a back-off, so that no admission is taken, and no other job preempted, for nothing.
    """
    status, plan = observed.status, observed.plan
    if observed.spec_changed or not (status.attempts and observed.way.runs_here):
        return []
    if status.reason(QUOTA_RESERVED) == reasons.BACKING_OFF:
        was_full = status.attempts[-1].reason == reasons.RESOURCE_QUOTA_FULL
        unended = [each for each in plan.components if not status.component(each.index).verdict]
        return unended if was_full and not observed.backs_off_until else []
    missing_since = parse_time(status.pods_missing_since)
    evicted = observed.workload is not None and observed.workload.evicted
    grace = 0.0 if evicted else observed.policy.admission_grace
    if not (live and missing_since and observed.now >= missing_since + grace):
        return []
    return [c.state.plan for c in PodCensus.of_each(observed, observed.states(status)) if c.short]


def works_with_fewer_pods(observed: Observed, states: Sequence[ComponentState]) -> bool:
    """Whether it should wait in place, as a bare Job does, whose pods can take turns."""
    working = [state for state in states if state.watched and state.plan.pod_sets]
    batches = all(state.plan.kind.completions(state.plan.manifest) for state in working)
    runs = any(pod.running for state in working for pod in state.pods)
    return batches and runs and observed.gang is None
