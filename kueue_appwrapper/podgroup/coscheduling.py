"""The coscheduling plugin of scheduler-plugins."""

import math

from kueue_appwrapper.api.annotations import GANG_TIMEOUT
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings


class Coscheduling(GangScheduler):
    name = "coscheduling"
    api_version = "scheduling.x-k8s.io/v1alpha1"
    usual_scheduler_name = "scheduler-plugins-scheduler"
    join_key = "scheduling.x-k8s.io/pod-group"
    understands = (GANG_TIMEOUT.key,)

    def spec(self, min_member: int, settings: GangSettings) -> Manifest:
        spec = {"minMember": min_member}
        if settings.timeout:
            spec["scheduleTimeoutSeconds"] = min(math.ceil(settings.timeout), INT32_MAX)
        return spec
