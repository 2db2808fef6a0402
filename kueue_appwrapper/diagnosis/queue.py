"""Who waits in a queue, and who runs. The order, and who borrows, are our estimates."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.annotations import HOLD, TIME_LIMIT
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED, WAITING_PHASES
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.diagnosis.explain.advice import WAITING
from kueue_appwrapper.diagnosis.explain.cohorts import quotas, reserved
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.k8s.manifest import (
    Manifest,
    text_at,
)
from kueue_appwrapper.k8s.quantities import Resources, parse_resources, total
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.lifecycle.model import earliest
from kueue_appwrapper.lifecycle.transitions import seconds_run
from kueue_appwrapper.workload.compose import max_execution_time
from kueue_appwrapper.workload.view import workload_of

# Kueue keeps adding reasons, so any but these of ours means that the AppWrapper is in its queue.
_OUTSIDE_THE_QUEUE = {*WAITING, *reasons.NEEDS_A_PERSON, reasons.SUSPENDED, reasons.HELD} - {
    reasons.REQUEUED
}


class Entry(NamedTuple):
    namespace: str
    name: str
    kind: str
    queue: str
    user: str
    priority: int | None
    request: Resources
    running: bool
    since: float
    """When it began to wait, or to run."""
    ordered_by: float
    time_left: float | None = None
    borrows: bool | None = None
    """None if it is not known."""
    owner_uid: str = ""

    @property
    def needs_its_wrapper(self) -> bool:
        """Whether the AppWrapper must be read, for its own time limit or for its user."""
        return self.kind == keys.KIND and (self.running or not self.user)


def from_workload(manifest: Manifest, now: float) -> Entry | None:
    """Return a Workload's entry, or None if it neither waits nor runs."""
    workload = workload_of(manifest, any_framework=True)
    if not workload.active or workload.finished:
        return None
    owner = workload.controller or workload.ref
    return Entry(
        namespace=workload.namespace,
        name=owner.name,
        kind=owner.kind,
        queue=workload.local_queue,
        user=workload.user,
        priority=workload.priority,
        request=workload.requests,
        running=workload.reserved,
        since=workload.reserved_at or workload.queued_at,
        ordered_by=workload.ordered_by,
        time_left=workload.time_left(now),
        owner_uid=owner.uid,
    )


def with_its_wrapper(entry: Entry, wrapper: Manifest, now: float) -> Entry:
    own_left = _time_left(read_wrapper(wrapper), now) if entry.running else None
    user = text_at(wrapper, "metadata", "labels", keys.USER_LABEL)
    return entry._replace(user=user, time_left=earliest(entry.time_left, own_left))


def from_wrapper(wrapper: AppWrapper, priorities: Mapping[str, int], now: float) -> Entry | None:
    """Return an AppWrapper's entry, for a user who may not read Workloads."""
    status, metadata = wrapper.status, wrapper.metadata
    running = status.holds(QUOTA_RESERVED) and not status.quota_revoked
    waits = status.phase in WAITING_PHASES and not HOLD.read(metadata.annotations)
    queued = waits and status.reason(QUOTA_RESERVED) not in _OUTSIDE_THE_QUEUE
    if not (wrapper.queue and (running or queued)):
        return None
    created, since = parse_time(metadata.creation_timestamp) or now, status.since(QUOTA_RESERVED)
    limit, named = max_execution_time(wrapper), metadata.labels.get(keys.PRIORITY_LABEL)
    held = parse_resources(status.usage.holding) if running and status.usage else {}
    lefts = (limit and limit - (now - (since or now)), _time_left(wrapper, now))
    return Entry(
        namespace=metadata.namespace,
        name=wrapper.name,
        kind=keys.KIND,
        queue=wrapper.queue,
        user=metadata.labels.get(keys.USER_LABEL, ""),
        priority=priorities.get(named) if named else 0,
        request=held or total((asked, 1) for asked in ExplainSnapshot(wrapper, now).asked),
        running=running,
        since=since if since and status.attempts else created,
        ordered_by=created,
        time_left=earliest(*lefts) if running else None,
    )


def _time_left(wrapper: AppWrapper, now: float) -> float | None:
    limit = TIME_LIMIT.read(wrapper.metadata.annotations)
    return limit and limit - seconds_run(wrapper.status, now)


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    """Sort by priority, highest first, and then by age."""
    return sorted(
        entries, key=lambda e: (-(e.priority or 0), e.since if e.running else e.ordered_by, e.name)
    )


def with_borrowers(running: Sequence[Entry], cluster_queue: Manifest) -> list[Entry]:
    """Mark those that Kueue would preempt first as borrowing. It records only a queue's total."""
    borrowed = total(
        ({slot[1]: reserved(cluster_queue, slot, "borrowed")}, 1) for slot in quotas(cluster_queue)
    )
    marked = []
    for entry in reversed(in_order(running)):
        borrows = any(borrowed.get(name, Decimal(0)) > 0 for name in entry.request)
        borrowed = total([(borrowed, 1), (entry.request, -1)]) if borrows else borrowed
        marked.append(entry._replace(borrows=borrows))
    return marked[::-1]
