"""Stores the last lines of a pod that the end of its attempt has stopped, as its log goes with it.

The kubelet reports them only for a container that exits with an error, as most do on a signal.
"""

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import Phase, Status
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.lifecycle.model import Observed


def with_last_lines(observed: Observed, status: Status) -> Status:
    attempt = status.attempts[-1] if status.attempts else None
    if not (attempt and attempt.ended_at) or attempt.last_lines or status.phase == Phase.SUCCEEDED:
        return status
    working = (each.index for each in observed.plan.components if not each.helper)
    labels = set(map(observed.wrapper.component_label, working))
    pods = (
        pod
        for pod in (*observed.pods(), *observed.stopped_pods)
        if pod.failure and pod.failure.log and pod.labels.get(keys.COMPONENT_LABEL) in labels
        if (pod.ended_at or 0.0) >= (parse_time(attempt.started_at) or 0.0)
    )
    if (first := min(pods, key=lambda pod: pod.name, default=None)) is None:
        return status
    return status.but(attempts=[*status.attempts[:-1], attempt.but(stopped_pod=first.failure)])
