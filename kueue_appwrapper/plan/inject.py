"""What we add to a pod template before it is created."""

from kueue_appwrapper.api.appwrapper import PodSetInfo
from kueue_appwrapper.api.config import Autopilot
from kueue_appwrapper.k8s.manifest import Manifest, ensure_map, map_at, maps_at
from kueue_appwrapper.k8s.pods import used_resources


class ConflictError(ValueError):
    """A key to be added already has a different value. A retry cannot fix this."""


def merge_keys(into: dict[str, str], added: dict[str, str], what: str) -> None:
    for key, value in added.items():
        if into.setdefault(key, value) != value:
            raise ConflictError(f"{what} {key} is {into[key]!r}, but must be {value!r}")


def inject(template: Manifest, info: PodSetInfo) -> None:
    """Changes `template` in place."""
    maps = (
        ("label", ("metadata", "labels"), info.labels),
        ("annotation", ("metadata", "annotations"), info.annotations),
        ("nodeSelector", ("spec", "nodeSelector"), info.node_selector),
    )
    for what, place, added in maps:
        if added:
            merge_keys(ensure_map(template, *place), added, what)
    spec = template["spec"]
    for field, items in (
        ("tolerations", info.tolerations),
        ("schedulingGates", info.scheduling_gates),
    ):
        for item in items or ():
            if _meaning(item.dump()) not in map(_meaning, maps_at(spec, field)):
                spec[field] = [*maps_at(spec, field), item.dump()]


def _meaning(item: Manifest) -> Manifest:
    """A toleration with no operator means Equal."""
    return {"operator": "Equal"} | {
        key: value for key, value in item.items() if value not in ("", None)
    }


def avoid_marked_nodes(template: Manifest, autopilot: Autopilot) -> None:
    """Keep the pod off nodes where Autopilot has marked a resource that it uses."""
    spec = template["spec"]
    used = used_resources(maps_at(spec, "containers") + maps_at(spec, "initContainers"))
    taints = [taint for name in sorted(used) for taint in autopilot.resource_taints.get(name, ())]

    def expressions(*effects: str) -> list[Manifest]:
        values: dict[str, list[str]] = {}
        for taint in taints:
            if taint.effect in effects:
                values.setdefault(taint.key, []).append(taint.value)
        return [{"key": key, "operator": "NotIn", "values": v} for key, v in values.items()]

    if required := expressions("NoSchedule", "NoExecute"):
        selector = ensure_map(
            spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"
        )
        # Node selector terms are ORed, so each of them must exclude the marked nodes.
        selector["nodeSelectorTerms"] = [
            term | {"matchExpressions": maps_at(term, "matchExpressions") + required}
            for term in maps_at(selector, "nodeSelectorTerms") or [{}]
        ]
    if preferred := expressions("PreferNoSchedule"):
        field = "preferredDuringSchedulingIgnoredDuringExecution"
        weight = autopilot.prefer_no_schedule_weight
        given = maps_at(map_at(spec, "affinity", "nodeAffinity"), field)
        term = {"weight": weight, "preference": {"matchExpressions": preferred}}
        ensure_map(spec, "affinity", "nodeAffinity")[field] = [*given, term]
