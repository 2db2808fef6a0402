"""Leaves out of a plan the requests that a controller adds and the queue has no quota for.

Kueue never admits a resource that the ClusterQueue does not cover. The user cannot remove such a
request, so it is charged only where it is covered.
"""

from collections.abc import Sequence, Set
from dataclasses import replace

from kueue_appwrapper.api.status import Status
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at
from kueue_appwrapper.plan.model import Plan, PlannedComponent, PlannedPodSet
from kueue_appwrapper.workload.admitted import pod_set_names
from kueue_appwrapper.workload.compose import with_containers
from kueue_appwrapper.workload.view import Workload


def depends_on_coverage(plan: Plan) -> bool:
    return any(component.added_resources for component in plan.components)


def covered_by(cluster_queue: Manifest) -> frozenset[str]:
    groups = maps_at(cluster_queue, "spec", "resourceGroups")
    return frozenset(name for group in groups for name in group.get("coveredResources", ()))


def as_covered(
    plan: Plan, covered: Set[str] | None, workloads: Sequence[Workload], status: Status
) -> Plan:
    """Return the plan as it is charged. Where `covered` is not known, a Workload shows it."""
    if not depends_on_coverage(plan) or (covered is None and not workloads):
        return plan

    def charged(component: PlannedComponent) -> Set[str]:
        names: set[str] = set()
        for workload in workloads:
            by_place = pod_set_names(workload, plan, status)
            own = {by_place.get(pod_set.place) for pod_set in component.pod_sets}
            names.update(*(each.requests for each in workload.charges if each.name in own))
        return names

    def narrowed(component: PlannedComponent) -> PlannedComponent:
        unpaid = component.added_resources - (charged(component) if covered is None else covered)
        pod_sets = tuple(_without(unpaid, pod_set) for pod_set in component.pod_sets)
        return replace(component, pod_sets=pod_sets)

    return replace(plan, components=tuple(map(narrowed, plan.components)))


def _without(names: Set[str], pod_set: PlannedPodSet) -> PlannedPodSet:
    def stripped(container: Manifest) -> Manifest:
        resources = map_at(container, "resources")
        sides = {
            side: {name: amount for name, amount in amounts.items() if name not in names}
            for side in ("requests", "limits")
            if (amounts := map_at(resources, side))
        }
        return container | {"resources": resources | sides} if sides else container

    if names.isdisjoint(pod_set.requests):
        return pod_set
    requests = {name: amount for name, amount in pod_set.requests.items() if name not in names}
    return replace(pod_set, template=with_containers(pod_set.template, stripped), requests=requests)
