"""Claimed devices of a running attempt: templates that were replaced, and unhealthy devices."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import JUDGED_PHASES
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.paths import value_at
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.model import ComponentState, Observed, PendingFailure
from kueue_appwrapper.lifecycle.objects.claim_copies import runs_on_copies


def reason_to_charge_anew(observed: Observed) -> Cause | None:
    """Why the attempt must go back to its queue. It runs on if it has its copies, or all pods."""
    claims, workload = observed.claims, observed.workload
    if not (claims.templates and observed.deployed and observed.status.phase in JUDGED_PHASES):
        return None
    if claims.obstacle and claims.obstacle.reason == reasons.INVALID_SPEC:
        return claims.obstacle
    for pod_set in observed.plan.pod_sets():
        pods = observed.deployed[pod_set.place[0]].pods
        # A pod that waits for quota holds none, so its claims may wait too.
        unbound = (pod.active and not pod.node for pod in pods if keys.ELASTIC not in pod.gates)
        if claims.missing(pod_set) and any(unbound) and not runs_on_copies(observed, pod_set):
            return claims.obstacle
    found = claims.shortfalls(workload, observed.queueing.pod_set_names) if workload else ()
    for pod_set, replaced_at, message in found:
        exposed = not runs_on_copies(observed, pod_set)
        if exposed and _gets_new_pods(observed, pod_set.place[0], replaced_at):
            return Cause(reasons.SPEC_CHANGED, message)
    return None


def _gets_new_pods(observed: Observed, index: int, since: float) -> bool:
    component, pods = observed.plan.components[index], observed.deployed[index].pods
    earlier = sum(pod.created_at < since and (pod.active or pod.succeeded) for pod in pods)
    needed = max(component.size, component.kind.completions(component.manifest))
    surging = any(pod.created_at >= since and pod.active for pod in pods)
    return not observed.status.component(index).verdict and (earlier < needed or surging)


def added_claim(observed: Observed, state: ComponentState, live: Manifest) -> str:
    """Return a claim or a template that the live component's pods have, and the spec's have not."""
    originals = {copy: name for name, copy in observed.claim_copies.items()}

    def sources(manifest: Manifest, path: str) -> Counter[str]:
        names = (
            text_at(claim, "resourceClaimTemplateName") or text_at(claim, "resourceClaimName")
            for claim in maps_at(map_at(value_at(manifest, path), "spec"), "resourceClaims")
        )
        return Counter(originals.get(name, name) for name in names)

    for pod_set in driver_of(state).live_pod_sets() if observed.claims.mapped else ():
        with suppress(ValueError):
            if added := sources(live, pod_set.path) - sources(state.plan.manifest, pod_set.path):
                return min(added)
    return ""


def unhealthy_devices(states: Sequence[ComponentState]) -> Iterator[PendingFailure]:
    for state in (state for state in states if not state.plan.helper):
        for pod in (pod for pod in (*state.pods, *state.departed) if pod.unhealthy_device):
            reason = reasons.DEVICE_UNHEALTHY
            message = f"device {pod.unhealthy_device} of pod {pod.name} on node {pod.node}"
            failure = PodFailure(name=pod.name, node=pod.node or None, reason=reason)
            yield PendingFailure(0.0, Cause(reason, f"{message} is unhealthy"), failure)
