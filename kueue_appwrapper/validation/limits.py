"""Limits on a new AppWrapper, far above real use. They bound the work of every later check."""

from typing import Any

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.findings import Finding, error
from kueue_appwrapper.k8s.manifest import Manifest, dig, maps_at

# etcd stores up to 1.5 MiB. The remainder is for the status and for what an admission adds.
MAX_BYTES = 1024 * 1024
MAX_DEPTH = 100
MAX_COMPONENTS = 256
MAX_DECLARED_POD_SETS = 512
MAX_OWN_ANNOTATIONS = 2048


def check_limits(manifest: Manifest) -> Finding | None:
    """The first limit that is broken."""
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
        return error("spec", f"{size}: keep large data in a ConfigMap or a volume of its own")
    if text.count(keys.PREFIX.encode()) > MAX_OWN_ANNOTATIONS:
        return error("spec", f"it has more than {MAX_OWN_ANNOTATIONS} {keys.PREFIX} annotations")
    # Most AppWrappers have too few brackets to be too deep, so the walk is skipped for them.
    if text.count(b"{") + text.count(b"[") > MAX_DEPTH and _is_too_deep(manifest):
        return too_deep
    return None


def _is_too_deep(manifest: Manifest) -> bool:
    level: list[Any] = [manifest]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return False
    return True
