"""The interface that each gang scheduler's module implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.k8s.manifest import Manifest, Ref
from kueue_appwrapper.k8s.quantities import Resources


@dataclass(frozen=True)
class GangSettings:
    timeout: float | None = None
    queue: str | None = None
    priority_class: str | None = None

    @classmethod
    def read(cls, annotations: Mapping[str, str]) -> "GangSettings":
        return cls(
            timeout=known.GANG_TIMEOUT.read(annotations),
            queue=known.GANG_QUEUE.read(annotations),
            priority_class=known.GANG_PRIORITY_CLASS.read(annotations),
        )


class GangScheduler(ABC):
    """A scheduler's module gives the first four values and `spec`. The rest have defaults."""

    name: str
    """The value of the `podGroup` annotation."""
    api_version: str
    """The apiVersion of the scheduler's PodGroup."""
    usual_scheduler_name: str
    join_key: str
    """The key by which a pod names its PodGroup."""
    join_field = "labels"
    """Where a pod has that key: in its `labels` or its `annotations`."""
    counts_succeeded_pods = False
    counts_pods_without_requests = False
    """The scheduler counts a pod with no requests as placed, even if it fits on no node."""
    understands: tuple[str, ...] = ()
    """The keys of our optional gang annotations that the scheduler supports."""
    queue_annotation = ""
    """The scheduler's own annotation for the queue of a pod outside any AppWrapper."""
    size_annotation = ""
    """The scheduler's own annotation, on a pod's owner, for the size of the gang."""
    queue_resource = ""
    """The resource name of the scheduler's queues. The install lets the operator read them."""

    @abstractmethod
    def spec(self, min_member: int, settings: GangSettings) -> Manifest:
        """The PodGroup's spec. It omits `minResources`: Kueue checks quota, so it only blocks."""

    def prerequisite(self, settings: GangSettings) -> Ref | None:
        """A cluster-scoped object without which the scheduler would ignore the PodGroup."""
        return None

    def objection(self, prerequisite: Ref, live: Manifest | None) -> str | None:
        """Why the prerequisite cannot be used. `live` is None if it does not exist."""
        return None

    def shortage(self, live: Manifest, asked: Resources) -> str | None:
        """Why the prerequisite `live` has no room for a gang that requests `asked`."""
        return None

    def has_accepted(self, group: Manifest) -> bool:
        """Whether the scheduler has accepted the PodGroup, so that it may be given the pods."""
        return True


def no_requests(scheduler: GangScheduler) -> str:
    return (
        f"these pods request no resources, so {scheduler.name} may bind only some of the gang: "
        "give them a CPU request"
    )
