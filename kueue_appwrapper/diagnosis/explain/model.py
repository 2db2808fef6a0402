"""The input and the result of a diagnosis."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import Attempt, AttemptWarning, Status
from kueue_appwrapper.diagnosis.starts.model import Start
from kueue_appwrapper.diagnosis.wording import kubectl, plugin_command
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.manifest import Manifest, Ref
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.quantities import Resources, total
from kueue_appwrapper.workload.queues import local_queue_of, worker_of
from kueue_appwrapper.workload.view import Workload


@dataclass(frozen=True)
class ExplainSnapshot:
    """An AppWrapper and the related objects that were read. Each makes the diagnosis more exact."""

    wrapper: AppWrapper
    now: float
    workload: Workload | None = None
    local_queues: Mapping[str, Manifest] | None = None
    """The LocalQueues of the AppWrapper's namespace, by name. None if they were not read."""
    cluster_queue: Manifest | None = None
    quota_holders: Sequence[Manifest] | None = None
    """Every ClusterQueue and Cohort. None if they were not read."""
    rivals: Sequence[Workload] = ()
    """The other Workloads that wait or run in its ClusterQueue, as far as they were read."""
    start: Start | None = None
    """When it should start, if it waits in its queue or for other jobs."""
    outside_quota: Sequence[str] = ()
    """The AppWrappers whose pods are still on nodes, though Kueue has given their quota away."""
    highest_priority: int | None = None
    """The highest value of any WorkloadPriorityClass. None if they were not read."""
    components: Mapping[Ref, Manifest | None] = field(default_factory=dict)
    """The live components and PodGroup. A missing one maps to None; one not read has no entry."""
    pods: Sequence[Pod] = ()
    pod_components: Mapping[str, int] = field(default_factory=dict)
    """The index of each pod's component, by the pod's UID."""
    preemptor: str = ""
    hidden: Collection[str] = ()
    """The resources that the user may not read."""
    wants_advice: bool = True
    """False for a list, which shows none. Advice that is slow to work out is then left out."""

    @property
    def status(self) -> Status:
        return self.wrapper.status

    @property
    def last_attempt(self) -> Attempt | None:
        return self.status.last_attempt

    @property
    def failed_pod(self) -> PodFailure | None:
        return self.last_attempt.failed_pod if self.last_attempt else None

    @property
    def blocking_warnings(self) -> list[AttemptWarning]:
        return self.last_attempt.blocking_warnings if self.last_attempt else []

    @property
    def queue(self) -> str:
        return local_queue_of(self.wrapper, self.workload)

    @property
    def cluster(self) -> str:
        """The MultiKueue worker that runs it, or on which it has ended."""
        return worker_of(self.wrapper) or ""

    @cached_property
    def asked(self) -> list[Resources]:
        """The total requests of each pod set."""
        if self.workload:
            return [total([(c.requests, c.count)]) for c in self.workload.held]
        # Planning is slow to import, and most diagnoses need none.
        from kueue_appwrapper.plan.claims import with_devices, wrapped_devices
        from kueue_appwrapper.plan.reported import reported_plan

        plan = reported_plan(self.wrapper)
        devices = wrapped_devices(plan)
        return [total([(with_devices(p, devices), p.allocation.wanted)]) for p in plan.pod_sets()]

    @property
    def needed(self) -> list[Resources]:
        """Like `asked`, at the smallest size that a partial admission may give it."""
        return [c.at_least for c in self.workload.charges] if self.workload else self.asked

    def kubectl(self, *words: str) -> str:
        return kubectl(self.wrapper.metadata.namespace, *words)

    def command(self, verb: str, name: str = "") -> str:
        return plugin_command(self.wrapper, verb, name)


@dataclass(frozen=True)
class Diagnosis:
    code: str
    """A machine-readable name for the cause."""
    cause: str
    detail: str = ""
    """The underlying message from Kueue, the scheduler or the operator."""
    advice: str = ""
    commands: tuple[str, ...] = ()


DOCTOR = "kubectl appwrapper doctor"
