"""Volcano."""

from kueue_appwrapper.api.annotations import GANG_PRIORITY_CLASS, GANG_QUEUE
from kueue_appwrapper.k8s.manifest import Manifest, Ref, map_at, text_at
from kueue_appwrapper.k8s.quantities import (
    Resources,
    format_quantity,
    parse_quantity,
    parse_resources,
)
from kueue_appwrapper.podgroup.base import GangSettings
from kueue_appwrapper.podgroup.min_member import MinMemberPodGroup


class Volcano(MinMemberPodGroup):
    name = "volcano"
    api_version = "scheduling.volcano.sh/v1beta1"
    usual_scheduler_name = "volcano"
    image = "vc-scheduler"
    join_field = "annotations"
    join_key = "scheduling.k8s.io/group-name"
    counts_succeeded_pods = True
    counts_pods_without_requests = True
    understands = (GANG_QUEUE.key, GANG_PRIORITY_CLASS.key)
    queue_annotation = "scheduling.volcano.sh/queue-name"
    size_annotation = "scheduling.volcano.sh/group-min-member"
    queue_resource = "queues"

    def spec(self, size: int, settings: GangSettings) -> Manifest:
        spec = super().spec(size, settings) | {"queue": settings.queue or "default"}
        if settings.priority_class:
            spec["priorityClassName"] = settings.priority_class
        return spec

    def has_accepted(self, live: Manifest) -> bool:
        return text_at(live, "status", "phase") not in ("", "Pending")

    def demand(self, live: Manifest) -> tuple[GangSettings, Resources]:
        asked = parse_resources(map_at(live, "spec", "minResources"))
        return GangSettings(queue=text_at(live, "spec", "queue") or None), asked

    def queue(self, settings: GangSettings) -> Ref | None:
        return Ref(self.api_version, "Queue", settings.queue or "default")

    def queue_problem(self, queue: Ref, live: Manifest | None, asked: Resources) -> str:
        if live is None:
            return f"Volcano queue {queue.name} does not exist"
        if (state := text_at(live, "status", "state")) not in ("", "Open"):
            return f"Volcano queue {queue.name} is {state}, not Open"
        used = map_at(live, "status", "allocated")
        for name, capability in map_at(live, "spec", "capability").items():
            free = parse_quantity(capability) - parse_quantity(used.get(name, 0))
            if asked.get(name) and asked[name] > free:
                amount = format_quantity(name, asked[name])
                return (
                    f"Volcano queue {queue.name} has no room for {amount} {name} "
                    f"within its capability of {capability}"
                )
        return ""
