"""Our finalizer on the pods that controllers make: which get it, and when each loses it.

A pod that is told to stop may exit with 0, and its controller may take that for finished work. Only
the pod shows what happened, so it is held until that has been judged, also through an outage.
"""

import math
from collections.abc import Iterator

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import JUDGED_PHASES, Phase
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.writes import Write, add_finalizer
from kueue_appwrapper.lifecycle.attribution import wrapper_uid_of
from kueue_appwrapper.lifecycle.drivers import driver_of, is_held, stored_driver
from kueue_appwrapper.lifecycle.model import ComponentState, Decision, Observed
from kueue_appwrapper.lifecycle.objects.pod_deletion import release_verdict_finalizer
from kueue_appwrapper.lifecycle.objects.queued_twice import with_pods_taken_back

_STOPPING = (Phase.SUSPENDING, Phase.RESETTING)


def with_held_pods(observed: Observed, decision: Decision) -> Decision:
    """Add the writes. What the decision has noted of these pods is stored before they go."""
    if not observed.way.runs_here:
        return decision
    return with_pods_taken_back(observed, _with_finalizers(observed, decision))


def _with_finalizers(observed: Observed, decision: Decision) -> Decision:
    judged = observed.status.phase in JUDGED_PHASES
    if not judged or observed.wrapper.metadata.deletion_timestamp:
        return decision.also(_releases(*_held(observed), *_outsiders(observed)))
    if observed.fault or observed.spec_changed:
        # Nothing is judged now, so only a pod that could pass for finished work may delay a drain.
        ended = (pod for pod in _held(observed) if pod.deleting and pod.finished)
        return decision.also(_releases(*(pod for pod in ended if not pod.cut_short)))
    for state in observed.states(observed.status):
        decision = _while_it_runs(observed, state, decision)
    # A stale cache can make an outsider of a component's pod.
    leaving = _releases(*(pod for pod in _outsiders(observed) if pod.deleting))
    return decision.also(leaving, confirm=bool(leaving))


def is_still_judged(live: Live) -> bool:
    """Whether a stop has yet to remove the component, and so still holds its stopped pods."""
    return not live.deleting or keys.VERDICT_FINALIZER in live.finalizers


def _while_it_runs(observed: Observed, state: ComponentState, decision: Decision) -> Decision:
    driver, writes, times, confirm = driver_of(state), list[Write](), [math.inf], False
    guarded = state.plan.holds_pods and state.watched and not state.missing
    for pod in _made_by_others(observed, state.plan.index):
        if not is_held(pod):
            # Not every controller passes a template's finalizers on.
            if guarded and pod.active and not observed.is_refused(pod.ref):
                writes.append(add_finalizer(pod.ref, pod.finalizers, keys.VERDICT_FINALIZER))
        elif observed.now >= (until := driver.held_until(pod)):
            writes += release_verdict_finalizer(pod)
            confirm |= pod.cut_short and state.watched
        else:
            writes += driver.forgets(pod)
            times.append(until)
    return decision.also(writes, min(times) if min(times) < math.inf else None, confirm)


def _made_by_others(observed: Observed, index: int) -> list[Pod]:
    """Return a component's pods, unless we create them: their drivers let those go."""
    deployed = observed.deployed[index]
    ours = {each.ref.uid for each in stored_driver(observed, index).held_for_verdict(deployed)}
    return [pod for pod in deployed.pods if pod.uid not in ours]


def _held(observed: Observed) -> Iterator[Pod]:
    """Yield the components' pods that may be let go although they have not been judged."""
    status, deleted = observed.status, observed.wrapper.metadata.deletion_timestamp
    judged = status.phase in JUDGED_PHASES
    for index, deployed in enumerate(observed.deployed):
        if not judged and stored_driver(observed, index).lets_its_pods_go(observed, index):
            continue
        stays = deployed.live and is_still_judged(deployed.live)
        unjudged = status.phase in _STOPPING and not (status.component(index).verdict or deleted)
        for pod in _made_by_others(observed, index):
            if not (stays and unjudged and pod.stopped):
                yield pod


def _outsiders(observed: Observed) -> Iterator[Pod]:
    """Yield the pods that come from our templates, and belong to no component."""
    for pod in (*observed.strays, *observed.foreign):
        made_by_us = pod.controller and pod.controller.kind == keys.KIND
        if wrapper_uid_of(pod) == observed.wrapper.metadata.uid and not made_by_us:
            yield pod


def _releases(*pods: Pod) -> list[Write]:
    return [write for pod in pods for write in release_verdict_finalizer(pod)]
