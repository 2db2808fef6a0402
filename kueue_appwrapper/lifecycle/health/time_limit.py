"""The `timeLimit` annotation. It counts while pods run, and not while they wait for a node."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import PODS_READY, Status
from kueue_appwrapper.k8s.times import deadline, format_duration, format_time
from kueue_appwrapper.lifecycle.model import Observed, PendingFailure
from kueue_appwrapper.lifecycle.transitions import seconds_run, with_attempt


def start_the_clock(observed: Observed, status: Status) -> Status:
    if (status.seconds_run or 0) < 0:
        status = status.but(seconds_run=None)  # No attempt has given it time back.
    if not observed.policy.time_limit or status.attempts[-1].running_at:
        return status
    if not any(pod.running for pod in observed.pods()):
        return status
    since = status.since(PODS_READY) if status.holds(PODS_READY) else None
    return with_attempt(status, running_at=format_time(since or observed.now))


def time_out(observed: Observed, status: Status) -> PendingFailure | None:
    limit = observed.policy.time_limit
    if not (limit and status.attempts[-1].running_at):
        return None
    cause = Cause(reasons.TIME_LIMIT, f"it has run for its time limit of {format_duration(limit)}")
    return PendingFailure(deadline(observed.now - seconds_run(status, observed.now), limit), cause)
