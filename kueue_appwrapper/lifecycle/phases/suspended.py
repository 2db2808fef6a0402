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
from kueue_appwrapper.k8s.writes import Create, Delete, Write
from kueue_appwrapper.lifecycle.health.notices import spec_warnings
from kueue_appwrapper.lifecycle.model import CREATE_AGAIN_AFTER, Decision, Observed, earliest
from kueue_appwrapper.lifecycle.objects.refused import finish_removals
from kueue_appwrapper.lifecycle.objects.removal import can_make_pods, not_retained, remove
from kueue_appwrapper.lifecycle.pacing import reporting_a_wait
from kueue_appwrapper.lifecycle.permission import reason_to_wait
from kueue_appwrapper.lifecycle.transitions import (
    as_suspended,
    fail,
    planned_components,
    start_attempt,
    stop,
)
from kueue_appwrapper.plan.inject import ConflictError
from kueue_appwrapper.plan.render import Additions, render_component
from kueue_appwrapper.validation.limits import SIZE_FIELD

_AFTER_LASTING_REFUSAL = 30.0


def suspending(seen: Observed) -> Decision:
    # Kueue gives the quota to another Workload as soon as we release it, so pods must go first.
    removal = remove(seen, seen.status, not_retained(seen), keep_progress=True)
    if not removal.done:
        return removal.decision.also(seen.queueing.mark_suspended())
    why = reason_to_wait(seen) or Cause(reasons.SUSPENDED, "")
    return Decision(as_suspended(removal.decision.status, why, seen.now), confirm=True)


def suspended(seen: Observed) -> Decision:
    if _has_leftovers(seen):
        return stop(seen, seen.status, Cause(reasons.NOT_ADMITTED, "it has pods but no admission"))
    if labelling := seen.queueing.label_with_default_queue(seen.config.default_queue_name):
        return Decision(seen.status, labelling)
    status = seen.status.but(
        phase=Phase.SUSPENDED,
        component_status=planned_components(seen),
        pod_templates=_templates_to_store(seen),
        warnings=spec_warnings(seen),
        rerun=RERUN.read(seen.wrapper.metadata.annotations),
    )
    if met := seen.gate.newly_met:
        return Decision(status.but(dependencies_met=[*status.dependencies_met, *met]))
    if cause := seen.queueing.reason_to_fail() or seen.gate.reason_to_fail:
        return fail(seen, status, cause)
    if why := reason_to_wait(seen):
        return _wait(seen, status, why)
    try:
        marks = seen.queueing.mark_started(seen.queueing.granted_infos())
    except ConflictError as conflict:
        return fail(seen, status, Cause(reasons.FAILED_TO_START, str(conflict)))
    if marks:
        return Decision(seen.status, marks, confirm=not seen.queueing.needs_admission)
    # Starting without an admission needs a live read, because the cache may be stale.
    return Decision(start_attempt(seen, status), confirm=not seen.queueing.needs_admission)


def _templates_to_store(seen: Observed) -> dict[str, Manifest] | None:
    """Return the referenced templates, unless they are too large: none is ever read again."""
    too_large = any(finding.field == SIZE_FIELD for finding in seen.errors)
    if too_large or seen.plan.missing_templates:
        return seen.status.pod_templates
    return dict(seen.lookups.pod_templates) or None


def _has_leftovers(seen: Observed) -> bool:
    """Check for pods and components, because anyone could have written the phase Suspended."""
    return any(
        any(not pod.finished for pod in deployed.pods)
        or bool(deployed.children)
        or bool(component.pod_sets and can_make_pods(seen, component.index))
        for deployed, component in zip(seen.deployed, seen.plan.components, strict=False)
    )


def _wait(seen: Observed, status: Status, why: Cause) -> Decision:
    for ref, refusal in seen.refusals.items():
        if ref.kind != "Workload":
            why = Cause(reasons.CREATE_FAILED, f"cannot create {ref}: {refusal.message}")
    status = status.report(QUOTA_RESERVED, False, why, seen.now)
    # Read live before reporting a new problem, since the caches may lack a newly created object.
    news = why.reason in reasons.NEEDS_A_PERSON and why.reason != seen.status.reason(QUOTA_RESERVED)
    pauses = [
        CREATE_AGAIN_AFTER if r.retryable else _AFTER_LASTING_REFUSAL
        for r in seen.refusals.values()
    ]
    if (deletion_due := seen.queueing.deletion_due()) and seen.now >= deletion_due:
        return Decision(status, [Delete(seen.wrapper.ref)], confirm=True)
    wake_at = earliest(seen.backs_off_until, deletion_due, *(seen.now + pause for pause in pauses))
    writes = [*_needed_for_admission(seen), *seen.queueing.mark_suspended()]
    decision = Decision(status, writes, wake_at, confirm=news)
    return reporting_a_wait(seen, finish_removals(seen, decision))


def _needed_for_admission(seen: Observed) -> list[Write]:
    components = (
        () if seen.spec_obstacle else zip(seen.plan.components, seen.deployed, strict=False)
    )
    return [
        Create(render_component(seen.wrapper, component, seen.config, Additions()))
        for component, deployed in components
        if component.kind.traits.needed_for_admission
        if not (deployed.live or component.ref in seen.refusals)
    ]
