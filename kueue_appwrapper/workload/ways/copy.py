"""On a MultiKueue worker: a manager has made the AppWrapper and its Workload, and deletes both."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.k8s.times import deadline
from kueue_appwrapper.k8s.writes import Write
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.view import Workload
from kueue_appwrapper.workload.ways.builtin import Builtin
from kueue_appwrapper.workload.ways.external import ExternalPrebuilt
from kueue_appwrapper.workload.ways.queued import Queued

_SECONDS_WITHOUT_WORKLOAD = 20.0


class WorkerCopy(Queued):
    submitted_here = False

    def reason_to_wait(self) -> Cause | None:
        if (workload := self.workload) and (workload.evicted or not workload.active):
            return Cause(reasons.RETURNED, workload.cause("Evicted").message)
        return super().reason_to_wait()

    def reason_to_fail(self) -> Cause | None:
        if self.workload and self.spec_obstacle:
            return Cause(reasons.FAILED_TO_START, f"on its worker: {self.spec_obstacle.message}")
        # MultiKueue would dispatch a copy that is out of sync again, for ever.
        cause = super().reason_to_fail()
        return cause and cause._replace(reason=reasons.FAILED_TO_START)

    def deletion_due(self) -> float | None:
        """When to delete a copy whose Workload is gone, before a namesake is mistaken for it.

        MultiKueue finds a copy through its Workload, and so leaves one that had not adopted it.
        """
        status = self.wrapper.status
        reported = status.reason(QUOTA_RESERVED) == reasons.PREBUILT_UNAVAILABLE
        if self.workload or self.references.workload_to_adopt or not reported:
            return None
        return deadline(status.since(QUOTA_RESERVED) or self.now, _SECONDS_WITHOUT_WORKLOAD)

    def _set_activity(self, workload: Workload) -> list[Write]:
        """Hand it back by an eviction, because MultiKueue deletes a copy whose spec has changed."""
        idle = self._must_leave_the_queue and workload.admitted
        return [writes.evict(workload, "it cannot run on this worker", self.now)] if idle else []


class WorkerCopyExternal(WorkerCopy, ExternalPrebuilt):
    def workload_writes(self) -> list[Write]:
        """Adopt the Workload even if the copy cannot run, so that its quota can be given back."""
        return super().workload_writes() if self.workload or self.paused else self._obtain()


class WorkerCopyBuiltin(WorkerCopy, Builtin):
    pass
