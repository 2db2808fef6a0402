"""Turns what was read of the queues into a replay, and keeps out of it what cannot be known."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import foreign, keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import FaultTolerance
from kueue_appwrapper.api.policy import time_limit_of
from kueue_appwrapper.api.queue_limits import slack
from kueue_appwrapper.api.status import DELETING_RESOURCES, ENDED_PHASES, Phase
from kueue_appwrapper.diagnosis.explain.cohorts import ZERO, nominal, quotas, reserved
from kueue_appwrapper.diagnosis.queue import Entry, Queues, kueues_time_left, time_left, why_stopped
from kueue_appwrapper.diagnosis.starts.model import HIDDEN, Amounts, Demand, Job, Start, unknown
from kueue_appwrapper.diagnosis.starts.pod_sets import USUAL_GRACE, PodSet, flavors_for
from kueue_appwrapper.diagnosis.starts.replay import Doubts, replay
from kueue_appwrapper.diagnosis.starts.scheduler import Cohort
from kueue_appwrapper.diagnosis.wording import span
from kueue_appwrapper.k8s.manifest import Manifest, dig, maps_at
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.lifecycle.dependencies import needs_of
from kueue_appwrapper.workload.compose import max_execution_time
from kueue_appwrapper.workload.view import Workload

# Seconds from an admission to its pods, and from their end to the next admission.
HANDOVER = 5.0
# A job that still holds quota this long after it should have let go is stuck.
_OVERDUE = 60.0
_UNSTOPPED = (Phase.SUSPENDED, Phase.RESUMING, Phase.RUNNING)
_ENDS_FIRST = unknown("EndsFirst", "it may reach its time limit before it has the quota to grow")
_UNCOUNTED = unknown("Devices", "Kueue has yet to count the devices that it claims")
_BY_USAGE = unknown(
    "FairSharing", "its turn depends on Kueue's settings for fair sharing, which you may not read"
)


def starts_in(seen: Queues) -> dict[str, Start]:
    """Return the start of each entry that waits, by its UID."""
    waiting = [entry for entry in (*seen.entries, *seen.later) if not entry.running]
    starts = _Scene(seen).starts() if seen.readable and waiting else {}
    return {entry.uid: starts.get(entry.uid, HIDDEN) for entry in waiting}


class _Scene:
    def __init__(self, seen: Queues) -> None:
        self.seen = seen
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        for entry in seen.entries:
            self.entries[seen.cluster_queue_of(entry)].append(entry)
        self.queues = seen.cluster_queues
        self.unforeseeable = {name: self._unforeseeable(name) for name in self.queues}
        # Kueue may not have looked at a Workload yet, but at another that asks for the same.
        self.charged = {
            (entry.namespace, each.requests, each.claims): each.charged
            for entry in seen.entries
            for each in entry.pod_sets
            if each.charged is not None
        }
        self.demands, self.closed = cache(self._demands), cache(self._closed)
        self.flavors = cache(lambda placement: frozenset(flavors_for(placement, seen.flavors)))

    def starts(self) -> dict[str, Start]:
        seen = self.seen
        jobs = [self._job(entry, queued=True) for entry in seen.entries]
        jobs += [self._job(entry, queued=False) for entry in seen.later]
        present = {entry.owner_uid for entry in (*seen.entries, *seen.later)}
        for uid in seen.owners.keys() - present:  # They never end, for those who wait for them.
            names = _names(seen.owners[uid].wrapper)
            jobs.append(Job("", "", uid=uid, known_as=names, queued=False, obstacle=HIDDEN))
        trees = {id(tree[0]): tree for tree in map(seen.cohort, self.queues.values())}
        cohorts = [Cohort(tree, self._may_borrow(tree)) for tree in trees.values()]
        queues = {name: queue for cohort in cohorts for name, queue in cohort.queues.items()}
        for entry, job in zip(seen.entries, jobs, strict=False):
            if entry.grows_to and job.demands:
                # Its queue must have room for the pods that it has, too.
                grown = replace(job, demands=self.demands(entry.namespace, entry.grows_to))
                job.demands = job.demands if queues[job.queue].could_hold(grown) else grown.demands
        accounts = {q: each for name in self.queues for q, each in seen.accounts(name).items()}
        ends = {
            f"{entry.namespace}/{entry.workload.ref.name}": job.lasts
            for entry, job in zip(seen.entries, jobs, strict=False)
            if entry.running and entry.workload
        }
        starts = replay([*jobs, *self._hidden_jobs()], cohorts, accounts, self._doubts())
        for entry in (each for each in seen.entries if each.uid in starts):
            replaced = entry.workload.annotations.get(keys.REPLACES, "") if entry.workload else ""
            if (starts[entry.uid].seconds or 0) >= ends.get(replaced, math.inf):
                starts[entry.uid] = _ENDS_FIRST
        return starts

    def _waiting(self, name: str) -> list[Entry]:
        return [entry for entry in self.entries[name] if not entry.running]

    def _unforeseeable(self, name: str) -> Start | None:
        """Say why the order in which a ClusterQueue admits is not known, if it is not."""
        seen, queue, waiting = self.seen, self.queues[name], self._waiting(name)
        by_usage = bool(seen.accounts(name))
        unseen = (dig(queue, "status", "pendingWorkloads") or 0) > len(waiting)
        if unseen and not seen.sees_all_of(queue):
            first = {seen.position(entry) for entry in waiting} == set(range(len(waiting)))
            strict = dig(queue, "spec", "queueingStrategy") == "StrictFIFO" and not by_usage
            later = any(seen.cluster_queue_of(entry) == name for entry in seen.later)
            if not (waiting and first and strict) or later:
                return HIDDEN
        rivals = {entry.local_queue for entry in waiting}
        return _BY_USAGE if by_usage and len(rivals) > 1 and not seen.fair_sharing else None

    def _may_borrow(self, tree: Sequence[Manifest]) -> bool:
        """Whether it is known who gets the quota that a cohort has to lend."""
        names = [each["metadata"]["name"] for each in tree if each["kind"] == "ClusterQueue"]
        by_share = any(dig(each, "status", "fairSharing") is not None for each in tree)
        rivals = sum(bool(self._waiting(name)) for name in names)
        return not (any(map(self.unforeseeable.get, names)) or (by_share and rivals > 1))

    def _hidden_jobs(self) -> Iterator[Job]:
        """Yield what a queue holds beyond the jobs that were read: its own quota, and borrowed."""
        for name, queue in self.queues.items():
            if self.seen.sees_all_of(queue):
                continue
            usages = [e.workload.usage for e in self.entries[name] if e.running and e.workload]
            for slot in quotas(queue):
                rest = reserved(queue, slot) - sum(usage.get(slot, ZERO) for usage in usages)
                own = min(rest, nominal(queue, slot))
                for since, amount in enumerate((own, rest - own), start=-2):
                    if amount > 0:
                        held = {slot: amount}
                        job = Job("", name, priority=math.inf, stop=USUAL_GRACE, obstacle=HIDDEN)
                        job.usage, job.since = held, since
                        yield job

    def _doubts(self) -> Doubts:
        def after(code: str, then: str, seconds: float) -> Start:
            when = f"should get its quota within {span(seconds)}" if seconds else "has enough quota"
            return unknown(code, f"it {when}, but {then}")

        checks = partial(after, "AdmissionChecks", "must then pass its admission checks")
        topology = partial(after, "Topology", "Kueue must also find nodes for it")
        doubts = {}
        for name, queue in self.queues.items():
            rules = maps_at(queue, "spec", "admissionChecksStrategy", "admissionChecks")
            for flavor, _ in quotas(queue):
                if any(flavor in (rule.get("onFlavors") or [flavor]) for rule in rules):
                    doubts[name, flavor] = checks
                elif dig(self.seen.flavors.get(flavor), "spec", "topologyName"):
                    doubts[name, flavor] = topology
        return doubts

    def _charged(self, namespace: str, pod_set: PodSet) -> Amounts | None:
        return pod_set.charged or self.charged.get((namespace, pod_set.requests, pod_set.claims))

    def _demands(self, namespace: str, pod_sets: tuple[PodSet, ...]) -> tuple[Demand, ...]:
        return tuple(
            Demand(
                each.pods,
                each.fewest,
                self._charged(namespace, each) or each.requests,
                self.flavors(each.placement),
            )
            for each in pod_sets
            if each.pods
        )

    def _closed(self, namespace: str, name: str) -> Start | None:
        """Say why no start is known for any job of a LocalQueue, if none is."""
        behind, local = (
            self.seen.behind((namespace, name)),
            self.seen.local_queues.get((namespace, name)),
        )
        if behind not in self.queues:
            missing = f"ClusterQueue {behind}" if local else f"LocalQueue {name}"
            return unknown("QueueMissing", f"{missing} does not exist")
        stopped = why_stopped(self.queues[behind]) or why_stopped(local)
        return unknown("QueueStopped", stopped) if stopped else self.unforeseeable[behind]

    def _job(self, entry: Entry, queued: bool) -> Job:
        now, workload, owner = self.seen.now, entry.workload, self.seen.owners.get(entry.owner_uid)
        job = Job(
            name=f"{entry.kind} {entry.namespace}/{entry.name}",
            queue=self.seen.cluster_queue_of(entry),
            demands=self.demands(entry.namespace, entry.pod_sets),
            local_queue=entry.local_queue,
            priority=entry.priority or 0,
            ordered_by=entry.ordered_by - now if workload else None,
            uid=entry.uid,
            lasts=math.inf if entry.time_left is None else entry.time_left + HANDOVER,
            # Kueue takes the quota of a bare Job back while its pods still stop.
            stop=0 if entry.kind == "Job" else max((p.grace for p in entry.pod_sets), default=0),
            queued=queued,
        )
        if owner:
            job.stop = owner.grace
            _add_wrapper(job, owner.wrapper, workload, now)
        if closed := self.closed(*entry.local_queue):
            job.demands = ()  # It is not admitted again.
        if workload and entry.running and job.queue in self.queues:
            _add_admission(job, workload, now)
        else:
            job.obstacle = closed or (HIDDEN if entry.priority is None else _refusal(workload))
            if any(p.claims and not self._charged(entry.namespace, p) for p in entry.pod_sets):
                job.obstacle = job.obstacle or _UNCOUNTED
        again = parse_time(dig(workload and workload.status, "requeueState", "requeueAt"))
        job.not_before = (again or now) - now
        return job


def _names(wrapper: AppWrapper) -> tuple[tuple[str, str], ...]:
    return tuple((wrapper.metadata.namespace, n) for n in {wrapper.name, wrapper.array} if n)


def _add_wrapper(job: Job, wrapper: AppWrapper, workload: Workload | None, now: float) -> None:
    metadata, status = wrapper.metadata, wrapper.status
    if (left := time_left(wrapper, now)) is not None:
        # Its pods get their grace period after our limit, but not after Kueue's.
        kueues = kueues_time_left(workload, now) if workload else max_execution_time(wrapper)
        if workload and _stalled_for(wrapper, workload, now) > slack(time_limit_of(wrapper) or 0):
            idle = f"it waits for the quota of {job.name}, whose time limit is not counting down"
            left, job.obstacle = math.inf, unknown("NotCounting", idle)
        job.lasts = min(left + job.stop, math.inf if kueues is None else kueues) + HANDOVER
    if status.phase in ENDED_PHASES or metadata.deletion_timestamp:
        began = parse_time(metadata.deletion_timestamp or status.finished_at)
        debugging = status.phase == Phase.FAILED and known.FAILURE_HOLD.read(metadata.annotations)
        ends = (began or status.since(DELETING_RESOURCES) or now) + (debugging or 0) + job.stop
        job.lasts = ends - now + HANDOVER
    elif known.HOLD.read(metadata.annotations):
        job.demands, job.evicted_until = (), job.stop  # It stops, and does not queue again.
    job.known_as = _names(wrapper)
    if not job.queued:
        job.after = tuple((metadata.namespace, name) for name in needs_of(wrapper))
    if wrapper.array and (limit := known.ARRAY_LIMIT.read(metadata.annotations)):
        job.array, job.array_limit = (metadata.namespace, wrapper.array), limit
        job.array_index = known.ARRAY_INDEX.read(metadata.annotations) or 0


def _stalled_for(wrapper: AppWrapper, workload: Workload, now: float) -> float:
    """Return for how long it holds quota with no pod that its time limit counts."""
    status, attempt = wrapper.status, next(reversed(wrapper.status.attempts), None)
    if status.phase == Phase.RESETTING:
        pause = known.RETRY_PAUSE.read(wrapper.metadata.annotations)
        return FaultTolerance().reset_pause if pause is None else pause
    counting = status.seconds_run_by(now + 1) > status.seconds_run_by(now)
    if counting or workload.evicted or not (workload.charged and status.phase in _UNSTOPPED):
        return 0
    changes = (status.clock.since if status.clock else ""), (attempt.started_at if attempt else "")
    return now - max(workload.reserved_at or now, *(parse_time(each) or 0 for each in changes))


def _add_admission(job: Job, workload: Workload, now: float) -> None:
    job.usage = {slot: amount for slot, amount in workload.usage.items() if amount}
    if not job.usage:  # It takes nothing from anyone, and only its end matters.
        job.demands, job.priority = (), math.inf
    job.since = (workload.reserved_at or now) - now
    stopping = (workload.since("Evicted") or now) + job.stop - now if workload.evicted else math.inf
    if min(job.lasts, stopping) < -_OVERDUE:
        stuck = f"it waits for the quota of {job.name}, which should have stopped by now"
        job.lasts, job.obstacle = math.inf, unknown("Overdue", stuck)
    elif stopping < job.lasts:
        job.evicted_until = max(stopping, 0)
    job.lasts = max(job.lasts, 0)


def _refusal(workload: Workload | None) -> Start | None:
    """Say why the quota that it asks for does not decide its start, if it does not."""
    if not workload:
        return None
    message = workload.cause("QuotaReserved").message
    if foreign.excludes_the_namespace(message) or foreign.refuses_the_resources(message):
        return unknown("Refused", f"Kueue refuses it ({message})")
    if gate := workload.annotations.get(keys.GATED_BY):
        return unknown("Refused", f"its admission is gated by {gate}")
    return None
