"""Why an AppWrapper has no quota."""

import re

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.annotations import AFTER
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.diagnosis.explain import quota
from kueue_appwrapper.diagnosis.explain.model import DOCTOR, Diagnosis, ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.preemption import (
    PREEMPTED,
    higher_priority_helps,
    preemptor,
)
from kueue_appwrapper.diagnosis.wording import kubectl, some
from kueue_appwrapper.k8s.manifest import Manifest, condition_of, dig, is_true, text_at
from kueue_appwrapper.k8s.text import nearest
from kueue_appwrapper.workload.queues import names_a_queue, queue_is_named_in

_QUEUE_TROUBLE = re.compile(r"(Local|Cluster)Queue (\S+) (doesn't exist|is inactive)")
_RESUBMIT = (
    "Correct the manifest, `cancel` this AppWrapper and submit it again. "
    "`cancel` asks first if a volume claim would go with it."
)

# The cause and the advice, by the reason of the QuotaReserved condition. Its message has details.
_EXPLANATIONS = {
    reasons.INVALID_SPEC: ("It cannot start, because its spec has errors.", _RESUBMIT),
    reasons.POD_TEMPLATE_MISSING: (
        "It waits for a PodTemplate or a training runtime that does not exist.",
        "Create what the message names.",
    ),
    reasons.PRIORITY_CLASS_MISSING: (
        "Its priority class does not exist.",
        f"Correct the label {keys.PRIORITY_LABEL}, or ask your admin to create the class.",
    ),
    reasons.FLAVOR_MISSING: (
        "It was admitted to a ResourceFlavor that is gone.",
        "Ask your admin to create the flavor again.",
    ),
    reasons.WORKLOAD_REFUSED: ("The cluster refuses its Workload.", _RESUBMIT),
    reasons.PREBUILT_UNAVAILABLE: (
        "Its prebuilt Workload is missing or taken.",
        f"Create that Workload, or remove the label {keys.PREBUILT_LABEL}.",
    ),
    reasons.MULTIKUEUE_UNSUPPORTED: (
        "Its queue uses MultiKueue, but did not when it was submitted.",
        "Use another queue, or `cancel` it and submit it again.",
    ),
    reasons.RETURNED: ("Its worker has stopped it, and it is going back into its queue.", ""),
    reasons.ADMISSION_GATED: (
        "Another controller keeps it out of its queue.",
        f"It is queued once the annotation {keys.GATED_BY} is removed.",
    ),
    reasons.CREATE_FAILED: (
        "A component that Kueue must read cannot be created.",
        "See the message. The operator keeps trying.",
    ),
    reasons.ADMISSION_CHECK_PENDING: (
        "It has quota, and waits for an admission check.",
        "It starts when every check is Ready. If one never is, ask your admin.",
    ),
    reasons.AWAITING_DEPENDENCY: (
        "It waits for another AppWrapper, and holds no quota.",
        "It is queued by itself once that has ended. If that never will, as when an array lacks "
        f"an element, remove its name from {AFTER.key} or afterAny.",
    ),
    reasons.DEPENDENCY_CYCLE: (
        "Its dependencies form a cycle, so it would wait for ever.",
        f"Remove a name from the annotation {AFTER.key} of one of them.",
    ),
    reasons.ARRAY_LIMIT: (
        "It waits for its turn in its array.",
        "It is queued by itself when an earlier element has ended.",
    ),
    reasons.BACKING_OFF: (
        "It could not run, through no fault of its own, and waits before it queues again.",
        "It needs nothing from you. If it keeps happening, show your admin the detail.",
    ),
    reasons.RECONCILE_ERROR: (
        "The operator cannot work on it.",
        "Show your admin the detail. It starts by itself once the cause is gone.",
    ),
    reasons.REQUEUED: ("It is going back into its queue.", ""),
}


def waiting(snapshot: ExplainSnapshot) -> Diagnosis:
    reason, message = (
        snapshot.status.reason(QUOTA_RESERVED),
        snapshot.status.message(QUOTA_RESERVED),
    )
    resume = (snapshot.ours("resume"),)
    if reason == reasons.MODE_MISMATCH:
        cause = "Nothing starts, because Kueue and the operator are configured differently."
        return Diagnosis(reason, cause, message, "Tell your admin, who can run:", (DOCTOR,))
    if snapshot.held:
        return Diagnosis(reasons.HELD, "It is suspended.", "", "To queue it again:", resume)
    if reason == reasons.DEACTIVATED:
        cause, detail = "Its Workload was deactivated.", message.rpartition("; ")[0] or message
        return Diagnosis(reason, cause, detail, "To queue it again:", resume)
    if reason in _EXPLANATIONS:
        return Diagnosis(reason, _EXPLANATIONS[reason][0], message, _EXPLANATIONS[reason][1])
    if reason == reasons.NO_QUEUE:
        return _choose_queue(snapshot, reason, "It names no queue, and Kueue requires one here.")
    if not (names_a_queue(snapshot.wrapper) or snapshot.workload):
        cause = "It has no queue, and its spec.suspend is true."
        return Diagnosis(reasons.SUSPENDED, cause, "", "To run it outside any quota:", resume)
    return _queue_trouble(snapshot, message) or _quota_trouble(snapshot, message)


def _choose_queue(snapshot: ExplainSnapshot, code: str, cause: str) -> Diagnosis:
    names = sorted(snapshot.local_queues or ())
    if snapshot.local_queues is not None and not names:
        return Diagnosis(
            code, cause, "", "This namespace has no LocalQueue: ask your admin for one."
        )
    if place := queue_is_named_in(snapshot.wrapper):
        return Diagnosis(code, cause, "", f"Create it, or correct {place}.")
    choice = nearest(snapshot.queue, names, cutoff=0) or "QUEUE"
    label = f"{keys.QUEUE_LABEL}={choice}"
    advice = f"This namespace has {some(names)}. To choose:" if names else "To choose a LocalQueue:"
    fix = snapshot.kubectl("label", "appwrapper", snapshot.wrapper.name, label, "--overwrite")
    return Diagnosis(code, cause, "", advice, (fix,))


def _queue_trouble(snapshot: ExplainSnapshot, message: str) -> Diagnosis | None:
    """Check the queue objects before the message, because the AppWrapper's status lags them."""
    name, said = snapshot.queue, _QUEUE_TROUBLE.search(message)
    local = (snapshot.local_queues or {}).get(name)
    absent = name and snapshot.local_queues is not None and local is None
    if absent or (local is None and said and (said[1], said[3]) == ("Local", "doesn't exist")):
        cause = f"Its LocalQueue {name or (said[2] if said else '')} does not exist."
        return _choose_queue(snapshot, "QueueMissing", cause)
    for queue in filter(None, (local, snapshot.cluster_queue)):
        if dig(queue, "spec", "stopPolicy") not in (None, "None"):
            return _stopped(queue)
    active = condition_of(snapshot.cluster_queue or local or {}, "Active")
    detail = text_at(active, "message") if active.get("status") == "False" else ""
    advice = "Tell your admin, or use another queue."
    if said and _is_outdated(said, local, snapshot.cluster_queue):
        said = None
    if active.get("reason") == "ClusterQueueDoesNotExist" or (said and said[3] == "doesn't exist"):
        behind = text_at(local, "spec", "clusterQueue") or (said[2] if said else "")
        cause = f"ClusterQueue {behind}, behind its queue, does not exist."
        return Diagnosis("QueueMissing", cause, "", advice)
    if detail or said:
        cause = f"It waits, because {_queue(snapshot)} is stopped or inactive."
        return Diagnosis("QueueStopped", cause, detail or message, advice)
    if "doesn't match ClusterQueue selector" in message:
        cause = f"The ClusterQueue behind {_queue(snapshot)} does not take this namespace."
        return Diagnosis("NamespaceNotAllowed", cause, message, advice)
    return None


def _is_outdated(said: re.Match[str], local: Manifest | None, cluster: Manifest | None) -> bool:
    """Whether the queues contradict Kueue's message, which stays until it next tries to admit."""
    named = local if said[1] == "Local" else cluster
    if said[3] == "doesn't exist" and named is not None:
        return True
    return is_true(cluster or local or {}, "Active")


def _queue(snapshot: ExplainSnapshot) -> str:
    return f"queue {snapshot.queue}" if snapshot.queue else "its queue"


def _stopped(queue: Manifest) -> Diagnosis:
    kind, name = queue["kind"], queue["metadata"]["name"]
    patch = '{"spec":{"stopPolicy":"None"}}'
    namespace = text_at(queue, "metadata", "namespace")
    fix = kubectl(namespace, "patch", kind.lower(), name, "--type=merge", "-p", patch)
    detail = f"its stopPolicy is {queue['spec']['stopPolicy']}"
    advice = "It waits until an admin starts the queue again:"
    return Diagnosis("QueueStopped", f"{kind} {name} is stopped.", detail, advice, (fix,))


def _quota_trouble(snapshot: ExplainSnapshot, message: str) -> Diagnosis:
    if "LimitRange" in message or "resources validation failed" in message:
        cause = "Kueue refuses its resources, which break a LimitRange or exceed their own limits."
        return Diagnosis("ResourcesRefused", cause, message, _RESUBMIT)
    rows = quota.allowances(snapshot)
    queue, last = _queue(snapshot), snapshot.last_attempt
    excess = quota.excess(rows, snapshot.needed) if rows else None
    if shrinks := snapshot.workload is not None and snapshot.needed != snapshot.asked:
        queue += ", even at its smallest size"
    # Kueue's message is about the full size.
    if excess or (not shrinks and quota.kueue_says_never(message)):
        cause = f"It can never fit {queue}" + (f": {excess}." if excess else ".")
        how = " with `rerun --cpus`, `--memory` or `--gpus`" * snapshot.wrapper.is_waiting_here
        advice = f"Ask for less{how}, use another queue, or ask your admin for more quota."
        return Diagnosis("NeverFits", cause, message, advice)
    sooner = ", or sooner with a higher priority" if higher_priority_helps(snapshot) else ""
    advice = f"It starts by itself when enough quota is free{sooner}."
    if last and last.reason == PREEMPTED:
        cause = f"It was preempted by {preemptor(snapshot)}, and is queued again."
        return Diagnosis(PREEMPTED, cause, last.message or "", advice)
    if (shortage := quota.shortage(rows)) or "insufficient unused quota" in message:
        cause = f"It waits for quota in {queue}" + (f": {shortage}." if shortage else ".")
        return Diagnosis("InsufficientQuota", cause, message, advice)
    if dig(snapshot.cluster_queue, "spec", "queueingStrategy") == "StrictFIFO":
        cause = f"It waits its turn in {queue}, which admits strictly in order."
        return Diagnosis(reasons.PENDING, cause, message)
    advice = "If nothing changes, Kueue may be down. Your admin can run:"
    return Diagnosis(reasons.PENDING, f"It waits in {queue}.", message, advice, (DOCTOR,))
