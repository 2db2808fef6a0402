"""Diagnoses an AppWrapper that has quota: its pods are starting, running or failing."""

from kueue_appwrapper.api import foreign, reasons
from kueue_appwrapper.api.status import PODS_READY, RESIZING, UNHEALTHY, AttemptWarning
from kueue_appwrapper.diagnosis.explain.advice import IDLE, STARTING, Advice
from kueue_appwrapper.diagnosis.explain.model import Diagnosis, ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.preemption import borrowing
from kueue_appwrapper.diagnosis.wording import counted, some
from kueue_appwrapper.k8s.containers import CRASH_LOOP, PodFailure
from kueue_appwrapper.podgroup import GANG_KINDS
from kueue_appwrapper.workload.queues import names_a_queue

_VOLUME_REASONS = ("FailedMount", "FailedAttachVolume", "FailedMapVolume")
_RESTARTS = "If this lasts, the attempt ends and is retried."


def running(snapshot: ExplainSnapshot) -> Diagnosis:
    status = snapshot.status
    if status.holds(UNHEALTHY):
        cause = "A pod has failed, and the attempt ends when the failure grace period does."
        detail = status.message(UNHEALTHY)
        return Diagnosis("PodFailed", cause, detail, *reading_logs(snapshot, snapshot.failed_pod))
    if status.reason(PODS_READY) == reasons.CREATE_FAILED:
        cause, detail = "A component cannot be created.", status.message(PODS_READY)
        return Diagnosis(reasons.CREATE_FAILED, cause, detail, _outlook(detail))
    if not status.holds(PODS_READY):
        return _starting(snapshot)
    if crashing := next((pod for pod in snapshot.pods if pod.restarted and not pod.ready), None):
        cause = f"A container of pod {crashing.name} keeps failing and restarting."
        hints = reading_logs(snapshot, crashing.failure, "--previous")
        return Diagnosis("CrashLoop", cause, str(crashing.failure or ""), *hints)
    if status.holds(RESIZING):
        cause = f"It is running with {counted(status.pods.running if status.pods else 0, 'pod')}"
        fix = "Its running pods go on. To withdraw the request, scale the component back."
        return Diagnosis(RESIZING, f"{cause}, and waits to grow.", status.message(RESIZING), fix)
    for blocker in status.blocked_by(PODS_READY):
        if advice := IDLE.get(blocker.code):
            return advice.diagnosis(blocker.code, status.message(PODS_READY))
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


def _outlook(refusal: str) -> str:
    if not foreign.is_about_a_full_resource_quota(refusal):
        return _RESTARTS
    return "It waits for room in that ResourceQuota, and uses no retry."


def reading_logs(
    snapshot: ExplainSnapshot, failure: PodFailure | None, *flags: str
) -> tuple[str, tuple[str, ...]]:
    if failure is None or not any(pod.name == failure.name for pod in snapshot.pods):
        return "", ()
    container = ("-c", failure.container) if failure.container else ()
    return "To read its log:", (snapshot.kubectl("logs", failure.name, *container, *flags),)


def _starting(snapshot: ExplainSnapshot) -> Diagnosis:
    """Diagnose pods that do not run yet. For a user who may not read them, the status names one."""
    _, message, blockers = snapshot.status.cause(PODS_READY)
    codes, named = {each.code for each in blockers}, {each.name for each in blockers}
    obstacles = [pod.obstacle for pod in snapshot.pods if pod.active and pod.obstacle]
    obstacles.sort(key=lambda obstacle: (obstacle.name not in named, obstacle.name))
    code = next((c for c in STARTING if c in codes or any(o.reason == c for o in obstacles)), "")
    obstacle = next((each for each in obstacles if each.reason == code), None)
    describe = (snapshot.kubectl("describe", "pod", obstacle.name),) if obstacle else ()
    if snapshot.outside_quota and code in ("", "Unschedulable"):
        cause = (
            f"Its pods wait for room on nodes: {some(snapshot.outside_quota)} lost its quota, "
            "and its pods are still stopping."
        )
        advice = "Kueue gives a deactivated job's quota away before its pods have gone."
        return Diagnosis("RoomNotYetFree", cause, message, advice, describe)
    if code in ("", "Unschedulable") and (unplaced := _unplaced_gang(snapshot, bool(code))):
        return Diagnosis("GangUnschedulable", unplaced.cause, message, unplaced.remedy, describe)
    if not code:
        for warning in sorted(snapshot.blocking_warnings, key=lambda w: w.kind in GANG_KINDS)[:1]:
            return _warned(snapshot, warning)
        return Diagnosis("Starting", "It is admitted, and its pods are starting.", message)
    # The status tells of only one pod, and can be behind.
    detail = message if str(obstacle or "") in message else str(obstacle)
    if code == CRASH_LOOP:
        hints = reading_logs(snapshot, obstacle, "--previous")
        return Diagnosis("CrashLoop", STARTING[code].cause, detail, *hints)
    if code == "Unschedulable" and foreign.is_about_a_claim(detail):
        advice = "Create the claim, or see why it is not bound:"
        claims = snapshot.kubectl("get", "persistentvolumeclaims")
        return Diagnosis("PodUnschedulable", "A pod lacks a volume.", detail, advice, (claims,))
    return STARTING[code].diagnosis(code, detail, *describe)


def _unplaced_gang(snapshot: ExplainSnapshot, unschedulable: bool) -> Advice | None:
    _, message, blockers = snapshot.status.cause(PODS_READY)
    kinds, gang = {each.code: each.kind for each in blockers}, snapshot.status.pod_group
    if kind := kinds.get(reasons.GANG_PENDING):
        cause, scheduler = f"A component's own {kind} is Pending, so it has no pods yet.", "gang"
    elif gang and reasons.GANG_UNBOUND in kinds:
        cause = f"Its gang is not placed: {counted(gang.min_member, 'pod')} must fit at once."
        scheduler = gang.scheduler
    else:
        return None
    if reasons.GANG_QUEUE_UNAVAILABLE in kinds:
        advice = "Use another queue of the gang scheduler, or ask your admin about this one."
    elif foreign.is_about_nodes(message):
        advice = "The nodes lack room for all of them."
    elif unschedulable or kind:
        advice = f"The {scheduler} scheduler holds it back, as when room or a share is short."
    else:
        advice = f"If this lasts, the {scheduler} scheduler may be down."
    return Advice(cause, advice)


def _warned(snapshot: ExplainSnapshot, warning: AttemptWarning) -> Diagnosis:
    if warning.kind in GANG_KINDS:
        return Diagnosis("GangUnschedulable", "Its gang is not placed.", str(warning), _RESTARTS)
    if warning.kind != "Pod":
        cause = "A component cannot make its pods."
        return Diagnosis("PodsRefused", cause, str(warning), _outlook(warning.message))
    describe = (snapshot.kubectl("describe", "pod", warning.name),)
    if warning.reason in _VOLUME_REASONS:
        cause, advice = "A volume cannot be mounted.", "Check that what the volume names exists."
        return Diagnosis("VolumeNotMounted", cause, str(warning), advice, describe)
    return Diagnosis("PodCannotStart", "A pod cannot start.", str(warning), _RESTARTS, describe)
