"""Records each component's verdict in the status, before the component or its pods are deleted."""

from collections.abc import Iterable

from kueue_appwrapper.api.status import DELETING_RESOURCES, ComponentStatus, Status, Verdict
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.lifecycle.model import Observed, Part
from kueue_appwrapper.lifecycle.objects.indexed_pods import record_indexed_pods

_BETWEEN_STAGES = 10.0


def record_verdicts(seen: Observed, status: Status) -> tuple[Status, bool]:
    """The new status, and whether a new verdict needs a live read, as it relies on an absence."""
    unproven = False
    for part in seen.parts(status):
        if _is_inferred(part) and not status.holds(DELETING_RESOURCES):
            verdict = _reconsidered(seen, part)
            unproven |= bool(verdict) and verdict != part.stored.verdict
            status = status.with_component(part.plan.index, part.stored.but(verdict=verdict))
        if part.stored.verdict or part.unreadable:
            continue
        stored = _with_reported_verdict(seen, part)
        if stored.verdict is None and (inferred := _inferred(seen, part)):
            stored, unproven = stored.but(verdict=inferred), True
        status = status.with_component(part.plan.index, stored)
    return status, unproven


def record_early_verdicts(seen: Observed, status: Status) -> Status:
    """For an attempt that ends before its last component was created."""
    for part in seen.parts(status):
        if part.live and part.live.ref.uid == part.stored.uid and not part.stored.verdict:
            status = status.with_component(part.plan.index, _with_reported_verdict(seen, part))
    return status


def _is_inferred(part: Part) -> bool:
    """Whether it counts as succeeded only because its pods have, and could still make more."""
    succeeded = bool(part.stored.verdict and part.stored.verdict.succeeded)
    return succeeded and part.plan.success_by_pod_count and not is_missing(part)


def _reconsidered(seen: Observed, part: Part) -> Verdict | None:
    """A new pod shows that another stage has begun."""
    verdict = part.stored.verdict
    if verdict is None or any(not (pod.succeeded or pod.deleting) for pod in part.pods):
        return None
    return verdict.but(time=_quiet_since(seen, part, verdict.time))


def _quiet_since(seen: Observed, part: Part, known: str | None = None) -> str | None:
    """None while no next stage could begin. That wait is bounded, because it holds quota."""
    last_end = max((pod.ended_at or 0.0 for pod in part.pods), default=0.0)
    if seen.lookups.pods_are_blocked and seen.now < last_end + seen.policy.warmup_grace:
        return None
    return known or format_time(seen.now)


def settled_at(seen: Observed, parts: Iterable[Part]) -> float:
    """When each inferred success has lasted long enough for a next stage to have begun."""
    times = (
        parse_time(p.stored.verdict.time) for p in parts if p.stored.verdict and _is_inferred(p)
    )
    period = min(seen.policy.admission_grace, _BETWEEN_STAGES)
    return max((deadline(time or seen.now, period) for time in times), default=0.0)


def _with_reported_verdict(seen: Observed, part: Part) -> ComponentStatus:
    # Someone may delete a component just after it ends, before a reconcile has seen that.
    known = part.live or (None if part.plan.has_indexed_pods else part.last_state)
    if known is None:
        return part.stored
    stored = record_indexed_pods(seen, part) if part.plan.has_indexed_pods else part.stored
    verdict = stored.verdict or part.plan.verdict(known.manifest)
    if verdict and not verdict.time:
        verdict = verdict.but(time=format_time(seen.now))
    return stored.but(uid=known.ref.uid, verdict=verdict)


def _inferred(seen: Observed, part: Part) -> Verdict | None:
    if part.plan.success_by_pod_count:
        enough = len(part.pods) >= max(part.plan.size, 1)
        if enough and all(pod.succeeded for pod in part.pods):
            since = _quiet_since(seen, part)
            return Verdict(succeeded=True, message="all its pods succeeded", time=since)
    disrupted = any(pod.disruption for pod in part.pods)
    if is_missing(part) and not seen.policy.monitor_components and not disrupted:
        return Verdict(succeeded=True, message="it was deleted by hand", time=format_time(seen.now))
    return None


def is_missing(part: Part) -> bool:
    return not part.unreadable and (part.live is None or part.live.deleting)
