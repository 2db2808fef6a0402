"""A full ResourceQuota keeps pods from being created. That is a wait, and uses no retry."""

from collections.abc import Sequence

from kueue_appwrapper.api import foreign, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import Status
from kueue_appwrapper.lifecycle.model import ComponentState, Observed


def full_resource_quota(observed: Observed, status: Status) -> Cause | None:
    """Return the refusal, whether we met it, a controller reported it, or a dry run found it."""
    refusals = (
        *(f"cannot create {ref}: {each.message}" for ref, each in observed.refusals.items()),
        *map(str, status.attempts[-1].blocking_warnings),
        observed.lookups.pod_refusal,
    )
    refusal = next(filter(foreign.is_about_a_full_resource_quota, refusals), None)
    return Cause(reasons.RESOURCE_QUOTA_FULL, refusal) if refusal else None


def works_with_fewer_pods(observed: Observed, states: Sequence[ComponentState]) -> bool:
    """Whether it should wait in place, as a bare Job does, whose pods can take turns."""
    working = [state for state in states if state.watched and state.plan.pod_sets]
    batches = all(state.plan.kind.completions(state.plan.manifest) for state in working)
    runs = any(pod.running for state in working for pod in state.pods)
    return batches and runs and observed.gang is None
