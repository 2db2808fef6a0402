"""Paths into a component: `template`, then `.field` and `[index]` steps."""

import re
from functools import lru_cache
from typing import Any

from kueue_appwrapper.k8s.manifest import Manifest, dig, ensure_map, map_at

ROOT = "template"
MAX_LENGTH = 512
Step = str | int
_STEP = re.compile(r"\.([^.\[\]]+)|\[([0-9]{1,9})\]")


PATTERN = f"^{ROOT}({_STEP.pattern})*$"
"""A path, for a JSON schema."""


class PathError(ValueError):
    """A path that is malformed, or that does not exist in the component."""


@lru_cache(maxsize=1024)
def parse_path(path: str) -> tuple[Step, ...]:
    if len(path) > MAX_LENGTH:
        raise PathError(f"expected a path of at most {MAX_LENGTH} characters, not {len(path):,}")
    if not path.startswith(ROOT):
        raise PathError(f"path {path!r} must start with 'template', as in template.spec.template")
    steps: list[Step] = []
    position = len(ROOT)
    while position < len(path):
        match = _STEP.match(path, position)
        if not match:
            raise PathError(f"path {path!r} needs '.field' or '[index]' at {path[position:]!r}")
        steps.append(match[1] or int(match[2]))
        position = match.end()
    return tuple(steps)


def format_path(*steps: Step) -> str:
    return ROOT + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)


def _follow(manifest: Manifest, steps: tuple[Step, ...]) -> Any:
    value: Any = manifest
    for depth, step in enumerate(steps, start=1):
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and step < len(value) else None
        else:
            value = dig(value, step)
        if value is None:
            raise PathError(f"the component has nothing at {format_path(*steps[:depth])}")
    return value


def value_at(manifest: Manifest, path: str) -> Any:
    return _follow(manifest, parse_path(path))


def pod_template_at(manifest: Manifest, path: str) -> Manifest:
    template: Manifest = value_at(manifest, path)
    containers = dig(template, "spec", "containers")
    if not (isinstance(containers, list) and containers):
        raise PathError(f"{path} is not a pod template: it needs spec.containers")
    return template


def fill(manifest: Manifest, path: str, content: Manifest) -> None:
    """Put `content` at `path`, keeping the metadata that is already there."""
    steps = parse_path(path)
    target = manifest
    if steps:
        parent, last = _follow(manifest, steps[:-1]), steps[-1]
        if isinstance(parent, dict) and isinstance(last, str) and parent.get(last) is None:
            parent[last] = {}
        target = _follow(manifest, steps)
    if not isinstance(target, dict):
        raise PathError(f"{path} must be absent or a map")
    target["spec"] = content.get("spec")
    for field in ("labels", "annotations"):
        if given := map_at(content, "metadata", field):
            ensure_map(target, "metadata")[field] = given | map_at(target, "metadata", field)
