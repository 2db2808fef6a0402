"""Why a wrapper that has quota is not, or not yet, doing its work."""

import re

from kueue_appwrapper.api.status import PODS_READY, UNHEALTHY, PodFailure
from kueue_appwrapper.diagnosis.explain.model import Diagnosis, Sight
from kueue_appwrapper.diagnosis.wording import counted
from kueue_appwrapper.lifecycle import reasons

_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_UNBOUND_GANG = re.compile(r"gang \S+ has [0-9]+ of [0-9]+ pods bound")
_RESTARTS = "If this lasts, the attempt ends and is retried."


def running(sight: Sight) -> Diagnosis:
    status = sight.status
    if status.holds(UNHEALTHY):
        cause = "A pod has failed, and the attempt ends when the failure grace period does."
        failure = sight.last_attempt.failed_pod if sight.last_attempt else None
        detail = status.message(UNHEALTHY)
        return Diagnosis("PodFailed", cause, detail, *reading_logs(sight, failure))
    if status.reason(PODS_READY) == reasons.CREATE_FAILED:
        cause = "A component cannot be created."
        return Diagnosis(reasons.CREATE_FAILED, cause, status.message(PODS_READY), _RESTARTS)
    if not status.holds(PODS_READY):
        return _starting(sight)
    if crashing := next((pod for pod in sight.pods if pod.restarted and not pod.ready), None):
        cause = f"A container of pod {crashing.name} keeps failing and restarting."
        hints = reading_logs(sight, crashing.failure, "--previous")
        return Diagnosis("CrashLoop", cause, str(crashing.failure or ""), *hints)
    if status.pods and not status.pods.expected:
        return Diagnosis("Running", "It needs no pod now, and waits for its components' verdicts.")
    pods = f"with {counted(status.pods.running, 'pod')}" if status.pods else "now"
    if sight.wrapper.queue or sight.wrapper.prebuilt_workload or sight.workload:
        return Diagnosis("Running", f"It is running {pods}.")
    return Diagnosis("RunningWithoutQueue", f"It is running {pods}, outside any queue and quota.")


def reading_logs(
    sight: Sight, failure: PodFailure | None, *flags: str
) -> tuple[str, tuple[str, ...]]:
    if failure is None or not any(pod.name == failure.name for pod in sight.pods):
        return "", ()
    container = ("-c", failure.container) if failure.container else ()
    return "To read its log:", (sight.kubectl("logs", failure.name, *container, *flags),)


def _starting(sight: Sight) -> Diagnosis:
    """Where pods are hidden, the condition's message still names the first one's obstacle."""
    message = sight.status.message(PODS_READY)
    obstacles = sorted((p.obstacle for p in sight.pods if p.active and p.obstacle), key=str)

    def blocked_by(*wanted: str) -> tuple[str, tuple[str, ...]] | None:
        if found := next((o for o in obstacles if o.reason in wanted), None):
            return str(found), (sight.kubectl("describe", "pod", found.name),)
        return (message, ()) if any(f": {reason}" in message for reason in wanted) else None

    if found := blocked_by(*_PULL_REASONS):
        advice = "Check the image's name and tag, and the pod's imagePullSecrets."
        return Diagnosis(
            "ImagePullFailed", "An image cannot be pulled.", found[0], advice, found[1]
        )
    if found := blocked_by("CreateContainerConfigError"):
        cause, advice = "A container cannot be set up.", "Create what the message says is missing."
        return Diagnosis("ContainerConfigError", cause, found[0], advice, found[1])
    if found := blocked_by("SchedulingGated"):
        advice = "The controller that set the gate must lift it."
        return Diagnosis("PodGated", "A scheduling gate holds a pod.", found[0], advice, found[1])
    found = blocked_by("Unschedulable")
    if _UNBOUND_GANG.search(message) and (gang := sight.status.pod_group):
        cause = f"Its gang is not placed: {counted(gang.min_member, 'pod')} must fit at once."
        advice = f"The nodes lack room for all of them, or the {gang.scheduler} scheduler is down."
        return Diagnosis("GangUnschedulable", cause, message, advice, found[1] if found else ())
    if found:
        advice = "Quota is not room on a node: compare its requests and selectors with the nodes."
        return Diagnosis("PodUnschedulable", "A pod fits no node.", found[0], advice, found[1])
    if sight.status.pods_missing_since and sight.complaints:
        cause = "A component cannot make its pods."
        return Diagnosis("PodsRefused", cause, sight.complaints[0], _RESTARTS)
    return Diagnosis("Starting", "It is admitted, and its pods are starting.", message)
