"""The part of kustomize that our own tree uses: resources, and patches that append to a list."""

from pathlib import Path
from typing import Any

import yaml

Manifest = dict[str, Any]

_UNDERSTOOD = {"apiVersion", "kind", "resources", "patches"}


def load(path: Path) -> list[Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return [document for document in yaml.load_all(path.read_bytes(), loader) if document]


def build(folder: Path, base: list[Manifest] | None = None) -> list[Manifest]:
    """The objects of a Kustomization, or those of `base` with a Component applied to them."""
    [kustomization] = load(folder / "kustomization.yaml")
    if unknown := kustomization.keys() - _UNDERSTOOD:
        raise ValueError(f"{folder}: the renderer does not implement {sorted(unknown)}")
    objects = list(base or [])
    for resource in kustomization["resources"]:
        path = folder / resource
        objects += build(path) if path.is_dir() else load(path)
    for patch in kustomization.get("patches", []):
        wanted = (patch["target"]["kind"], patch["target"]["name"])
        [target] = [o for o in objects if (o["kind"], o["metadata"]["name"]) == wanted]
        [operations] = load(folder / patch["path"])
        for operation in operations:
            _append(target, operation)
    return objects


def _append(target: Any, operation: dict[str, Any]) -> None:
    _, *steps, last = operation["path"].split("/")
    if (operation["op"], last) != ("add", "-"):
        raise ValueError(f"the renderer only appends to lists, and cannot apply {operation}")
    for step in steps:
        target = target[int(step) if isinstance(target, list) else step]
    target.append(operation["value"])
