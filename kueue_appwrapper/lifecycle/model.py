"""The input of a decision (`Observed`) and its result (`Decision`)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding
from kueue_appwrapper.api.policy import Policy
from kueue_appwrapper.api.queue_limits import NO_LIMITS, QueueLimits
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import (
    QUOTA_RESERVED,
    WAITING_PHASES,
    ComponentStatus,
    Phase,
    Status,
)
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.events import WarningEvent
from kueue_appwrapper.k8s.manifest import Live, Ref
from kueue_appwrapper.k8s.nodes import Node
from kueue_appwrapper.k8s.numbers import lowest
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import deadline, parse_time
from kueue_appwrapper.k8s.writes import Refusal, Write
from kueue_appwrapper.lifecycle.objects.claim_templates import template_writes
from kueue_appwrapper.lifecycle.relations import Gate, Relations, gate
from kueue_appwrapper.plan.claims import copy_names
from kueue_appwrapper.plan.model import Plan, PlannedComponent
from kueue_appwrapper.plan.references import ref_in
from kueue_appwrapper.plan.render import Additions
from kueue_appwrapper.podgroup import SCHEDULERS
from kueue_appwrapper.podgroup.gang import Gang, gang_with
from kueue_appwrapper.validation.review import Review
from kueue_appwrapper.workload.admitted import as_granted
from kueue_appwrapper.workload.capabilities import Feature
from kueue_appwrapper.workload.choose import way_for
from kueue_appwrapper.workload.claims import Claims
from kueue_appwrapper.workload.coverage import as_covered
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.protocol import Queueing, References
from kueue_appwrapper.workload.second_queueing import unfollowed_components, why_queued_twice
from kueue_appwrapper.workload.view import Workload, are_deactivated

CREATE_AGAIN_AFTER = 1.0
"""Seconds between tries of a refused create. No watch reports when it would succeed."""
LOOK_AGAIN_AFTER = 5.0
"""Seconds between tries to read a component that cannot be read."""
_TRY_A_POD_AFTER = 30.0


class PendingFailure(NamedTuple):
    """A problem that ends the attempt if it lasts until it is due."""

    due: float
    cause: Cause
    pod: PodFailure | None = None


@dataclass(frozen=True)
class Decision:
    """The status that an AppWrapper should have, and the writes to make next."""

    status: Status
    writes: Sequence[Write] = ()
    wake_at: float | None = None
    confirm: bool = False
    """The decision cannot be undone, so it is applied only if a live read leads to it too."""
    refresh: bool = False
    """Components and pods are read live first, but the decision stands if that fails."""
    status_write_delay: float = 0.0
    """With 0, a changed status is stored before any write, and the decision is then made again.

    Writes then rely only on the stored status, so a crash between two of them loses nothing. With
    a positive value, the writes go ahead and the status may wait this many seconds.
    """

    def also(
        self, writes: Sequence[Write] = (), wake_at: float | None = None, confirm: bool = False
    ) -> "Decision":
        return replace(
            self,
            writes=[*self.writes, *writes],
            wake_at=lowest(self.wake_at, wake_at),
            confirm=self.confirm or confirm,
        )


@dataclass(frozen=True)
class Deployed:
    """The objects in the cluster that belong to one component."""

    live: Live | None = None
    pods: Sequence[Pod] = ()
    departed: Sequence[Pod] = ()
    """Pods that failed or were disrupted, and were deleted before a reconcile saw them."""
    missed: Sequence[Pod] = ()
    """Pods without our finalizer that were stopped during an outage, just before its verdict."""
    children: Sequence[Live] = ()
    """Objects that the component created, which can create pods even after it has ended or gone."""
    warnings: Sequence[WarningEvent] = ()
    """Warning Events about the component, its pods, and the owners between the two."""
    unaccepted_group: Cause | None = None
    """Why the PodGroup that the component's own controller created is not being scheduled."""
    unreadable: str = ""
    """Why we cannot tell whether the component exists. `live` is then None."""
    last_state: Live | None = None
    """The component as it was when it was deleted, if the watch has reported that."""

    @property
    def has_unfinished_pods(self) -> bool:
        return any(not pod.finished for pod in self.pods)


@dataclass(frozen=True)
class Lookups(References):
    automatic_gang: Gang | None = None
    """The gang that `podGroup: auto` would make now. It is looked up only between attempts."""
    gang_objection: str = ""
    """Set if the gang scheduler's queue does not exist, is closed, or has no room. Says which."""
    edited_template: str = ""
    """The key of an object that was edited after the charge, and that a controller may yet read."""
    nodes_could_hold_it: bool = False
    """The pods that fit no node now would fit the cluster's nodes if those were free."""
    pod_refusal: str = ""
    """Why a ResourceQuota refuses a dry run of a pod that is overdue, or that it backs off for."""
    pods_are_blocked: bool = False
    """No pod can be created now, as while a webhook for pods is down."""
    time_limits: QueueLimits = NO_LIMITS
    others_wait: bool = False
    """Another Workload might use its quota. This is looked up only between two attempts."""


@dataclass(frozen=True, kw_only=True)
class ComponentState(Deployed):
    """One component: as planned, as stored in the status, and as the cluster has it."""

    plan: PlannedComponent
    stored: ComponentStatus

    @property
    def watched(self) -> bool:
        """Whether a problem with this component counts as a problem of the AppWrapper."""
        return not (self.plan.helper or self.unreadable) and self.stored.verdict is None

    @property
    def missing(self) -> bool:
        return not self.unreadable and (self.live is None or self.live.deleting)


@dataclass(frozen=True)
class Observed:
    wrapper: AppWrapper
    review: Review
    policy: Policy
    config: AppWrapperConfig
    kueue: KueueSettings
    now: float
    workloads: Sequence[Workload] = ()
    deployed: Sequence[Deployed] = ()
    """In the order of `component_refs`. Empty if the AppWrapper has never started."""
    strays: Sequence[Pod] = ()
    """Pods with our label whose owner is gone. They occupy quota, but affect no verdict."""
    stopped_pods: Sequence[Pod] = ()
    """A few pods that have just been deleted, and whose status has their last lines."""
    followed_log: PodFailure | None = None
    """The last lines of a pod of this attempt, which the operator read as it stopped."""
    foreign: Sequence[Pod] = ()
    """Pods with our label that are someone else's, as when a component was copied."""
    pod_workloads: Mapping[str, Workload] = field(default_factory=dict)
    """The Workloads that Kueue has made for pods that we took back, by the pod's UID."""
    job_workloads: Sequence[tuple[Workload, Live | None]] = ()
    """Those for the jobs that a component has created, each with its job until we took it back."""
    pod_group: Live | None = None
    pod_group_warnings: Sequence[WarningEvent] = ()
    nodes: Mapping[str, Node | None] = field(default_factory=dict)
    """By name. None means that the node does not exist. A node with no entry counts as healthy."""
    lookups: Lookups = field(default_factory=Lookups)
    relations: Relations = field(default_factory=Relations)
    refusals: Mapping[Ref, Refusal] = field(default_factory=dict)
    """The creates that were refused earlier in this reconcile."""
    failed_writes: Mapping[Ref, Refusal] = field(default_factory=dict)
    """The objects that could not be patched or deleted earlier in this reconcile."""
    fault: str = ""
    """Why a full snapshot or decision cannot be made. The plan is then empty, and the stored status
    alone says what to stop."""

    @property
    def status(self) -> Status:
        return self.wrapper.status

    @cached_property
    def plan(self) -> Plan:
        granted = as_granted(self.review.plan, self.workloads, self.status)
        return as_covered(granted, self.lookups.covered_resources, self.workloads, self.status)

    @cached_property
    def way(self) -> type[Queueing]:
        labels = self.lookups.namespace_labels
        return way_for(self.wrapper, self.kueue, bool(self.workloads), labels)

    @cached_property
    def queueing(self) -> Queueing:
        return self.way(
            wrapper=self.wrapper,
            plan=self.plan,
            kueue=self.kueue,
            now=self.now,
            workloads=self.workloads,
            references=self.lookups,
            claims=self.claims,
            refusals=self.refusals,
            held=self.policy.hold,
            warmup_grace=self.policy.warmup_grace,
            spec_obstacle=self.spec_obstacle,
            ineligible=self.ineligible,
            has_unfinished_pods=any(each.has_unfinished_pods for each in self.deployed),
        )

    @property
    def workload(self) -> Workload | None:
        return self.queueing.workload

    @cached_property
    def errors(self) -> list[Finding]:
        return self.review.errors_for(self.status)

    @cached_property
    def spec_obstacle(self) -> Cause | None:
        """Why the spec cannot run as it stands."""
        if self.fault:
            return Cause(reasons.RECONCILE_ERROR, self.fault)
        if self.errors:
            forbidden = all(each.code == reasons.PRIORITY_NOT_ALLOWED for each in self.errors)
            reason = reasons.PRIORITY_NOT_ALLOWED if forbidden else reasons.INVALID_SPEC
            return Cause(reason, "; ".join(map(str, self.errors)))
        if self.time_obstacle:
            return self.time_obstacle
        if missing := ", ".join(str(ref_in(key)) for key in self.plan.missing_templates):
            return Cause(reasons.POD_TEMPLATE_MISSING, f"waiting for {missing}")
        # A manager needs the templates only if its Kueue reads them.
        needs_templates = self.way.runs_here or self.claims.mapped
        if needs_templates and self.status.phase in WAITING_PHASES and self.claims.obstacle:
            return self.claims.obstacle
        # One that runs goes on, and a manager creates no pods.
        starts_pods = self.way.runs_here and self.status.phase != Phase.RUNNING
        return why_queued_twice(self.plan, self.kueue.config, self.lookups) if starts_pods else None

    @property
    def time_obstacle(self) -> Cause | None:
        """Why its queue refuses its time limit. One that has begun its run is capped instead."""
        status, limits = self.status, self.lookups.time_limits
        if not limits.maximum or status.phase not in WAITING_PHASES or status.attempts_of_run:
            return None
        refusal = limits.refusal(self.wrapper.metadata.annotations)
        return Cause(reasons.ABOVE_TIME_LIMIT, refusal) if refusal else None

    @cached_property
    def claims(self) -> Claims:
        return Claims.of(self.plan, self.lookups.claim_templates, self.kueue)

    @cached_property
    def claim_copies(self) -> dict[str, str]:
        """The copy that its pods name in place of each template, if Kueue charges for those."""
        charged = self.claims.mapped and self.workload
        return copy_names(self.plan, self.wrapper.metadata.uid) if charged else {}

    @cached_property
    def template_writes(self) -> list[Write]:
        """What its own ResourceClaimTemplates need before it may be admitted."""
        are_read = self.way.runs_here or self.kueue.has(Feature.DRA)
        waits = are_read and self.status.phase in WAITING_PHASES and not self.spec_obstacle
        return list(template_writes(self.wrapper, self.claims, self.config)) if waits else []

    @cached_property
    def backs_off_until(self) -> float | None:
        """When its back-off ends, or None if it has. It starts when the quota is given back."""
        status, attempts = self.status, self.status.attempts_of_run
        if status.reason(QUOTA_RESERVED) == reasons.RETRY_PAUSE:
            # In builtin mode, a MultiKueue manager gets only the conditions.
            failed_at = parse_time(attempts[-1].ended_at) if attempts else None
            pause = self.policy.retry_pause
            retry_at = deadline(failed_at or status.since(QUOTA_RESERVED) or 0.0, pause)
            return retry_at if self.now < retry_at else None
        if not (attempts and (seconds := attempts[-1].back_off_seconds)):
            return None
        if not (self.way.submitted_here or any(each.name for each in status.component_status)):
            return None  # A new copy carries a back-off that its manager has waited for.
        if self.lookups.pod_refusal and status.phase in WAITING_PHASES:
            return self.now + _TRY_A_POD_AFTER
        released = None if status.holds(QUOTA_RESERVED) else status.since(QUOTA_RESERVED)
        until = (released or int(self.now)) + seconds
        return until if self.now < until else None

    @property
    def ineligible(self) -> bool:
        """Whether it should stay out of its queue, because it could not use an admission."""
        if self.fault:
            # A short fault must not cost an admission.
            reserved_at = (workload.reserved_at for workload in self.workloads)
            idle = any(at and self.now > at + self.policy.admission_grace for at in reserved_at)
            return idle or any(workload.parked for workload in self.workloads)
        if self.template_writes and self.way.submitted_here:
            return True
        return bool(self.spec_obstacle or self.backs_off_until or self.gate.reason_to_wait)

    @cached_property
    def gate(self) -> Gate:
        waits_here = self.status.phase in WAITING_PHASES and self.way.submitted_here
        stopped = self.policy.hold or self.wrapper.metadata.deletion_timestamp
        suspended = self.wrapper.spec.suspend and not self.way.needs_admission
        stays_out = stopped or suspended or self.spec_obstacle or self.backs_off_until
        could_use_slot = waits_here and not (stays_out or are_deactivated(self.workloads))
        return gate(self.wrapper, self.relations, could_use_slot)

    @cached_property
    def gang(self) -> Gang | None:
        """The current attempt's gang. It keeps its scheduler if the admin's default changes."""
        stored = self.status.pod_group
        scheduler = SCHEDULERS.get(stored.scheduler) if stored else None
        if scheduler is None:
            return None
        return gang_with(scheduler, self.wrapper, self.plan, self.config.pod_group)

    @property
    def next_gang(self) -> Gang | None:
        return self.review.gang or self.lookups.automatic_gang

    @cached_property
    def additions(self) -> Additions:
        """What the admission and the gang add to the pod templates. Raises ConflictError."""
        unfollowed = unfollowed_components(self.plan, self.kueue.config) if self.workload else []
        additions = Additions(
            self.queueing.granted_infos(),
            claim_copies=self.claim_copies,
            unfollowed={each.index for each in unfollowed},
        )
        return self.gang.added_to(additions) if self.gang else additions

    def refusal_to_create(self, ref: Ref) -> Refusal | None:
        refusal = self.refusals.get(ref)
        return refusal and replace(refusal, message=f"cannot create {ref}: {refusal.message}")

    def is_refused(self, ref: Ref) -> bool:
        """Whether a patch or deletion of the object has failed, and would fail again."""
        return (failure := self.failed_writes.get(ref)) is not None and not failure.retryable

    def pods(self) -> Iterator[Pod]:
        for deployed in self.deployed:
            yield from deployed.pods
        yield from self.strays

    def states(self, status: Status) -> list[ComponentState]:
        """Return the state of each component. Do not call this if `spec_changed` is true."""
        rows = zip(self.plan.components, status.component_status, self.deployed, strict=True)
        return [
            ComponentState(
                plan=plan, stored=stored, **vars(replace(d, live=plan.with_templates(d.live)))
            )
            for plan, stored, d in rows
        ]

    @cached_property
    def spec_changed(self) -> bool:
        """Whether components were added, removed or renamed. Only the webhook prevents that."""
        if self.fault:
            return False
        stored, planned = self.status.component_status, self.plan.components
        return len(stored) != len(planned) or any(
            s.name and (s.kind, s.name) != (p.ref.kind, p.ref.name)
            for s, p in zip(stored, planned, strict=True)
        )
