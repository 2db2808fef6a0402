"""On a MultiKueue manager: we tend the Workload, and a worker runs the AppWrapper.

While a worker has it, Kueue copies that worker's status over ours. The quota must stay reserved
until the worker has stopped the pods, or Kueue would start them on a second worker.
"""

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import ENDED_PHASES, QUOTA_RESERVED, Phase
from kueue_appwrapper.k8s.manifest import dig
from kueue_appwrapper.k8s.times import deadline, format_time, parse_time
from kueue_appwrapper.k8s.writes import Write
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.offer import Offer
from kueue_appwrapper.workload.view import Workload
from kueue_appwrapper.workload.ways.builtin import Builtin
from kueue_appwrapper.workload.ways.external import External
from kueue_appwrapper.workload.ways.queued import Queued

_STOPPED = (reasons.RETURNED, reasons.HELD, reasons.BACKING_OFF, reasons.RETRY_PAUSE)
_USUAL_GRACE, _TO_DELETE_A_COPY = 30, 10
_FIRST_REMINDER, _LONGEST_PAUSE = 10, 300


class Dispatched(Queued):
    runs_here = False

    @property
    def worker(self) -> str:
        """When a lost worker returns, Kueue keeps that worker's copy, and names the other."""
        if not (self.workload and self.workload.worker):
            return ""
        lost, _, started = self.workload.annotations.get(keys.LOST_COPY, "").partition(" ")
        noted = known.CLUSTER.read(self.wrapper.metadata.annotations)
        has_returned = started == self._copy_started if self._copy_started else noted == lost
        return lost if lost and has_returned else self.workload.worker

    @property
    def _copy_started(self) -> str:
        """When the copy got its quota, by its worker's clock. That tells one copy from another."""
        status = self.wrapper.status
        since = status.since(QUOTA_RESERVED) if status.holds(QUOTA_RESERVED) else None
        return format_time(since) if since else ""

    def note_lost_copy(self) -> list[Write]:
        worker = known.CLUSTER.read(self.wrapper.metadata.annotations)
        workload, note = self.workload, f"{worker} {self._copy_started}"
        if not (workload and self._copy_started and worker in self.kueue.lost_workers):
            return []
        noted = workload.annotations.get(keys.LOST_COPY) == note
        return [] if noted else [writes.annotate(workload, {keys.LOST_COPY: note})]

    @property
    def on_a_worker(self) -> bool:
        workload, status = self.workload, self.wrapper.status
        if workload is None or not workload.reserved or workload.finished:
            return False
        if status.phase in ENDED_PHASES and not status.holds(QUOTA_RESERVED):
            return False
        if not (workload.evicted or workload.deleting):
            return bool(self.worker)
        # An eviction clears the worker's name.
        noted = bool(self.worker) or known.CLUSTER.key in self.wrapper.metadata.annotations
        may_run = noted or not status.phase or status.holds(QUOTA_RESERVED)
        stopped = status.phase == Phase.SUSPENDED and status.reason(QUOTA_RESERVED) in _STOPPED
        if noted and not workload.parked and _was_deactivated(workload):
            # Kueue offers it to the other workers too, and copies back their report of a stop.
            stopped = False
        awaited = self.now < (self._worker_due or 0.0) or self.overdue_worker is not None
        return may_run and not stopped and awaited

    @property
    def overdue_worker(self) -> Cause | None:
        for worker, answer in self.references.answers.items():
            if answer.runs and self._worker_due:
                message = f"{worker} still runs it, though it was told to stop: check its operator"
                return Cause(reasons.DELETION_INITIATED, message)
        return None

    @property
    def _worker_due(self) -> float | None:
        """Until when we wait for the worker to report that it has stopped the pods."""
        workload = self.workload
        if not (workload and (workload.evicted or workload.deleting)):
            return None
        reason = workload.cause("Evicted").reason if workload.evicted else ""
        # The eviction does not say why MultiKueue asked for it: a worker may still be stopping.
        lost = self.wrapper.metadata.annotations.get(known.CLUSTER.key) in self.kueue.lost_workers
        phase = self.wrapper.status.phase
        given_up = phase == Phase.TERMINATING or (lost and phase != Phase.SUSPENDING)
        if reason == "AdmissionCheck" and given_up:
            return None
        # Kueue then deletes the copy, so no report will come, and only the time can tell.
        silent = workload.deleting or _was_deactivated(workload)
        # With an obstacle in the spec, the pods' grace period may be unknown.
        brief = silent and not (lost or self.spec_obstacle)
        timeout = _TO_DELETE_A_COPY if brief else self.kueue.config.worker_lost_timeout
        stopped_at = workload.deleted_at or workload.since("Evicted") or 0.0
        return deadline(stopped_at, self._longest_grace + timeout)

    @property
    def _longest_grace(self) -> int:
        graces = (
            dig(p.template, "spec", "terminationGracePeriodSeconds") for p in self.plan.pod_sets()
        )
        stated = [grace if isinstance(grace, int) else _USUAL_GRACE for grace in graces]
        return max(stated, default=_USUAL_GRACE)

    def reason_to_wait(self) -> Cause:
        workload = self.workload
        if workload and (until := self._backs_off_until):
            outlook = f"it gave its quota back, and queues again at {format_time(until)}"
            return Cause(reasons.NOT_DISPATCHED, f"{outlook}: {_why_not_taken(workload)}")
        cause = super().reason_to_wait() or Cause(reasons.PENDING, "a worker is about to start it")
        if workload and workload.offered_to:
            offered = f"it is offered to {', '.join(workload.offered_to)}"
            return cause.adding(f"{offered}, and {_why_not_taken(workload)}")
        return cause

    def reason_to_fail(self) -> Cause | None:
        if self.workload and self.workload.admitted and not self.workload.checks:
            message = "its spec.managedBy names MultiKueue, but its queue dispatches nothing"
            return Cause(reasons.FAILED_TO_START, message)
        return None

    def workload_writes(self) -> list[Write]:
        workload = self.workload
        recalled = self.held or self.wrapper.awaits_rerun
        if workload and self.on_a_worker and recalled and not workload.evicted:
            # A deactivation would delete the copy, and we would not learn when its pods are gone.
            why = "it was put on hold" if self.held else "it is being run again"
            return [writes.evict(workload, why, self.now)]
        if workload and self.held and self._backs_off_until:
            return [writes.annotate(workload, {keys.BACK_OFF_UNTIL: None})]
        if workload and not self.on_a_worker and (parking := self._park(workload)):
            return parking  # Before the release, after which Kueue would dispatch it again.
        if workload and (requeueing := writes.requeue_after_our_eviction(workload, self.now)):
            return [requeueing]
        if own := super().workload_writes():
            return own
        due = self._reminder_due
        if workload and due and self.now >= due:
            return [writes.remind(workload, self.now)]
        return self._offer.writes(self.now) if self._offer else []

    def next_deadline(self) -> float | None:
        # No watch reports a worker's stop, and a deadline may have passed since the look-ups.
        asks_again = self.overdue_worker or (self.workers_to_ask and not self.references.answers)
        deadlines = (
            self._worker_due if self.on_a_worker else None,
            self._reminder_due,
            self._backs_off_until,
            *(self._offer.deadlines if self._offer else ()),
            self.now + _FIRST_REMINDER if asks_again else None,
        )
        return min((due for due in deadlines if due and self.now < due), default=None)

    @property
    def workers_to_ask(self) -> list[str]:
        if offer := self._offer:
            return offer.workload.offered_to if self.now >= offer.deadlines[0] else []
        # A worker whose operator is down keeps its pods, although Kueue has deleted its copy.
        last, due = known.CLUSTER.read(self.wrapper.metadata.annotations), self._worker_due
        is_late = self.workload and self.workload.reserved and due and self.now >= due
        return [last] if is_late and last and last not in self.kueue.lost_workers else []

    @property
    def _offer(self) -> Offer | None:
        if not (self.workload and self.workload.offered_to and self.workload.active):
            return None
        around = self.references
        return Offer(self.workload, around.answers, around.neighbours, self.warmup_grace)

    @property
    def _backs_off_until(self) -> float | None:
        noted = self.workload.annotations.get(keys.BACK_OFF_UNTIL) if self.workload else None
        until = parse_time(noted)
        return until if until and self.now < until else None

    @property
    def _must_leave_the_queue(self) -> bool:
        return super()._must_leave_the_queue or self._backs_off_until is not None

    @property
    def _reminder_due(self) -> float | None:
        """When to make Kueue look again at a Workload that it has lost track of.

        Kueue 0.17 forgets one that it looks at while no worker is connected, as after a restart.
        Nor does it notice when a namesake, which it took for the copy, has gone from a worker.
        """
        workload = self.workload
        if workload is None or workload.reserved_at is None:
            return None
        open_checks = [(c["name"], c["state"]) for c in workload.checks if c["state"] != "Ready"]
        offered = self.worker or workload.status.get("nominatedClusterNames")
        forgotten = not offered and open_checks == [(self._multikueue_check, "Pending")]
        if workload.evicted or not (forgotten or self.wrapper.status.phase == Phase.TERMINATING):
            return None
        reminded_at = parse_time(workload.annotations.get(keys.REMINDED_AT)) or 0.0
        last = max(workload.reserved_at, reminded_at)
        return last + min(max(last - workload.reserved_at, _FIRST_REMINDER), _LONGEST_PAUSE)

    @property
    def _pods_are_gone(self) -> bool:
        return super()._pods_are_gone and not self.on_a_worker


def _was_deactivated(workload: Workload) -> bool:
    reason = workload.cause("Evicted").reason if workload.evicted else ""
    return not workload.active or reason.startswith(reasons.DEACTIVATED)


def _why_not_taken(workload: Workload) -> str:
    if said := workload.annotations.get(keys.WORKERS_SAID):
        return f"no worker had taken it when they were last asked ({said})"
    return (
        f"no worker has taken it: each may be full, lack namespace {workload.namespace} or "
        f"LocalQueue {workload.local_queue}, still have a job of this name, or refuse it by a "
        "policy, and the log of the manager's Kueue has any refusal"
    )


class DispatchedExternal(Dispatched, External):
    pass


class DispatchedBuiltin(Dispatched, Builtin):
    pass
