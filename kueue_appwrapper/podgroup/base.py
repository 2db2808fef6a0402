"""What the operator asks of a gang scheduler."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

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


class GangScheduler(Protocol):
    name: str
    """The value of the `podGroup` annotation."""
    api_version: str
    usual_scheduler_name: str
    join_field: str
    """`labels` or `annotations`."""
    join_key: str
    counts_succeeded_pods: bool
    counts_pods_without_requests: bool
    """It takes a pod that requests nothing as placed, whether or not that fits any node."""
    understands: tuple[str, ...]
    """The keys of the optional annotations that it can honour."""
    queue_annotation: str
    """Its own annotation for the queue of an ordinary pod, or empty."""
    size_annotation: str
    """Its own annotation, on a pod's owner, for the size of the group, or empty."""

    def spec(self, min_member: int, settings: GangSettings) -> Manifest:
        """It has no `minResources`: Kueue has checked the quota, and that field can only block."""

    def prerequisite(self, settings: GangSettings) -> Ref | None:
        """A cluster-scoped object without which the group would be ignored."""

    def objection(self, prerequisite: Ref, live: Manifest | None) -> str | None:
        """Why that object, which may be absent, will not serve."""

    def shortage(self, live: Manifest, asked: Resources) -> str | None:
        """Why that object has no room for a gang that asks for this much."""

    def has_accepted(self, group: Manifest) -> bool:
        """Whether the group's pods may be shown to it."""


def no_requests(scheduler: GangScheduler) -> str:
    return (
        f"these pods request no resources, so {scheduler.name} may bind only some of the gang: "
        "give them a CPU request"
    )
