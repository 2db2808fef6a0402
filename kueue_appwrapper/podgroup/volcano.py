"""Volcano."""

from kueue_appwrapper.api.annotations import GANG_PRIORITY_CLASS, GANG_QUEUE
from kueue_appwrapper.k8s.manifest import Manifest, Ref, map_at, text_at
from kueue_appwrapper.k8s.quantities import Resources, format_quantity, parse_quantity
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings


class Volcano(GangScheduler):
    name = "volcano"
    api_version = "scheduling.volcano.sh/v1beta1"
    usual_scheduler_name = "volcano"
    join_field = "annotations"
    join_key = "scheduling.k8s.io/group-name"
    counts_succeeded_pods = True
    counts_pods_without_requests = True
    understands = (GANG_QUEUE.key, GANG_PRIORITY_CLASS.key)
    queue_annotation = "scheduling.volcano.sh/queue-name"
    size_annotation = "scheduling.volcano.sh/group-min-member"
    queue_resource = "queues"

    def spec(self, min_member: int, settings: GangSettings) -> Manifest:
        spec: Manifest = {"minMember": min_member, "queue": settings.queue or "default"}
        if settings.priority_class:
            spec["priorityClassName"] = settings.priority_class
        return spec

    def prerequisite(self, settings: GangSettings) -> Ref | None:
        return Ref(self.api_version, "Queue", settings.queue or "default")

    def objection(self, prerequisite: Ref, live: Manifest | None) -> str | None:
        if live is None:
            return f"Volcano queue {prerequisite.name} does not exist"
        state = text_at(live, "status", "state")
        if state not in ("", "Open"):
            return f"Volcano queue {prerequisite.name} is {state}, not Open"
        return None

    def shortage(self, live: Manifest, asked: Resources) -> str | None:
        used = map_at(live, "status", "allocated")
        for name, capability in map_at(live, "spec", "capability").items():
            free = parse_quantity(capability) - parse_quantity(used.get(name, 0))
            if asked.get(name) and asked[name] > free:
                queue = text_at(live, "metadata", "name")
                return (
                    f"Volcano queue {queue} has no room for {format_quantity(name, asked[name])} "
                    f"{name} within its capability of {capability}"
                )
        return None

    def has_accepted(self, group: Manifest) -> bool:
        return text_at(group, "status", "phase") not in ("", "Pending")
