"""Copies Warning Events into the current attempt, since Events expire and their objects go."""

from collections.abc import Iterator, Sequence

from kueue_appwrapper.api.foreign import is_failure
from kueue_appwrapper.api.status import AttemptWarning, Status
from kueue_appwrapper.k8s.events import WarningEvent
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.lifecycle.health.readiness import PodCensus
from kueue_appwrapper.lifecycle.model import ComponentState, Observed
from kueue_appwrapper.lifecycle.transitions import with_attempt
from kueue_appwrapper.podgroup import GANG_KINDS

KEPT_WARNINGS = 5


def record_warnings(observed: Observed, states: Sequence[ComponentState], status: Status) -> Status:
    """Store one warning for each kind and reason, so that pods with one problem share it."""
    attempt = status.attempts[-1]
    began = parse_time(attempt.started_at) or 0.0
    known = {(w.kind, w.reason): w.but(blocking=None) for w in attempt.warning_events or ()}

    def relevance(found: tuple[WarningEvent, bool]) -> tuple[bool, bool, float, str]:
        event, blocking = found
        old = known.get((event.subject.kind, event.reason))
        return blocking, bool(old and old.name == event.subject.name), event.time, event.message

    kept = dict(known)
    for event, blocking in sorted(_events(observed, states), key=relevance):
        if event.time >= began:
            kept[event.subject.kind, event.reason] = AttemptWarning(
                kind=event.subject.kind,
                name=event.subject.name,
                reason=event.reason,
                message=event.message,
                blocking=blocking or None,
            )
    # A failure goes before advice, because the first one is quoted.
    ordered = sorted(kept.values(), key=lambda w: (not w.blocking, not is_failure(w.reason)))
    return with_attempt(status, warning_events=ordered[:KEPT_WARNINGS] or None)


def _events(
    observed: Observed, states: Sequence[ComponentState]
) -> Iterator[tuple[WarningEvent, bool]]:
    """Yield each Warning Event, and whether it explains why pods are not running now."""
    if not (observed.pod_group_warnings or any(state.warnings for state in states)):
        return
    lagging = {c.state.plan.index: c for c in PodCensus.of_each(observed, states) if not c.ready}
    unbound = any(pod.active and not pod.node for c in lagging.values() for pod in c.state.pods)
    yield from ((event, unbound) for event in observed.pod_group_warnings)
    for state in states:
        census, pods = lagging.get(state.plan.index), {pod.uid: pod for pod in state.pods}
        for event in state.warnings:
            if event.subject.kind == "Pod":
                yield event, bool(census) and _holds_back(event, pods.get(event.subject.uid))
            elif not state.plan.pod_sets:
                # A component with no pods, such as a volume claim, can keep pods from being bound.
                yield event, unbound
            elif event.subject.kind in GANG_KINDS:
                yield event, bool(census) and (unbound or bool(state.unaccepted_group))
            else:
                yield event, census is not None and census.short


def _holds_back(event: WarningEvent, pod: Pod | None) -> bool:
    if pod is None or not pod.active or pod.running:
        return False
    scheduled_since = bool(pod.node) and event.reason == "FailedScheduling"
    return event.time >= pod.progressed_at and not scheduled_since
