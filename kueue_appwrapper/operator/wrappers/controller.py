"""Connects the watches, the work queue and the workers.

Guarantees:
- Only one worker at a time handles an AppWrapper, its Workload, its components and its PodGroup.
- If a reconcile raises, it is retried, and other AppWrappers are not affected.
- The reconcile after a failed one starts with a live read, since a write may have succeeded unseen.
"""

import asyncio
import logging
import time
from collections.abc import Callable

from prometheus_client import REGISTRY
from pydantic import ValidationError

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.k8s.numbers import lowest
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError, NotLeaderError
from kueue_appwrapper.kube.events import Events
from kueue_appwrapper.kube.informer import Informer, NewInformer
from kueue_appwrapper.kube.workqueue import Key, Urgency, WorkQueue, work_on
from kueue_appwrapper.lifecycle.announcements import Announcement
from kueue_appwrapper.operator.metrics import RECONCILES
from kueue_appwrapper.operator.options import APPWRAPPER, NODES, ORPHANS
from kueue_appwrapper.operator.wrappers.billing import Billing
from kueue_appwrapper.operator.wrappers.caches import Caches
from kueue_appwrapper.operator.wrappers.metrics import RECONCILE_SECONDS, Gauges
from kueue_appwrapper.operator.wrappers.observer import Observer, UnreadableError
from kueue_appwrapper.operator.wrappers.reconciler import Reconciler, describe
from kueue_appwrapper.operator.wrappers.sweeper import Sweeper
from kueue_appwrapper.operator.wrappers.writer import SHARED_POD_WRITERS, Writer
from kueue_appwrapper.workload.kueue import KueueSettings

log = logging.getLogger(__name__)
_WORKERS, _WORKERS_PER_NAMESPACE = 64, 16


class WrapperController:
    def __init__(
        self,
        client: ApiClient,
        config: Callable[[], AppWrapperConfig],
        kueue: Callable[[], KueueSettings],
        controllers: frozenset[str],
        few: NewInformer = Informer,
        billing: Billing | None = None,
    ) -> None:
        self.synced = asyncio.Event()
        self._client, self._config, self._few = client, config, few
        self._kueue, self._controllers = kueue, controllers
        self._billing = billing if APPWRAPPER in controllers else None
        self._queue = WorkQueue(_WORKERS, _WORKERS_PER_NAMESPACE)
        self._events = Events(client)
        self._failed: dict[Key, str] = {}
        """The keys whose last reconcile failed, each with the last error posted as an Event."""

    async def run(self) -> None:
        client = self._client
        async with asyncio.TaskGroup() as tasks:
            caches = Caches(
                client, self._queue, tasks, self._config(), NODES in self._controllers, self._few
            )
            caches.queues.on_problem = self._events.post
            observer = Observer(client, caches, self._config, self._kueue)
            writer = Writer(client.variant(concurrency=_WORKERS + SHARED_POD_WRITERS), caches)
            gauges = Gauges(caches, self._queue, self._billing)
            self._caches = caches
            self._reconciler = Reconciler(caches, observer, writer, self._events, gauges)
            self._sweeper = Sweeper(caches, observer, writer)
            REGISTRY.register(gauges)
            try:
                if self._billing:
                    # It must see each AppWrapper before a worker can let a deleted one go.
                    await self._billing.open(caches)
                    tasks.create_task(self._billing.run(), name="billing")
                await caches.wait_until_synced()
                self.synced.set()
                caches.follow_marks(self._config())
                for _ in range(_WORKERS):
                    worker = work_on(self._queue, self._reconcile, self._report, caches.ticket)
                    tasks.create_task(worker, name="worker")
                tasks.create_task(observer.deployed.warnings.run(), name="watch warnings")
                tasks.create_task(observer.last_logs.run(), name="follow logs")
                tasks.create_task(caches.queues.keep_reporting(), name="report queues")
                await self._events.run()
            finally:
                REGISTRY.unregister(gauges)

    def settings_changed(self) -> None:
        if self.synced.is_set():
            self._caches.follow_marks(self._config())
            for wrapper in self._caches.wrappers:
                self._caches.enqueue(wrapper.key)

    async def _reconcile(self, key: Key) -> None:
        with RECONCILE_SECONDS.time():
            wake_at = await self._sweep_and_reconcile(key)
        self._failed.pop(key, None)
        RECONCILES.labels(APPWRAPPER, "success" if wake_at is None else "requeue_after").inc()
        if wake_at is not None:
            self._caches.enqueue(key, wake_at - time.time(), idle=Urgency.COSMETIC)

    async def _sweep_and_reconcile(self, key: Key) -> float | None:
        if ORPHANS in self._controllers:
            await self._sweeper.sweep(key)
        wrappers = self._caches.wrappers.indexed(key) if APPWRAPPER in self._controllers else []
        if not wrappers:
            self._reconciler.forget(key)
        live = key in self._failed
        return lowest(*[await self._reconciler.reconcile(key, w.name, live) for w in wrappers])

    def _report(self, key: Key, problem: Exception) -> None:
        RECONCILES.labels(APPWRAPPER, "error").inc()
        repeated, told = key in self._failed, self._failed.setdefault(key, "")
        extra = {"wrapper": "/".join(key)}
        if isinstance(problem, NotLeaderError):
            return
        if isinstance(problem, ApiError):
            # Conflicts, transient errors and a first failure are routine, and get no Event.
            routine = problem.conflict or problem.transient or not repeated
            log.log(logging.DEBUG if routine else logging.WARNING, "%s", problem, extra=extra)
            message = told if routine else describe(problem)
        elif isinstance(problem, UnreadableError):
            message = describe(problem)  # Its watch has logged it.
        else:
            # A validation error quotes its input, which may be a Secret.
            trace = None if isinstance(problem, ValidationError) else problem
            log.error("a reconcile raised %s", type(problem).__name__, exc_info=trace, extra=extra)
            message = describe(problem)
        if message != told:
            self._failed[key] = message
            for wrapper in self._caches.wrappers.indexed(key):
                subject = Ref(keys.API_VERSION, keys.KIND, wrapper.name, wrapper.uid)
                self._events.post(key[0], subject, Announcement(reasons.RECONCILE_ERROR, message))
