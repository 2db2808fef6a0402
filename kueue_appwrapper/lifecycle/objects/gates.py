"""Lifts the gate behind which an elastic component's pods wait for their quota."""

from collections.abc import Iterator, Sequence

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Patch, Write, pointer, put
from kueue_appwrapper.workload.admitted import check_updates
from kueue_appwrapper.workload.view import Workload

POD_SET_LABEL = f"{keys.KUEUE_PREFIX}podset"


def admissible(pods: Sequence[Pod], granted: int) -> list[Pod]:
    """Return the oldest gated pods of a PodSet, as many as its other pods leave room for."""
    using = sum(not pod.finished and keys.ELASTIC not in pod.gates for pod in pods)
    gated = [pod for pod in pods if pod.active and keys.ELASTIC in pod.gates]
    # The length puts lower indexes first.
    gated.sort(key=lambda pod: (pod.created_at, len(pod.name), pod.name))
    return gated[: max(granted - using, 0)]


def ungate(pod: Pod, workload: Workload | None, now: float) -> Write:
    """Return the patch that lets a pod be scheduled. Its warm-up counts from then."""
    path = f"/spec/schedulingGates/{pod.gates.index(keys.ELASTIC)}"
    tests = {"/metadata/uid": pod.uid, f"{path}/name": keys.ELASTIC}
    steps = [{"op": "test", "path": at, "value": value} for at, value in tests.items()]
    if pod.annotations:
        steps.append(put(pointer("metadata", "annotations", keys.UNGATED_AT), format_time(now)))
    if workload:
        steps += _updating(pod, check_updates(workload, pod.labels.get(POD_SET_LABEL, "")))
    return Patch(pod.ref, [*steps, {"op": "remove", "path": path}])


def _updating(pod: Pod, updates: Sequence[Manifest]) -> Iterator[Manifest]:
    """Yield the steps that add a slice's `podSetUpdates`. The template has only the first one's."""
    selector, tolerations = map_at(pod.placement, "nodeSelector"), []
    for update in updates:
        for field in ("labels", "annotations"):
            for key, value in map_at(update, field).items():
                yield put(pointer("metadata", field, key), value)
        # The API server lets neither change, but both may be added to.
        selector = map_at(update, "nodeSelector") | selector
        tolerations += maps_at(update, "tolerations")
    if selector != map_at(pod.placement, "nodeSelector"):
        yield put("/spec/nodeSelector", selector)
    had = maps_at(pod.placement, "tolerations")
    if added := [each for each in tolerations if each not in had]:
        yield put("/spec/tolerations", had + added)
