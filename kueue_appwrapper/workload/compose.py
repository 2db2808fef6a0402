"""Builds an AppWrapper's Workload. Pod sets that the scheduler treats alike share a PodSet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.findings import Finding, error
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.manifest import Manifest, controller_reference, map_at, maps_at, text_at
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.quantities import format_resources, requests_of
from kueue_appwrapper.plan.model import Plan, PlannedPodSet
from kueue_appwrapper.workload.names import workload_name

_TOPOLOGY_PREFIX = f"{keys.KUEUE_PREFIX}podset-"
_TOPOLOGY_FIELDS = {
    "required-topology": "required",
    "preferred-topology": "preferred",
    "group-name": "podSetGroupName",
    "slice-required-topology": "podSetSliceRequiredTopology",
}
_SCHEDULING_FIELDS = (
    "affinity",
    "hostNetwork",
    "nodeName",
    "nodeSelector",
    "overhead",
    "priorityClassName",
    "resourceClaims",
    "resources",
    "runtimeClassName",
    "schedulerName",
    "tolerations",
    "topologySpreadConstraints",
)
_PROVISIONING_PREFIX = "provreq.kueue.x-k8s.io/"


@dataclass(frozen=True)
class Priority:
    group: str
    kind: str
    name: str
    value: int = 0

    @property
    def reference(self) -> Manifest:
        return {"group": self.group, "kind": self.kind, "name": self.name}


def wanted_priority(wrapper: AppWrapper, plan: Plan) -> Priority | None:
    """The class to look up. None means the cluster's default PriorityClass, if there is one."""
    if name := wrapper.metadata.labels.get(keys.PRIORITY_LABEL):
        return Priority(keys.KUEUE_GROUP, "WorkloadPriorityClass", name)
    named = (text_at(p.template, "spec", "priorityClassName") for p in plan.pod_sets())
    return pod_priority(name) if (name := next(filter(None, named), "")) else None


def pod_priority(name: str, value: int = 0) -> Priority:
    return Priority("scheduling.k8s.io", "PriorityClass", name, value)


def max_execution_time(wrapper: AppWrapper) -> int | None:
    return whole_number(wrapper.metadata.labels.get(keys.MAX_EXEC_TIME_LABEL)) or None


def check_execution_time(label: str) -> Iterator[Finding]:
    """An empty label sets no limit, like an absent one."""
    if label and not whole_number(label):
        field = f"metadata.labels[{keys.MAX_EXEC_TIME_LABEL}]"
        yield error(field, "expected a whole number of seconds above 0")


def shared_pod_sets(plan: Plan) -> list[list[PlannedPodSet]]:
    """The pod sets that share each PodSet, in the order of their first appearance."""
    shapes: dict[object, list[PlannedPodSet]] = {}
    pod_sets = list(plan.pod_sets())
    for pod_set in pod_sets:
        alone = len(pod_sets) == 1 or pod_set.ranks.in_use or _topology_annotations(pod_set)
        shapes.setdefault(pod_set.place if alone else _shape(pod_set), []).append(pod_set)
    return list(shapes.values())


def _shape(pod_set: PlannedPodSet) -> bytes:
    spec = map_at(pod_set.template, "spec")
    containers = [
        [
            field,
            format_resources(requests_of(container)),
            map_at(container, "resources").get("claims"),
            container.get("restartPolicy"),
            [port for port in maps_at(container, "ports") if port.get("hostPort")],
        ]
        for field in ("initContainers", "containers")
        for container in maps_at(spec, field)
    ]
    fields = [spec.get(field) or None for field in _SCHEDULING_FIELDS]
    return orjson.dumps([containers, fields], option=orjson.OPT_SORT_KEYS)


def _topology_annotations(pod_set: PlannedPodSet) -> dict[str, str]:
    return {
        key.removeprefix(_TOPOLOGY_PREFIX): str(value)
        for key, value in map_at(pod_set.template, "metadata", "annotations").items()
        if key.startswith(_TOPOLOGY_PREFIX)
    }


def _topology_request(pod_set: PlannedPodSet) -> Manifest:
    """Raises ValueError for a malformed annotation."""
    given = _topology_annotations(pod_set)
    request: Manifest = {
        field: given[key] for key, field in _TOPOLOGY_FIELDS.items() if key in given
    }
    if (unconstrained := given.get("unconstrained-topology")) is not None:
        if unconstrained.lower() not in ("true", "false"):
            raise ValueError(f"{_TOPOLOGY_PREFIX}unconstrained-topology must be true or false")
        request["unconstrained"] = unconstrained.lower() == "true"
    if (size := given.get("slice-size")) is not None:
        if not (pods := whole_number(size)):
            raise ValueError(f"{_TOPOLOGY_PREFIX}slice-size must be a whole number above 0")
        request["podSetSliceSize"] = pods
    if len(request.keys() & {"required", "preferred", "unconstrained"}) > 1:
        raise ValueError("ask for only one of a required, a preferred or an unconstrained topology")
    if not request.keys() & {"required", "preferred"}:
        request.pop("podSetGroupName", None)
    if (ranks := pod_set.ranks).in_use:
        labels = {
            "podIndexLabel": ranks.index_label,
            "subGroupIndexLabel": ranks.sub_group_label,
            "subGroupCount": ranks.sub_group_count,
        }
        request |= {field: value for field, value in labels.items() if value}
    return request


@dataclass(frozen=True)
class Composition:
    pod_sets: list[Manifest]
    annotations: dict[str, str]
    """These record which pod set is in which PodSet, so that an operator version that would
    compose the Workload differently still reads its admission correctly."""


def compose_pod_sets(wrapper: AppWrapper, plan: Plan) -> Composition:
    """The plan must have no errors and no missing templates."""
    pod_sets, members = [], {}
    for index, shared in enumerate(shared_pod_sets(plan)):
        name = names.dns_label(wrapper.name, f"-{index}")
        count = sum(member.requested for member in shared)
        pod_set = {"name": name, "count": count, "template": _with_requests(shared[0].template)}
        if request := _topology_request(shared[0]):
            pod_set["topologyRequest"] = request
        pod_sets.append(pod_set)
        members[name] = [member.place for member in shared]
    fingerprint = names.digest(
        orjson.dumps([pod_sets, members], option=orjson.OPT_SORT_KEYS), length=16
    )
    annotations = {
        keys.COMPOSITION: fingerprint,
        keys.POD_SET_MEMBERS: orjson.dumps(members).decode(),
    }
    return Composition(pod_sets, annotations)


def _with_requests(template: Manifest) -> Manifest:
    """Write out each request that a limit implies.

    A pod gets its limit as its request before a LimitRange applies. Kueue applies the LimitRange
    first, and would charge its default request.
    """

    def stated(container: Manifest) -> Manifest:
        resources = map_at(container, "resources")
        if not (limits := map_at(resources, "limits")):
            return container
        given = {name: v for name, v in map_at(resources, "requests").items() if v is not None}
        return container | {"resources": resources | {"requests": limits | given}}

    spec = template["spec"]
    parts = (part for part in ("initContainers", "containers") if spec.get(part))
    return template | {"spec": spec | {p: list(map(stated, maps_at(spec, p))) for p in parts}}


def compose_workload(
    wrapper: AppWrapper, plan: Plan, priority: Priority | None, labels_to_copy: Sequence[str] = ()
) -> Manifest:
    composition, own = compose_pod_sets(wrapper, plan), wrapper.metadata
    provisioning = {k: v for k, v in own.annotations.items() if k.startswith(_PROVISIONING_PREFIX)}
    metadata: Manifest = {
        "name": workload_name(wrapper.name, own.uid),
        "labels": {key: own.labels[key] for key in labels_to_copy if key in own.labels},
        "annotations": provisioning | composition.annotations | {keys.OWNER_NAME: wrapper.name},
        "finalizers": [keys.WORKLOAD_FINALIZER],
    }
    if own.namespace:
        metadata["namespace"] = own.namespace
    if own.uid:
        metadata["labels"][keys.JOB_UID_LABEL] = own.uid
        metadata["ownerReferences"] = [controller_reference(wrapper.ref)]
    spec = {
        "queueName": wrapper.queue or None,
        "priority": priority.value if priority else 0,
        "priorityClassRef": priority.reference if priority else None,
        "maximumExecutionTimeSeconds": max_execution_time(wrapper),
        "podSets": composition.pod_sets,
    }
    return {
        "apiVersion": keys.KUEUE_API_VERSION,
        "kind": "Workload",
        "metadata": metadata,
        "spec": {field: value for field, value in spec.items() if value is not None},
    }


def check_composition(wrapper: AppWrapper, plan: Plan) -> Iterator[Finding]:
    """Report labels and annotations that Kueue would refuse in either mode."""
    yield from check_execution_time(wrapper.metadata.labels.get(keys.MAX_EXEC_TIME_LABEL, ""))
    for pod_set in plan.pod_sets():
        try:
            _topology_request(pod_set)
        except ValueError as problem:
            yield error(f"{pod_set.field}.metadata.annotations", str(problem))
