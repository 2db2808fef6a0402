"""Limits on a new AppWrapper, far above real use. They bound the work of every later check."""

from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.findings import Finding, error, policy_error
from kueue_appwrapper.k8s.manifest import Manifest, dig, maps_at
from kueue_appwrapper.plan.model import Plan

# etcd stores up to 1.5 MiB. The remainder is for the status and for what an admission adds.
MAX_BYTES = 1024 * 1024
MAX_STORED_BYTES = 1280 * 1024
MAX_VALUES = 100_000
MAX_DEPTH = 100
MAX_COMPONENTS = 256
MAX_DECLARED_POD_SETS = 512
MAX_OWN_ANNOTATIONS = 2048
SIZE_FIELD = "object"
_ELSEWHERE = "keep large data in a ConfigMap or a volume of its own"
# What the operator adds to the status for each component, beside its pod sets.
_STATUS_BYTES_PER_COMPONENT = 400


def check_limits(manifest: Manifest) -> Finding | None:
    """Return an error for the first limit that the manifest exceeds."""
    components = dig(manifest, "spec", "components")
    if isinstance(components, list) and len(components) > MAX_COMPONENTS:
        problem = f"{len(components)} components are more than the limit of {MAX_COMPONENTS}"
        return error("spec.components", f"{problem}: run identical pods as a Job or indexed pods")
    declared = sum(len(maps_at(c, "podSets")) for c in maps_at(manifest, "spec", "components"))
    if declared > MAX_DECLARED_POD_SETS:
        problem = f"{declared} podSets are more than the limit of {MAX_DECLARED_POD_SETS}"
        return error("spec.components", f"{problem}: split the AppWrapper")
    too_deep = error("spec", f"it is nested deeper than the limit of {MAX_DEPTH} levels")
    try:
        text = orjson.dumps(manifest)
    except orjson.JSONEncodeError as problem:
        unfit = error("spec", f"it holds a value that Kubernetes cannot store: {problem}")
        return too_deep if _is_too_deep(manifest) else unfit
    if len(text) > MAX_BYTES:
        size = f"its {len(text):,} bytes are more than the limit of {MAX_BYTES:,}"
        return error("spec", f"{size}: {_ELSEWHERE}")
    if too_large := _check_stored_bytes(stored_bytes(manifest), "escapes for <, > and &"):
        return too_large
    if len(text) > 2 * MAX_VALUES and _count_values(manifest) > MAX_VALUES:
        return error("spec", f"it has more than the limit of {MAX_VALUES:,} values: {_ELSEWHERE}")
    if text.count(keys.PREFIX.encode()) > MAX_OWN_ANNOTATIONS:
        return error("spec", f"it has more than {MAX_OWN_ANNOTATIONS} {keys.PREFIX} annotations")
    # Most AppWrappers have too few brackets to be too deep, so the walk is skipped for them.
    if text.count(b"{") + text.count(b"[") > MAX_DEPTH and _is_too_deep(manifest):
        return too_deep
    return None


def stored_bytes(value: object) -> int:
    """Return the size of the API server's JSON, which spends six bytes on each <, > and &."""
    try:
        text = orjson.dumps(value)
    except orjson.JSONEncodeError:
        return 0  # It is nested too deeply, which is reported by itself.
    return len(text) + 5 * sum(map(text.count, (b"<", b">", b"&")))


def check_room_for_status(
    wrapper: AppWrapper, plan: Plan, templates: Mapping[str, Manifest]
) -> Finding | None:
    """Check the size with a status, which repeats the pod sets and the referenced PodTemplates."""
    spec = [
        (component.template, component.annotations, [p.dump() for p in component.pod_sets or ()])
        for component in wrapper.spec.components
    ]
    pod_sets = [pod_set.reported.dump() for pod_set in plan.pod_sets() if pod_set.reported]
    size = stored_bytes([wrapper.metadata.dump(), spec, pod_sets, dict(templates)])
    size += _STATUS_BYTES_PER_COMPONENT * len(plan.components)
    return _check_stored_bytes(size, "its status and the PodTemplates that it refers to")


def _check_stored_bytes(size: int, including: str) -> Finding | None:
    if size <= MAX_STORED_BYTES:
        return None
    problem = (
        f"with {including}, its {size:,} bytes are more than the limit of {MAX_STORED_BYTES:,}"
    )
    return policy_error(SIZE_FIELD, f"{problem}: {_ELSEWHERE}")


def _levels(manifest: Manifest) -> Iterator[list[Any]]:
    """Yield the maps and lists at each depth, as far as one level beyond the limit."""
    level: list[Any] = [manifest]
    for _ in range(MAX_DEPTH + 1):
        yield level
        values = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for each in values for child in each if isinstance(child, (dict, list))]


def _count_values(manifest: Manifest) -> int:
    return sum(len(parent) for level in _levels(manifest) for parent in level)


def _is_too_deep(manifest: Manifest) -> bool:
    return all(_levels(manifest))
