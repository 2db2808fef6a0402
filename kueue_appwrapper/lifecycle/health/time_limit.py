"""The time limit. It counts the time in which a pod runs that is not a helper's.

The times are the pods' own, so an outage of the operator neither adds to the count nor hides any.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import Clock, Status
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import deadline, format_duration, format_time, parse_time
from kueue_appwrapper.lifecycle.limits import maximum_reached
from kueue_appwrapper.lifecycle.model import ComponentState, Observed, PendingFailure
from kueue_appwrapper.lifecycle.transitions import with_attempt


class _Span(NamedTuple):
    """When one pod ran. The end is infinite while it runs."""

    start: float
    end: float
    pod: str


def count_time(observed: Observed, states: Sequence[ComponentState], status: Status) -> Status:
    """Count the pods of each component that is not a helper, up to its verdict."""
    groups = [(state.pods, _verdict_time(state)) for state in states if not state.plan.helper]
    return _count(observed, groups, status)


def count_time_without_a_plan(observed: Observed, status: Status) -> Status:
    return _count(observed, [(list(observed.pods()), math.inf)], status)


def _count(
    observed: Observed, groups: Sequence[tuple[Sequence[Pod], float]], status: Status
) -> Status:
    """Add to `secondsRun` what has run since the clock was stored, if a pod has come or gone."""
    if (status.seconds_run or 0) < 0:
        status = status.but(seconds_run=None)  # No attempt has given it time back.
    attempt, now = next(reversed(status.attempts), None), int(observed.now)
    if not attempt or attempt.ended_at or not (observed.policy.time_limit or attempt.running_at):
        return status
    clock = status.clock or Clock(since=attempt.running_at or attempt.started_at)
    since = parse_time(clock.since) or now
    spans = [span for group in groups for span in _spans(*group)]
    created = [pod.created_at for pods, _ in groups for pod in pods if pod.created_at > since]
    if clock.pod and all(span.pod != clock.pod for span in spans):
        # It is gone without a trace. It ran at most until its replacement or the verdict came.
        judged_at = max((time for _, time in groups), default=now)
        spans.append(_Span(since, min(now, judged_at, *created), ""))
    spans = sorted(span for span in spans if span.end > since)
    running = [span.pod for span in spans if span.end == math.inf]
    pod = clock.pod if clock.pod in running else next(iter(running), None)
    if pod == clock.pod and not (created if pod else spans):
        return status
    changes = (time for span in spans for time in span[:2] if time < math.inf)
    until = max(since, min(now, max((*changes, *created), default=since)))
    first = format_time(min(max(spans[0].start, since), until) if spans else since)
    return with_attempt(status, running_at=attempt.running_at or first).but(
        seconds_run=(status.seconds_run or 0) + int(_covered(spans, since, until)) or None,
        clock=Clock(since=format_time(until), pod=pod),
    )


def _spans(pods: Sequence[Pod], judged_at: float) -> Iterator[_Span]:
    """Yield when the pods ran. The time that they or their sidecars get to stop is free."""
    for pod in pods:
        start = pod.started_at or (pod.created_at if pod.phase == "Running" else None)
        stopped_at = pod.delete_at - pod.delete_grace if pod.delete_at else math.inf
        end = pod.exited_at or (pod.ended_at if pod.finished else math.inf)
        if start and end:
            yield _Span(start, min(end, stopped_at, judged_at), pod.uid)


def _verdict_time(state: ComponentState) -> float:
    return parse_time(state.stored.verdict.time if state.stored.verdict else None) or math.inf


def _covered(spans: Sequence[_Span], since: float, until: float) -> float:
    """Return how many of the seconds between the two times lie in one of the sorted spans."""
    seconds = 0.0
    for span in spans:
        start, end = max(span.start, since), min(span.end, until)
        if end > start:
            seconds, since = seconds + end - start, end
    return seconds


def time_out(observed: Observed, status: Status) -> PendingFailure | None:
    limits = (_limit_reached(observed, status), maximum_reached(observed, status))
    return min(filter(None, limits), key=lambda limit: limit.due, default=None)


def _limit_reached(observed: Observed, status: Status) -> PendingFailure | None:
    if not (limit := observed.policy.time_limit):
        return None
    cause = Cause(reasons.TIME_LIMIT, f"it has run for its time limit of {format_duration(limit)}")
    due = deadline(observed.now - status.seconds_run_by(observed.now), limit)
    is_counting = status.clock and status.clock.pod
    return PendingFailure(due, cause) if is_counting or due <= observed.now else None
