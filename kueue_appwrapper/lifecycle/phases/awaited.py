"""Any phase: the steps that keep a dependent from missing or mistaking its dependency's end."""

from collections.abc import Callable
from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import DELETING_RESOURCES, JUDGED_PHASES, Phase
from kueue_appwrapper.k8s.writes import Patch, at_version, put
from kueue_appwrapper.lifecycle.dependencies import with_those_met
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.phases.resuming import resuming
from kueue_appwrapper.lifecycle.phases.running import running


def among_others(observed: Observed, decide: Callable[[Observed], Decision]) -> Decision:
    """Return what `decide` does, unless its dependents or its dependencies need a step first."""
    wrapper, relations = observed.wrapper, observed.relations
    metadata = wrapper.metadata
    if metadata.deletion_timestamp:
        if not (relations.has_dependents and _can_be_judged(observed)):
            return decide(observed)
        return _success(observed) or replace(decide(observed), refresh=True)
    if relations.has_dependents and not (wrapper.is_protected or observed.fault):
        step = put("/metadata/finalizers", [*metadata.finalizers, keys.VERDICT_FINALIZER])
        patch = Patch(wrapper.ref, at_version(metadata.resource_version, step))
        return Decision(observed.status, [patch])
    if relations.lags:
        return Decision(observed.status)
    decision = decide(observed)
    if relations.dependencies and not (wrapper.awaits_rerun or observed.queueing.on_a_worker):
        # Also after a failure and under a fault, or a deleted dependency could never go.
        return replace(decision, status=with_those_met(decision.status, relations.dependencies))
    return decision


def _can_be_judged(observed: Observed) -> bool:
    return observed.status.phase in JUDGED_PHASES and observed.way.runs_here and not observed.fault


def _success(observed: Observed) -> Decision | None:
    """Return the next step to Succeeded, if its work was done before we saw it being deleted."""
    decision = (running if observed.status.phase == Phase.RUNNING else resuming)(observed)
    phase = decision.status.phase
    finishing = phase == Phase.RUNNING and decision.status.holds(DELETING_RESOURCES)
    return decision if finishing or phase == Phase.SUCCEEDED else None
