"""Every match on another program's words, under the version that they were seen in.

Wording is nobody's API, so each of these can stop matching after an upgrade. Add one only where
the program gives no reason code, and check them all against each new version that we support.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from kueue_appwrapper.api import keys


def _has_any(*phrases: str) -> Callable[[str], bool]:
    return lambda message: any(phrase in message for phrase in phrases)


# The API server of Kubernetes 1.35, and the webhooks whose refusals it passes on.

is_unserved = _has_any("could not find the requested resource", "404 page not found")
is_too_large = _has_any("request is too large", "message larger than max")
is_about_a_resource_version = _has_any("resource version")
is_webhook_outage = _has_any("failed calling webhook")
is_from_a_policy = _has_any('admission webhook "', "ValidatingAdmissionPolicy '")
is_undecodable = _has_any("cannot be handled as")
is_about_a_null = _has_any('Invalid value: "null"', "some validation rules were not checked")
is_about_scheduling_gates = _has_any("schedulingGates have been cleared")
lacks_right_to_create = _has_any("cannot create resource")
# The last phrase is from Volcano 1.15, which checks a ResourceQuota before it accepts a gang.
is_about_a_full_resource_quota = _has_any(
    "exceeded quota", "status unknown for quota", "resource quota insufficient"
)
unknown_fields = re.compile(r'unknown field "([^"]*)"').findall
is_retryable = _has_any(
    "exceeded quota",
    "status unknown for quota",
    # Another Service has the node port or the cluster IP.
    "already allocated",
    # A new namespace has no service account yet.
    "error looking up service account",
    # An API server that has just started cannot check ownerReferences to custom kinds yet.
    "cannot find RESTMapping",
    # The webhooks of Kueue 0.17 may not have seen a new AppWrapper, or its namespace.
    'denied the request: Namespace "',
    "workload owner not found",
    f'denied the request: {keys.KIND}.{keys.GROUP} "',
    # Kubeflow Trainer 2 may not have seen a training runtime that we have just created.
    "must be created before the TrainJob",
)
"""Whether a create that was refused may succeed later, unchanged."""


def pod_security_verdict(message: str) -> str:
    """Return Pod Security's refusal or warning, without the name of the object."""
    found = re.search(r"(violates|would violate) PodSecurity .*", message)
    return found[0] if found else ""


# The scheduler and the controllers of Kubernetes 1.35. The gang schedulers quote the scheduler,
# but for KAI 0.19, whose phrases come last.

is_about_nodes = _has_any("nodes are", "no nodes with")
lacks_room = _has_any(
    " Insufficient ", "Too many pods", "cannot allocate all claims", "have enough resources"
)
is_about_a_claim = _has_any("persistentvolumeclaim", "PersistentVolumeClaim")
is_a_stop = _has_any("Stopping container")
"""Whether a kubelet's Event `Killing` is about a stop, and not about a failed probe."""
is_failure = _has_any("Fail", "Err")
"""Whether a Warning Event with this reason reports a failure. Others only give advice."""

# The statuses of kinds that we do not know, as those of Argo, Tekton, Flink, Dask and Spark.

WAITS, RUNS, SUCCEEDS, FAILS = "waits", "runs", "succeeds", "fails"
PHASE_FIELDS = (
    *((name,) for name in ("phase", "state", "status", "jobStatus")),
    *((name, "state") for name in ("state", "jobStatus", "applicationState")),
    ("state", "phase"),
)
_CONDITIONS = {
    **dict.fromkeys(("pending", "waiting", "queued", "queuing", "queueing"), WAITS),
    **dict.fromkeys(("running", "active", "inprogress"), RUNS),
    **dict.fromkeys(("succeeded", "success", "successful", "complete", "completed"), SUCCEEDS),
    **dict.fromkeys(("finished", "done"), SUCCEEDS),
    **dict.fromkeys(("failed", "failure"), FAILS),
}
_PHASES = _CONDITIONS | dict.fromkeys(
    ("error", "errored", "aborted", "cancelled", "canceled", "timedout"), FAILS
)


def meaning_of_condition(type_: str) -> str:
    return _CONDITIONS.get(type_.lower(), "")


def meaning_of_phase(phase: str) -> str:
    """Return one of the four meanings, or nothing. A word such as Training says that it runs."""
    word = re.sub(r"[ _-]", "", phase.lower())
    return _PHASES.get(word, RUNS if word.endswith("ing") else "")


# Kueue 0.17.8.

excludes_the_namespace = _has_any("doesn't match ClusterQueue selector")
refuses_the_resources = _has_any("LimitRange", "resources validation failed")
lacks_unused_quota = _has_any("insufficient unused quota")
is_for_a_fair_share = _has_any("due to Fair Sharing")
is_while_borrowing = _has_any("within the cohort while borrowing")
refuses_a_claim = _has_any(
    "ResourceClaimTemplate", "use of resource claims", "Workload uses DRA resources"
)
unmapped_classes = re.compile(r"DeviceClass (\S+) is not mapped").findall
exceeded_execution_time = _has_any("maximum execution time")
_mismatches_a_flavor = _has_any("doesn't match node affinity", "untolerated taint")


class QueueProblem(NamedTuple):
    kind: str
    name: str
    missing: bool
    """It does not exist. Otherwise it is inactive."""


def queue_problem(message: str) -> QueueProblem | None:
    found = re.search(r"(LocalQueue|ClusterQueue) (\S+) (doesn't exist|is inactive)", message)
    return QueueProblem(found[1], found[2], found[3] == "doesn't exist") if found else None


def is_a_rule_for_managed_jobs(message: str) -> bool:
    rules = "kueue.managed job|workerGroupSpecs: Too many|reserved for the head group"
    return bool(re.search(rules, message, re.IGNORECASE))


def can_never_fit(message: str) -> bool:
    """Whether the reasons for all flavors are permanent. A flavor that is full may free up."""
    too_small = set(re.findall(r"insufficient quota for \S+ in flavor ([^\s,]+)", message))
    full = set(re.findall(r"insufficient unused quota for \S+ in flavor ([^\s,]+)", message))
    lasting = too_small or _mismatches_a_flavor(message)
    later = full - too_small or "topology" in message
    return "unavailable in ClusterQueue" in message or bool(lasting and not later)


def without_amounts(message: str) -> str:
    """Return the message without its numbers, which change whenever the queue moves."""
    return re.sub(r"[0-9][0-9.]*[A-Za-z]{0,2}", "", message)


def preemptor_uids(message: str) -> tuple[str, str]:
    """Return the UIDs of the preempting Workload and of its job, if the message has them."""
    found = re.search(r"\(UID: ([-0-9a-f]+)(?:, JobUID: ([-0-9a-f]+))?", message)
    return (found[1], found[2] or "") if found else ("", "")


def reclaiming_queue(message: str) -> str:
    """Return the preemptor's ClusterQueue, unless that is also the preempted Workload's."""
    paths = re.search(r"preemptor path: (/[^;\s]+); preemptee path: (/[^;\s]+)", message)
    return paths[1].rpartition("/")[2] if paths and paths[1] != paths[2] else ""


def lost_clusters(message: str) -> frozenset[str]:
    """Return the workers that MultiKueue's AdmissionCheck names as missing or inactive."""
    return frozenset(" ".join(re.findall(r"clusters: \[(.*?)\]", message)).split())
