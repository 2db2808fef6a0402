"""What the operator asks of a gang scheduler."""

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
    """That of its PodGroup."""
    usual_scheduler_name: str
    join_key: str
    """The key by which a pod names its PodGroup."""
    join_field = "labels"
    """Where a pod has that key: in its `labels` or its `annotations`."""
    counts_succeeded_pods = False
    counts_pods_without_requests = False
    """It takes a pod that requests nothing as placed, whether or not that fits any node."""
    understands: tuple[str, ...] = ()
    """The keys of the optional annotations that it can honour."""
    queue_annotation = ""
    """Its own annotation for the queue of an ordinary pod."""
    size_annotation = ""
    """Its own annotation, on a pod's owner, for the size of the group."""
    queue_resource = ""
    """The plural of its queues, which the install then lets the operator read."""

    @abstractmethod
    def spec(self, min_member: int, settings: GangSettings) -> Manifest:
        """It has no `minResources`: Kueue has checked the quota, and that field can only block."""

    def prerequisite(self, settings: GangSettings) -> Ref | None:
        """A cluster-scoped object without which the group would be ignored."""
        return None

    def objection(self, prerequisite: Ref, live: Manifest | None) -> str | None:
        """Why that object, which may be absent, will not serve."""
        return None

    def shortage(self, live: Manifest, asked: Resources) -> str | None:
        """Why that object has no room for a gang that asks for this much."""
        return None

    def has_accepted(self, group: Manifest) -> bool:
        """Whether the group's pods may be shown to it."""
        return True


def no_requests(scheduler: GangScheduler) -> str:
    return (
        f"these pods request no resources, so {scheduler.name} may bind only some of the gang: "
        "give them a CPU request"
    )
