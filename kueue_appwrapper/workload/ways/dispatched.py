"""On a MultiKueue manager: we tend the Workload, and a worker runs the AppWrapper.

While a worker has it, Kueue copies that worker's status over ours. The quota must stay reserved
until the worker has stopped the pods, or Kueue would start them on a second worker.
"""

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import ENDED_PHASES, QUOTA_RESERVED, Phase
from kueue_appwrapper.k8s.manifest import dig, text_at
from kueue_appwrapper.k8s.times import deadline, parse_time
from kueue_appwrapper.k8s.writes import Write
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.ways.builtin import Builtin
from kueue_appwrapper.workload.ways.external import External
from kueue_appwrapper.workload.ways.queued import Queued

_STOPPED = (reasons.RETURNED, reasons.HELD, reasons.BACKING_OFF)


class Dispatched(Queued):
    @property
    def worker(self) -> str:
        workload = self.workload
        return text_at(workload.status, "clusterName") if workload and workload.reserved else ""

    @property
    def on_a_worker(self) -> bool:
        workload, status = self.workload, self.wrapper.status
        if workload is None or not workload.reserved or workload.finished:
            return False
        if status.phase in ENDED_PHASES and not status.holds(QUOTA_RESERVED):
            return False
        if not workload.evicted:
            return bool(self.worker)
        # An eviction clears the worker's name.
        noted = known.CLUSTER.key in self.wrapper.metadata.annotations
        may_run = noted or not status.phase or status.holds(QUOTA_RESERVED)
        stopped = status.phase == Phase.SUSPENDED and status.reason(QUOTA_RESERVED) in _STOPPED
        return may_run and not stopped and self.now < (self.worker_due() or 0.0)

    def worker_due(self) -> float | None:
        """Kueue stops copying the status when it gives a worker up, or deletes the copy."""
        if not (self.workload and self.workload.evicted and self.workload.active):
            return None
        # The eviction does not say why MultiKueue asked for it: a worker may still be stopping.
        lost = self.wrapper.metadata.annotations.get(known.CLUSTER.key) in self.kueue.lost_workers
        phase = self.wrapper.status.phase
        given_up = phase == Phase.TERMINATING or (lost and phase != Phase.SUSPENDING)
        if self.workload.cause("Evicted").reason == "AdmissionCheck" and given_up:
            return None
        evicted_at = parse_time(self.workload.condition("Evicted").get("lastTransitionTime"))
        graces = (
            dig(p.template, "spec", "terminationGracePeriodSeconds") for p in self.plan.pod_sets()
        )
        longest = max((grace for grace in graces if isinstance(grace, int)), default=30)
        return deadline(evicted_at or 0.0, longest + self.kueue.config.worker_lost_timeout)

    def reason_to_wait(self) -> Cause:
        return super().reason_to_wait() or Cause(reasons.PENDING, "a worker is about to start it")

    def reason_to_fail(self) -> Cause | None:
        if self.workload and self.workload.admitted and not self.workload.checks:
            message = "its spec.managedBy names MultiKueue, but its queue dispatches nothing"
            return Cause(reasons.FAILED_TO_START, message)
        return None

    def workload_writes(self) -> list[Write]:
        workload = self.workload
        if workload and self.on_a_worker and self.held and not workload.evicted:
            # A deactivation would delete the copy, and we would not learn when its pods are gone.
            return [writes.evict(workload, "it was put on hold", self.now)]
        if workload and not self.on_a_worker and (parking := self._park(workload)):
            return parking  # Before the release, after which Kueue would dispatch it again.
        if workload and (requeueing := writes.requeue_after_our_eviction(workload, self.now)):
            return [requeueing]
        return super().workload_writes()

    @property
    def _pods_are_gone(self) -> bool:
        return super()._pods_are_gone and not self.on_a_worker


class DispatchedExternal(Dispatched, External):
    pass


class DispatchedBuiltin(Dispatched, Builtin):
    pass
