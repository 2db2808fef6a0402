"""Who waits in a queue, in which order, and who runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, cached_property
from typing import NamedTuple

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.annotations import HOLD
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.policy import time_limit_of
from kueue_appwrapper.api.status import QUOTA_RESERVED, WAITING_PHASES
from kueue_appwrapper.diagnosis.explain.advice import WAITING
from kueue_appwrapper.diagnosis.explain.cohorts import cohort_of, quotas, reserved
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.starts.fair_sharing import Account, FairSharing, orders_by_usage
from kueue_appwrapper.diagnosis.starts.model import Name
from kueue_appwrapper.diagnosis.starts.pod_sets import Owner, PodSet, pod_sets_of
from kueue_appwrapper.k8s.manifest import Manifest, condition_of, dig, text_at
from kueue_appwrapper.k8s.numbers import lowest
from kueue_appwrapper.k8s.quantities import Resources, parse_resources, total
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.workload.compose import max_execution_time
from kueue_appwrapper.workload.view import Workload, workload_of

# Kueue keeps adding reasons, so any but these of ours means that the AppWrapper is in its queue.
_OUTSIDE_THE_QUEUE = {*WAITING, *reasons.NEEDS_A_PERSON, reasons.SUSPENDED, reasons.HELD} - {
    reasons.REQUEUED
}
_NAMESPACE_LABEL = "kubernetes.io/metadata.name"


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
    """Of the lower of its time limits."""
    borrows: bool | None = None
    """None if it is not known."""
    owner_uid: str = ""
    workload: Workload | None = None
    pod_sets: tuple[PodSet, ...] = ()
    grows_to: tuple[PodSet, ...] = ()
    """All of an elastic job's pods, if `pod_sets` has only those that it waits to add."""

    @property
    def local_queue(self) -> Name:
        return self.namespace, self.queue

    @property
    def uid(self) -> str:
        return self.workload.ref.uid if self.workload else self.owner_uid

    @property
    def parked(self) -> bool:
        return bool(self.workload and not self.workload.active)


def from_workload(manifest: Manifest, now: float) -> Entry | None:
    """Return a Workload's entry, or None if it neither waits, runs nor is parked."""
    workload = workload_of(manifest, any_framework=True)
    if workload.deactivated:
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
        running=workload.charged,
        since=workload.reserved_at or workload.queued_at,
        ordered_by=workload.ordered_by,
        time_left=kueues_time_left(workload, now),
        owner_uid=owner.uid,
        workload=workload,
        pod_sets=pod_sets_of(workload, manifest),
    )


def kueues_time_left(workload: Workload, now: float) -> float | None:
    """Return what is left of `maximumExecutionTimeSeconds`, also while it waits."""
    if workload.reserved:
        return workload.time_left(now)
    limit = workload.spec.get("maximumExecutionTimeSeconds")
    return limit and limit - workload.status.get("accumulatedPastExecutionTimeSeconds", 0)


def with_its_wrapper(entry: Entry, wrapper: AppWrapper, now: float) -> Entry:
    user, status = wrapper.metadata.labels.get(keys.USER_LABEL, ""), wrapper.status
    if entry.running and status.holds(QUOTA_RESERVED):
        # An elastic job gets a new Workload each time that it grows.
        entry = entry._replace(since=min(entry.since, status.since(QUOTA_RESERVED) or now))
    return entry._replace(user=user, time_left=lowest(entry.time_left, time_left(wrapper, now)))


def with_only_growth(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Let an elastic job that waits to grow ask only for the pods that it does not have."""
    running = {
        f"{e.namespace}/{e.workload.ref.name}": e for e in entries if e.running and e.workload
    }
    for entry in entries:
        replaced = entry.workload.annotations.get(keys.REPLACES, "") if entry.workload else ""
        if not entry.running and (old := running.get(replaced)):
            pairs = zip(entry.pod_sets, old.pod_sets, strict=False)
            more = ((new, max(new.pods - had.pods, 0)) for new, had in pairs)
            added = tuple(new._replace(pods=pods, fewest=pods) for new, pods in more)
            entry = entry._replace(pod_sets=added, request=_request(added), grows_to=entry.pod_sets)
        yield entry


def _request(pod_sets: Iterable[PodSet]) -> Resources:
    return total((dict(each.charged or each.requests), each.pods) for each in pod_sets)


def from_owner(owner: Owner, priorities: Mapping[str, int], now: float) -> Entry:
    """Return the entry of an AppWrapper that has yet to get a Workload."""
    request = _request(owner.pod_sets)
    return _entry(owner.wrapper, request, priorities, now)._replace(pod_sets=owner.pod_sets)


def from_wrapper(wrapper: AppWrapper, priorities: Mapping[str, int], now: float) -> Entry | None:
    """Return an AppWrapper's entry, for a user who may not read Workloads."""
    status, metadata = wrapper.status, wrapper.metadata
    running = status.holds(QUOTA_RESERVED) and not status.quota_revoked
    waits = status.phase in WAITING_PHASES and not HOLD.read(metadata.annotations)
    queued = waits and status.reason(QUOTA_RESERVED) not in _OUTSIDE_THE_QUEUE
    if not (wrapper.queue and (running or queued)):
        return None
    held = parse_resources(status.usage.holding) if running and status.usage else {}
    request = held or total((asked, 1) for asked in ExplainSnapshot(wrapper, now).asked)
    return _entry(wrapper, request, priorities, now, running)


def _entry(
    wrapper: AppWrapper,
    request: Resources,
    priorities: Mapping[str, int],
    now: float,
    running: bool = False,
) -> Entry:
    status, metadata = wrapper.status, wrapper.metadata
    created, since = parse_time(metadata.creation_timestamp) or now, status.since(QUOTA_RESERVED)
    limit, named = max_execution_time(wrapper), metadata.labels.get(keys.PRIORITY_LABEL)
    used = now - since if running and since else 0
    return Entry(
        namespace=metadata.namespace,
        name=wrapper.name,
        kind=keys.KIND,
        queue=wrapper.queue,
        user=metadata.labels.get(keys.USER_LABEL, ""),
        priority=priorities.get(named) if named else 0,
        request=request,
        running=running,
        since=since if since and status.attempts else created,
        ordered_by=created,
        time_left=lowest(limit and limit - used, time_left(wrapper, now)),
        owner_uid=metadata.uid,
    )


def time_left(wrapper: AppWrapper, now: float) -> float | None:
    limit = time_limit_of(wrapper)
    return limit and limit - wrapper.status.seconds_run_by(now)


@dataclass(frozen=True)
class Queues:
    """All that a user may read of the queues that a namespace's jobs compete in."""

    now: float
    namespace: str
    local_queues: Mapping[Name, Manifest] = field(default_factory=dict)
    holders: Sequence[Manifest] = ()
    """The ClusterQueues and Cohorts."""
    flavors: Mapping[str, Manifest] = field(default_factory=dict)
    entries: Sequence[Entry] = ()
    """The jobs that wait in a queue or hold quota."""
    later: Sequence[Entry] = ()
    """The AppWrappers that wait for others before they queue."""
    owners: Mapping[str, Owner] = field(default_factory=dict)
    """The AppWrappers that have not ended, or still hold quota, by UID."""
    positions: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """From Kueue's visibility API, by a Workload's namespace and name. The first is 0."""
    fair_sharing: FairSharing | None = None
    """None if Kueue's config was not read."""
    everywhere: bool = True
    """Whether the jobs of other namespaces were read."""
    readable: bool = True
    """Whether each kind of object that a replay needs was read."""

    @cached_property
    def cluster_queues(self) -> dict[str, Manifest]:
        return {h["metadata"]["name"]: h for h in self.holders if h["kind"] == "ClusterQueue"}

    def behind(self, local_queue: Name) -> str:
        return text_at(self.local_queues.get(local_queue), "spec", "clusterQueue")

    def cluster_queue_of(self, entry: Entry) -> str:
        admitted_by = entry.workload.cluster_queue if entry.workload and entry.running else ""
        return admitted_by or self.behind(entry.local_queue)

    def cluster_queue(self, name: str) -> Manifest | None:
        return self.cluster_queues.get(name)

    def sharing(self, cluster_queue: str) -> dict[Name, Manifest]:
        return self._sharing.get(cluster_queue, {})

    @cached_property
    def _sharing(self) -> dict[str, dict[Name, Manifest]]:
        found: dict[str, dict[Name, Manifest]] = {}
        for name, each in self.local_queues.items():
            found.setdefault(self.behind(name), {})[name] = each
        return found

    def cohort(self, cluster_queue: Manifest) -> list[Manifest]:
        """Return the ClusterQueues and Cohorts of its tree, which include itself."""
        return self._trees.get(cohort_of(cluster_queue), [cluster_queue])

    @cached_property
    def _trees(self) -> dict[str, list[Manifest]]:
        """The tree that each cohort is in, by its name."""
        parents = {
            h["metadata"]["name"]: cohort_of(h) for h in self.holders if h["kind"] == "Cohort"
        }

        @cache
        def root(name: str) -> str:
            for _ in parents:
                name = parents.get(name) or name
            return name

        trees: dict[str, list[Manifest]] = {}
        by_root: dict[str, list[Manifest]] = {}
        for each in self.holders:
            if name := each["metadata"]["name"] if each["kind"] == "Cohort" else cohort_of(each):
                trees[name] = by_root.setdefault(root(name), [])
                trees[name].append(each)
        return trees

    def sees_all_of(self, cluster_queue: Manifest | None) -> bool:
        only = dig(cluster_queue, "spec", "namespaceSelector", "matchLabels", _NAMESPACE_LABEL)
        return self.everywhere or only == self.namespace

    def accounts(self, cluster_queue: str) -> dict[Name, Account]:
        """Return its LocalQueues' usage, if it orders by that. A weight that is not known is 1."""
        sharing, settings = self.sharing(cluster_queue), self.fair_sharing or FairSharing()
        if not orders_by_usage(self.cluster_queue(cluster_queue), sharing.values()):
            return {}
        return {name: Account.of(each, settings) for name, each in sharing.items()}

    def position(self, entry: Entry) -> int | None:
        workload = entry.workload
        return self.positions.get((workload.namespace, workload.ref.name)) if workload else None

    def in_turn(self, cluster_queue: str, waiting: Iterable[Entry]) -> list[Entry]:
        """Sort as Kueue says, and else as it would: by usage if that counts, priority and age."""
        usage = {name: each.rank(0) for name, each in self.accounts(cluster_queue).items()}

        def place(entry: Entry) -> tuple[object, ...]:
            told = self.position(entry)
            return told is None, told or 0, usage.get(entry.local_queue, 0)

        return sorted(in_order(waiting), key=place)


def why_stopped(queue: Manifest | None) -> str:
    """Say why a LocalQueue or a ClusterQueue admits nothing, if it does not."""
    name = f"{text_at(queue, 'kind')} {text_at(queue, 'metadata', 'name')}"
    if (policy := text_at(queue, "spec", "stopPolicy")) not in ("", "None"):
        return f"{name} is stopped (its stopPolicy is {policy})"
    active = condition_of(queue or {}, "Active")
    return f"{name} is inactive ({active['message']})" if active.get("status") == "False" else ""


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    """Sort by priority, highest first, and then by age. Within a second, Kueue goes by UID."""

    def age(entry: Entry) -> float:
        reserved_at = (entry.workload and entry.workload.reserved_at) or entry.since
        return reserved_at if entry.running else entry.ordered_by

    return sorted(entries, key=lambda e: (-(e.priority or 0), age(e), e.uid))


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
