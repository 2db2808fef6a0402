"""Takes back the pods that Kueue has queued a second time, as it does once a default queue exists.

Their AppWrapper pays for them already. Kueue ignores a pod that has lost its label `managed`.
"""

from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import JUDGED_PHASES
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.k8s.writes import Write, drop_finalizer, pointer, put
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.workload.view import Workload

MANAGED = f"{keys.KUEUE_PREFIX}managed"
_BY_ITS_PARENT = f"{keys.KUEUE_PREFIX}pod-suspending-parent"
_PLACED_BY = f"{keys.KUEUE_PREFIX}workload"
# Seconds until Kueue has seen that the label is gone. Before that it may still create the pod's
# Workload, or delete the pod along with it.
_TO_NOTICE = 2.0


def with_pods_taken_back(observed: Observed, decision: Decision) -> Decision:
    pods, own = [pod for each in observed.deployed for pod in each.pods], observed.workload
    if own and own.admitted and observed.status.phase == decision.status.phase in JUDGED_PHASES:
        queued = (pod for pod in pods if MANAGED in pod.labels and pod.active)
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


def _take_back(pod: Pod, own: Workload, now: float) -> list[Write]:
    if _BY_ITS_PARENT in pod.annotations:
        return []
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
    # Kueue's finalizer has the same name as its label.
    return drop_finalizer(pod.ref, pod.finalizers, MANAGED, provided=steps)
