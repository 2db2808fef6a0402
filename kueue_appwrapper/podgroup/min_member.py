"""Schedulers whose gang is one PodGroup with `spec.minMember`, named in each pod's metadata."""

from kueue_appwrapper.k8s.manifest import Live, Manifest, dig, ensure_map, map_at, text_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.writes import Patch, Write
from kueue_appwrapper.plan.inject import merge_keys
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings


class MinMemberPodGroup(GangScheduler):
    kind, plural = "PodGroup", "podgroups"
    join_field = "labels"
    """Where a pod has `join_key`: in its `labels` or its `annotations`."""

    def spec(self, size: int, settings: GangSettings) -> Manifest:
        """Return the PodGroup's spec. Kueue checks quota, so `minResources` would only block."""
        return {"minMember": size}

    def objects(self, gang: str, size: int, settings: GangSettings) -> list[Manifest]:
        group = {"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": gang}}
        return [group | {"spec": self.spec(size, settings)}]

    def join(self, template: Manifest, gang: str, settings: GangSettings) -> None:
        marks = ensure_map(template, "metadata", self.join_field)
        merge_keys(marks, {self.join_key: gang}, self.join_field.removesuffix("s"))

    def joining_field(self, template: Manifest) -> str:
        joins = self.join_key in map_at(template, "metadata", self.join_field)
        return f"metadata.{self.join_field}[{self.join_key}]" if joins else ""

    def group_of(self, pod: Pod) -> str | None:
        return (pod.labels if self.join_field == "labels" else pod.annotations).get(self.join_key)

    def size(self, live: Manifest) -> int | None:
        size = dig(live, "spec", "minMember")
        return size if isinstance(size, int) else None

    def shrink(self, live: Live, size: int) -> list[Write]:
        current = self.size(live.manifest)
        too_large = current is None or current > size
        return [Patch(live.ref, {"spec": {"minMember": size}})] if too_large else []

    def spec_changes(self, live: Manifest, size: int, settings: GangSettings) -> Manifest:
        # A PodGroup that Volcano made for the same owner has `minResources`, and no settings.
        defaults = self.spec(0, GangSettings())
        wanted = self.spec(size, settings) | {"minResources": None}
        chosen = {key: v for key, v in wanted.items() if key not in defaults or defaults[key] != v}
        return {key: value for key, value in chosen.items() if dig(live, "spec", key) != value}

    def describe(self, live: Manifest, size: int) -> list[str]:
        return [text_at(live, "status", "phase"), f"minMember {self.size(live) or size}"]
