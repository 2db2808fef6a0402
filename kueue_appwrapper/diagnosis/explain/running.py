"""Diagnoses an AppWrapper that has quota: its pods are starting, running or failing."""

import re

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.status import PODS_READY, UNHEALTHY, AttemptWarning
from kueue_appwrapper.diagnosis.explain.model import Diagnosis, ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.preemption import borrowing
from kueue_appwrapper.diagnosis.wording import counted, kubectl
from kueue_appwrapper.k8s.containers import CRASH_LOOP, PodFailure
from kueue_appwrapper.podgroup import GANG_KINDS
from kueue_appwrapper.workload.queues import names_a_queue

_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_UNBOUND_GANG = re.compile(r"gang \S+ has [0-9]+ of [0-9]+ pods bound")
_OWN_GROUP = "waits for its own PodGroup"
_QUEUE_IS_THE_CAUSE = re.compile(r"(bound|Pending), because ")
_VOLUME_REASONS = ("FailedMount", "FailedAttachVolume", "FailedMapVolume")
_RESTARTS = "If this lasts, the attempt ends and is retried."


def running(snapshot: ExplainSnapshot) -> Diagnosis:
    status = snapshot.status
    if status.holds(UNHEALTHY):
        cause = "A pod has failed, and the attempt ends when the failure grace period does."
        failure = snapshot.last_attempt.failed_pod if snapshot.last_attempt else None
        detail = status.message(UNHEALTHY)
        return Diagnosis("PodFailed", cause, detail, *reading_logs(snapshot, failure))
    if status.reason(PODS_READY) == reasons.CREATE_FAILED:
        cause = "A component cannot be created."
        return Diagnosis(reasons.CREATE_FAILED, cause, status.message(PODS_READY), _RESTARTS)
    if not status.holds(PODS_READY):
        return _starting(snapshot)
    if crashing := next((pod for pod in snapshot.pods if pod.restarted and not pod.ready), None):
        cause = f"A container of pod {crashing.name} keeps failing and restarting."
        hints = reading_logs(snapshot, crashing.failure, "--previous")
        return Diagnosis("CrashLoop", cause, str(crashing.failure or ""), *hints)
    if status.pods and not status.pods.expected:
        return Diagnosis("Running", "It needs no pod now, and waits for its components' verdicts.")
    pods = f"with {counted(status.pods.running, 'pod')}" if status.pods else "now"
    if status.pods and status.pods.ready not in (None, status.pods.running):
        pods += f" ({status.pods.ready} ready)"
    if snapshot.workload and (withheld := sum(snapshot.workload.withheld.values())):
        pods += f", {withheld} fewer than it asked for"
    if names_a_queue(snapshot.wrapper) or snapshot.workload:
        return Diagnosis("Running", f"It is running {pods}.", advice=borrowing(snapshot))
    return Diagnosis("RunningWithoutQueue", f"It is running {pods}, outside any queue and quota.")


def reading_logs(
    snapshot: ExplainSnapshot, failure: PodFailure | None, *flags: str
) -> tuple[str, tuple[str, ...]]:
    if failure is None or not any(pod.name == failure.name for pod in snapshot.pods):
        return "", ()
    container = ("-c", failure.container) if failure.container else ()
    return "To read its log:", (snapshot.kubectl("logs", failure.name, *container, *flags),)


def _starting(snapshot: ExplainSnapshot) -> Diagnosis:
    """If the user may not read pods, the PodsReady message still says what blocks the first."""
    message = snapshot.status.message(PODS_READY)
    present = (pod.obstacle for pod in snapshot.pods if pod.active and pod.obstacle)
    obstacles = sorted(present, key=lambda found: (str(found) not in message, str(found)))

    def blocked_by(*wanted: str) -> tuple[str, tuple[str, ...]] | None:
        if found := next((o for o in obstacles if o.reason in wanted), None):
            return str(found), (snapshot.kubectl("describe", "pod", found.name),)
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
    if found := blocked_by(CRASH_LOOP):
        crashed = next((o for o in obstacles if o.reason == CRASH_LOOP), None)
        cause = "An init container keeps failing and restarting."
        return Diagnosis(
            "CrashLoop", cause, found[0], *reading_logs(snapshot, crashed, "--previous")
        )
    found = blocked_by("Unschedulable")
    if unplaced := _gang_unplaced(snapshot, message, found):
        return unplaced
    if found and "persistentvolumeclaim" in found[0].lower():
        advice = "Create the claim, or see why it is not bound:"
        claims = kubectl(snapshot.wrapper.metadata.namespace, "get", "persistentvolumeclaims")
        return Diagnosis("PodUnschedulable", "A pod lacks a volume.", found[0], advice, (claims,))
    if found:
        advice = "Quota is not room on a node: compare its requests and selectors with the nodes."
        return Diagnosis("PodUnschedulable", "A pod fits no node.", found[0], advice, found[1])
    if warnings := snapshot.last_attempt.blocking_warnings if snapshot.last_attempt else []:
        return _warned(snapshot, min(warnings, key=lambda warning: warning.kind in GANG_KINDS))
    return Diagnosis("Starting", "It is admitted, and its pods are starting.", message)


def _gang_unplaced(
    snapshot: ExplainSnapshot, message: str, refusal: tuple[str, tuple[str, ...]] | None
) -> Diagnosis | None:
    gang = snapshot.status.pod_group
    if _OWN_GROUP in message:
        cause, scheduler = "A component's own PodGroup is Pending, so it has no pods yet.", "gang"
    elif gang and _UNBOUND_GANG.search(message):
        cause = f"Its gang is not placed: {counted(gang.min_member, 'pod')} must fit at once."
        scheduler = gang.scheduler
    else:
        return None
    if _QUEUE_IS_THE_CAUSE.search(message):
        advice = "Use another queue of the gang scheduler, or ask your admin about this one."
    elif "nodes are" in message:
        advice = "The nodes lack room for all of them."
    elif refusal or _OWN_GROUP in message:
        advice = (
            f"The {scheduler} scheduler holds it back, as it does when room or a share is short."
        )
    else:
        advice = f"If this lasts, the {scheduler} scheduler may be down."
    return Diagnosis("GangUnschedulable", cause, message, advice, refusal[1] if refusal else ())


def _warned(snapshot: ExplainSnapshot, warning: AttemptWarning) -> Diagnosis:
    if warning.kind in GANG_KINDS:
        return Diagnosis("GangUnschedulable", "Its gang is not placed.", str(warning), _RESTARTS)
    if warning.kind != "Pod":
        cause = "A component cannot make its pods."
        return Diagnosis("PodsRefused", cause, str(warning), _RESTARTS)
    describe = (snapshot.kubectl("describe", "pod", warning.name),)
    if warning.reason in _VOLUME_REASONS:
        cause, advice = "A volume cannot be mounted.", "Check that what the volume names exists."
        return Diagnosis("VolumeNotMounted", cause, str(warning), advice, describe)
    return Diagnosis("PodCannotStart", "A pod cannot start.", str(warning), _RESTARTS, describe)
