"""Suspending and Suspended: giving up an admission, and waiting for the next one."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.annotations import RERUN
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import (
    QUOTA_RESERVED,
    Phase,
    Status,
)
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.numbers import lowest
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Delete
from kueue_appwrapper.lifecycle.dependencies import with_those_met
from kueue_appwrapper.lifecycle.health.notices import spec_warnings
from kueue_appwrapper.lifecycle.limits import expires_at
from kueue_appwrapper.lifecycle.model import CREATE_AGAIN_AFTER, Decision, Observed
from kueue_appwrapper.lifecycle.objects.gang import replace_kept_members
from kueue_appwrapper.lifecycle.objects.refused import finish_removals
from kueue_appwrapper.lifecycle.objects.removal import can_make_pods, remove
from kueue_appwrapper.lifecycle.pacing import AT_ONCE, BRIEF, reporting_a_wait
from kueue_appwrapper.lifecycle.permission import reason_to_wait
from kueue_appwrapper.lifecycle.phases.concluded import ended_before_the_stop
from kueue_appwrapper.lifecycle.phases.late_stage import discard_finished_workloads
from kueue_appwrapper.lifecycle.transitions import (
    as_suspended,
    fail,
    planned_components,
    start_attempt,
    stop,
)
from kueue_appwrapper.lifecycle.uploads import ABANDONED, upload_due
from kueue_appwrapper.plan.inject import ConflictError
from kueue_appwrapper.validation.limits import SIZE_FIELD

_AFTER_LASTING_REFUSAL = 30.0


def suspending(observed: Observed) -> Decision:
    if ending := ended_before_the_stop(observed):
        return ending
    # Kueue gives the quota to another Workload as soon as we release it, so pods must go first.
    removal = remove(observed, observed.status, keep_progress=True)
    if not removal.done:
        return removal.decision.also(observed.queueing.mark_suspended())
    if discarding := discard_finished_workloads(observed):
        return Decision(observed.status, discarding, confirm=True)
    why = reason_to_wait(observed) or Cause(reasons.SUSPENDED, "")
    return Decision(as_suspended(removal.decision.status, why, observed.now), confirm=True)


def suspended(observed: Observed) -> Decision:
    if _has_leftovers(observed):
        return stop(
            observed, observed.status, Cause(reasons.NOT_ADMITTED, "it has pods but no admission")
        )
    if labelling := observed.queueing.label_with_default_queue(observed.config.default_queue_name):
        return Decision(observed.status, labelling)
    status = observed.status.but(
        phase=Phase.SUSPENDED,
        component_status=planned_components(observed),
        pod_templates=_templates_to_store(observed),
        warnings=spec_warnings(observed),
        rerun=RERUN.read(observed.wrapper.metadata.annotations),
    )
    if (recorded := with_those_met(status, observed.relations.dependencies)) != status:
        # Nothing relies on the record before the start, so Kueue may admit it in the meantime.
        only_news = status == observed.status and observed.way.runs_here
        queues_first = only_news and observed.queueing.workload_writes()
        return Decision(recorded, status_write_delay=BRIEF if queues_first else AT_ONCE)
    if cause := observed.queueing.reason_to_fail() or observed.gate.reason_to_fail:
        return fail(observed, status, cause)
    if (due := upload_due(observed)) and observed.now >= due:
        return fail(observed, status, ABANDONED)
    if why := reason_to_wait(observed):
        return _wait(observed, status, why).also(wake_at=due)
    if replacing := replace_kept_members(observed, observed.status):
        return replacing
    try:
        marks = observed.queueing.mark_started(observed.queueing.granted_infos())
    except ConflictError as conflict:
        return fail(observed, status, Cause(reasons.FAILED_TO_START, str(conflict)))
    if observed.wrapper.is_protected and observed.wrapper.spec.suspend:
        marks = []  # Only the finalizer must come before a component. Resuming writes the rest.
    decision = Decision(observed.status if marks else start_attempt(observed, status), marks)
    # Starting without an admission needs a live read, because the cache may be stale.
    return decision.also(confirm=not observed.queueing.needs_admission)


def _templates_to_store(observed: Observed) -> dict[str, Manifest] | None:
    """Return the referenced templates, unless they are too large: none is ever read again."""
    too_large = any(finding.field == SIZE_FIELD for finding in observed.errors)
    if too_large or observed.plan.missing_templates:
        return observed.status.pod_templates
    return dict(observed.lookups.pod_templates) or None


def _has_leftovers(observed: Observed) -> bool:
    """Check for pods and components, because anyone could have written the phase Suspended."""
    return any(
        deployed.has_unfinished_pods
        or bool(deployed.children)
        or bool(component.pod_sets and can_make_pods(observed, component.index))
        for deployed, component in zip(observed.deployed, observed.plan.components, strict=False)
    )


def _wait(observed: Observed, status: Status, why: Cause) -> Decision:
    for ref, refusal in observed.refusals.items():
        if ref.kind != "Workload":
            why = Cause(reasons.CREATE_FAILED, f"cannot create {ref}: {refusal.message}")
    if expiry := expires_at(observed, why):
        why = why.adding(f"it is deleted at {format_time(expiry)}")
    status = status.report(QUOTA_RESERVED, False, why, observed.now)
    # Read live before reporting a new problem, since the caches may lack a newly created object.
    news = why.reason in reasons.NEEDS_A_PERSON - {observed.status.reason(QUOTA_RESERVED)}
    pauses = [
        CREATE_AGAIN_AFTER if r.retryable else _AFTER_LASTING_REFUSAL
        for r in observed.refusals.values()
    ]
    deletion_due = observed.queueing.deletion_due() or expiry
    if deletion_due and observed.now >= deletion_due:
        return Decision(status, [Delete(observed.wrapper.ref)], confirm=True)
    wake_at = lowest(
        observed.backs_off_until, deletion_due, *(observed.now + pause for pause in pauses)
    )
    templates = (each for each in observed.template_writes if each.ref not in observed.refusals)
    writes = [*templates, *observed.queueing.mark_suspended()]
    decision = Decision(status, writes, wake_at, confirm=news)
    return reporting_a_wait(observed, finish_removals(observed, decision))
