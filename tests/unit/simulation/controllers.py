"""Simulated Kueue, Stager controller, garbage collector, scheduler and kubelet.

Each yields the single writes that it could make now, so that any can be delayed or interleaved.
"""

from functools import partial

from tests.builders import K
from tests.faults.checker.objects import (
    ENDED,
    allowance,
    controller,
    deleting,
    holds,
    is_gated,
    name_of,
    phase,
    reclaimed,
    replaces,
    reserved,
    uid_of,
)
from tests.faults.stager import has_succeeded, missing_pods
from tests.unit.simulation.apiserver import FOREGROUND, ORPHAN, finalizers
from tests.unit.simulation.jobs import job_controller

FLAVOR = "flavor"
QUOTA_IN_PODS = 9
STOP_CODES = (0, 0, 0, 1, 42, 137, 143)
"""A pod that is told to stop may save a checkpoint and exit with 0, crash, or be killed."""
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
        # A slice needs only the difference, and the one that it replaces is finished after that.
        old = server.find("Workload", replaces(workload))
        needed = sum(counts.values()) - (sum(allowance(old).values()) if old else 0)
        if old and reserved(old) and reserved(workload):
            yield partial(server.set_conditions, old, ("Finished", True, "WorkloadSliceReplaced"))
        if deleting(workload) and finalizers(workload) and not controller(workload):
            if K + "resource-in-use" in finalizers(workload):
                yield partial(server.drop_finalizer, workload, K + "resource-in-use")
        elif reserved(workload):
            if not active and not holds(workload, "Evicted"):
                yield partial(server.set_conditions, workload, ("Evicted", True, "Deactivated"))
            elif not (holds(workload, "Evicted") or holds(workload, "Admitted")):
                yield partial(_pass_the_check, server, workload)
        elif active and not holds(workload, "Finished") and needed <= free:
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
    """Some custom kinds have a status, and some have none."""
    for stager in (each for each in server.all("Stager") if phase(each) not in ENDED):
        pods = [p for p in server.all("Pod") if controller(p).get("uid") == uid_of(stager)]
        if stager["spec"].get("hasStatus") and (now := _phase_of(stager, pods)) != phase(stager):
            yield partial(server.change, stager, status={"phase": now})
            continue
        for pod in missing_pods(stager, pods):
            if not server.find("Pod", name_of(pod)):
                yield partial(server.create, pod)


def _phase_of(stager, pods):
    if any(phase(pod) == "Failed" and not deleting(pod) for pod in pods):
        return "Failed"
    return "Succeeded" if has_succeeded(stager | {"status": {}}, pods) else "Running"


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
        if "nodeName" in pod["spec"] or deleting(pod) or is_gated(pod):
            continue
        if name := pod["metadata"]["labels"].get(_GANG):
            gang = server.find("PodGroup", name)
            ungated = (p for p in unfinished if not is_gated(p))
            members = sum(p["metadata"]["labels"].get(_GANG) == name for p in ungated)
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
        elif deleting(pod) and phase(pod) == "Running":
            yield from (partial(end_pod, server, pod, code) for code in STOP_CODES)
        elif deleting(pod):
            yield partial(_report, server, pod, phase="Failed")
        elif phase(pod) == "Pending" and "nodeName" in pod["spec"]:
            yield partial(_start_pod, server, pod)


def _start_pod(server, pod):
    running = [{"name": "main", "state": {"running": {"startedAt": server.timestamp()}}}]
    _report(server, pod, phase="Running", startTime=server.timestamp(), containerStatuses=running)


def end_pod(server, pod, code):
    started = server.get("Pod", name_of(pod))["status"].get("startTime")
    ending = {"exitCode": code, "startedAt": started, "finishedAt": server.timestamp()}
    ended = [{"name": "main", "state": {"terminated": ending}}]
    _report(server, pod, phase="Failed" if code else "Succeeded", containerStatuses=ended)


def _report(server, pod, **status):
    generation = server.get("Pod", name_of(pod))["metadata"]["generation"]
    server.change(pod, status=status | {"observedGeneration": generation})


def drain(server, pod):
    server.set_conditions(pod, ("DisruptionTarget", True, "EvictionByEvictionAPI"))
    server.delete(pod)


CONTROLLERS = (kueue, job_controller, stager_controller, garbage_collector, scheduler, kubelet)
