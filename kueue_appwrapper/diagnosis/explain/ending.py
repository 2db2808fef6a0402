"""Why an AppWrapper's attempt ended, and what holds up the removal of its pods."""

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    UNHEALTHY,
)
from kueue_appwrapper.diagnosis.explain.advice import (
    FAILURES,
    REMOVE_FINALIZER,
    REMOVING,
    REVOKED,
    STUCK,
)
from kueue_appwrapper.diagnosis.explain.model import DOCTOR, Diagnosis, ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.preemption import PREEMPTED, preemptor
from kueue_appwrapper.diagnosis.explain.running import reading_logs
from kueue_appwrapper.diagnosis.wording import some
from kueue_appwrapper.k8s.containers import CRASH_LOOP
from kueue_appwrapper.k8s.times import parse_time

_STUCK_AFTER_SECONDS = 10.0
_ROUTINE_FINALIZERS = (*keys.OUR_FINALIZERS, "foregroundDeletion", "orphan")


def removing(snapshot: ExplainSnapshot) -> Diagnosis | None:
    """Diagnose a slow removal. The operator only sets this message once a removal is slow."""
    _, message, blockers = snapshot.status.cause(DELETING_RESOURCES)
    codes = {blocker.code for blocker in blockers}
    stuck = next((advice for code, advice in REMOVING.items() if code in codes), None)
    if snapshot.status.quota_revoked:
        detail = "; ".join(filter(None, (snapshot.status.message(QUOTA_RESERVED), message)))
        known_cause = stuck._replace(cause=REVOKED.cause) if stuck else REVOKED
        return known_cause.diagnosis(reasons.QUOTA_REVOKED, detail)
    if not (message and snapshot.status.holds(DELETING_RESOURCES)):
        return None
    if stuck:
        return stuck.diagnosis(STUCK, message)
    unfinished = (pod for pod in snapshot.pods if not pod.finished)
    if overdue := [pod for pod in unfinished if pod.delete_at and pod.delete_at < snapshot.now]:
        cause = f"Its removal is stuck: pod {overdue[0].name} has outlived its grace period."
        advice = f"It is forced out after {known.FORCED_DELETION.name}. If its node is dead:"
        force = snapshot.kubectl("delete", "pod", overdue[0].name, "--force", "--grace-period=0")
        return Diagnosis(STUCK, cause, message, advice, (force,))
    advice = "Pods are forced out once their termination grace period is over."
    cause = "It is slow to stop, and keeps its quota until it has."
    return Diagnosis("Removing", cause, message, advice)


def deleting(snapshot: ExplainSnapshot) -> Diagnosis:
    metadata = snapshot.wrapper.metadata
    waited = snapshot.now - (parse_time(metadata.deletion_timestamp) or snapshot.now)
    others = [name for name in metadata.finalizers if name not in _ROUTINE_FINALIZERS]
    ours = keys.OUR_FINALIZERS.intersection(metadata.finalizers)
    if others and not ours:
        return Diagnosis(
            STUCK, f"Its deletion is stuck on finalizer {some(others)}.", "", REMOVE_FINALIZER
        )
    if waited > _STUCK_AFTER_SECONDS and ours:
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
    (reason, _, blockers), pod = snapshot.status.cause(UNHEALTHY), snapshot.failed_pod
    if pod and reason in (reasons.FAILED_COMPONENT, reasons.FOUND_FAILED_PODS):
        if pod.reason == "OOMKilled":
            return f"pod {pod.name} ran out of memory"
        if pod.exit_code is not None:
            return f"pod {pod.name} exited with code {pod.exit_code}"
    if reason == reasons.INSUFFICIENT_PODS:
        codes = (blocker.code for blocker in blockers)
        if pod and pod.exit_code is not None and CRASH_LOOP in (pod.reason, *codes):
            return f"container {pod.container} of pod {pod.name} kept exiting with {pod.exit_code}"
        for warning in snapshot.blocking_warnings[:1]:
            return f"{FAILURES[reason]} ({warning.kind} {warning.name}: {warning.reason})"
    return FAILURES.get(reason, "it became unhealthy")


def resetting(snapshot: ExplainSnapshot) -> Diagnosis:
    status = snapshot.status
    paused = not status.holds(RESOURCES_DEPLOYED) and status.message(RESOURCES_DEPLOYED)
    when = f"It keeps its quota, and {paused}. " if paused else ""
    no_pause = f"{known.RETRY_PAUSE.key}=0s"
    shorten = snapshot.kubectl(
        "annotate", "appwrapper", snapshot.wrapper.name, no_pause, "--overwrite"
    )
    cause = f"It pauses before a retry, because {_why(snapshot)}."
    advice = f"{when}To retry without a pause:"
    return Diagnosis("RetryPause", cause, status.message(UNHEALTHY), advice, (shorten,))


def failed(snapshot: ExplainSnapshot) -> Diagnosis:
    (reason, detail, blockers), pod = snapshot.status.cause(UNHEALTHY), snapshot.failed_pod
    rerun = snapshot.command("rerun")
    advice = "To run it again, with its volume claims as they are:"
    commands = [rerun]
    if pod and pod.reason == "OOMKilled":
        advice, commands = "To run it again with a higher memory limit:", [f"{rerun} --memory SIZE"]
    elif reason == reasons.TIME_LIMIT:
        advice, commands = "To run it again with more time:", [f"{rerun} --time DURATION"]
        if (most := snapshot.status.max_time_limit_seconds) and most <= (
            snapshot.status.time_limit_seconds or 0
        ):
            advice, commands = "Its queue allows no more time. To run it again:", [rerun]
    elif reason == reasons.UPLOAD_ABANDONED:
        advice, commands = "Submit it again, after:", [snapshot.command("cancel")]
    elif any(blocker.code == reasons.DEPENDENCY_CANCELLED for blocker in blockers):
        advice = f"Submit that one again, or remove it from {known.AFTER.key}, and then:"
    elif reason == reasons.DEPENDENCY_FAILED:
        advice = "Run that one again first, and then this one:"
        commands[:0] = (f"{snapshot.command('rerun', b.name)} --failed" for b in blockers if b.name)
    logs = reading_logs(snapshot, pod)[1]
    if logs:
        advice = f"To read its log, and {advice[0].lower()}{advice[1:]}"
    if snapshot.status.reason(DELETING_RESOURCES) == reasons.DELETION_PAUSED:
        detail += f"; {snapshot.status.message(DELETING_RESOURCES)}"
    return Diagnosis(
        "Failed", f"It failed, because {_why(snapshot)}.", detail, advice, (*logs, *commands)
    )
