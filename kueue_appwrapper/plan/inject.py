"""What we add to a pod template before it is created."""

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import PodSetInfo
from kueue_appwrapper.api.config import Autopilot
from kueue_appwrapper.k8s.manifest import Manifest, dig, ensure_map, map_at, maps_at, text_at
from kueue_appwrapper.k8s.pods import used_resources

# Every field of a pod template that an admission can add to.
_MAPS = (("metadata", "labels"), ("metadata", "annotations"), ("spec", "nodeSelector"))
_LISTS = ("tolerations", "schedulingGates")


class ConflictError(ValueError):
    """A key to be added already has a different value. A retry cannot fix this."""


def merge_keys(into: dict[str, str], added: dict[str, str], what: str) -> None:
    for key, value in added.items():
        if into.setdefault(key, value) != value:
            raise ConflictError(f"{what} {key} is {into[key]!r}, but must be {value!r}")


def inject(template: Manifest, info: PodSetInfo) -> None:
    """Add what an admission or a gang asks for to `template`, in place."""
    given = info.dump()
    for part, field in _MAPS:
        if added := given.get(field):
            merge_keys(ensure_map(template, part, field), added, field.removesuffix("s"))
    spec = template["spec"]
    for field in _LISTS:
        for item in given.get(field, ()):
            if _meaning(item) not in map(_meaning, maps_at(spec, field)):
                spec[field] = [*maps_at(spec, field), item]


def record_injection(template: Manifest) -> None:
    """List the template's label and annotation keys on it, so that `reinjection` can undo them."""
    ours = {*map_at(template, "metadata", "labels"), *map_at(template, "metadata", "annotations")}
    ensure_map(template, "metadata", "annotations")[keys.INJECTED_KEYS] = ",".join(sorted(ours))


def reinjection(live: Manifest, rendered: Manifest) -> Manifest:
    """Return the merge patch that undoes `inject` on a live template, and applies `rendered`'s.

    The API server and webhooks also add labels and annotations, so only the recorded ones go.
    """
    recorded = text_at(live, "metadata", "annotations", keys.INJECTED_KEYS).split(",")
    patch = {"spec": {field: dig(rendered, "spec", field) for field in _LISTS}}
    for part, field in _MAPS:
        stale = (key for key in map_at(live, part, field) if part == "spec" or key in recorded)
        patch.setdefault(part, {})[field] = dict.fromkeys(stale) | map_at(rendered, part, field)
    return patch


def _meaning(item: Manifest) -> Manifest:
    """Return the item in a form that compares: a toleration with no operator means Equal."""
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
