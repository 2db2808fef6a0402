"""The kinds that can be resized while they run, as they are counted when they ask to be elastic."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Manifest, clone, dig, ensure_map, map_at
from kueue_appwrapper.k8s.paths import PathError, Step, format_path, parse_path, value_at
from kueue_appwrapper.kinds import apps, ray
from kueue_appwrapper.kinds.base import Kind, PodSet
from kueue_appwrapper.kinds.fields import entries
from kueue_appwrapper.kinds.job import BatchJob
from kueue_appwrapper.kinds.kubeflow import TrainingJob

_Field = tuple[Step, ...]
_BOUNDS = ("minReplicas", "maxReplicas")


class Elastic(Kind):
    """Its pod sets count the pods that it asks for now, and not the most that it could."""

    known_to_kueue: ClassVar[bool] = False
    """Kueue's webhooks accept the annotation on it. From 0.18 they refuse it on other kinds."""

    @abstractmethod
    def _size_fields(self, manifest: Manifest) -> Iterator[_Field]: ...

    def size(self, manifest: Manifest) -> dict[str, int]:
        """Return the value of each field that resizes it, by its path."""
        values = {}
        for path in (format_path(*steps) for steps in self._size_fields(manifest)):
            with suppress(PathError):
                values[path] = value_at(manifest, path)
        return {path: n for path, n in values.items() if isinstance(n, int) and 0 <= n < 2**31}

    def with_size(self, manifest: Manifest, size: Mapping[str, int]) -> Manifest:
        resized = clone(manifest)
        for path, value in size.items():
            with suppress(PathError):
                *parents, name = parse_path(path)
                value_at(resized, format_path(*parents))[name] = value
        return resized

    def as_run(self, live: Manifest, children: Sequence[Manifest]) -> list[Manifest]:
        """Return the object once for each child that runs its pods, at that child's size."""
        return [live]

    def needed(self, live: Manifest) -> dict[str, int]:
        """Return how many pods each pod set needs quota for now."""
        spare = self.reclaimable(live, live)
        return {each.path: each.count - spare.get(each.path, 0) for each in self.pod_sets(live)}


class _Job(Elastic, BatchJob):
    known_to_kueue = True

    def _size_fields(self, manifest: Manifest) -> Iterator[_Field]:
        yield from (("spec", "parallelism"), ("spec", "completions"))


class _Replicated(Elastic, apps.Replicated):
    def _size_fields(self, manifest: Manifest) -> Iterator[_Field]:
        yield "spec", "replicas"


class _StatefulSet(_Replicated, apps.StatefulSet):
    pass


class _PyTorchJob(Elastic, TrainingJob):
    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        return [replace(each, count=each.at_start) for each in super().pod_sets(manifest)]

    def _size_fields(self, manifest: Manifest) -> Iterator[_Field]:
        yield from (("spec", self._field, role, "replicas") for role in self._roles(manifest))
        yield from (("spec", "elasticPolicy", bound) for bound in _BOUNDS)


class _RayCluster(Elastic, ray.RayCluster):
    known_to_kueue = True

    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        now = {group.path: group.current for group in self._groups(manifest)}
        return [
            replace(each, count=now.get(each.path, each.count), exact=True)
            for each in super().pod_sets(manifest)
        ]

    def uncountable(self, manifest: Manifest) -> str | None:
        return None

    def _size_fields(self, manifest: Manifest) -> Iterator[_Field]:
        for steps, _ in entries(manifest, *self.cluster, "workerGroupSpecs"):
            yield from ((*steps, name) for name in ("replicas", *_BOUNDS))

    def as_run(self, live: Manifest, children: Sequence[Manifest]) -> list[Manifest]:
        # The autoscaler edits the child. A RayService has two while it is upgraded.
        specs = filter(None, (map_at(child, "spec") for child in children if self.child_kinds))
        return [live | {"spec": live["spec"] | {self.cluster[-1]: s}} for s in specs] or [live]


class _RayJob(_RayCluster, ray.RayJob):
    pass


class _RayService(_RayCluster, ray.RayService):
    pass


_BY_TYPE: dict[type[Kind], Elastic] = {
    BatchJob: _Job(),
    apps.Deployment: _Replicated(),
    apps.StatefulSet: _StatefulSet(),
    ray.RayCluster: _RayCluster(),
    ray.RayJob: _RayJob(),
    ray.RayService: _RayService(),
}
_PYTORCH_JOB = _PyTorchJob("pytorchReplicaSpecs")
ELASTIC_KINDS = (
    "a Job, Deployment, StatefulSet, RayCluster or RayService, a RayJob with its own cluster, "
    "or a PyTorchJob with an elasticPolicy"
)


def asks_to_be_elastic(manifest: object) -> bool:
    return bool(dig(manifest, "metadata", "annotations", keys.ELASTIC) == "true")


def as_elastic(kind: Kind, manifest: Manifest) -> Elastic | None:
    """Return the elastic form of the manifest's kind, if it can be resized."""
    if isinstance(kind, TrainingJob):
        has_policy = dig(manifest, "spec", "elasticPolicy") is not None
        return _PYTORCH_JOB if has_policy and manifest["kind"] == "PyTorchJob" else None
    return None if dig(manifest, "spec", "clusterSelector") else _BY_TYPE.get(type(kind))


def gate_pods(manifest: Manifest, kind: Kind, paths: Iterable[str]) -> None:
    """Gate the pods of a manifest that asks to be elastic, in place, or else withdraw its request.

    Kueue's webhook gates the pods of whatever has the annotation, and only we lift those gates.
    """
    if not asks_to_be_elastic(manifest):
        return
    if not (isinstance(kind, Elastic) and kind.known_to_kueue):
        del manifest["metadata"]["annotations"][keys.ELASTIC]
    for path in paths:
        spec, gate = ensure_map(value_at(manifest, path), "spec"), {"name": keys.ELASTIC}
        gates = [each for each in spec.pop("schedulingGates", None) or () if each != gate]
        if gates := gates + [gate] * isinstance(kind, Elastic):
            spec["schedulingGates"] = gates
