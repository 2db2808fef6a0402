"""Builds an AppWrapper's Workload. Pod sets that the scheduler treats alike share a PodSet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.findings import Finding, error, policy_error, warning
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.manifest import (
    Manifest,
    controller_reference,
    dig,
    map_at,
    maps_at,
    text_at,
)
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.quantities import format_resources, requests_of
from kueue_appwrapper.plan.model import Plan, PlannedPodSet
from kueue_appwrapper.workload import topology
from kueue_appwrapper.workload.names import name_for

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
# Kueue removes its own while pods still run, if MultiKueue or its own integration deletes one.
FINALIZERS = (keys.WRAPPER_FINALIZER, keys.WORKLOAD_FINALIZER)
_PASSED_ON = ("provreq.kueue.x-k8s.io/", keys.GATED_BY, keys.WAIT_FOR_PODS_READY)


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
    inherited = (text_at(c.manifest, *c.kind.traits.priority_field) for c in plan.components)
    return pod_priority(name) if (name := next(filter(None, (*named, *inherited)), "")) else None


def pod_priority(name: str, value: int = 0) -> Priority:
    return Priority("scheduling.k8s.io", "PriorityClass", name, value)


def max_execution_time(wrapper: AppWrapper) -> int | None:
    return whole_number(wrapper.metadata.labels.get(keys.MAX_EXEC_TIME_LABEL)) or None


def check_execution_time(label: str) -> Iterator[Finding]:
    """Report a malformed limit. An empty label sets none, like an absent one."""
    if label and not whole_number(label):
        field = f"metadata.labels[{keys.MAX_EXEC_TIME_LABEL}]"
        yield error(field, "expected a whole number of seconds above 0")


def shared_pod_sets(plan: Plan) -> list[list[PlannedPodSet]]:
    """The pod sets that share each PodSet, in the order of their first appearance."""
    shapes: dict[object, list[PlannedPodSet]] = {}
    pod_sets = list(plan.pod_sets())
    for pod_set in pod_sets:
        alone = (
            pod_set.ranks.in_use or pod_set.allocation.min_count or topology.annotations_of(pod_set)
        )
        component = plan.components[pod_set.place[0]]
        alone = alone or component.elastic is not None
        key: object = pod_set.place if alone or len(pod_sets) == 1 else _shape(pod_set)
        # A slice cannot span PodSets, so a group's leader is in its workers' PodSet.
        if topology.is_for_each_group(component.pod_sets[-1]):
            key = component.index
        shapes.setdefault(key, []).append(pod_set)
    return list(shapes.values())


def charged_template(shared: Sequence[PlannedPodSet]) -> Manifest:
    """A PodSet's template. Where its pod sets differ, it has room for a pod of each."""
    base = shared[-1] if topology.is_for_each_group(shared[-1]) else shared[0]
    template, own = base.template, base.requests
    lacking = {
        name: most - own.get(name, 0)
        for name in {name for pod_set in shared for name in pod_set.requests}
        if (most := max(p.requests.get(name, Decimal(0)) for p in shared)) > own.get(name, 0)
    }
    if lacking:
        if any(name.startswith("hugepages-") for name in lacking):
            # The API server takes huge pages only beside cpu or memory, which the pod has.
            lacking = {n: Decimal(0) for n in ("cpu", "memory") if n in own} | lacking
        amounts = format_resources(lacking)
        room = {"name": "room-for-the-largest-pod", "resources": {"limits": amounts}}
        spec = template["spec"] | {"containers": [*template["spec"]["containers"], room]}
        template = template | {"spec": spec}
    return standing_alone(_with_requests(template))


def check_unlike_pods(plan: Plan) -> Iterator[Finding]:
    for first, *others in shared_pod_sets(plan):
        for other in others:
            together = "to give each group a domain of its own, its pods share a PodSet"
            if not _can_follow(first, other):
                yield policy_error(first.field, f"{together}: place them as those of {other.path}")
            elif first.requests != other.requests:
                yield warning(other.field, f"{together}, and each is charged as the largest")


def _can_follow(leader: PlannedPodSet, workers: PlannedPodSet) -> bool:
    """Whether the leader can run on each node that suits the workers."""
    fields = zip(_SCHEDULING_FIELDS, _placement(leader), _placement(workers), strict=True)
    return all(
        own == theirs or (own is None and field in ("affinity", "nodeSelector"))
        for field, own, theirs in fields
    )


def _placement(pod_set: PlannedPodSet) -> list[object]:
    return [dig(pod_set.template, "spec", field) or None for field in _SCHEDULING_FIELDS]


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
    return orjson.dumps([containers, _placement(pod_set)], option=orjson.OPT_SORT_KEYS)


@dataclass(frozen=True)
class Composition:
    pod_sets: list[Manifest]
    annotations: dict[str, str]
    """These record which pod set is in which PodSet, so that an operator version that would
    compose the Workload differently still reads its admission correctly."""


def compose_pod_sets(wrapper: AppWrapper, plan: Plan) -> Composition:
    """Return the PodSets of a plan that has no errors and no missing templates."""
    pod_sets, members = [], {}
    for index, shared in enumerate(shared_pod_sets(plan)):
        name = names.dns_label(wrapper.name, f"-{index}")
        count = sum(member.allocation.wanted for member in shared)
        pod_set = {"name": name, "count": count, "template": charged_template(shared)}
        # A worker would admit its copy afresh, and could grant more than the manager has.
        if shared[0].allocation.min_count and not wrapper.is_dispatched:
            pod_set["minCount"] = shared[0].allocation.min_count
        if request := topology.request_of(shared):
            pod_set["topologyRequest"] = request
        pod_sets.append(pod_set)
        members[name] = [member.place for member in shared]
    sliced = {keys.ELASTIC: "true", keys.SLICE_NAME: name_for(wrapper)} if plan.is_elastic else {}
    fingerprint = names.digest(
        orjson.dumps([pod_sets, members, *sliced], option=orjson.OPT_SORT_KEYS), length=16
    )
    annotations = {
        keys.COMPOSITION: fingerprint,
        keys.POD_SET_MEMBERS: orjson.dumps(members).decode(),
    }
    return Composition(pod_sets, annotations | sliced)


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

    return with_containers(template, stated)


def standing_alone(template: Manifest) -> Manifest:
    """Return the template in a form that is valid without what its controller adds to each pod.

    Kueue copies a PodSet into a PodTemplate for a ProvisioningRequest. A controller may supply
    images and volumes, as a StatefulSet does for its claims.
    """
    spec = template["spec"]
    volumes = {text_at(volume, "name") for volume in maps_at(spec, "volumes")}
    images = (text_at(container, "image") for container in maps_at(spec, "containers"))
    stand_in = next(filter(None, images), "unspecified")

    def valid(container: Manifest) -> Manifest:
        uses = {
            field: [use for use in maps_at(container, field) if text_at(use, "name") in volumes]
            for field in ("volumeMounts", "volumeDevices")
            if container.get(field)
        }
        return container | uses | {"image": text_at(container, "image") or stand_in}

    return with_containers(template, valid)


def with_containers(template: Manifest, change: Callable[[Manifest], Manifest]) -> Manifest:
    spec = template["spec"]
    parts = (part for part in ("initContainers", "containers") if spec.get(part))
    return template | {"spec": spec | {p: list(map(change, maps_at(spec, p))) for p in parts}}


def compose_workload(
    wrapper: AppWrapper, plan: Plan, priority: Priority | None, labels_to_copy: Sequence[str] = ()
) -> Manifest:
    composition, own = compose_pod_sets(wrapper, plan), wrapper.metadata
    passed_on = {k: v for k, v in own.annotations.items() if k.startswith(_PASSED_ON)}
    copied = (*labels_to_copy, keys.USER_LABEL)
    metadata: Manifest = {
        "name": name_for(wrapper),
        "labels": {key: own.labels[key] for key in copied if key in own.labels},
        "annotations": passed_on | composition.annotations | {keys.OWNER_NAME: wrapper.name},
        "finalizers": list(FINALIZERS),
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
    yield from topology.check_topology(list(plan.pod_sets()))
    gates = gates_in(wrapper.metadata.annotations)
    well_formed = all("/" in gate and len(gate) <= names.LABEL_LIMIT for gate in gates)
    if not well_formed or len(set(gates)) < len(gates):
        problem = "expected different names such as example.com/budget, of up to 63 characters"
        yield policy_error(f"metadata.annotations[{keys.GATED_BY}]", problem)


def gates_in(annotations: Mapping[str, str]) -> list[str]:
    """The controllers that keep Kueue from admitting it."""
    listed = annotations.get(keys.GATED_BY)
    return [gate.strip() for gate in listed.split(",")] if listed else []
