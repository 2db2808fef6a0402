"""NVIDIA's KAI scheduler."""

from dataclasses import replace

from kueue_appwrapper.api.annotations import GANG_PRIORITY_CLASS, GANG_QUEUE
from kueue_appwrapper.k8s.manifest import Manifest, Ref, dig, text_at
from kueue_appwrapper.k8s.quantities import Resources
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.podgroup.base import GangSettings
from kueue_appwrapper.podgroup.min_member import MinMemberPodGroup


class Kai(MinMemberPodGroup):
    name = "kai"
    api_version = "scheduling.run.ai/v2alpha2"
    usual_scheduler_name = "kai-scheduler"
    image = "kai-scheduler/scheduler"
    join_field = "annotations"
    join_key = "pod-group-name"
    understands = (GANG_QUEUE.key, GANG_PRIORITY_CLASS.key)
    queue_resource = "queues"

    def spec(self, size: int, settings: GangSettings) -> Manifest:
        # By default KAI evicts a gang that has had fewer than minMember pods for a minute, as one
        # between two stages has. The operator has its own deadlines for missing pods.
        own = {"queue": self.queue(settings).name, "stalenessGracePeriod": "-1s"}
        if settings.priority_class:
            own["priorityClassName"] = settings.priority_class
        if settings.automatic:
            # From a priority of 100 on it could not borrow, and the default queue has no quota.
            own["preemptibility"] = "preemptible"
        return super().spec(size, settings) | own

    def with_pods_settings(self, settings: GangSettings, template: Manifest) -> GangSettings:
        """Take what KAI's own grouper would take from the pods."""
        queue = text_at(template, "metadata", "labels", "kai.scheduler/queue")
        named = text_at(template, "spec", "priorityClassName")
        return replace(
            settings,
            queue=settings.queue or queue or None,
            priority_class=settings.priority_class or named or None,
        )

    def join(self, template: Manifest, gang: str, settings: GangSettings) -> None:
        super().join(template, gang, settings)
        # The grouper would move each pod into a PodGroup of its own making, with a minimum of 1.
        template["metadata"]["annotations"]["kai.scheduler/skip-podgrouper"] = "true"

    def preempted_at(self, live: Manifest) -> float | None:
        stamp = dig(live, "metadata", "annotations", "kai.scheduler/last-eviction-timestamp")
        return parse_time(stamp)

    def queue(self, settings: GangSettings) -> Ref:
        return Ref("scheduling.run.ai/v2", "Queue", settings.queue or "default-queue")

    def queue_problem(self, queue: Ref, live: Manifest | None, asked: Resources) -> str:
        if live is None:
            return f"KAI queue {queue.name} does not exist"
        if dig(live, "status", "childQueues"):
            return f"KAI queue {queue.name} has child queues, and so takes no jobs itself"
        return ""
