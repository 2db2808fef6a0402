"""The plan of an elastic AppWrapper, at the sizes that its components have been given since."""

from collections.abc import Mapping
from dataclasses import replace

from kueue_appwrapper.api.status import Status
from kueue_appwrapper.plan.model import Allocation, Place, Plan, PlannedComponent


def as_resized(plan: Plan, status: Status, admitted: Mapping[Place, Allocation]) -> Plan:
    """Return the plan with the stored sizes, and with what Kueue has admitted where that is known.

    A pod set with less quota than it queues with keeps that request, so that a retry queues again.
    """
    sizes = {size.component: size for size in status.sizes}

    def resized(component: PlannedComponent) -> PlannedComponent:
        if not (kind := component.elastic) or not component.pod_sets:
            return component
        size, manifest, pod_sets = sizes.get(component.index), component.manifest, []
        manifest = kind.with_size(manifest, size.fields) if size else manifest
        at_start = {each.path: each.at_start for each in kind.pod_sets(manifest)}
        for each in component.pod_sets:
            least = (size.pods if size else {}).get(each.path, each.allocation.wanted)
            has = admitted.get(each.place, Allocation(least, least))
            has = has if has.granted >= least else replace(has, wanted=least)
            first = min(at_start.get(each.path, 0), has.granted)
            pod_sets.append(replace(each, allocation=has, at_start=first))
        return replace(component, manifest=manifest, pod_sets=tuple(pod_sets))

    return replace(plan, components=tuple(map(resized, plan.components)))
