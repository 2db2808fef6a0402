"""No queue: the AppWrapper runs whenever its `spec.suspend` is false."""

from kueue_appwrapper.api.appwrapper import PodSetInfo
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.plan.model import Place
from kueue_appwrapper.workload.protocol import SUSPENDED, Queueing


class Unqueued(Queueing):
    needs_admission = False

    def reason_to_wait(self) -> Cause | None:
        return self.reason_to_stop()

    def reason_to_stop(self) -> Cause | None:
        return SUSPENDED if self.wrapper.spec.suspend else None

    def granted_infos(self) -> dict[Place, PodSetInfo]:
        """Return the `podSetInfos` in the spec as they are, because there is no Workload."""
        components = zip(self.plan.components, self.wrapper.spec.components, strict=True)
        return {
            pod_set.place: info
            for planned, given in components
            for pod_set, info in zip(planned.pod_sets, given.pod_set_infos or (), strict=False)
        }
