"""The coscheduling plugin of scheduler-plugins."""

import math

from kueue_appwrapper.api.annotations import GANG_TIMEOUT
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.podgroup.base import GangSettings
from kueue_appwrapper.podgroup.min_member import MinMemberPodGroup


class Coscheduling(MinMemberPodGroup):
    name = "coscheduling"
    api_version = "scheduling.x-k8s.io/v1alpha1"
    usual_scheduler_name = "scheduler-plugins-scheduler"
    image = "scheduler-plugins/kube-scheduler"
    join_key = "scheduling.x-k8s.io/pod-group"
    needs_reminding = True
    understands = (GANG_TIMEOUT.key,)

    def spec(self, size: int, settings: GangSettings) -> Manifest:
        spec = super().spec(size, settings)
        if settings.timeout:
            spec["scheduleTimeoutSeconds"] = min(math.ceil(settings.timeout), INT32_MAX)
        return spec
