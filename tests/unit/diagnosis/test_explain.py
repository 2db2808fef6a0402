import shlex
from dataclasses import replace
from decimal import Decimal

import pytest

from kueue_appwrapper.api import foreign, keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.diagnosis.explain.diagnose import diagnose
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.tree import tree
from kueue_appwrapper.diagnosis.summary import summarize
from kueue_appwrapper.diagnosis.wording import amount, span
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.workload.view import workload_of
from tests import builders as b

NOW = 1_000_000.0
THEN = format_time(NOW - 90)
BUSY = "insufficient unused quota for cpu in flavor a, 1 more needed"
SMALL = "insufficient quota for cpu in flavor b, request (4) > maximum capacity (2)"
EXITED = {"name": "p", "container": "main", "exitCode": 3, "reason": "Error"}


def snapshot(phase, conditions=None, *, status=None, metadata=None, spec=None, base=None, **seen):
    """`conditions` maps a type to its value, reason and message, and then its blocking codes."""
    manifest = base or b.wrapper("w", b.job(pods=b.template(cpu="2"), parallelism=2))
    manifest["metadata"] |= {"namespace": "team", "creationTimestamp": THEN} | (metadata or {})
    manifest["spec"] |= spec or {}
    stored = [
        {"type": t, "status": str(v), "reason": r, "message": m, "lastTransitionTime": THEN}
        | {"blockedBy": [{"code": code} for code in codes]}
        for t, (v, r, m, *codes) in (conditions or {}).items()
    ]
    manifest["status"] = {"phase": phase, "conditions": stored} | (status or {})
    return ExplainSnapshot(AppWrapper.model_validate(manifest), NOW, **seen)


def waiting(reason="Pending", message="", **more):
    return snapshot("Suspended", {"QuotaReserved": (False, reason, message)}, **more)


def starting(message="", *codes, reason=reasons.INSUFFICIENT_PODS, **more):
    return snapshot("Running", {"PodsReady": (False, reason, message, *codes)}, **more)


def attempt(**fields):
    return {"attempts": [{"number": 1, "startedAt": THEN} | fields]}


def cluster_queue(used=0, spec=None, **flavors):
    quotas = [
        {"name": name, "resources": [{"name": "cpu"} | entry]} for name, entry in flavors.items()
    ]
    usage = [{"name": name, "resources": [{"name": "cpu", "total": used}]} for name in flavors]
    spec = {"resourceGroups": [{"flavors": quotas}]} | (spec or {})
    return b.resource("", "ClusterQueue", "cq", spec=spec, status={"flavorsReservation": usage})


def cpus(limit, **more):
    return {"nominalQuota": limit} | more


def blocked(reason):
    return [Pod("p", obstacle=PodFailure(name="p", reason=reason))]


READY = {"PodsReady": (True, "SufficientPodsReady", "")}
COHORT = {"cohortName": "all"}
DELETED = {"deletionTimestamp": THEN}
ACTIVE = {"status": {"conditions": [{"type": "Active", "status": "True"}]}}
PREBUILT = {"labels": {keys.PREBUILT_LABEL: "wl"}}
ITS_WORKLOAD = workload_of(b.resource("", "Workload", "wl", spec={"queueName": "own"}))
CASES = {
    "no phase means not yet reconciled": (snapshot(""), "Unseen", "has not looked"),
    "other manager": (snapshot("", spec={"managedBy": "a.io/b"}), "ManagedElsewhere", "a.io/b"),
    "no queue": (waiting("NoQueue", metadata={"labels": {}}), "NoQueue", "names no queue"),
    "unqueued and suspended": (waiting("Suspended", metadata={"labels": {}}), "Suspended", "true"),
    "held": (waiting("Suspended", metadata={"annotations": b.ours(hold="true")}), "Held", ""),
    "deactivated": (waiting("Deactivated", "time is up; resume"), "Deactivated", "deactivated"),
    "a mode mismatch": (waiting("KueueModeMismatch"), "KueueModeMismatch", "differently"),
    "a queue that is not listed": (waiting(local_queues={}), "QueueMissing", "user-queue"),
    "a queue that Kueue reports missing is named": (
        waiting("Inadmissible", "LocalQueue user-queue doesn't exist"),
        "QueueMissing",
        "LocalQueue user-queue",
    ),
    "a queue that has appeared since": (
        waiting(message="LocalQueue user-queue doesn't exist", local_queues={"user-queue": {}}),
        "Pending",
        "waits in queue user-queue",
    ),
    "a ClusterQueue that has appeared since": (
        waiting(message="ClusterQueue cq doesn't exist", cluster_queue=cluster_queue(7, a=cpus(8))),
        "InsufficientQuota",
        "1 is free",
    ),
    "a queue that has been started since": (
        waiting(message="ClusterQueue cq is inactive", local_queues={"user-queue": ACTIVE}),
        "Pending",
        "waits in queue user-queue",
    ),
    "a prebuilt Workload's queue": (
        waiting(message=BUSY, metadata=PREBUILT, workload=ITS_WORKLOAD),
        "InsufficientQuota",
        "in queue own.",
    ),
    "a prebuilt Workload that was not read": (
        waiting(message=BUSY, metadata=PREBUILT),
        "InsufficientQuota",
        "in its queue.",
    ),
    "a prebuilt Workload's missing queue": (
        waiting(message="LocalQueue own doesn't exist", metadata=PREBUILT),
        "QueueMissing",
        "LocalQueue own does",
    ),
    "no ClusterQueue": (
        waiting("Inadmissible", "ClusterQueue cq doesn't exist"),
        "QueueMissing",
        "ClusterQueue cq",
    ),
    "a stopped queue": (
        waiting(cluster_queue=cluster_queue(spec={"stopPolicy": "Hold"})),
        "QueueStopped",
        "ClusterQueue cq is stopped",
    ),
    "an inactive queue": (
        waiting("Inadmissible", "ClusterQueue cq is inactive"),
        "QueueStopped",
        "",
    ),
    "a full queue says what is free": (
        waiting(cluster_queue=cluster_queue(7, a=cpus(8))),
        "InsufficientQuota",
        "asks for 4 cpu, and 1 is free",
    ),
    "a small queue": (waiting(cluster_queue=cluster_queue(a=cpus(3))), "NeverFits", "limit is 3"),
    "one pod set cannot span flavors": (
        waiting(cluster_queue=cluster_queue(a=cpus(3), b=cpus(3))),
        "NeverFits",
        "limit is 3",
    ),
    "a small queue that may borrow": (
        waiting(
            cluster_queue=cluster_queue(spec=COHORT, a=cpus(3)),
            quota_holders=[cluster_queue(2, COHORT, a=cpus(2)) | {"metadata": {"name": "other"}}],
        ),
        "InsufficientQuota",
        "3 is free",
    ),
    "no figure is given for a cohort that cannot be read": (
        waiting(message=BUSY, cluster_queue=cluster_queue(spec=COHORT, a=cpus(3))),
        "InsufficientQuota",
        "quota in queue user-queue.",
    ),
    "a LimitRange is no lack of quota": (
        waiting(
            message="resources didn't satisfy LimitRange constraints: too much",
            cluster_queue=cluster_queue(7, a=cpus(8)),
        ),
        "ResourcesRefused",
        "LimitRange",
    ),
    "a small queue that may borrow too little": (
        waiting(cluster_queue=cluster_queue(spec=COHORT, a=cpus(2, borrowingLimit=1))),
        "NeverFits",
        "limit is 3",
    ),
    "a StrictFIFO queue means waiting in turn": (
        waiting(cluster_queue=cluster_queue(spec={"queueingStrategy": "StrictFIFO"}, a=cpus(8))),
        "Pending",
        "its turn",
    ),
    "preempted": (
        waiting(message=BUSY, status=attempt(reason="Preempted"), preemptor="Job a/b"),
        "Preempted",
        "by Job a/b",
    ),
    "being preempted": (
        snapshot("Suspending", status=attempt(reason="Preempted")),
        "Preempted",
        "",
    ),
    "stopping": (snapshot("Suspending"), "Suspending", "stopped"),
    "starting": (starting(), "Starting", "starting"),
    "a refused component": (starting(reason="CreateFailed"), "CreateFailed", "created"),
    "an unpullable image": (starting(pods=blocked("ErrImagePull")), "ImagePullFailed", "image"),
    "an image, with pods hidden": (starting("pod p", "ImagePullBackOff"), "ImagePullFailed", ""),
    "a Secret": (starting(pods=blocked("CreateContainerConfigError")), "ContainerConfigError", ""),
    "no node fits": (starting(pods=blocked("Unschedulable")), "PodUnschedulable", "no node"),
    "an unplaced gang says how many pods must fit": (
        starting(
            "gang g has 0 of 2 pods bound",
            reasons.GANG_UNBOUND,
            status={"podGroup": {"name": "g", "scheduler": "volcano", "minMember": 2}},
            pods=blocked("Unschedulable"),
        ),
        "GangUnschedulable",
        "2 pods must fit",
    ),
    "a crash loop": (
        snapshot("Running", READY, pods=[Pod("p", phase="Running", restarted=True)]),
        "CrashLoop",
        "pod p",
    ),
    "a restarted pod that is ready is no crash loop": (
        snapshot("Running", READY, pods=[Pod("p", phase="Running", restarted=True, ready=True)]),
        "Running",
        "",
    ),
    "between the last pod and the verdict": (
        snapshot("Running", READY, status={"pods": {"running": 0, "expected": 0}}),
        "Running",
        "needs no pod",
    ),
    "a retry pause": (
        snapshot("Resetting", {"Unhealthy": (True, "NodeFailure", "")}),
        "RetryPause",
        "a node failed",
    ),
    "out of memory": (
        snapshot(
            "Failed",
            {"Unhealthy": (True, "FailedComponent", "")},
            status=attempt(failedPod=EXITED | {"reason": "OOMKilled"}),
        ),
        "Failed",
        "pod p ran out of memory",
    ),
    "a slow removal": (
        snapshot(
            "Suspending", {"DeletingResources": (True, "DeletionInitiated", "waiting for Pod p")}
        ),
        "Removing",
        "slow to stop",
    ),
    "a fresh deletion": (snapshot("Running", metadata=DELETED), "Deleting", ""),
    "a deletion with no operator": (
        snapshot("Running", metadata=DELETED | {"finalizers": [keys.WRAPPER_FINALIZER]}),
        "DeletionStuck",
        "no operator",
    ),
    "a deletion stuck on another finalizer names it": (
        snapshot("Terminating", metadata=DELETED | {"finalizers": ["a.io/keep"]}),
        "DeletionStuck",
        "a.io/keep",
    ),
}


@pytest.mark.parametrize(("seen", "code", "words"), CASES.values(), ids=CASES)
def test_each_state_gets_its_code_and_cause(seen, code, words):
    found = diagnose(seen)
    assert (found.code, words in found.cause) == (code, True), found


@pytest.mark.parametrize("reason", sorted(reasons.NEEDS_A_PERSON))
def test_every_wait_that_needs_a_person_has_advice(reason):
    found = diagnose(waiting(reason, "the particulars"))
    assert (found.code, bool(found.advice)) == (reason, True)


NEVER = {
    BUSY: False,
    SMALL: True,
    f"{BUSY}, {SMALL}": False,
    f"{BUSY.replace('flavor a', 'flavor b')}, {SMALL}": True,
    f"{BUSY}, resource gpu unavailable in ClusterQueue": True,
    "flavor a doesn't match node affinity": True,
    f'{SMALL}, topology "racks" allows to fit only 1 out of 2 pod(s)': False,
    "": False,
}


@pytest.mark.parametrize(("message", "never"), NEVER.items())
def test_kueues_message_tells_never_from_later(message, never):
    assert foreign.can_never_fit(message) is never


def test_names_are_quoted_in_a_suggested_command():
    failure = EXITED | {"container": "a b; c"}
    seen = snapshot("Failed", status=attempt(failedPod=failure), pods=[Pod("p")])
    command, rerun = diagnose(seen).commands
    assert shlex.split(rerun)[:3] == ["kubectl", "appwrapper", "rerun"]
    assert shlex.split(command) == ["kubectl", "-n", "team", "logs", "p", "-c", "a b; c"]


def test_a_summary_subtracts_what_was_reclaimed():
    status = {
        "pods": {"running": 1, "expected": 1},
        "reclaimed": {"pods": 1, "resources": {"cpu": "1500m"}},
        "resettingCount": 2,
    }
    seen = snapshot("Running", READY | {"QuotaReserved": (True, "Resuming", "")}, status=status)
    cells = ["w", "Running", "user-queue", "1/1", "cpu=2.5", "cpu=1.5", "2", "-", "1m30s"]
    assert summarize(seen).cells() == [*cells, "It is running with 1 pod."]


def test_the_tree_shows_troubled_pods_first_under_their_component():
    def stored(name, kind):
        return {"name": name, "kind": kind, "apiVersion": "v1", "podSets": [b.pod_set()]}

    pods = [Pod(f"a-{index}", phase="Running", node="n") for index in range(11)]
    pods += [Pod("a-b-0"), Pod("a-99", phase="Failed", failure=PodFailure.model_validate(EXITED))]
    seen = snapshot(
        "Running",
        base=b.wrapper("w", b.job("a"), b.job("a-b"), b.service()),
        status={"componentStatus": [stored("a", "Job"), stored("a-b", "Job")]},
        components={Ref("v1", "Job", "a"): {}},
        pods=[replace(pod, uid=pod.name) for pod in pods],
        pod_components={pod.name: 0 for pod in pods} | {"a-b-0": 1},
    )
    assert list(tree(seen).lines()) == [
        "AppWrapper w: Running",
        "|- Job a: created",
        "|  |- Pod a-99: Failed, Error (exit code 3)",
        *(f"|  |- Pod a-{index}: Running on n" for index in range(9)),
        "|  `- and 2 more pods: 2 Running",
        "|- Job a-b",
        "|  `- Pod a-b-0: Pending",
        "`- Service service: not created yet",
    ]


def test_amounts_and_durations_are_formatted_briefly():
    values = (("cpu", "0.5"), ("cpu", "40"), ("memory", 2**31), ("memory", "4e10"))
    assert [amount(name, Decimal(v)) for name, v in values] == ["500m", "40", "2Gi", "37.25Gi"]
    assert [span(s) for s in (-1, 45, 130, 61200, 273600)] == ["0s", "45s", "2m10s", "17h", "3d4h"]


def test_a_long_list_of_pods_shows_those_that_run_and_counts_the_rest():
    pods = [Pod(f"p-{i}", phase="Succeeded" if i < 30 else "Running") for i in range(32)]
    lines = list(tree(snapshot("Running", {}, pods=pods)).lines())
    assert [line.partition("- ")[2] for line in (*lines[-11:-9], lines[-1])] == [
        "Pod p-30: Running",
        "Pod p-31: Running",
        "and 22 more pods: 22 Succeeded",
    ]


def rival(priority, cpu=0):
    """It runs if it has `cpu`, and has otherwise waited for longer."""
    usage = {"flavors": {"cpu": "a"}, "resourceUsage": {"cpu": cpu}}
    conditions = [{"type": "QuotaReserved", "status": str(bool(cpu))}]
    status = {"conditions": conditions, "admission": {"podSetAssignments": [usage]}}
    return workload_of(b.resource("", "Workload", "r", spec={"priority": priority}, status=status))


PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}
PRIORITY = {
    "the queue never preempts": ({}, [], 10, False),
    "it could preempt": (PREEMPTS, [rival(0, 8)], 10, True),
    "it has the highest class already": (PREEMPTS, [rival(0, 8)], 0, False),
    "what runs has the highest class": (PREEMPTS, [rival(10, 6), rival(0, 2)], 10, False),
    "it could pass one that waits": ({}, [rival(5)], 10, True),
    "it could not pass that one": ({}, [rival(10)], 10, False),
}


@pytest.mark.parametrize(("spec", "rivals", "highest", "helps"), PRIORITY.values(), ids=PRIORITY)
def test_a_higher_priority_is_advised_only_where_it_can_help(spec, rivals, highest, helps):
    sets = [{"name": "main", "count": 4, "template": b.template()}]
    workload = workload_of(b.resource("", "Workload", "w", spec={"podSets": sets}))
    seen = {"cluster_queue": cluster_queue(8, spec, a=cpus(8)), "workload": workload}
    advice = diagnose(waiting(**seen, rivals=rivals, highest_priority=highest)).advice
    assert ("higher priority" in advice) is helps
