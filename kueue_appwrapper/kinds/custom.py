"""Kinds that have no module here: those that the admin describes, and unknown ones."""

from collections.abc import Iterator, Sequence
from typing import Any

from kueue_appwrapper.api.config import DescribedKind
from kueue_appwrapper.k8s.manifest import Manifest, maps_at
from kueue_appwrapper.k8s.paths import PathError, Step, format_path, parse_path, value_at
from kueue_appwrapper.k8s.pods import Pod, count_active
from kueue_appwrapper.k8s.waitfor import parse_wait_for
from kueue_appwrapper.kinds.base import Kind, PodSet, Traits
from kueue_appwrapper.kinds.fields import count


class Unknown(Kind):
    traits = Traits(declared=True, opaque=True, recognized=False)

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        return []

    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        # The object may run in stages that we cannot see, but it must have at least one pod.
        return max(count_active(pods), 1)


class Described(Unknown):
    def __init__(self, description: DescribedKind) -> None:
        self._description = description
        success, failure = description.success_condition, description.failure_condition
        self.traits = Traits(
            declared=True,
            opaque=True,
            success_condition=parse_wait_for(success) if success else None,
            failure_condition=parse_wait_for(failure) if failure else None,
        )

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        pod_sets = []
        for described in self._description.pod_sets:
            # A description may cover parts that a manifest leaves out.
            if _exists(manifest, described.path):
                path = described.replicas_path
                found = path is not None and _exists(manifest, path)
                replicas = count(manifest, *parse_path(path), default=1) if path and found else 1
                pod_sets.append(PodSet(described.path, replicas, replicas))
        return pod_sets


def _exists(manifest: Manifest, path: str) -> bool:
    try:
        value_at(manifest, path)
    except PathError:
        return False
    return True


def likely_pod_templates(manifest: Manifest) -> Iterator[str]:
    """Yield the path of each map that looks like a pod template, or like a bare pod spec."""
    steps: list[Step] = []
    stack: list[Iterator[tuple[Step, Any]]] = [
        (item for item in manifest.items() if item[0] not in ("metadata", "status"))
    ]
    while stack:
        del steps[len(stack) - 1 :]
        if (entry := next(stack[-1], None)) is None:
            stack.pop()
            continue
        step, value = entry
        steps.append(step)
        if isinstance(value, list):
            stack.append(enumerate(value))
        elif any(_is_container(item) for item in maps_at(value, "containers")):
            yield format_path(*(steps[:-1] if step == "spec" else steps))
        elif isinstance(value, dict):
            stack.append(iter(value.items()))


def _is_container(item: Manifest) -> bool:
    return isinstance(item.get("name"), str) or isinstance(item.get("image"), str)
