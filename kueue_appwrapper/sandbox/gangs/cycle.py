"""What one scheduling cycle sees and decides."""

from collections import defaultdict
from dataclasses import dataclass, field

from kueue_appwrapper.kube.blocking import Object, Objects
from kueue_appwrapper.sandbox.gangs.room import Placement


@dataclass(frozen=True)
class Cluster:
    nodes: Objects
    pods: Objects
    groups: Objects
    queues: Objects = field(default_factory=list)
    priority_classes: Objects = field(default_factory=list)

    def members(self, section: str, join_key: str) -> defaultdict[str, Objects]:
        """Pods by `namespace/group`, as named in their labels or annotations."""
        members = defaultdict(list)
        for pod in self.pods:
            if group := pod["metadata"].get(section, {}).get(join_key):
                members[f"{pod['metadata']['namespace']}/{group}"].append(pod)
        return members


@dataclass
class Plan:
    bind: Placement = field(default_factory=list)
    unschedulable: list[tuple[Object, str]] = field(default_factory=list)
    """Pods, each with the reason."""
    statuses: list[tuple[Object, Object]] = field(default_factory=list)
    """PodGroups, each with the status that it should have."""

    def settle(self, waiting: Objects, placement: Placement, reason: str) -> None:
        """Bind the placed pods, and give the other waiting ones the reason."""
        placed = {id(pod) for pod, _ in placement}
        self.bind += placement
        self.unschedulable += [(pod, reason) for pod in waiting if id(pod) not in placed]


def age(o: Object) -> tuple[str, str]:
    return o["metadata"].get("creationTimestamp", ""), o["metadata"]["name"]
