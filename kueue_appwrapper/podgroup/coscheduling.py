"""The coscheduling plugin of scheduler-plugins."""

import math

from kueue_appwrapper.api.annotations import GANG_TIMEOUT
from kueue_appwrapper.k8s.manifest import Manifest, Ref
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.k8s.quantities import Resources
from kueue_appwrapper.podgroup.base import GangSettings


class Coscheduling:
    name = "coscheduling"
    api_version = "scheduling.x-k8s.io/v1alpha1"
    usual_scheduler_name = "scheduler-plugins-scheduler"
    join_field = "labels"
    join_key = "scheduling.x-k8s.io/pod-group"
    counts_succeeded_pods = False
    counts_pods_without_requests = False
    understands: tuple[str, ...] = (GANG_TIMEOUT.key,)
    queue_annotation = ""
    size_annotation = ""

    def spec(self, min_member: int, settings: GangSettings) -> Manifest:
        spec = {"minMember": min_member}
        if settings.timeout:
            spec["scheduleTimeoutSeconds"] = min(math.ceil(settings.timeout), INT32_MAX)
        return spec

    def prerequisite(self, settings: GangSettings) -> Ref | None:
        return None

    def objection(self, prerequisite: Ref, live: Manifest | None) -> str | None:
        return None

    def shortage(self, live: Manifest, asked: Resources) -> str | None:
        return None

    def has_accepted(self, group: Manifest) -> bool:
        return True
