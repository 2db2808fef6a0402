"""The questions that the lifecycle may ask about Kueue, whichever way an AppWrapper is queued."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper, PodSetInfo
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.k8s.manifest import Manifest, Ref
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Patch, Refusal, Write, at_version, put
from kueue_appwrapper.plan.model import Place, Plan
from kueue_appwrapper.workload.admitted import PodSetNames
from kueue_appwrapper.workload.amend import PodDefaults
from kueue_appwrapper.workload.claims import Claims, ClaimTemplate
from kueue_appwrapper.workload.compose import Priority
from kueue_appwrapper.workload.kueue import KueueSettings
from kueue_appwrapper.workload.offer import Answer
from kueue_appwrapper.workload.queues import names_a_queue
from kueue_appwrapper.workload.view import Workload
from kueue_appwrapper.workload.writes import (
    annotate,
    discard,
    end_second_charge,
    second_charge_ended_at,
)

SUSPENDED = Cause(reasons.SUSPENDED, "spec.suspend is true")
NOT_YET_CONSIDERED = Cause(
    reasons.PENDING, "waiting for Kueue to consider it", (Blocker(code=reasons.PENDING_EVALUATION),)
)


@dataclass(frozen=True)
class References:
    """The objects that queueing refers to. Each is read only in the phases that use it."""

    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    has_default_queue: bool = False
    pod_templates: Mapping[str, Manifest] = field(default_factory=dict)
    claim_templates: Mapping[str, ClaimTemplate | None] = field(default_factory=dict)
    priority: Priority | None = None
    missing_priority: Priority | None = None
    workload_to_adopt: Workload | None = None
    neighbours: Sequence[Workload] = ()
    """The Workloads of its namespace, while MultiKueue offers its own to the workers."""
    answers: Mapping[str, Answer] = field(default_factory=dict)
    """What each of `Queueing.workers_to_ask` has made of it."""
    flavors: Mapping[str, Manifest] = field(default_factory=dict)
    pod_defaults: PodDefaults = field(default_factory=PodDefaults)
    covered_resources: frozenset[str] | None = None
    """Those that its ClusterQueue has quota for, if its charge depends on them."""
    unusable_hosts: Mapping[str, bool] | None = None
    """Those of its topology assignment, each with whether Kueue replaces such a node. None if it
    is not known which nodes the assignment has."""


@dataclass(frozen=True)
class Queueing(ABC):
    """One AppWrapper's current state in Kueue. Each way of queueing is a subclass."""

    wrapper: AppWrapper
    plan: Plan
    kueue: KueueSettings
    now: float
    workloads: Sequence[Workload]
    references: References
    claims: Claims
    refusals: Mapping[Ref, Refusal]
    held: bool
    warmup_grace: float
    spec_obstacle: Cause | None
    """Why the spec cannot run as it stands."""
    ineligible: bool
    """It could not use an admission now, so Kueue should give it none."""
    has_unfinished_pods: bool

    needs_admission: ClassVar[bool] = True
    runs_here: ClassVar[bool] = True
    """False on a MultiKueue manager, where no component is ever created."""
    submitted_here: ClassVar[bool] = True
    """False on a worker. The manager then keeps its array's limit, and deletes it in the end."""
    kueue_reads_status: ClassVar[bool] = False
    """Kueue makes the Workload from the pod sets in the status, and so waits for them."""

    @property
    def workload(self) -> Workload | None:
        return None

    @property
    def pod_set_names(self) -> PodSetNames:
        return {}

    @property
    def workload_to_adopt(self) -> str:
        """The name of the Workload to read into `References.workload_to_adopt`, if any."""
        return ""

    @property
    def paused(self) -> Cause | None:
        """Why nothing new may be created. What is already running may continue."""
        return Cause(reasons.MODE_MISMATCH, self.kueue.mismatch) if self.kueue.mismatch else None

    @property
    def has_left_the_queue(self) -> bool:
        """Whether a hold has taken effect, so that Kueue will not admit the AppWrapper."""
        return self.workload is None or self.workload.parked

    @abstractmethod
    def reason_to_wait(self) -> Cause | None:
        """Why the AppWrapper may not start."""

    @abstractmethod
    def reason_to_stop(self) -> Cause | None:
        """Why the AppWrapper may not keep running."""

    def reason_to_requeue(self) -> Cause | None:
        """Why a new attempt cannot use the current admission."""
        return None

    def replacement_due(self) -> float | None:
        """Until when a new attempt should wait for Kueue to replace a node that has failed."""
        return None

    def reason_to_fail(self) -> Cause | None:
        """Why no admission could ever start the AppWrapper."""
        return None

    def deletion_due(self) -> float | None:
        """When to delete a waiting AppWrapper that whoever made it has abandoned."""
        return None

    def missing_flavor(self) -> Cause | None:
        """The cause to report if a ResourceFlavor that the admission assigns does not exist."""
        return None

    @abstractmethod
    def granted_infos(self) -> dict[Place, PodSetInfo]:
        """What to add to each pod template. Raises ConflictError."""

    def label_with_default_queue(self, configured: str) -> list[Write]:
        """Do the defaulting webhook's work for an AppWrapper that it did not see."""
        wrapper, references = self.wrapper, self.references
        if names_a_queue(wrapper) or self.workloads or wrapper.status.attempts:
            return []
        queue = wrapper.metadata.annotations.get(keys.QUEUE_LABEL) or self.kueue.default_queue(
            configured, references.namespace_labels, references.has_default_queue
        )
        labels = wrapper.metadata.labels | {keys.QUEUE_LABEL: queue}
        return self._patch_wrapper([put("/metadata/labels", labels)] if queue else [])

    def mark_started(self, infos: Mapping[Place, PodSetInfo] | None = None) -> list[Write]:
        """Add our finalizer and record the admission. Without `infos`, `podSetInfos` is kept."""
        finalizers, steps = self.wrapper.metadata.finalizers, self._admission_steps(infos)
        if keys.WRAPPER_FINALIZER not in finalizers:
            steps.insert(0, put("/metadata/finalizers", [*finalizers, keys.WRAPPER_FINALIZER]))
        return self._patch_wrapper(steps)

    @property
    def on_a_worker(self) -> bool:
        """Whether a MultiKueue worker writes the status now."""
        return False

    @property
    def worker(self) -> str:
        """The name of that worker, as long as Kueue records it."""
        return ""

    @property
    def workers_to_ask(self) -> Sequence[str]:
        """The workers that are late to take it, or to report that they have stopped it."""
        return ()

    @property
    def overdue_worker(self) -> Cause | None:
        """Why it still waits for a worker that should have stopped it by now."""
        return None

    def note_lost_copy(self) -> list[Write]:
        """Record how to recognize the copy on a worker that is out of reach, should it return."""
        return []

    def mark_suspended(self) -> list[Write]:
        """Take the admission out of the spec."""
        return []

    def workload_writes(self) -> list[Write]:
        """The writes that make the Workload agree with the AppWrapper's stored status."""
        return []

    def next_deadline(self) -> float | None:
        """When the passing of time alone changes `on_a_worker` or `workload_writes`."""
        return None

    def reclaim(self, counts: Mapping[str, int]) -> list[Write]:
        """Set the Workload's `reclaimablePods`, if the counts have changed."""
        return []

    def resize(self, needed: Mapping[Place, int] | None) -> list[Write]:
        """The next writes towards quota for so many pods. With None, any growth is given up."""
        return []

    def reason_not_to_grow(self) -> Cause | None:
        """Why the quota that `resize` has asked for is not there yet."""
        return None

    def discard_workloads(self) -> list[Write]:
        return [write for workload in self.workloads for write in discard(workload)]

    @staticmethod
    def discard_workload_of_a_pod(workload: Workload) -> list[Write]:
        return discard(workload)

    def end_second_charge(self, workload: Workload) -> list[Write]:
        return [end_second_charge(workload, self.now)]

    @staticmethod
    def second_charge_ended_at(workload: Workload) -> float:
        return second_charge_ended_at(workload)

    def note_taken_back(self, workload: Workload) -> list[Write]:
        return [annotate(workload, {keys.TAKEN_BACK_AT: format_time(self.now)})]

    def _admission_steps(self, infos: Mapping[Place, PodSetInfo] | None) -> list[Manifest]:
        return []

    def _patch_wrapper(self, steps: list[Manifest]) -> list[Write]:
        version = self.wrapper.metadata.resource_version
        return [Patch(self.wrapper.ref, at_version(version, *steps))] if steps else []
