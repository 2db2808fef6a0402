"""Why an AppWrapper's attempt ended, and what holds up the removal of its pods."""

import re

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    UNHEALTHY,
)
from kueue_appwrapper.diagnosis.explain.model import DOCTOR, Diagnosis, ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.preemption import PREEMPTED, preemptor
from kueue_appwrapper.diagnosis.explain.running import reading_logs
from kueue_appwrapper.diagnosis.wording import some
from kueue_appwrapper.k8s.containers import CRASH_LOOP
from kueue_appwrapper.k8s.times import parse_time

STUCK = "DeletionStuck"
_STUCK_AFTER_SECONDS = 10.0
_ROUTINE_FINALIZERS = (keys.WRAPPER_FINALIZER, "foregroundDeletion", "orphan")
_FAILURES = {
    reasons.CREATE_FAILED: "a component could not be created",
    reasons.FAILED_TO_START: "it cannot be started as it was admitted",
    reasons.OUT_OF_SYNC: "its prebuilt Workload has other pod sets",
    reasons.MISSING_COMPONENT: "a component was deleted",
    reasons.FAILED_COMPONENT: "a component failed",
    reasons.FOUND_FAILED_PODS: "a pod failed",
    reasons.INSUFFICIENT_PODS: "its pods did not all start in time",
    reasons.PODS_READY_TIMEOUT: "its pods did not start within Kueue's timeout",
    reasons.DEPENDENCY_FAILED: "an AppWrapper that it was to run after has failed",
    reasons.TIME_LIMIT: "it reached its time limit",
    reasons.OVER_CHARGE: "a component grew above what it is charged for",
    reasons.NODE_PRESSURE: "its pods keep using more than their node has",
    reasons.AUTOPILOT_NO_EXECUTE: "a node was marked as unhealthy",
    reasons.NODE_FAILURE: "a node failed",
    reasons.POD_DISRUPTED: "the cluster took a pod away",
}


def removing(snapshot: ExplainSnapshot) -> Diagnosis | None:
    """Diagnose a slow removal. The operator only sets this message once a removal is slow."""
    status = snapshot.status
    message = status.message(DELETING_RESOURCES) if status.holds(DELETING_RESOURCES) else ""
    if not message:
        return None
    if "(its deletion is refused: " in message or "(it cannot be read: " in message:
        cause = "Its removal is stuck on a refused request, and it keeps its quota meanwhile."
        advice = "Show your admin the detail. The operator keeps trying."
        return Diagnosis(STUCK, cause, message, advice)
    if "held by finalizer" in message:
        cause = "Its removal is stuck on a finalizer, and it keeps its quota meanwhile."
        advice = "The controller that set the finalizer must remove it, or else an admin must."
        return Diagnosis(STUCK, cause, message, advice)
    overdue = [pod for pod in snapshot.pods if pod.delete_at and pod.delete_at < snapshot.now]
    if overdue := [pod for pod in overdue if not pod.finished]:
        cause = f"Its removal is stuck: pod {overdue[0].name} has outlived its grace period."
        advice = f"It is forced out after {known.FORCED_DELETION.name}. If its node is dead:"
        force = snapshot.kubectl("delete", "pod", overdue[0].name, "--force", "--grace-period=0")
        return Diagnosis(STUCK, cause, message, advice, (force,))
    advice = "They are forced out once their termination grace period is over."
    cause = "Its pods are slow to stop, and it keeps its quota until they have."
    return Diagnosis("Removing", cause, message, advice)


def deleting(snapshot: ExplainSnapshot) -> Diagnosis:
    metadata = snapshot.wrapper.metadata
    waited = snapshot.now - (parse_time(metadata.deletion_timestamp) or snapshot.now)
    others = [name for name in metadata.finalizers if name not in _ROUTINE_FINALIZERS]
    if others and keys.WRAPPER_FINALIZER not in metadata.finalizers:
        cause = f"Its deletion is stuck on finalizer {some(others)}."
        advice = "The controller that set the finalizer must remove it, or else an admin must."
        return Diagnosis(STUCK, cause, "", advice)
    if waited > _STUCK_AFTER_SECONDS and keys.WRAPPER_FINALIZER in metadata.finalizers:
        cause = "Its deletion is stuck, because no operator is working on it."
        return Diagnosis(STUCK, cause, "", "Your admin can run:", (DOCTOR,))
    return Diagnosis("Deleting", "It is being deleted.")


def stopping(snapshot: ExplainSnapshot) -> Diagnosis:
    last = snapshot.last_attempt
    detail = (last.message if last else "") or snapshot.status.message(QUOTA_RESERVED)
    if last and last.reason == PREEMPTED:
        cause = f"It is being preempted by {preemptor(snapshot)}."
        return Diagnosis(PREEMPTED, cause, detail, "It is queued again once its pods are gone.")
    return Diagnosis("Suspending", "Its pods are being stopped.", detail)


def _why(snapshot: ExplainSnapshot) -> str:
    reason = snapshot.status.reason(UNHEALTHY)
    pod = snapshot.last_attempt.failed_pod if snapshot.last_attempt else None
    if pod and reason in (reasons.FAILED_COMPONENT, reasons.FOUND_FAILED_PODS):
        if pod.reason == "OOMKilled":
            return f"pod {pod.name} ran out of memory"
        if pod.exit_code is not None:
            return f"pod {pod.name} exited with code {pod.exit_code}"
    if reason == reasons.INSUFFICIENT_PODS and snapshot.last_attempt:
        if pod and pod.exit_code is not None and CRASH_LOOP in snapshot.status.message(UNHEALTHY):
            return f"container {pod.container} of pod {pod.name} kept exiting with {pod.exit_code}"
        for warning in snapshot.last_attempt.blocking_warnings[:1]:
            return f"{_FAILURES[reason]} ({warning.kind} {warning.name}: {warning.reason})"
    return _FAILURES.get(reason, "it became unhealthy")


def resetting(snapshot: ExplainSnapshot) -> Diagnosis:
    status = snapshot.status
    paused = not status.holds(RESOURCES_DEPLOYED) and status.message(RESOURCES_DEPLOYED)
    when = f"It keeps its quota, and {paused}. " if paused else ""
    shorten = snapshot.kubectl(
        "annotate",
        "appwrapper",
        snapshot.wrapper.name,
        f"{known.RETRY_PAUSE.key}=0s",
        "--overwrite",
    )
    cause = f"It pauses before a retry, because {_why(snapshot)}."
    advice = f"{when}To retry without a pause:"
    return Diagnosis("RetryPause", cause, status.message(UNHEALTHY), advice, (shorten,))


def failed(snapshot: ExplainSnapshot) -> Diagnosis:
    pod = snapshot.last_attempt.failed_pod if snapshot.last_attempt else None
    rerun, reason = snapshot.ours("rerun"), snapshot.status.reason(UNHEALTHY)
    commands: tuple[str, ...]
    advice, commands = "To run it again, with its volume claims as they are:", (rerun,)
    if pod and pod.reason == "OOMKilled":
        advice, commands = (
            "To run it again with a higher memory limit:",
            (f"{rerun} --memory SIZE",),
        )
    elif reason == reasons.TIME_LIMIT:
        advice, commands = "To run it again with more time:", (f"{rerun} --time DURATION",)
    elif reason == reasons.DEPENDENCY_FAILED:
        advice = "Run that one again first, and then this one:"
        if other := re.search(r"after (\S+),", snapshot.status.message(UNHEALTHY)):
            commands = (f"{snapshot.ours('rerun', other[1])} --failed", rerun)
    logs = reading_logs(snapshot, pod)[1]
    if logs:
        advice = f"To read its log, and {advice[0].lower()}{advice[1:]}"
    detail = snapshot.status.message(UNHEALTHY)
    if snapshot.status.reason(DELETING_RESOURCES) == reasons.DELETION_PAUSED:
        detail += f"; {snapshot.status.message(DELETING_RESOURCES)}"
    return Diagnosis(
        "Failed", f"It failed, because {_why(snapshot)}.", detail, advice, (*logs, *commands)
    )
