"""Behaviour shared by every AppWrapper that Kueue admits, whoever creates its Workload."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper, PodSetInfo
from kueue_appwrapper.api.findings import Finding
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.api.status import (
    ENDED_PHASES,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    UNHEALTHY,
    WAITING_PHASES,
    Phase,
    Status,
)
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.k8s.writes import Delete, Write
from kueue_appwrapper.plan.model import Place, Plan
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.admitted import (
    PodSetNames,
    admitted_infos,
    flavor_names,
    pod_set_names,
)
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.prebuilt import why_not_its_own, why_unavailable
from kueue_appwrapper.workload.protocol import NOT_YET_CONSIDERED, Queueing
from kueue_appwrapper.workload.view import Workload

# Seconds. Kueue replaces a node that has been unready for 30.
_AWAIT_REPLACEMENT = 45.0


class Queued(Queueing):
    suspend_on_create: ClassVar[bool]
    """Our defaulting webhook sets `spec.suspend`, because Kueue's will not."""
    operator_verbs: ClassVar[tuple[str, ...]]
    """What the operator must be allowed to do to Workloads."""
    kueue_verbs: ClassVar[tuple[str, ...]]
    """What Kueue must be allowed to do to AppWrappers."""
    lacks: ClassVar[tuple[str, ...]] = ()
    """The features that only the other mode has."""

    @staticmethod
    @abstractmethod
    def check(wrapper: AppWrapper, plan: Plan, kueue: KueueSettings) -> Iterator[Finding]:
        """What Kueue would refuse, or would charge wrongly."""

    @abstractmethod
    def _fits(self, workload: Workload, names: PodSetNames) -> bool:
        """Whether the Workload charges for exactly the pods that we would create."""

    @cached_property
    def workload(self) -> Workload | None:
        """Its Workload: of several, the one that holds quota, or else one that fits the plan."""
        if len(self.workloads) < 2:
            return next(iter(self.workloads), None)

        def merit(workload: Workload) -> tuple[bool, bool, bool, str]:
            names = pod_set_names(workload, self.plan, self.wrapper.status)
            holds = workload.reserved and not workload.finished
            return holds, not workload.deleting, self._fits(workload, names), workload.ref.name

        return max(self.workloads, key=merit)

    @cached_property
    def pod_set_names(self) -> PodSetNames:
        return pod_set_names(self.workload, self.plan, self.wrapper.status) if self.workload else {}

    @cached_property
    def workload_fits(self) -> bool:
        return self.workload is not None and self._fits(self.workload, self.pod_set_names)

    @property
    def workload_to_adopt(self) -> str:
        return "" if self.workload else self.wrapper.prebuilt_name

    def reason_to_wait(self) -> Cause | None:
        workload = self.workload
        if workload is None:
            return self._awaiting_workload()
        if cause := why_not_its_own(workload, self.wrapper):
            return cause
        if workload.deleting:
            return Cause(reasons.REQUEUED, "its Workload was deleted, and a new one will be queued")
        if workload.parked:
            return NOT_YET_CONSIDERED
        if workload.deactivated:
            code, why, _ = workload.cause("Finished" if workload.finished else "Evicted")
            blocker = Blocker(
                code=code or reasons.DEACTIVATED, kind="Workload", name=workload.ref.name
            )
            cause = Cause(reasons.DEACTIVATED, why or "its Workload was deactivated", (blocker,))
            return cause.adding("`kubectl appwrapper resume` queues it again")
        if not workload.reserved:
            return self._missing_priority() or _why_pending(
                workload, workload.cause("QuotaReserved")
            )
        if workload.evicted:
            return _why_pending(workload, Cause(reasons.PENDING, workload.cause("Evicted").message))
        if not workload.admitted:
            return Cause(reasons.ADMISSION_CHECK_PENDING, _open_checks(workload))
        return self.reason_to_requeue() or self.missing_flavor()

    def reason_to_stop(self) -> Cause | None:
        workload = self.workload
        if workload is None or workload.deleting:
            return Cause(reasons.WORKLOAD_DELETED, "its Workload was deleted")
        if workload.evicted:
            return workload.cause("Evicted")
        if not workload.active:
            return Cause(reasons.DEACTIVATED, "its Workload was deactivated")
        if not workload.admitted:
            return Cause(reasons.NOT_ADMITTED, "its Workload is no longer admitted")
        return None

    def reason_to_requeue(self) -> Cause | None:
        if self.workload and self.workload.reclaimed:
            return Cause(reasons.REQUEUED, "it gave quota back, and a retry needs all of it again")
        if self.workload and not self.workload_fits:
            message = "its Workload does not match its pods, and is recomposed"
            return Cause(reasons.REQUEUED, message)
        if self.workload:
            for _, _, message in self.claims.shortfalls(self.workload, self.pod_set_names):
                return Cause(reasons.REQUEUED, message)
        if self.workload and self._is_pinned_to_a_bad_node(self.workload):
            message = "its topology assignment includes a node that it must leave"
            return Cause(reasons.REQUEUED, message)
        return None

    def replacement_due(self) -> float | None:
        workload, hosts = self.workload, self.references.unusable_hosts or {}
        replacing = workload and (workload.status.get("unhealthyNodes") or any(hosts.values()))
        due = (self.wrapper.status.since(RESOURCES_DEPLOYED) or 0.0) + _AWAIT_REPLACEMENT
        return due if replacing and self.now < due else None

    def reclaim(self, counts: Mapping[str, int]) -> list[Write]:
        if self.paused or self.workload is None or counts == self.workload.reclaimed:
            return []
        return [writes.report_reclaimed(self.workload, counts)]

    def missing_flavor(self) -> Cause | None:
        for name in flavor_names(self.workload) if self.workload else ():
            if name not in self.references.flavors:
                return Cause(reasons.FLAVOR_MISSING, f"ResourceFlavor {name} does not exist")
        return None

    def granted_infos(self) -> dict[Place, PodSetInfo]:
        if self.workload is None:
            return {}
        return admitted_infos(self.workload, self.plan, self.pod_set_names, self.references.flavors)

    @property
    def _pods_are_gone(self) -> bool:
        """Whether no pod is left. `QuotaReserved=False` is stored only once a live read says so."""
        status = self.wrapper.status
        idle = status.phase in (*WAITING_PHASES, *ENDED_PHASES) and not status.holds(QUOTA_RESERVED)
        return idle and not self.has_unfinished_pods

    @property
    def _multikueue_check(self) -> str:
        names = (check["name"] for check in (self.workload.checks if self.workload else ()))
        return next((name for name in names if name in self.kueue.multikueue_checks), "")

    def _is_pinned_to_a_bad_node(self, workload: Workload) -> bool:
        attempts, hosts = self.wrapper.status.attempts, self.references.unusable_hosts
        if not (attempts and any(a.get("topologyAssignment") for a in workload.assignments)):
            return False
        if (workload.reserved_at or 0.0) > (parse_time(attempts[-1].started_at) or 0.0):
            return False  # Kueue has placed it anew since.
        return attempts[-1].reason in reasons.THE_CLUSTERS_FAULT if hosts is None else bool(hosts)

    @property
    def _must_leave_the_queue(self) -> bool:
        return self.held or self.ineligible

    def _free_quota(self, workload: Workload) -> list[Write]:
        """Return the writes that release or finish a Workload once its pods are gone."""
        status = self.wrapper.status
        if not self._pods_are_gone:
            return []
        if workload.finished or workload.deleting:
            return writes.drop_finalizers(workload)
        if status.phase in ENDED_PHASES:
            return [writes.finish(workload, _verdict(status), self.now)]
        evicted = workload.reserved and workload.evicted
        return [writes.release_evicted(workload, self.now, self.submitted_here)] if evicted else []

    def _park(self, workload: Workload) -> list[Write]:
        """Deactivate the Workload of an AppWrapper that cannot run, so that it gets no quota."""
        waiting = self.wrapper.status.phase in WAITING_PHASES and self._pods_are_gone
        if workload.deleting or not waiting:
            return []
        return self._note_claims(workload) or self._set_activity(workload)

    def _note_claims(self, workload: Workload) -> list[Write]:
        if workload.reserved or self.ineligible or not self.submitted_here:
            return []
        notes = self.claims.notes(for_workers=not self.runs_here)
        noted = notes.items() <= workload.annotations.items()
        return [] if noted else [writes.annotate(workload, notes)]

    def _set_activity(self, workload: Workload) -> list[Write]:
        parked = workload.parked
        if workload.deactivated:
            # Kueue may never run this Workload again, so a hold deletes it to allow a new one.
            if self.held and not self.wrapper.prebuilt_name:
                return [Delete(workload.ref)]
            return [writes.park(workload, True)] if self.held and not parked else []
        wanted = self._must_leave_the_queue
        # Kueue hands a parked Workload's quota on at once, and only later evicts it.
        wanted = wanted or (parked and workload.reserved and not workload.evicted)
        settled = (parked, workload.active) == (wanted, not wanted)
        if not settled:
            return [writes.park(workload, wanted)]
        return (
            writes.keep_in_queue(workload, self.now) if self.submitted_here and not wanted else []
        )

    def _awaiting_workload(self) -> Cause:
        wrapper, status = self.wrapper, self.wrapper.status
        refusals = (refusal for ref, refusal in self.refusals.items() if ref.kind == "Workload")
        if wrapper.prebuilt_name:
            if unavailable := why_unavailable(wrapper, self.references.workload_to_adopt):
                return unavailable
        elif not wrapper.queue:
            message = f"Kueue runs nothing here without a queue: add the label {keys.QUEUE_LABEL}"
            return Cause(reasons.NO_QUEUE, message)
        elif missing := self._missing_priority():
            return missing
        elif refusal := next(refusals, None):
            return Cause(reasons.WORKLOAD_REFUSED, f"its Workload was refused: {refusal.message}")
        elif status.reason(QUOTA_RESERVED) == reasons.WORKLOAD_REFUSED:
            return Cause(reasons.WORKLOAD_REFUSED, status.message(QUOTA_RESERVED))
        return NOT_YET_CONSIDERED

    def _missing_priority(self) -> Cause | None:
        if missing := self.references.missing_priority:
            message = f"{missing.kind} {missing.name} does not exist"
            return Cause(reasons.PRIORITY_CLASS_MISSING, message)
        return None


def _verdict(status: Status) -> Cause:
    if status.phase == Phase.SUCCEEDED:
        return Cause(Phase.SUCCEEDED, status.message(QUOTA_RESERVED))
    reason = status.reason(UNHEALTHY)
    kueues_own = reason in (reasons.FAILED_TO_START, reasons.OUT_OF_SYNC)
    return Cause(reason if kueues_own else Phase.FAILED, status.message(UNHEALTHY))


def _why_pending(workload: Workload, cause: Cause) -> Cause:
    """Return what Kueue says, unless that is left over from a deactivation that is over."""
    stale = workload.reactivated and cause.message == workload.cause("Evicted").message
    # It is active, so Kueue has yet to replace the reason Deactivated.
    if stale or not cause.message or cause.reason == reasons.DEACTIVATED:
        return NOT_YET_CONSIDERED
    if cause.reason == reasons.PENDING_EVALUATION:
        return NOT_YET_CONSIDERED._replace(message=cause.message)
    # Newer Kueues have this reason for a stopped queue. In our status it means spec.suspend.
    return cause._replace(reason="Inadmissible") if cause.reason == reasons.SUSPENDED else cause


def _open_checks(workload: Workload) -> str:
    checks = [
        f"{check['name']} is {check['state']}" + (f" ({m})" if (m := check.get("message")) else "")
        for check in workload.checks
        if check["state"] != "Ready"
    ]
    return "quota is reserved, but " + (
        f"admission check {', '.join(checks)}" if checks else "Kueue has not admitted it yet"
    )
