"""Topology requests, Kueue's rules for them, and the nodes of an assignment."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.findings import Finding, error, policy_error
from kueue_appwrapper.k8s.manifest import Manifest, dig, map_at, maps_at
from kueue_appwrapper.k8s.names import is_label_key
from kueue_appwrapper.k8s.nodes import HOSTNAME
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.plan.model import PlannedPodSet

PREFIX = f"{keys.KUEUE_PREFIX}podset-"
WHOLE = ("required", "preferred", "unconstrained")
GROUP = "podSetGroupName"
_SLICE, _SIZE = "podSetSliceRequiredTopology", "podSetSliceSize"
_LAYERS = "podsetSliceRequiredTopologyConstraints"
_MOST_LAYERS = 3
_BOOLEANS = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)


def annotations_of(pod_set: PlannedPodSet) -> dict[str, str]:
    return {
        key.removeprefix(PREFIX): str(value)
        for key, value in map_at(pod_set.template, "metadata", "annotations").items()
        if key.startswith(PREFIX)
    }


def asked_by(pod_set: PlannedPodSet) -> Manifest:
    """The request as its annotations state it. Raises ValueError for a malformed one."""
    given = annotations_of(pod_set)
    texts = {
        "required-topology": "required",
        "preferred-topology": "preferred",
        "group-name": GROUP,
        "slice-required-topology": _SLICE,
    }
    request: Manifest = {field: given[key] for key, field in texts.items() if key in given}
    if (unconstrained := given.get("unconstrained-topology")) is not None:
        if unconstrained.lower() not in _BOOLEANS:
            raise ValueError(f"{PREFIX}unconstrained-topology must be true or false")
        request["unconstrained"] = _BOOLEANS[unconstrained.lower()]
    if (size := given.get("slice-size")) is not None:
        if not (pods := whole_number(size)):
            raise ValueError(f"{PREFIX}slice-size must be a whole number above 0")
        request[_SIZE] = pods
    if (layers := given.get("slice-required-topology-constraints")) is not None:
        request[_LAYERS] = _layers(layers)
    if len(request.keys() & WHOLE) > 1:
        raise ValueError("ask for only one of a required, a preferred or an unconstrained topology")
    return request


def _layers(text: str) -> list[Manifest]:
    try:
        layers = [{key: each[key] for key in ("topology", "size")} for each in orjson.loads(text)]
    except (ValueError, TypeError, KeyError):
        layers = []
    typed = all(type(each["size"]) is int and isinstance(each["topology"], str) for each in layers)
    if not (typed and 0 < len(layers) <= _MOST_LAYERS and min(e["size"] for e in layers) > 0):
        raise ValueError(
            f"{PREFIX}slice-required-topology-constraints must be a JSON list of 1 to "
            f'{_MOST_LAYERS} entries, such as [{{"topology": "rack", "size": 4}}]'
        )
    return layers


def is_for_each_group(pod_set: PlannedPodSet) -> bool:
    """Whether it asks for each of its groups what a Workload could ask only for all at once."""
    given = annotations_of(pod_set)
    return bool(pod_set.groups and given.keys() & {"required-topology", "group-name"})


def request_of(shared: Sequence[PlannedPodSet]) -> Manifest:
    """The `topologyRequest` of a PodSet, whose last pod set speaks for it. Raises ValueError."""
    last = shared[-1]
    request, ranks = asked_by(last), last.ranks
    if last.groups and is_for_each_group(last):
        request.pop(GROUP, None)
        ranks = last.groups.ranks if shared[1:] else ranks
        size = sum(pod_set.allocation.wanted for pod_set in shared) // last.groups.number
        if size and not request.keys() & {_SLICE, _LAYERS} and "required" in request:
            request |= {_SLICE: request.pop("required"), _SIZE: size}
    if not request.keys() & {"required", "preferred"}:
        request.pop(GROUP, None)
    labels = {
        "podIndexLabel": ranks.index_label,
        "subGroupIndexLabel": ranks.sub_group_label,
        "subGroupCount": ranks.sub_group_count,
    }
    return request | {field: value for field, value in labels.items() if value and ranks.in_use}


def check_topology(pod_sets: Sequence[PlannedPodSet]) -> Iterator[Finding]:
    """Report breaches of the rules that Kueue applies only in the webhooks of its own kinds."""
    groups: dict[str, list[tuple[PlannedPodSet, Manifest]]] = {}
    for pod_set in pod_sets:
        try:
            request = asked_by(pod_set)
        except ValueError as problem:
            yield error(_field(pod_set), str(problem))
            continue
        yield from (
            policy_error(_field(pod_set), problem) for problem in _problems(pod_set, request)
        )
        if GROUP in request:
            groups.setdefault(request[GROUP], []).append((pod_set, request))
    for name, members in groups.items():
        levels = {(request.get("required"), request.get("preferred")) for _, request in members}
        if len(members) != 2 or len(levels) > 1 or all(_size(each) != 1 for each, _ in members):
            rule = "two pod sets with the same topology request, one of them with a single pod"
            yield policy_error(_field(members[0][0]), f"group {name} must be {rule}")


def _field(pod_set: PlannedPodSet) -> str:
    return f"{pod_set.field}.metadata.annotations"


def _size(pod_set: PlannedPodSet) -> int:
    """How many pods the request is for."""
    return pod_set.allocation.wanted // (pod_set.groups.number if pod_set.groups else 1)


def _problems(pod_set: PlannedPodSet, request: Manifest) -> Iterator[str]:
    layers = request.get(_LAYERS, [])
    levels = [request[key] for key in ("required", "preferred", _SLICE) if key in request]
    for level in (*levels, *(layer["topology"] for layer in layers)):
        if not is_label_key(level):
            yield f"{level[:80]!r} is no topology level, which is the key of a node's label"
    sliced = request.keys() & {_SLICE, _SIZE}
    if len(sliced) == 1:
        yield f"{PREFIX}slice-required-topology and {PREFIX}slice-size need each other"
    if sliced and layers:
        yield "give a slice's topology and size, or a list of constraints, but not both"
    sizes = [request[_SIZE]] if _SIZE in request else [layer["size"] for layer in layers]
    if sizes and sizes[0] > _size(pod_set):
        yield f"a slice of {sizes[0]} pods is larger than the {_size(pod_set)} that there are"
    if any(coarse % fine for coarse, fine in pairwise(sizes)):
        yield "each constraint's size must divide the one before it"
    if len({layer["topology"] for layer in layers}) < len(layers):
        yield "each constraint needs a level of its own"
    if sizes and (GROUP in request or is_for_each_group(pod_set)):
        yield "slices cannot be combined with a group"
    if GROUP in request and re.fullmatch("[0-9]+", request[GROUP]):
        yield f"{PREFIX}group-name cannot be a number"
    if GROUP in request and not request.keys() & {"required", "preferred"}:
        yield f"{PREFIX}group-name needs a required or a preferred topology"


def assigned_hosts(assignments: Sequence[Manifest]) -> set[str] | None:
    """The hostnames that pods are pinned to. None if an assignment is to wider domains."""
    hosts: set[str] = set()
    for placed in filter(None, (each.get("topologyAssignment") for each in assignments)):
        if placed["levels"][-1] != HOSTNAME:
            return None
        for part in maps_at(placed, "slices"):
            values = part["valuesPerLevel"][-1]
            prefix, suffix = (dig(values, "individual", end) or "" for end in ("prefix", "suffix"))
            roots = dig(values, "individual", "roots") or [values["universal"]]
            hosts.update(prefix + root + suffix for root in roots)
    return hosts
