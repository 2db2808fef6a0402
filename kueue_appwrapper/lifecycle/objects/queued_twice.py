"""Takes back what Kueue has queued a second time, as it does once a default queue exists.

The AppWrapper pays for it already. Kueue ignores a pod that has lost its label `managed`, and a
job whose Workload has finished.
"""

from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import JUDGED_PHASES
from kueue_appwrapper.k8s.manifest import Live, Manifest, Ref, dig
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.k8s.writes import Patch, Write, drop_finalizer, pointer, put, same_object
from kueue_appwrapper.kinds import kind_of
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.workload.view import Workload

MANAGED = f"{keys.KUEUE_PREFIX}managed"
_BY_ITS_PARENT = f"{keys.KUEUE_PREFIX}pod-suspending-parent"
_PLACED_BY = f"{keys.KUEUE_PREFIX}workload"
# Seconds until Kueue has seen either. Before that it may still create a pod's Workload, delete the
# pod along with it, or suspend a job again.
_TO_NOTICE = 2.0


def with_pods_taken_back(observed: Observed, decision: Decision) -> Decision:
    pods, own = [pod for each in observed.deployed for pod in each.pods], observed.workload
    if own and own.admitted and observed.status.phase == decision.status.phase in JUDGED_PHASES:
        for workload, job in observed.job_workloads:
            decision = _with_job_taken_back(observed, decision, workload, job)
        queued = (pod for pod in pods if MANAGED in pod.labels and pod.active)
        queued = (pod for pod in queued if not _waits_with_its_job(observed, pod))
        if patches := [write for pod in queued for write in _take_back(pod, own, observed.now)]:
            # Both would name a finalizer by its position.
            patched = {patch.ref for patch in patches}
            others = (write for write in decision.writes if write.ref not in patched)
            decision = replace(decision, writes=[*others, *patches])
    for pod in (pod for pod in pods if was_taken_back(pod)):
        due = deadline(parse_time(pod.annotations[keys.TAKEN_BACK_AT]) or 0.0, _TO_NOTICE)
        if observed.now < due:
            decision = decision.also(wake_at=due)
        elif second := observed.pod_workloads.get(pod.uid):
            decision = decision.also(observed.queueing.discard_workload_of_a_pod(second))
    return decision


def was_taken_back(pod: Pod) -> bool:
    return keys.TAKEN_BACK_AT in pod.annotations and MANAGED not in pod.labels


def _with_job_taken_back(
    observed: Observed, decision: Decision, workload: Workload, job: Live | None
) -> Decision:
    """Finish its Workload, and resume it. That is noted, as its controller may suspend it later."""
    queueing, now = observed.queueing, observed.now
    if job is None:
        return decision
    if not workload.finished:
        return decision.also(queueing.end_second_charge(workload))
    if now < (due := deadline(queueing.second_charge_ended_at(workload), _TO_NOTICE)):
        return decision.also(wake_at=due)
    fields = kind_of(*job.ref[:2]).traits.suspend_fields
    if steps := [put(pointer(*f), False) for f in fields if dig(job.manifest, *f) is True]:
        return decision.also([_patch(job.ref, steps)])
    return decision.also(queueing.note_taken_back(workload))


def _waits_with_its_job(observed: Observed, pod: Pod) -> bool:
    """Whether it is in a group, as a StatefulSet's pod is, whose Workload Kueue still acts on."""
    if pod.annotations.get(_BY_ITS_PARENT, "deployment") == "deployment":
        return False
    jobs = {workload.made_for: job for workload, job in observed.job_workloads}
    # A LeaderWorkerSet is not its pods' controller.
    known = pod.controller in jobs if pod.annotations[_BY_ITS_PARENT] == "statefulset" else jobs
    return not known or any(job for _, job in observed.job_workloads)


def _take_back(pod: Pod, own: Workload, now: float) -> list[Write]:
    placed = any(each.get("topologyAssignment") for each in own.assignments)
    awaits_its_place = placed and pod.annotations.get(_PLACED_BY) == own.ref.name
    gates = (keys.ADMISSION_GATE, *(() if awaits_its_place else (keys.TOPOLOGY_GATE,)))
    steps = [
        {"op": "remove", "path": pointer("metadata", "labels", MANAGED)},
        put(pointer("metadata", "annotations", keys.TAKEN_BACK_AT), format_time(now)),
    ]
    for position, gate in reversed(list(enumerate(pod.gates))):
        if gate in gates:
            path = f"/spec/schedulingGates/{position}"
            steps += [{"op": "test", "path": f"{path}/name", "value": gate}]
            steps += [{"op": "remove", "path": path}]
    # Kueue's finalizer has the same name as its label. A Deployment's pod has none.
    dropping = drop_finalizer(pod.ref, pod.finalizers, MANAGED, provided=steps)
    return dropping or [_patch(pod.ref, steps)]


def _patch(ref: Ref, steps: list[Manifest]) -> Patch:
    return Patch(ref, [same_object(ref.uid), *steps])
