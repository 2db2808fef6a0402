"""Why a wrapper's attempt ended, and what holds up the removal of its pods."""

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.pods import CRASH_LOOP
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    UNHEALTHY,
)
from kueue_appwrapper.api.times import parse_time
from kueue_appwrapper.diagnosis.explain.model import DOCTOR, Diagnosis, Sight
from kueue_appwrapper.diagnosis.explain.running import reading_logs
from kueue_appwrapper.diagnosis.explain.waiting import PREEMPTED
from kueue_appwrapper.diagnosis.wording import some
from kueue_appwrapper.lifecycle import reasons

STUCK = "DeletionStuck"
_PATIENCE = 10.0
_ROUTINE_FINALIZERS = (keys.WRAPPER_FINALIZER, "foregroundDeletion", "orphan")
_FAILURES = {
    reasons.CREATE_FAILED: "a component could not be created",
    reasons.FAILED_TO_START: "its admission conflicts with its pod templates",
    reasons.OUT_OF_SYNC: "its prebuilt Workload has other pod sets",
    reasons.MISSING_COMPONENT: "a component was deleted",
    reasons.FAILED_COMPONENT: "a component failed",
    reasons.FOUND_FAILED_PODS: "a pod failed",
    reasons.INSUFFICIENT_PODS: "its pods did not all start in time",
    reasons.AUTOPILOT_NO_EXECUTE: "a node was marked as unhealthy",
    reasons.NODE_FAILURE: "a node failed",
    reasons.POD_DISRUPTED: "the cluster took a pod away",
}


def removing(sight: Sight) -> Diagnosis | None:
    """The operator names what it waits for only once a removal has become slow."""
    status = sight.status
    message = status.message(DELETING_RESOURCES) if status.holds(DELETING_RESOURCES) else ""
    if not message:
        return None
    if "held by finalizer" in message:
        cause = "Its removal is stuck on a finalizer, and it keeps its quota meanwhile."
        advice = "The controller that set the finalizer must remove it, or else an admin must."
        return Diagnosis(STUCK, cause, message, advice)
    overdue = [pod for pod in sight.pods if pod.delete_at and pod.delete_at < sight.now]
    if overdue := [pod for pod in overdue if not pod.finished]:
        cause = f"Its removal is stuck: pod {overdue[0].name} has outlived its grace period."
        advice = f"It is forced out after {known.FORCED_DELETION.name}. If its node is dead:"
        force = sight.kubectl("delete", "pod", overdue[0].name, "--force", "--grace-period=0")
        return Diagnosis(STUCK, cause, message, advice, (force,))
    advice = f"They are forced out after {known.FORCED_DELETION.name}."
    cause = "Its pods are slow to stop, and it keeps its quota until they have."
    return Diagnosis("Removing", cause, message, advice)


def deleting(sight: Sight) -> Diagnosis:
    metadata = sight.wrapper.metadata
    waited = sight.now - (parse_time(metadata.deletion_timestamp) or sight.now)
    others = [name for name in metadata.finalizers if name not in _ROUTINE_FINALIZERS]
    if others and keys.WRAPPER_FINALIZER not in metadata.finalizers:
        cause = f"Its deletion is stuck on finalizer {some(others)}."
        advice = "The controller that set the finalizer must remove it, or else an admin must."
        return Diagnosis(STUCK, cause, "", advice)
    if waited > _PATIENCE and keys.WRAPPER_FINALIZER in metadata.finalizers:
        cause = "Its deletion is stuck, because no operator is working on it."
        return Diagnosis(STUCK, cause, "", "Your admin can run:", (DOCTOR,))
    return Diagnosis("Deleting", "It is being deleted.")


def stopping(sight: Sight) -> Diagnosis:
    last = sight.last_attempt
    detail = (last.message if last else "") or sight.status.message(QUOTA_RESERVED)
    if last and last.reason == PREEMPTED:
        cause = f"It is being preempted by {sight.preemptor or 'another workload'}."
        return Diagnosis(PREEMPTED, cause, detail, "It is queued again once its pods are gone.")
    return Diagnosis("Suspending", "Its pods are being stopped.", detail)


def _why(sight: Sight) -> str:
    reason = sight.status.reason(UNHEALTHY)
    pod = sight.last_attempt.failed_pod if sight.last_attempt else None
    if pod and reason in (reasons.FAILED_COMPONENT, reasons.FOUND_FAILED_PODS):
        if pod.reason == "OOMKilled":
            return f"pod {pod.name} ran out of memory"
        if pod.exit_code is not None:
            return f"pod {pod.name} exited with code {pod.exit_code}"
    if reason == reasons.INSUFFICIENT_PODS and sight.last_attempt:
        if pod and pod.exit_code is not None and CRASH_LOOP in sight.status.message(UNHEALTHY):
            return f"container {pod.container} of pod {pod.name} kept exiting with {pod.exit_code}"
        for warning in sight.last_attempt.blocking_warnings[:1]:
            return f"{_FAILURES[reason]} ({warning.kind} {warning.name}: {warning.reason})"
    return _FAILURES.get(reason, "it became unhealthy")


def resetting(sight: Sight) -> Diagnosis:
    status = sight.status
    paused = not status.holds(RESOURCES_DEPLOYED) and status.message(RESOURCES_DEPLOYED)
    when = f"It keeps its quota, and {paused}. " if paused else ""
    shorten = sight.kubectl(
        "annotate", "appwrapper", sight.wrapper.name, f"{known.RETRY_PAUSE.key}=0s", "--overwrite"
    )
    cause = f"It pauses before a retry, because {_why(sight)}."
    advice = f"{when}To retry without a pause:"
    return Diagnosis("RetryPause", cause, status.message(UNHEALTHY), advice, (shorten,))


def failed(sight: Sight) -> Diagnosis:
    pod = sight.last_attempt.failed_pod if sight.last_attempt else None
    advice, commands = reading_logs(sight, pod)
    if not commands:
        advice = "Correct the cause, delete this AppWrapper and submit it again."
        if pod and pod.reason == "OOMKilled":
            advice = "Raise its memory limit, delete this AppWrapper and submit it again."
        elif pod and pod.exit_code is not None:
            advice += f" To keep failed pods for their logs, set {known.FAILURE_HOLD.key}."
    detail = sight.status.message(UNHEALTHY)
    if sight.status.reason(DELETING_RESOURCES) == reasons.DELETION_PAUSED:
        detail += f"; {sight.status.message(DELETING_RESOURCES)}"
    return Diagnosis("Failed", f"It failed, because {_why(sight)}.", detail, advice, commands)
