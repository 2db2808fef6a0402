"""Stores the last lines of a pod that was stopped, as its log goes with it.

The kubelet reports them for a container that exits with an error, as most do on a signal. For one
that exits with 0, the operator has followed its log.
"""

from collections.abc import Iterable

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import Phase, Status
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.lifecycle.model import Observed


def with_last_lines(observed: Observed, status: Status) -> Status:
    attempt = status.last_attempt
    if not (attempt and attempt.ended_at) or attempt.last_lines or status.phase == Phase.SUCCEEDED:
        return status
    began = parse_time(attempt.started_at) or 0.0
    pods = (*observed.pods(), *observed.stopped_pods)
    reported = (p for p in pods if p.failure and p.failure.log and (p.ended_at or 0.0) >= began)
    first = _first_at_work(observed, reported)
    if (lines := first.failure if first else _followed(observed)) is None:
        return status
    return status.but(attempts=[*status.attempts[:-1], attempt.but(stopped_pod=lines)])


def pod_to_follow(observed: Observed) -> Pod | None:
    """Return a pod that has been told to stop, and that has not failed yet."""
    pods = (p for p in observed.pods() if p.stopped and p.started_at and p.phase != "Failed")
    return _first_at_work(observed, pods)


def _followed(observed: Observed) -> PodFailure | None:
    """Wait for the pod's end, because the kubelet's own report would have its exit code."""
    lines = observed.followed_log
    running = (pod.name for pod in observed.pods() if not pod.finished)
    return lines if lines and lines.name not in running else None


def _first_at_work(observed: Observed, pods: Iterable[Pod]) -> Pod | None:
    if not (pods := list(pods)):
        return None
    working = (each.index for each in observed.plan.components if not each.helper)
    labels = set(map(observed.wrapper.component_label, working))
    at_work = (pod for pod in pods if pod.labels.get(keys.COMPONENT_LABEL) in labels)
    return min(at_work, key=lambda pod: pod.name, default=None)
