"""Why an AppWrapper has no quota."""

from kueue_appwrapper.api import foreign, keys, reasons
from kueue_appwrapper.api.annotations import HOLD, UPLOADING
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.diagnosis.explain import quota
from kueue_appwrapper.diagnosis.explain.advice import IF_IT_LASTS, RESUBMIT, WAITING
from kueue_appwrapper.diagnosis.explain.devices import claim_problem, how_to_ask_for_less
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

_FINER_REASONS = {
    reasons.NO_MATCHING_FLAVOR: (
        "No flavor of {} suits its pods.",
        "Compare their selectors and tolerations with its flavors, or use another queue.",
    ),
    reasons.TOPOLOGY_PLACEMENT_FAILED: (
        "There is quota in {}, but no place on the nodes that meets its topology request.",
        "It starts by itself when a domain has room. A preferred topology may start sooner.",
    ),
    reasons.WAITING_FOR_PREEMPTED: (
        "It is next in {}, and waits for the jobs that it has preempted.",
        "It starts by itself when their pods have gone.",
    ),
    reasons.WAITING_FOR_PODS_READY: (
        "It waits in {}, because Kueue admits nothing until another job's pods are ready.",
        "It starts by itself when they are, or when Kueue's waitForPodsReady evicts that job.",
    ),
    reasons.MISCONFIGURED: (
        "Kueue cannot consider it for {}.",
        "Correct what Kueue names, or tell your admin.",
    ),
}


def waiting(snapshot: ExplainSnapshot) -> Diagnosis:
    reason, message, _ = snapshot.status.cause(QUOTA_RESERVED)
    resume = (snapshot.command("resume"),)
    if reason == reasons.MODE_MISMATCH:
        cause = "Nothing starts, because Kueue and the operator are configured differently."
        return Diagnosis(reason, cause, message, "Tell your admin, who can run:", (DOCTOR,))
    if UPLOADING.read(snapshot.wrapper.metadata.annotations) and not snapshot.status.attempts:
        advice = "It is queued once that is done, and fails if `submit` has been killed."
        return Diagnosis(reasons.HELD, "`submit` is storing its code or secrets.", "", advice)
    if HOLD.read(snapshot.wrapper.metadata.annotations):
        return Diagnosis(reasons.HELD, "It is suspended.", "", "To queue it again:", resume)
    if reason in WAITING:
        commands = resume if reason == reasons.DEACTIVATED else ()
        return WAITING[reason].diagnosis(reason, message, *commands)
    if reason == reasons.NO_QUEUE:
        return _choose_queue(snapshot, reason, "It names no queue, and Kueue requires one here.")
    if not (names_a_queue(snapshot.wrapper) or snapshot.workload):
        cause = "It has no queue, and its spec.suspend is true."
        return Diagnosis(reasons.SUSPENDED, cause, "", "To run it outside any quota:", resume)
    return _queue_problem(snapshot, message) or _quota_problem(snapshot, reason, message)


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


def _queue_problem(snapshot: ExplainSnapshot, message: str) -> Diagnosis | None:
    """Diagnose its queues. Their objects count for more than Kueue's message, which lags them."""
    name, said = snapshot.queue, foreign.queue_problem(message)
    local = (snapshot.local_queues or {}).get(name)
    absent = name and snapshot.local_queues is not None and local is None
    if absent or (local is None and said and said.missing and said.kind == "LocalQueue"):
        cause = f"Its LocalQueue {name or (said.name if said else '')} does not exist."
        return _choose_queue(snapshot, "QueueMissing", cause)
    for queue in filter(None, (local, snapshot.cluster_queue)):
        if dig(queue, "spec", "stopPolicy") not in (None, "None"):
            return _stopped(queue)
    active = condition_of(snapshot.cluster_queue or local or {}, "Active")
    detail = text_at(active, "message") if active.get("status") == "False" else ""
    advice = "Tell your admin, or use another queue."
    if said and _is_outdated(said, local, snapshot.cluster_queue):
        said = None
    if active.get("reason") == "ClusterQueueDoesNotExist" or (said and said.missing):
        behind = text_at(local, "spec", "clusterQueue") or (said.name if said else "")
        cause = f"ClusterQueue {behind}, behind its queue, does not exist."
        return Diagnosis("QueueMissing", cause, "", advice)
    if detail or said:
        cause = f"It waits, because {_queue(snapshot)} is stopped or inactive."
        return Diagnosis("QueueStopped", cause, detail or message, advice)
    if foreign.excludes_the_namespace(message):
        cause = f"The ClusterQueue behind {_queue(snapshot)} does not take this namespace."
        return Diagnosis("NamespaceNotAllowed", cause, message, advice)
    return None


def _is_outdated(
    said: foreign.QueueProblem, local: Manifest | None, cluster: Manifest | None
) -> bool:
    """Whether the queues contradict Kueue's message, which stays until it next tries to admit."""
    named = local if said.kind == "LocalQueue" else cluster
    if said.missing and named is not None:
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


def _quota_problem(snapshot: ExplainSnapshot, reason: str, message: str) -> Diagnosis:
    if refused := claim_problem(message):
        return refused
    if foreign.refuses_the_resources(message):
        cause = "Kueue refuses its resources, which break a LimitRange or exceed their own limits."
        return Diagnosis("ResourcesRefused", cause, message, RESUBMIT)
    rows = quota.allowances(snapshot)
    queue, last = _queue(snapshot), snapshot.last_attempt
    excess = quota.excess(rows, snapshot.needed) if rows else None
    if shrinks := snapshot.workload is not None and snapshot.needed != snapshot.asked:
        queue += ", even at its smallest size"
    # What Kueue says is about the full size.
    never = reason == reasons.EXCEEDS_MAX_QUOTA or foreign.can_never_fit(message)
    if excess or (never and not shrinks):
        cause = f"It can never fit {queue}" + (f": {excess}." if excess else ".")
        how = how_to_ask_for_less(snapshot)
        advice = f"Ask for less{how}, use another queue, or ask your admin for more quota."
        return Diagnosis("NeverFits", cause, message, advice)
    if reason in _FINER_REASONS:
        cause, advice = _FINER_REASONS[reason]
        return Diagnosis(reason, cause.format(queue), message, advice)
    if snapshot.workload and snapshot.workload.parked:
        cause = "It is not in its queue yet."
        return Diagnosis(reasons.PENDING, cause, message, IF_IT_LASTS, (DOCTOR,))
    sooner = ", or sooner with a higher priority" if higher_priority_helps(snapshot) else ""
    advice = f"It starts by itself when enough quota is free{sooner}."
    if last and last.reason == PREEMPTED:
        cause = f"It was preempted by {preemptor(snapshot)}, and is queued again."
        return Diagnosis(PREEMPTED, cause, last.message or "", advice)
    full = reason == reasons.WAITING_FOR_QUOTA or foreign.lacks_unused_quota(message)
    if (shortage := quota.shortage(rows)) or full:
        cause = f"It waits for quota in {queue}" + (f": {shortage}." if shortage else ".")
        return Diagnosis("InsufficientQuota", cause, message, advice)
    if dig(snapshot.cluster_queue, "spec", "queueingStrategy") == "StrictFIFO":
        cause = f"It waits its turn in {queue}, which admits strictly in order."
        return Diagnosis(reasons.PENDING, cause, message)
    advice = "If nothing changes, Kueue may be down. Your admin can run:"
    return Diagnosis(reasons.PENDING, f"It waits in {queue}.", message, advice, (DOCTOR,))
