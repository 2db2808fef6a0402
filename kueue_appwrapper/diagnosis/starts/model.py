"""The input and the result of a replay. Each time is in seconds from now."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from kueue_appwrapper.diagnosis.explain.cohorts import Slot
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.times import format_time

Name = tuple[str, str]
"""A namespace and a name."""
Amounts = tuple[tuple[str, Decimal], ...]
Usage = Mapping[Slot, Decimal]


class Start(NamedTuple):
    """When a job should start, or else why that is not known."""

    seconds: float | None = None
    code: str = ""
    message: str = ""

    def data(self, now: float) -> Manifest:
        """Return the fields of `-o json`."""
        seconds = None if self.seconds is None else math.ceil(self.seconds)
        by = None if seconds is None else format_time(now + seconds)
        return {"by": by, "seconds": seconds, "code": self.code, "message": self.message}


def unknown(code: str, message: str) -> Start:
    return Start(None, code, message)


HIDDEN = unknown("Hidden", "it depends on queues or jobs that you may not read")


class Demand(NamedTuple):
    """What one PodSet needs."""

    pods: int
    fewest: int
    requests: Amounts
    """Those of one pod."""
    flavors: frozenset[str]
    """The flavors that its selectors and tolerations allow."""


@dataclass(eq=False, slots=True)
class Job:
    name: str
    queue: str
    """Its ClusterQueue."""
    demands: tuple[Demand, ...] = ()
    local_queue: Name = ("", "")
    priority: float = 0
    ordered_by: float | None = 0.0
    """Its Workload's time, or None if it gets its Workload when it joins its queue."""
    uid: str = ""
    """Kueue's last criterion, and the key of its result."""
    lasts: float = math.inf
    """For how much longer it may hold quota, with the time that its pods take to stop."""
    stop: float = 0.0
    """How long it keeps its quota after a preemption."""
    usage: Usage = field(default_factory=dict)
    """What it holds now."""
    since: float = 0.0
    """When it got that."""
    evicted_until: float | None = None
    """When it will have given that back, if it is evicted. It then queues again."""
    not_before: float = 0.0
    known_as: tuple[Name, ...] = ()
    """The names by which other jobs can wait for it."""
    after: tuple[Name, ...] = ()
    array: Name | None = None
    """Its array, if that limits how many elements are queued or running."""
    array_limit: int = 0
    array_index: int = 0
    queued: bool = True
    """False while it waits for its dependencies, or for a slot in its array."""
    obstacle: Start | None = None
    """Why the replay can neither start it nor end it, and what to say to those who wait for it."""
