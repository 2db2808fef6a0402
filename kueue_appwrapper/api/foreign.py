"""Every match on another program's words, under the version that they were seen in.

Wording is nobody's API, so each of these can stop matching after an upgrade. Add one only where
the program gives no reason code, and check them all against each new version that we support.
"""

import re
from typing import NamedTuple

from kueue_appwrapper.api import keys


def _mentions(message: str, *phrases: str) -> bool:
    return any(phrase in message for phrase in phrases)


# The API server of Kubernetes 1.35, and the webhooks whose refusals it passes on.


def is_unserved(message: str) -> bool:
    return _mentions(message, "could not find the requested resource", "404 page not found")


def is_too_large(message: str) -> bool:
    return _mentions(message, "request is too large", "message larger than max")


def is_about_a_resource_version(message: str) -> bool:
    return "resource version" in message


def is_webhook_outage(message: str) -> bool:
    return "failed calling webhook" in message


def is_from_a_policy(message: str) -> bool:
    return _mentions(message, 'admission webhook "', "ValidatingAdmissionPolicy '")


def is_undecodable(message: str) -> bool:
    return "cannot be handled as" in message


def unknown_fields(message: str) -> list[str]:
    return re.findall(r'unknown field "([^"]*)"', message)


def is_about_a_null(message: str) -> bool:
    return _mentions(message, 'Invalid value: "null"', "some validation rules were not checked")


def is_retryable(message: str) -> bool:
    """Whether a create that was refused may succeed later, unchanged."""
    return _mentions(
        message,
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


def lacks_right_to_create(message: str) -> bool:
    return "cannot create resource" in message


def is_about_scheduling_gates(message: str) -> bool:
    return "schedulingGates have been cleared" in message


# The scheduler of Kubernetes 1.35. Coscheduling 0.34 and Volcano use the same words.


def is_about_nodes(message: str) -> bool:
    return "nodes are" in message


def is_about_a_claim(message: str) -> bool:
    return "persistentvolumeclaim" in message.lower()


# The controllers of Kubernetes 1.35.


def is_failure(reason: str) -> bool:
    """Whether a Warning Event with this reason reports a failure. Others only give advice."""
    return _mentions(reason, "Fail", "Err")


# Kueue 0.17.8.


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


def excludes_the_namespace(message: str) -> bool:
    return "doesn't match ClusterQueue selector" in message


def refuses_the_resources(message: str) -> bool:
    return _mentions(message, "LimitRange", "resources validation failed")


def lacks_unused_quota(message: str) -> bool:
    return "insufficient unused quota" in message


def can_never_fit(message: str) -> bool:
    """Whether the reasons for all flavors are permanent. A flavor that is full may free up."""
    too_small = set(re.findall(r"insufficient quota for \S+ in flavor ([^\s,]+)", message))
    full = set(re.findall(r"insufficient unused quota for \S+ in flavor ([^\s,]+)", message))
    lasting = too_small or _mentions(message, "doesn't match node affinity", "untolerated taint")
    later = full - too_small or "topology" in message
    return "unavailable in ClusterQueue" in message or bool(lasting and not later)


def exceeded_execution_time(message: str) -> bool:
    return "maximum execution time" in message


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
