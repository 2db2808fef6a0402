"""Simulated Kueue, Job and Stager controllers, garbage collector, scheduler and kubelet.

Each yields the single writes that it could make now, so that any can be delayed or interleaved.
"""

from functools import partial

from kueue_appwrapper.k8s.manifest import controller_reference, ref_of
from tests.builders import K
from tests.faults.checker import (
    ENDED,
    allowance,
    controller,
    deleting,
    holds,
    name_of,
    phase,
    reclaimed,
    reserved,
)
from tests.faults.stager import missing_pods
from tests.unit.simulation.apiserver import FOREGROUND, ORPHAN, finalizers

FLAVOR = "flavor"
QUOTA_IN_PODS = 9
_TRACKING = "batch.kubernetes.io/job-tracking"
_GANG = "scheduling.x-k8s.io/pod-group"


def kueue(server):
    workloads = server.all("Workload")
    free = QUOTA_IN_PODS - sum(sum(allowance(w).values()) for w in workloads)
    for workload in workloads:
        active = workload["spec"].get("active", True)
        given_back = reclaimed(workload)
        counts = {
            p["name"]: p["count"] - given_back.get(p["name"], 0)
            for p in workload["spec"]["podSets"]
        }
        if deleting(workload) and finalizers(workload) and not controller(workload):
            if K + "resource-in-use" in finalizers(workload):
                yield partial(server.drop_finalizer, workload, K + "resource-in-use")
        elif reserved(workload):
            if not active and not holds(workload, "Evicted"):
                yield partial(server.set_conditions, workload, ("Evicted", True, "Deactivated"))
            elif not (holds(workload, "Evicted") or holds(workload, "Admitted")):
                yield partial(_pass_the_check, server, workload)
        elif active and not holds(workload, "Finished") and sum(counts.values()) <= free:
            yield partial(_admit, server, workload, counts)
        elif not (active or holds(workload, "Finished") or holds(workload, "Evicted")):
            yield partial(server.set_conditions, workload, ("Evicted", True, "Deactivated"))


def _admit(server, workload, counts):
    assignments = [{"name": n, "count": c, "flavors": {"cpu": FLAVOR}} for n, c in counts.items()]
    checks = [{"name": name_of(c), "state": "Pending"} for c in server.all("AdmissionCheck")]
    server.set_conditions(
        workload,
        ("QuotaReserved", True, "QuotaReserved"),
        ("Admitted", not checks, "Admitted"),
        ("Evicted", False, "QuotaReserved"),
        admission={"clusterQueue": "queue", "podSetAssignments": assignments},
        admissionChecks=checks,
    )


def _pass_the_check(server, workload):
    checks = [check | {"state": "Ready"} for check in workload["status"]["admissionChecks"]]
    server.set_conditions(workload, ("Admitted", True, "Admitted"), admissionChecks=checks)


def stager_controller(server):
    for stager in server.all("Stager"):
        for pod in missing_pods(stager, server.all("Pod")):
            if not server.find("Pod", name_of(pod)):
                yield partial(server.create, pod)


def job_controller(server):
    pods = {job["metadata"]["uid"]: [] for job in server.all("Job")}
    for pod in server.all("Pod"):
        if (owner := controller(pod).get("uid")) in pods:
            pods[owner].append(pod)
        elif _TRACKING in finalizers(pod):
            yield partial(server.drop_finalizer, pod, _TRACKING)
    for job in server.all("Job"):
        yield from _sync_job(server, job, pods[job["metadata"]["uid"]])


def _sync_job(server, job, pods):
    spec, status = job["spec"], {"succeeded": 0, "failed": 0, "counted": []} | job.get("status", {})
    # As under the default podReplacementPolicy, a terminating pod has failed already.
    over = [p for p in pods if _TRACKING in finalizers(p) and (phase(p) in ENDED or deleting(p))]
    for pod in over:
        uid, tally = pod["metadata"]["uid"], "succeeded" if phase(pod) == "Succeeded" else "failed"
        if uid in status["counted"]:
            yield partial(server.drop_finalizer, pod, _TRACKING)
        else:
            counts = {tally: status[tally] + 1, "counted": [*status["counted"], uid]}
            yield partial(server.change, job, status=counts)
    if over or deleting(job):
        return
    unfinished = [pod for pod in pods if phase(pod) not in ENDED]
    active = [pod for pod in unfinished if not deleting(pod)]
    if holds(job, "Complete") or holds(job, "Failed"):
        if "ttlSecondsAfterFinished" in spec:
            yield partial(server.delete, job, "Foreground")
    elif status["failed"] > spec["backoffLimit"]:
        if not holds(job, "FailureTarget"):
            yield partial(server.set_conditions, job, ("FailureTarget", True, "BackoffLimit"))
        elif unfinished:
            yield from (partial(server.delete, pod) for pod in active)
        else:
            yield partial(server.set_conditions, job, ("Failed", True, "BackoffLimit"))
    elif len(active) > spec["parallelism"]:
        yield partial(_scale_down, server, active[-1])
    elif len(active) < min(spec["parallelism"], spec["completions"] - status["succeeded"]):
        yield partial(server.create, _pod_of(job))
    elif not unfinished:
        yield partial(server.set_conditions, job, ("Complete", True, "CompletionsReached"))


def _scale_down(server, pod):
    """A pod that the Job no longer wants does not count as failed."""
    server.drop_finalizer(pod, _TRACKING)
    server.delete(pod)


def _pod_of(job):
    template = job["spec"]["template"]
    metadata = template["metadata"] | {
        "generateName": job["metadata"]["name"] + "-",
        "ownerReferences": [controller_reference(ref_of(job))],
        "finalizers": [_TRACKING],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def garbage_collector(server):
    objects = {obj["metadata"]["uid"]: obj for obj in server.all()}
    references = {uid: obj["metadata"].get("ownerReferences") or [] for uid, obj in objects.items()}
    with_dependents = {each["uid"] for listed in references.values() for each in listed}
    for uid, obj in objects.items():
        owners = [objects.get(each["uid"]) for each in references[uid]]
        leaving = [finalizers(owner) if owner else [FOREGROUND] for owner in owners]
        solid = [r for r, f in zip(references[uid], leaving, strict=True) if FOREGROUND not in f]
        kept = [r for r, f in zip(references[uid], leaving, strict=True) if ORPHAN not in f]
        if kept != references[uid] or (solid and solid != references[uid]):
            remaining = solid if kept == references[uid] else kept
            yield partial(server.change, obj, metadata={"ownerReferences": remaining or None})
        elif owners and not solid and not deleting(obj):
            style = "Foreground" if any(owners) and uid in with_dependents else "Background"
            yield partial(server.delete, obj, style)
        for finalizer in (FOREGROUND, ORPHAN) if uid not in with_dependents else ():
            if finalizer in finalizers(obj):
                yield partial(server.drop_finalizer, obj, finalizer)
    # Kubernetes also collects the pods of a deleted node. Those that ran are left to the operator.
    for pod in server.all("Pod"):
        awaits_kubelet = phase(pod) in ENDED and pod["metadata"].get("deletionGracePeriodSeconds")
        if awaits_kubelet and not server.find("Node", pod["spec"].get("nodeName")):
            yield partial(server.delete, pod, None, grace=0)


def scheduler(server):
    """With coscheduling's rule: finished pods do not count towards a gang."""
    unfinished = [pod for pod in server.all("Pod") if phase(pod) not in ENDED]
    for pod in unfinished:
        if "nodeName" in pod["spec"] or deleting(pod):
            continue
        if name := pod["metadata"]["labels"].get(_GANG):
            gang = server.find("PodGroup", name)
            members = sum(p["metadata"]["labels"].get(_GANG) == name for p in unfinished)
            if gang is None or members < gang["spec"]["minMember"]:
                continue
        yield partial(server.change, pod, spec={"nodeName": live_node(server)["metadata"]["name"]})


def add_node(server):
    server.create({"kind": "Node", "metadata": {"generateName": "node-", "namespace": ""}})


def live_node(server):
    """The newest node. All earlier nodes have failed or been deleted."""
    return server.all("Node")[-1]


def reachable_pods(server):
    node = live_node(server)["metadata"]["name"]
    return [pod for pod in server.all("Pod") if pod["spec"].get("nodeName", node) == node]


def kubelet(server):
    """A running pod ends only when it is deleted, or when the test says so."""
    for pod in reachable_pods(server):
        if phase(pod) in ENDED:
            if pod["metadata"].get("deletionGracePeriodSeconds"):
                yield partial(server.delete, pod, None, grace=0)
        elif deleting(pod):
            yield partial(end_pod, server, pod, 143)
        elif phase(pod) == "Pending" and "nodeName" in pod["spec"]:
            yield partial(server.change, pod, status={"phase": "Running"})


def end_pod(server, pod, code):
    ending = {"exitCode": code, "finishedAt": server.timestamp()}
    containers = [{"name": "main", "state": {"terminated": ending}}]
    status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": containers}
    server.change(pod, status=status)


CONTROLLERS = (kueue, job_controller, stager_controller, garbage_collector, scheduler, kubelet)
