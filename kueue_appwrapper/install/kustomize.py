"""The part of kustomize that our own tree uses."""

from pathlib import Path
from typing import Any

import yaml

from kueue_appwrapper.k8s.manifest import Manifest

_UNDERSTOOD = {
    "apiVersion",
    "kind",
    "resources",
    "patches",
    "components",
    "labels",
    "configMapGenerator",
}


def load(source: Path | str) -> list[Any]:
    """Return the documents in a YAML file, or in its text."""
    text = source.read_bytes() if isinstance(source, Path) else source
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return [document for document in yaml.load_all(text, loader) if document]


def build(folder: Path, base: list[Manifest] | None = None) -> list[Manifest]:
    """Return the objects of a Kustomization, or `base` with a Component applied to it."""
    [kustomization] = load(folder / "kustomization.yaml")
    if unknown := kustomization.keys() - _UNDERSTOOD:
        raise ValueError(f"{folder}: the renderer does not implement {sorted(unknown)}")
    objects = list(base or [])
    for resource in kustomization.get("resources", []):
        path = folder / resource
        objects += build(path) if path.is_dir() else load(path)
    objects += (_config_map(folder, entry) for entry in kustomization.get("configMapGenerator", []))
    for component in kustomization.get("components", []):
        objects = build(folder / component, objects)
    for patch in kustomization.get("patches", []):
        for target in objects:
            identity = {"kind": target["kind"], "name": target["metadata"]["name"]}
            if patch["target"].items() <= identity.items():
                for operation in load(folder / patch["path"])[0]:
                    _add(target, operation)
    for entry in kustomization.get("labels", []):
        for each in objects:
            each["metadata"].setdefault("labels", {}).update(entry["pairs"])
    return objects


def _config_map(folder: Path, entry: Manifest) -> Manifest:
    metadata = {key: entry[key] for key in ("name", "namespace")}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata | {"labels": entry["options"]["labels"]},
        "data": {name: (folder / name).read_text(encoding="utf-8") for name in entry["files"]},
    }


def _add(target: Any, operation: dict[str, Any]) -> None:
    _, *steps, last = operation["path"].split("/")
    if operation["op"] != "add":
        raise ValueError(f"the renderer only adds, and cannot apply {operation}")
    for step in steps:
        target = target[int(step) if isinstance(target, list) else step]
    if last == "-":
        target.append(operation["value"])
    else:
        target[last] = operation["value"]
