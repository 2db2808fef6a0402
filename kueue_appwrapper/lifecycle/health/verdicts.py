"""Records each component's verdict in the status, before the component or its pods are deleted."""

from kueue_appwrapper.api.status import ComponentStatus, Status, Verdict
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.model import Observed, Part
from kueue_appwrapper.lifecycle.objects.indexed_pods import record_indexed_pods


def record_verdicts(seen: Observed, status: Status) -> tuple[Status, bool]:
    """The new status, and whether a new verdict needs a live read, as it relies on an absence."""
    unproven = False
    for part in seen.parts(status):
        if part.stored.verdict:
            continue
        stored = _with_reported_verdict(seen, part)
        if stored.verdict is None and (inferred := _inferred(seen, part)):
            stored, unproven = stored.but(verdict=inferred), True
        status = status.with_component(part.plan.index, stored)
    return status, unproven


def _with_reported_verdict(seen: Observed, part: Part) -> ComponentStatus:
    if part.live is None:
        return part.stored
    stored = record_indexed_pods(seen, part) if part.plan.has_indexed_pods else part.stored
    verdict = stored.verdict or part.plan.verdict(part.live.manifest)
    if verdict and not verdict.time:
        verdict = verdict.but(time=format_time(seen.now))
    return stored.but(uid=part.live.ref.uid, verdict=verdict)


def _inferred(seen: Observed, part: Part) -> Verdict | None:
    now = format_time(seen.now)
    if part.plan.success_by_pod_count:
        enough = len(part.pods) >= max(part.plan.size, 1)
        if enough and all(pod.succeeded for pod in part.pods):
            return Verdict(succeeded=True, message="all its pods succeeded", time=now)
    disrupted = any(pod.disruption for pod in part.pods)
    if is_missing(part) and not seen.policy.monitor_components and not disrupted:
        return Verdict(succeeded=True, message="it was deleted by hand", time=now)
    return None


def is_missing(part: Part) -> bool:
    return part.live is None or part.live.deleting
