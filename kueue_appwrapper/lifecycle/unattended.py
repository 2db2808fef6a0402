"""Gives an AppWrapper's quota back after the operator is gone. Nothing is started or retried."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import ENDED_PHASES, Phase
from kueue_appwrapper.k8s.manifest import Manifest, dig, ref_of
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.k8s.writes import Delete, Write
from kueue_appwrapper.kinds import says_it_runs
from kueue_appwrapper.lifecycle.objects.gates import POD_SET_LABEL, admissible, ungate
from kueue_appwrapper.plan.model import Plan, PlannedComponent
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.view import Workload

_ENDED = Cause("Uninstalled", "its pods have ended, and no operator is installed")
# Seconds that a kind which reports nothing gets to start its next stage.
_BETWEEN_STAGES = 30.0


class Step(NamedTuple):
    writes: Sequence[Write] = ()
    outcome: str = ""
    """What the writes achieve, if they are the last. It reads before the AppWrapper's name."""
    pending: bool = False
    runs: bool = False
    """It is pending because its work goes on, which may take days."""


def wind_down(
    wrapper: AppWrapper,
    plan: Plan,
    workload: Workload | None,
    lives: Mapping[int, Manifest],
    pods: Sequence[Pod],
    now: float,
) -> Step:
    """Return the next step. `lives` has the components that exist, and `workload` is a live one."""

    def pods_of(component: PlannedComponent) -> list[Pod]:
        label = wrapper.component_label(component.index)
        return [pod for pod in pods if pod.labels.get(keys.COMPONENT_LABEL, label) == label]

    is_growth = workload and keys.REPLACES in workload.annotations and not workload.reserved
    if workload and is_growth and wrapper.status.phase == Phase.RUNNING:
        return Step([writes.park(workload, True)], pending=True)
    existing = [
        (component, live)
        for component in plan.components
        if (live := lives.get(component.index)) and not dig(live, "metadata", "deletionTimestamp")
    ]
    working = [
        component
        for component, live in existing
        if component.decides_success and not wrapper.status.component(component.index).verdict
        if _may_go_on(component, live, pods_of(component), now)
    ]
    if workload is None:
        # It has no quota to give back, but its templates may give new pods our finalizer.
        runs = any(c.holds_pods and c.kind.traits.passes_on_finalizers for c in working)
        return Step(pending=runs, runs=runs)
    if working and wrapper.status.phase not in ENDED_PHASES:
        # One that cannot finish keeps its quota rightly, and its deletion frees that.
        runs = any(c.can_finish for c in working)
        return Step(_ungating(workload, pods, now), pending=runs, runs=runs)
    removals = [
        Delete(ref_of(live))
        for component, live in existing
        if component.pod_sets and (component.helper or any(p.active for p in pods_of(component)))
    ]
    if removals or not all(pod.finished for pod in pods):
        return Step([*removals, *(Delete(pod.ref) for pod in pods if pod.active)], pending=True)
    if wrapper.status.phase in (Phase.RUNNING, *ENDED_PHASES):
        return Step([writes.finish(workload, _ENDED, now)], "the quota of")
    return Step([writes.park(workload, True)], "the place in the queue of")


def _ungating(workload: Workload, pods: Sequence[Pod], now: float) -> list[Write]:
    """Let an elastic component go on with the quota that it has."""
    return [
        ungate(pod, workload, now)
        for name, granted in (workload.granted.items() if workload.admitted else ())
        for pod in admissible([p for p in pods if p.labels.get(POD_SET_LABEL) == name], granted)
    ]


def _may_go_on(
    component: PlannedComponent, live: Manifest, pods: Sequence[Pod], now: float
) -> bool:
    traits, unfinished = component.kind.traits, not all(pod.finished for pod in pods)
    if component.verdict(live) or component.kind.is_suspended(live):
        return False
    if traits.is_pod or traits.template_path:
        return unfinished
    if component.fails_with_a_pod and not (unfinished or says_it_runs(live)):
        created_at = parse_time(dig(live, "metadata", "creationTimestamp")) or 0.0
        return now < max(created_at, *(pod.ended_at or 0.0 for pod in pods), 0.0) + _BETWEEN_STAGES
    return True
