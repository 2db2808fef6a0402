"""How many pods of one spec a node could hold if it were empty, ready and not cordoned."""

import operator
from collections.abc import Mapping

from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.quantities import parse_quantity, pod_requests

# Kubernetes and its autoscaler set these taints for a node's condition, which can pass.
_PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler")
_REQUIRED = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


def room_on(node: Manifest, spec: Manifest) -> int:
    if not (_is_selected(node, spec) and _is_tolerated(node, spec)):
        return 0
    allocatable = map_at(node, "status", "allocatable")
    asked = {"pods": parse_quantity(1)} | pod_requests(spec)
    return min(int(parse_quantity(allocatable.get(name, 0)) / n) for name, n in asked.items())


def matches(expression: Manifest, values: Mapping[str, str]) -> bool:
    """Return whether labels meet one requirement of a label selector or a node selector."""
    kind, value = text_at(expression, "operator"), values.get(text_at(expression, "key"))
    listed = (
        [str(each) for each in given] if isinstance(given := expression.get("values"), list) else []
    )
    if kind in ("Exists", "DoesNotExist"):
        return (value is not None) == (kind == "Exists")
    if compare := {"Gt": operator.gt, "Lt": operator.lt}.get(kind):
        number = whole_number(value)
        return number is not None and all(compare(number, whole_number(b) or 0) for b in listed)
    return (value in listed) == (kind == "In")


def _is_selected(node: Manifest, spec: Manifest) -> bool:
    labels = map_at(node, "metadata", "labels")
    fields = {"metadata.name": text_at(node, "metadata", "name")}
    terms = maps_at(spec, *_REQUIRED, "nodeSelectorTerms")
    return map_at(spec, "nodeSelector").items() <= labels.items() and any(
        all(matches(each, labels) for each in maps_at(term, "matchExpressions"))
        and all(matches(each, fields) for each in maps_at(term, "matchFields"))
        for term in terms or [{}]
    )


def _is_tolerated(node: Manifest, spec: Manifest) -> bool:
    return all(
        any(_tolerates(toleration, taint) for toleration in maps_at(spec, "tolerations"))
        for taint in maps_at(node, "spec", "taints")
        if taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith(_PASSING_TAINTS)
    )


def _tolerates(toleration: Manifest, taint: Manifest) -> bool:
    covers = all(text_at(toleration, part) in ("", taint[part]) for part in ("key", "effect"))
    any_value = toleration.get("operator") == "Exists"
    return covers and (any_value or text_at(toleration, "value") == text_at(taint, "value"))
