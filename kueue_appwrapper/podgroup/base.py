"""The interface that each gang scheduler's module implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.k8s.manifest import Live, Manifest, Ref
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.quantities import Resources
from kueue_appwrapper.k8s.writes import Write


@dataclass(frozen=True)
class GangSettings:
    timeout: float | None = None
    queue: str | None = None
    priority_class: str | None = None
    automatic: bool = False
    """`auto` chose the scheduler, so the author may know nothing of its rules."""

    @classmethod
    def read(cls, annotations: Mapping[str, str]) -> "GangSettings":
        return cls(
            timeout=known.GANG_TIMEOUT.read(annotations),
            queue=known.GANG_QUEUE.read(annotations),
            priority_class=known.GANG_PRIORITY_CLASS.read(annotations),
        )


class GangScheduler(ABC):
    """Gives a gang's objects, joins pod templates to it, reads its size, and may shrink it."""

    name: str
    """The value of the `podGroup` annotation."""
    api_version: str
    kind: str
    plural: str
    """These three name the resource that holds a gang's size."""
    usual_scheduler_name: str
    join_key: str
    """The label, annotation or field by which a pod names its gang."""
    image = ""
    """A part of the name of its image. Empty if it is a part of Kubernetes."""
    how_to_get = "install it"
    joins_for_good = False
    """A pod can join only as it is created, and can never leave."""
    waits_for_gated_pods = False
    """It binds no member while another has a scheduling gate, however small the gang is."""
    shares_priority = False
    """All members must have the gang's PriorityClass."""
    counts_succeeded_pods = False
    counts_pods_without_requests = False
    """The scheduler counts a pod with no requests as placed, even if it fits on no node."""
    needs_reminding = False
    """It retries a pod that it refused for another's gate only when the gang's object changes."""
    understands: tuple[str, ...] = ()
    """The keys of our optional gang annotations that the scheduler supports."""
    queue_annotation = ""
    """The scheduler's own annotation for the queue of a pod or of a namespace."""
    size_annotation = ""
    """The scheduler's own annotation, on a pod's owner, for the size of the gang."""
    queue_resource = ""
    """The resource name of the scheduler's queues. The install lets the operator read them."""

    def ref(self, gang: str) -> Ref:
        """Return the object that holds a gang's size. It is watched, and deleted after the pods."""
        return Ref(self.api_version, self.kind, gang)

    @abstractmethod
    def objects(self, gang: str, size: int, settings: GangSettings) -> list[Manifest]:
        """Return the objects to create, in order. All but `ref` last as long as their owner."""

    @abstractmethod
    def join(self, template: Manifest, gang: str, settings: GangSettings) -> None:
        """Make a pod template's pods members of the gang, in place. May raise ConflictError."""

    def join_through_a_crd(self, template: Manifest, gang: str, settings: GangSettings) -> None:
        """Like `join`, for the pod template of a kind that is not built into Kubernetes."""
        self.join(template, gang, settings)

    def with_pods_settings(self, settings: GangSettings, template: Manifest) -> GangSettings:
        """Fill in the settings that were not given from a member's pod template."""
        return settings

    @abstractmethod
    def joining_field(self, template: Manifest) -> str:
        """Return the path of the field by which a pod template already joins a gang, if it does."""

    @abstractmethod
    def group_of(self, pod: Pod) -> str | None:
        """Return the name of the gang that a pod has joined."""

    @abstractmethod
    def size(self, live: Manifest) -> int | None:
        """Return how many pods must fit before any is bound."""

    def shrink(self, live: Live, size: int) -> list[Write]:
        """Return the writes that lower a gang's size. There are none if the size is immutable."""
        return []

    def spec_changes(self, live: Manifest, size: int, settings: GangSettings) -> Manifest:
        """Return the merge patch of a gang's spec: its size, and the settings that can change."""
        return {}

    def describe(self, live: Manifest, size: int) -> list[str]:
        """Return what `explain` shows of a gang. `size` is used if `live` has none."""
        return [f"size {self.size(live) or size}"]

    def has_accepted(self, live: Manifest) -> bool:
        """Return whether the scheduler has accepted the gang, so that it may be given the pods."""
        return True

    def preempted_at(self, live: Manifest) -> float | None:
        """Return when the scheduler last deleted members, if it leaves no sign on the pods."""
        return None

    def demand(self, live: Manifest) -> tuple[GangSettings, Resources]:
        """Return the settings of a gang that another controller made, and what it requests."""
        return GangSettings(), {}

    def queue(self, settings: GangSettings) -> Ref | None:
        """Return the cluster-scoped queue without which the scheduler would ignore the gang."""
        return None

    def queue_problem(self, queue: Ref, live: Manifest | None, asked: Resources) -> str:
        """Say why the queue cannot take a gang that requests `asked`. None is a missing queue."""
        return ""


def no_requests(scheduler: GangScheduler) -> str:
    return (
        f"these pods request no resources, so {scheduler.name} may bind only some of the gang: "
        "give them a CPU request"
    )
