"""Kubernetes' own gangs, which the default scheduler binds."""

from dataclasses import replace

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import GANG_PRIORITY_CLASS
from kueue_appwrapper.k8s.manifest import Live, Manifest, dig, ensure_map, text_at
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.writes import Patch, Write
from kueue_appwrapper.plan.inject import merge_keys
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings


def _policy(size: int) -> Manifest:
    return {"schedulingPolicy": {"gang": {"minCount": size}}}


class Kubernetes(GangScheduler):
    name = "kubernetes"
    api_version, kind, plural = "scheduling.k8s.io/v1beta1", "PodGroup", "podgroups"
    usual_scheduler_name = "default-scheduler"
    join_key = "spec.schedulingGroup"
    joins_for_good = True
    waits_for_gated_pods = True
    shares_priority = True
    understands = (GANG_PRIORITY_CLASS.key,)
    how_to_get = (
        "on Kubernetes 1.37, turn on the feature gate GenericWorkload in the API server, the "
        "scheduler and the controller manager, and give the API server "
        f"--runtime-config={api_version}=true"
    )

    def objects(self, gang: str, size: int, settings: GangSettings) -> list[Manifest]:
        # If only some were preempted, the others would hold their nodes and do nothing.
        spec: Manifest = _policy(size) | ({"disruptionMode": {"all": {}}} if size > 1 else {})
        if settings.priority_class:
            spec["priorityClassName"] = settings.priority_class
        group = {"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": gang}}
        return [group | {"spec": spec}]

    def with_pods_settings(self, settings: GangSettings, template: Manifest) -> GangSettings:
        named = text_at(template, "spec", "priorityClassName")
        return replace(settings, priority_class=settings.priority_class or named or None)

    def join(self, template: Manifest, gang: str, settings: GangSettings) -> None:
        merge_keys(ensure_map(template, "spec", "schedulingGroup"), {"podGroupName": gang}, "field")
        self._share_priority(template, settings)

    def join_through_a_crd(self, template: Manifest, gang: str, settings: GangSettings) -> None:
        # A CRD or a controller that is older than the field would drop it, so our webhook sets it.
        labels = ensure_map(template, "metadata", "labels")
        merge_keys(labels, {keys.SCHEDULING_GROUP_LABEL: gang}, "label")
        self._share_priority(template, settings)

    def _share_priority(self, template: Manifest, settings: GangSettings) -> None:
        if settings.priority_class:
            ensure_map(template, "spec")["priorityClassName"] = settings.priority_class

    def joining_field(self, template: Manifest) -> str:
        if dig(template, "metadata", "labels", keys.SCHEDULING_GROUP_LABEL):
            return f"metadata.labels[{keys.SCHEDULING_GROUP_LABEL}]"
        return self.join_key if dig(template, "spec", "schedulingGroup") else ""

    def group_of(self, pod: Pod) -> str | None:
        return pod.scheduling_group or None

    def size(self, live: Manifest) -> int | None:
        size = dig(live, "spec", "schedulingPolicy", "gang", "minCount")
        return size if isinstance(size, int) else None

    def shrink(self, live: Live, size: int) -> list[Write]:
        too_large = (self.size(live.manifest) or 0) > size
        return [Patch(live.ref, {"spec": _policy(size)})] if too_large else []

    def spec_changes(self, live: Manifest, size: int, settings: GangSettings) -> Manifest:
        return {} if self.size(live) in (None, size) else _policy(size)

    def describe(self, live: Manifest, size: int) -> list[str]:
        return [f"minCount {self.size(live) or size}"]
