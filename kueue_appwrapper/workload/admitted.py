"""Reads an admission: which pod set is in which PodSet, and what to add to its pod template."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import PodSetInfo
from kueue_appwrapper.api.status import Status
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at
from kueue_appwrapper.k8s.names import is_dns_label
from kueue_appwrapper.plan.inject import merge_keys
from kueue_appwrapper.plan.model import Allocation, Place, Plan, PlannedPodSet
from kueue_appwrapper.plan.partial import shrunk
from kueue_appwrapper.plan.sizes import as_resized
from kueue_appwrapper.workload import topology
from kueue_appwrapper.workload.slices import Slices
from kueue_appwrapper.workload.view import Workload

PodSetNames = Mapping[Place, str]
"""The name of each pod set's PodSet."""

_MAPS = ("labels", "annotations", "nodeSelector")
_UNCONSTRAINED = f"{topology.PREFIX}unconstrained-topology"
_INDEX_OFFSET = f"{keys.KUEUE_PREFIX}pod-index-offset"


def pod_set_names(workload: Workload, plan: Plan, status: Status) -> PodSetNames:
    """Map pod sets to PodSets. Kueue's own Workloads and prebuilt ones are matched by position."""
    if recorded := workload.annotations.get(keys.POD_SET_MEMBERS):
        with suppress(ValueError, TypeError, AttributeError):
            members = orjson.loads(recorded)
            if list(members) == [charge.name for charge in workload.charges]:
                return {(i, path): name for name, places in members.items() for i, path in places}
    for layout in _layouts(plan, status):
        if len(layout) == len(workload.charges):
            return dict(zip(layout, (charge.name for charge in workload.charges), strict=True))
    return {}


def _layouts(plan: Plan, status: Status) -> Iterator[list[Place]]:
    yield [(i, p.path) for i, c in enumerate(status.component_status) for p in c.pod_sets]
    yield [pod_set.place for pod_set in plan.pod_sets() if pod_set.reported]
    yield [pod_set.place for pod_set in plan.pod_sets()]


def counts_match(workload: Workload, pod_sets: Iterable[PlannedPodSet], names: PodSetNames) -> bool:
    """Whether each PodSet asks for, and was granted, as many pods as the plan has for it."""
    asked, granted = Counter[str](), Counter[str]()
    for pod_set in pod_sets:
        if (name := names.get(pod_set.place)) is None:
            return False
        asked[name] += pod_set.allocation.wanted
        granted[name] += pod_set.allocation.granted
    return all(
        (asked[charge.name], granted[held.name]) == (charge.count, held.count)
        for charge, held in zip(workload.charges, workload.held, strict=True)
    )


def as_granted(plan: Plan, workloads: Iterable[Workload], status: Status) -> Plan:
    """The plan, with the pod sets that a partial admission or a resize has changed."""
    if plan.is_elastic:
        return as_resized(plan, status, _sliced(plan, Slices.of(list(workloads)), status))
    for pod_set in (each for each in plan.pod_sets() if each.allocation.min_count):
        for workload in (each for each in workloads if each.withheld):
            pods = workload.granted.get(
                pod_set_names(workload, plan, status).get(pod_set.place, "")
            )
            if pods and (pod_set.allocation.min_count or 0) <= pods < pod_set.allocation.wanted:
                return shrunk(plan, pod_set.place, pods)
    return plan


def _sliced(plan: Plan, slices: Slices, status: Status) -> dict[Place, Allocation]:
    current, granted = slices.current, slices.granted
    if not (current and granted and keys.ELASTIC in current.annotations):
        return {}
    asked, names = {c.name: c.count for c in current.charges}, pod_set_names(current, plan, status)
    return {place: Allocation(asked[name], granted[name]) for place, name in names.items()}


def flavor_names(workload: Workload) -> list[str]:
    return sorted({name for a in workload.assignments for name in map_at(a, "flavors").values()})


def admitted_infos(
    workload: Workload,
    plan: Plan,
    names: PodSetNames,
    flavors: Mapping[str, Manifest],
) -> dict[Place, PodSetInfo]:
    """Return what the admission adds to each pod template, or raise ConflictError."""
    assignments = {assignment["name"]: assignment for assignment in workload.assignments}
    infos = {}
    for pod_set in plan.pod_sets():
        if assignment := assignments.get(names.get(pod_set.place)):
            marks = _kueue_marks(workload, assignment, pod_set)
            infos[pod_set.place] = _info(workload, assignment, marks, flavors)
    return infos


def check_updates(workload: Workload, pod_set: str) -> list[Manifest]:
    """Return what the admission checks ask to add to the pods of a PodSet."""
    updates = (update for check in workload.checks for update in maps_at(check, "podSetUpdates"))
    return [update for update in updates if update["name"] == pod_set]


def _info(
    workload: Workload, assignment: Manifest, marks: Manifest, flavors: Mapping[str, Manifest]
) -> PodSetInfo:
    updates = [marks]
    for name in sorted(set(map_at(assignment, "flavors").values())):
        labels, tolerations = flavors[name].get("nodeLabels"), flavors[name].get("tolerations")
        updates.append({"nodeSelector": labels, "tolerations": tolerations})
    updates += check_updates(workload, assignment["name"])
    info: Manifest = {field: {} for field in _MAPS} | {"tolerations": [], "schedulingGates": []}
    for update in updates:
        for field in _MAPS:
            merge_keys(info[field], map_at(update, field), f"the admission's {field} key")
        for field in ("tolerations", "schedulingGates"):
            info[field] += (item for item in maps_at(update, field) if item not in info[field])
    return PodSetInfo.model_validate({field: value for field, value in info.items() if value})


def _kueue_marks(workload: Workload, assignment: Manifest, pod_set: PlannedPodSet) -> Manifest:
    labels = {f"{keys.KUEUE_PREFIX}podset": assignment["name"]}
    queues = {
        "local-queue-name": workload.local_queue,
        "cluster-queue-name": workload.cluster_queue,
    }
    for key, queue in queues.items():
        if is_dns_label(queue):
            labels[keys.KUEUE_PREFIX + key] = queue
    annotations = {f"{keys.KUEUE_PREFIX}workload": workload.ref.name}
    marks: Manifest = {"labels": labels, "annotations": annotations}
    if assignment.get("topologyAssignment"):
        marks["schedulingGates"] = [{"name": keys.TOPOLOGY_GATE}]
        given = topology.annotations_of(pod_set)
        # Kueue lifts the gate only of a pod that has one of these.
        if not any(f"{kind}-topology" in given for kind in topology.WHOLE):
            annotations[_UNCONSTRAINED] = "true"
        # In a group, Kueue counts the leader's rank itself.
        if pod_set.ranks.first_index and "group-name" not in given:
            annotations[_INDEX_OFFSET] = str(pod_set.ranks.first_index)
    return marks
