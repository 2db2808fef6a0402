"""The AppWrapper controller's metrics. No label holds an AppWrapper's name."""

import time
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from prometheus_client import Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    PODS_READY,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    UNHEALTHY,
    WAITING_PHASES,
    Phase,
    Status,
)
from kueue_appwrapper.k8s.quantities import Resources, parse_resources, total
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.kube.workqueue import Key, WorkQueue
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.operator.wrappers.caches import Caches

_WAITS = (1, 2, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600)

PHASES = Counter("appwrapper_phase_total", "Entries into each phase.", ("namespace", "phase"))
RETRIES = Counter("appwrapper_retries_total", "Resets, free ones too, by reason.", ("reason",))
RECLAIMED = Counter("appwrapper_reclaimed_pods_total", "Pods whose quota went back early.")
RESOURCE_SECONDS = Counter(
    "appwrapper_resource_seconds_total",
    "The quota that AppWrappers have held, times the seconds that they held it.",
    ("namespace", "queue", "resource"),
)
ATTEMPTS = Counter(
    "appwrapper_attempts_total", "Attempts, by how they ended.", ("namespace", "queue", "end")
)
WAIT_SECONDS = Histogram(
    "appwrapper_wait_seconds",
    "From creation or suspension to the start.",
    ("namespace", "queue"),
    buckets=_WAITS,
)
ADMISSION_SECONDS = Histogram(
    "appwrapper_admission_seconds", "From creation or suspension to the start.", buckets=_WAITS
)
READY_SECONDS = Histogram(
    "appwrapper_ready_seconds", "From the start of an attempt to its pods running.", buckets=_WAITS
)
RECONCILE_SECONDS = Histogram(
    "appwrapper_reconcile_duration_seconds",
    "The time taken by one reconcile.",
    buckets=(0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10),
)


def count_change(observed: Observed, new: Status) -> None:
    old, metadata = observed.status, observed.wrapper.metadata
    entered = new.phase if new.phase != old.phase else None
    if entered and entered != Phase.TERMINATING:
        PHASES.labels(metadata.namespace, entered).inc()
    if entered == Phase.RESETTING:
        RETRIES.labels(new.reason(UNHEALTHY)).inc()
    if entered == Phase.RESUMING and old.phase != Phase.RESETTING:
        waited = observed.now - _waiting_since(observed)
        ADMISSION_SECONDS.observe(waited)
        WAIT_SECONDS.labels(metadata.namespace, observed.wrapper.queue).observe(waited)
    counted = {attempt.number for attempt in old.attempts if attempt.ended_at}
    for attempt in new.attempts:
        if attempt.ended_at and attempt.number not in counted:
            count_attempt(observed, attempt.reason or "")
    started_at = new.since(RESOURCES_DEPLOYED) or observed.now
    if new.holds(PODS_READY) and not (old.has_been_ready and old.holds(RESOURCES_DEPLOYED)):
        READY_SECONDS.observe(observed.now - started_at)
    if new.reclaimed:
        RECLAIMED.inc(max(new.reclaimed.pods - (old.reclaimed.pods if old.reclaimed else 0), 0))


def count_attempt(observed: Observed, end: str) -> None:
    ATTEMPTS.labels(observed.wrapper.metadata.namespace, observed.wrapper.queue, end).inc()


def _waiting_since(observed: Observed) -> float:
    status, created = observed.status, parse_time(observed.wrapper.metadata.creation_timestamp)
    return (status.since(QUOTA_RESERVED) if status.attempts else created) or observed.now


class _Amounts(NamedTuple):
    queue: str
    resources: Resources
    since: float = 0.0


class Gauges(Collector):
    """Computed from the caches at each scrape, so that no series outlives its AppWrapper."""

    def __init__(self, caches: Caches, queue: WorkQueue) -> None:
        self._caches, self._queue = caches, queue
        self._idle_since: dict[Key, float] = {}
        self._deleting_since: dict[Key, float] = {}
        self._gangs: dict[Key, str] = {}
        self._holding: dict[Key, _Amounts] = {}
        """`since` is the time up to which its resource-seconds have been counted."""
        self._running: dict[Key, _Amounts] = {}
        self._waiting: dict[Key, _Amounts] = {}

    def note(self, key: Key, observed: Observed | None) -> None:
        idle_since = self._idle_since.pop(key, None)
        self._deleting_since.pop(key, None)
        self._gangs.pop(key, None)
        self._count_usage(key)
        for amounts in (self._holding, self._running, self._waiting):
            amounts.pop(key, None)
        if observed is None:
            return
        workload, status = observed.workload, observed.status
        holds = workload is not None and workload.reserved and not workload.finished
        here = observed.way.runs_here
        if here and holds and all(pod.finished for pod in observed.pods()):
            self._idle_since[key] = idle_since or observed.now
        if status.holds(DELETING_RESOURCES):
            self._deleting_since[key] = status.since(DELETING_RESOURCES) or observed.now
        queue = observed.wrapper.queue
        if status.usage and status.usage.holding:
            held = parse_resources(status.usage.holding)
            self._holding[key] = _Amounts(queue, held, time.time())
            running = total((pod.requests, 1) for pod in observed.pods() if pod.running)
            # A zero shows that all of it is idle, where a missing series would show nothing.
            used = {name: running.get(name, Decimal(0)) for name in held if here}
            self._running[key] = _Amounts(queue, used)
        elif status.phase in WAITING_PHASES and workload and workload.active:
            self._waiting[key] = _Amounts(queue, observed.plan.requests(), _waiting_since(observed))
        if status.pod_group:
            self._gangs[key] = status.pod_group.scheduler

    def _count_usage(self, key: Key) -> None:
        if key in self._holding:
            (queue, held, since), now = self._holding[key], time.time()
            self._holding[key] = _Amounts(queue, held, now)
            for resource, amount in held.items():
                RESOURCE_SECONDS.labels(key[0], queue, resource).inc(
                    float(amount) * max(now - since, 0)
                )

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for key in list(self._holding):
            self._count_usage(key)
        wrappers = GaugeMetricFamily(
            "appwrapper_wrappers", "AppWrappers now.", labels=("namespace", "queue", "phase")
        )
        tally = Tally(
            (w.key[0], w.queue, w.phase or Phase.SUSPENDED) for w in self._caches.wrappers
        )
        for labels, count in tally.items():
            wrappers.add_metric(labels, count)
        yield wrappers
        yield _summed("held", "The quota that AppWrappers hold.", self._holding)
        yield _summed("running", "The part of it that running pods request.", self._running)
        yield _summed("waiting", "The quota that queued AppWrappers ask for.", self._waiting)
        yield _longest_waits(self._waiting)
        gangs = GaugeMetricFamily("appwrapper_pod_groups", "PodGroups now.", labels=("scheduler",))
        for scheduler, count in Tally(self._gangs.values()).items():
            gangs.add_metric((scheduler,), count)
        yield gangs
        yield GaugeMetricFamily(
            "appwrapper_queue_depth", "Keys in the work queue.", len(self._queue)
        )
        yield GaugeMetricFamily(
            "appwrapper_idle_quota_seconds",
            "The longest that any AppWrapper has now held quota with no pods.",
            _longest(self._idle_since),
        )
        yield GaugeMetricFamily(
            "appwrapper_deleting_seconds",
            "The age of the oldest removal under way.",
            _longest(self._deleting_since),
        )


def _summed(state: str, meaning: str, amounts: dict[Key, _Amounts]) -> GaugeMetricFamily:
    sums: dict[tuple[str, str, str], float] = defaultdict(float)
    for (namespace, _), each in amounts.items():
        for resource, amount in each.resources.items():
            sums[namespace, each.queue, resource] += float(amount)
    labels = ("namespace", "queue", "resource")
    family = GaugeMetricFamily(f"appwrapper_resources_{state}", meaning, labels=labels)
    for values, summed in sums.items():
        family.add_metric(values, summed)
    return family


def _longest_waits(waiting: dict[Key, _Amounts]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(
        "appwrapper_longest_wait_seconds",
        "The longest that a queued AppWrapper has now waited.",
        labels=("namespace", "queue"),
    )
    newest_first = sorted(waiting.items(), key=lambda item: -item[1].since)
    for values, since in {(key[0], each.queue): each.since for key, each in newest_first}.items():
        family.add_metric(values, time.time() - since)
    return family


def _longest(since: dict[Key, float]) -> float:
    return time.time() - min(since.values()) if since else 0.0
