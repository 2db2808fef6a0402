"""The AppWrapper controller's metrics. No label holds an AppWrapper's name."""

import time
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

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
from kueue_appwrapper.k8s.gpus import gpus_per_unit
from kueue_appwrapper.k8s.quantities import Resources, parse_resources, total
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.kube.workqueue import Key, WorkQueue
from kueue_appwrapper.lifecycle.holdings import gpu_resources, used_by
from kueue_appwrapper.lifecycle.model import Observed
from kueue_appwrapper.operator.metrics import gauge
from kueue_appwrapper.operator.wrappers.billing import Billing
from kueue_appwrapper.operator.wrappers.caches import Caches

_WAITS = (1, 2, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600)

PHASES = Counter("appwrapper_phase_total", "Entries into each phase.", ("namespace", "phase"))
RETRIES = Counter("appwrapper_retries_total", "Resets, free ones too, by reason.", ("reason",))
RECLAIMED = Counter("appwrapper_reclaimed_pods_total", "Pods whose quota went back early.")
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


@dataclass(slots=True)
class _Reading:
    """One AppWrapper's part in the gauges. None means that it has no part in that gauge."""

    queue: tuple[str, str]
    """Its namespace and LocalQueue."""
    held: Resources | None = None
    running: Resources | None = None
    waiting: Resources | None = None
    waiting_since: float | None = None
    idle_since: float | None = None
    deleting_since: float | None = None
    scheduler: str | None = None
    gpus_per_unit: tuple[tuple[str, float], ...] = ()


def _reading_of(seen: Observed, idle_since: float | None) -> _Reading:
    reading = _Reading((seen.wrapper.metadata.namespace, seen.wrapper.queue))
    workload, status, here = seen.workload, seen.status, seen.way.runs_here
    holds = workload is not None and workload.charged
    if here and holds and all(pod.finished for pod in seen.pods()):
        reading.idle_since = idle_since or seen.now
    if status.holds(DELETING_RESOURCES):
        reading.deleting_since = status.since(DELETING_RESOURCES) or seen.now
    if status.usage and status.usage.holding:
        reading.held = parse_resources(status.usage.holding)
        shares = ((name, gpus_per_unit(name, gpu_resources(seen))) for name in reading.held)
        reading.gpus_per_unit = tuple((name, float(share)) for name, share in shares if share)
        running = total((used_by(seen, pod), 1) for pod in seen.pods() if pod.running)
        # A zero shows that all of it is idle, where a missing series would show nothing.
        reading.running = {name: running.get(name, Decimal(0)) for name in reading.held if here}
    if status.phase in WAITING_PHASES and workload and workload.active:
        reading.waiting, reading.waiting_since = workload.requests, _waiting_since(seen)
    if status.pod_group:
        reading.scheduler = status.pod_group.scheduler
    return reading


class Gauges(Collector):
    """Computed from the caches at each scrape, so that no series outlives its AppWrapper."""

    def __init__(self, caches: Caches, queue: WorkQueue, billing: Billing | None) -> None:
        self._caches, self._queue, self._billing = caches, queue, billing
        self._readings: dict[Key, _Reading] = {}

    def note(self, key: Key, seen: Observed | None) -> None:
        old = self._readings.pop(key, None)
        if seen:
            self._readings[key] = _reading_of(seen, old.idle_since if old else None)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        readings = self._readings.values()
        waits: dict[tuple[str, str], list[float]] = defaultdict(list)
        for reading in readings:
            if reading.waiting_since:
                waits[reading.queue].append(reading.waiting_since)
        phases = ((w.key[0], w.queue, w.phase or Phase.SUSPENDED) for w in self._caches.wrappers)
        labels = ("namespace", "queue", "phase")
        yield gauge("appwrapper_wrappers", "AppWrappers now.", labels, Tally(phases))
        yield self._summed("held", "The quota that AppWrappers hold.")
        yield self._summed("running", "The part of it that running pods request.")
        billed = self._billing.gpus_per_unit if self._billing else {}
        shares = billed | {name: share for each in readings for name, share in each.gpus_per_unit}
        yield gauge(
            "appwrapper_gpus_per_unit",
            "How many GPUs one unit of a held or billed resource counts as.",
            ("resource",),
            {(name,): share for name, share in shares.items()},
        )
        yield self._summed("waiting", "The quota that queued AppWrappers ask for.")
        yield gauge(
            "appwrapper_longest_wait_seconds",
            "The longest that a queued AppWrapper has now waited.",
            ("namespace", "queue"),
            {queue: _longest(starts) for queue, starts in waits.items()},
        )
        gangs = Tally((each.scheduler,) for each in readings if each.scheduler)
        yield gauge("appwrapper_pod_groups", "PodGroups now.", ("scheduler",), gangs)
        yield GaugeMetricFamily(
            "appwrapper_queue_depth", "Keys in the work queue.", len(self._queue)
        )
        yield GaugeMetricFamily(
            "appwrapper_idle_quota_seconds",
            "The longest that any AppWrapper has now held quota with no pods.",
            _longest(each.idle_since for each in readings),
        )
        yield GaugeMetricFamily(
            "appwrapper_deleting_seconds",
            "The age of the oldest removal under way.",
            _longest(each.deleting_since for each in readings),
        )

    def _summed(self, state: str, meaning: str) -> GaugeMetricFamily:
        sums: dict[tuple[str, str, str], float] = defaultdict(float)
        for reading in self._readings.values():
            for resource, amount in (getattr(reading, state) or {}).items():
                sums[*reading.queue, resource] += float(amount)
        labels = ("namespace", "queue", "resource")
        return gauge(f"appwrapper_resources_{state}", meaning, labels, sums)


def _longest(starts: Iterable[float | None]) -> float:
    return max((time.time() - start for start in starts if start), default=0.0)
