"""Who waits in a queue, and who runs. The order, and who borrows, are our estimates."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.annotations import TIME_LIMIT
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import QUOTA_RESERVED
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.k8s.manifest import (
    Manifest,
    condition_of,
    controller_of,
    is_true,
    map_at,
    maps_at,
    text_at,
)
from kueue_appwrapper.k8s.nesting import dump_json
from kueue_appwrapper.k8s.quantities import Resources, parse_quantity, total
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.lifecycle.model import earliest
from kueue_appwrapper.lifecycle.transitions import seconds_run
from kueue_appwrapper.workload.compose import max_execution_time
from kueue_appwrapper.workload.view import charges_of

# An AppWrapper that waits for any other reason is not in Kueue's queue.
_IN_THE_QUEUE = ("", reasons.PENDING, reasons.REQUEUED, "Inadmissible", "Waiting")
# After these evictions, Kueue orders a Workload by the time of the eviction.
_TO_THE_BACK = ("PodsReadyTimeout", "AdmissionCheck")


class Listed(NamedTuple):
    """An AppWrapper as JSON, because most of a long queue's are never parsed again."""

    uid: str
    user: str
    text: bytes

    @classmethod
    def of(cls, manifest: Manifest) -> "Listed":
        metadata = manifest["metadata"]
        metadata.pop("managedFields", None)
        return cls(
            metadata["uid"], text_at(metadata, "labels", keys.USER_LABEL), dump_json(manifest)
        )

    @property
    def wrapper(self) -> AppWrapper:
        return read_wrapper(self.text)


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
        """A Workload never tells the AppWrapper's own time limit, and may not tell its user."""
        return self.kind == keys.KIND and (self.running or not self.user)


def from_workload(workload: Manifest, now: float) -> Entry | None:
    """None if it neither waits nor runs."""
    metadata, spec = workload["metadata"], map_at(workload, "spec")
    running, owner = is_true(workload, "QuotaReserved"), controller_of(workload)
    if is_true(workload, "Finished") or (spec.get("active") is False and not running):
        return None
    created = parse_time(metadata["creationTimestamp"]) or now
    evicted, reserved = condition_of(workload, "Evicted"), condition_of(workload, "QuotaReserved")
    requeued_at = parse_time(evicted.get("lastTransitionTime")) if evicted else None
    since = parse_time(reserved.get("lastTransitionTime")) if running else requeued_at
    since = since or created
    given_back = {
        each["name"]: each["count"] for each in maps_at(workload, "status", "reclaimablePods")
    }
    assignments = maps_at(workload, "status", "admission", "podSetAssignments")
    granted = {each["name"]: each["count"] for each in assignments if "count" in each}
    limit = spec.get("maximumExecutionTimeSeconds")
    used = now - since + workload.get("status", {}).get("accumulatedPastExecutionTimeSeconds", 0)
    return Entry(
        namespace=metadata["namespace"],
        name=owner.name if owner else metadata["name"],
        kind=owner.kind if owner else "Workload",
        queue=text_at(spec, "queueName"),
        user=text_at(metadata, "labels", keys.USER_LABEL),
        priority=spec.get("priority", 0),
        request=total(
            (c.requests, min(c.count - given_back.get(c.name, 0), granted.get(c.name, c.count)))
            for c in charges_of(workload)
        ),
        running=running,
        since=since,
        ordered_by=since if evicted.get("reason") in _TO_THE_BACK else created,
        time_left=limit - used if limit and running else None,
        owner_uid=owner.uid if owner else "",
    )


def with_its_wrapper(entry: Entry, listed: Listed | None, now: float) -> Entry:
    if listed is None:
        return entry
    own_left = _time_left(listed.wrapper, now) if entry.running else None
    return entry._replace(user=listed.user, time_left=earliest(entry.time_left, own_left))


def from_wrapper(wrapper: AppWrapper, priorities: Mapping[str, int], now: float) -> Entry | None:
    """For a user who may not read Workloads."""
    status, metadata = wrapper.status, wrapper.metadata
    running = status.holds(QUOTA_RESERVED)
    if not (wrapper.queue and (running or status.reason(QUOTA_RESERVED) in _IN_THE_QUEUE)):
        return None
    created, since = parse_time(metadata.creation_timestamp) or now, status.since(QUOTA_RESERVED)
    limit, named = max_execution_time(wrapper), metadata.labels.get(keys.PRIORITY_LABEL)
    lefts = (limit and limit - (now - (since or now)), _time_left(wrapper, now))
    return Entry(
        namespace=metadata.namespace,
        name=wrapper.name,
        kind=keys.KIND,
        queue=wrapper.queue,
        user=metadata.labels.get(keys.USER_LABEL, ""),
        priority=priorities.get(named) if named else 0,
        request=total((asked, 1) for asked in ExplainSnapshot(wrapper, now).asked),
        running=running,
        since=since if since and status.attempts else created,
        ordered_by=created,
        time_left=earliest(*lefts) if running else None,
    )


def _time_left(wrapper: AppWrapper, now: float) -> float | None:
    limit = TIME_LIMIT.read(wrapper.metadata.annotations)
    return limit and limit - seconds_run(wrapper.status, now)


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    """The highest priority first, and among equals the oldest."""
    return sorted(
        entries, key=lambda e: (-(e.priority or 0), e.since if e.running else e.ordered_by, e.name)
    )


def with_borrowers(running: Sequence[Entry], cluster_queue: Manifest) -> list[Entry]:
    """Kueue records only how much a queue borrows. Assume that those it would preempt first do."""
    flavors = maps_at(cluster_queue, "status", "flavorsReservation")
    borrowed = total(
        ({resource["name"]: parse_quantity(resource.get("borrowed", 0))}, 1)
        for flavor in flavors
        for resource in maps_at(flavor, "resources")
    )
    marked = []
    for entry in reversed(in_order(running)):
        borrows = any(borrowed.get(name, Decimal(0)) > 0 for name in entry.request)
        borrowed = total([(borrowed, 1), (entry.request, -1)]) if borrows else borrowed
        marked.append(entry._replace(borrows=borrows))
    return marked[::-1]
