"""Watches the LocalQueues and ClusterQueues, for their limits and for whether anyone waits."""

import asyncio
import time
from collections.abc import Callable, Iterator
from functools import partial

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.queue_limits import QueueLimits, limits_of, problems_of
from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.k8s.manifest import Manifest, Ref, dig, map_at, ref_of, text_at
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import CLUSTER_QUEUES, LOCAL_QUEUES, Resource
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.announcements import Announcement
from kueue_appwrapper.lifecycle.model import Observed

# The API server keeps an Event for an hour.
_REPORT_AGAIN_AFTER = 30 * 60
# Each Workload is pending for a moment, even if there is room for it.
_WAITS_AFTER = 3.0


def _outline(resource: Resource, queue: Manifest) -> Manifest:
    metadata = queue["metadata"]
    ours = {k: v for k, v in map_at(metadata, "annotations").items() if k.startswith(keys.PREFIX)}
    identity = {key: metadata.get(key, "") for key in ("namespace", "name", "uid")}
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": identity | {"annotations": ours},
        "clusterQueue": text_at(queue, "spec", "clusterQueue"),
        "inCohort": bool(text_at(queue, "spec", "cohortName")),
        "pending": bool(dig(queue, "status", "pendingWorkloads")),
    }


class Queues:
    def __init__(
        self,
        watch: Callable[..., Informer[Manifest]],
        wake: Callable[[Key, float], None],
        wake_namespace: Callable[[str], None],
    ) -> None:
        self.on_problem: Callable[[str, Ref, Announcement], None] = lambda *_: None
        self.pausing: set[Key] = set()
        """The AppWrappers that give their quota back once another Workload waits."""
        self._pending_since: dict[str, float] = {}
        self._wake, self._wake_namespace = wake, wake_namespace
        self._local = watch(LOCAL_QUEUES, partial(_outline, LOCAL_QUEUES), self._changed)
        self._cluster = watch(CLUSTER_QUEUES, partial(_outline, CLUSTER_QUEUES), self._changed)

    async def limits_for(self, observed: Observed) -> QueueLimits:
        """Return the limits of the queue that has admitted it, or else of the one that it names."""
        wrapper, workloads = observed.wrapper, observed.workloads
        holder = next((each for each in workloads if each.reserved and not each.finished), None)
        stored = next((each.local_queue for each in workloads), "")
        named = stored if wrapper.prebuilt_name else wrapper.queue or stored
        key = wrapper.metadata.namespace, holder.local_queue if holder else named
        # An AppWrapper must not start without the limits of a queue that is too new for the cache.
        starts = holder and not (observed.fault or wrapper.status.phase == Phase.RUNNING)
        local = self._local.get(*key)
        if local is None and starts and key[1]:
            local = await self._local.peek(*key)
        behind = holder.cluster_queue if holder else text_at(local, "clusterQueue")
        cluster = self._cluster.get("", behind)
        if cluster is None and starts and behind:
            cluster = await self._cluster.peek("", behind)
        return limits_of(local, cluster)

    def others_wait_for(self, observed: Observed) -> bool:
        """Whether a Workload might use the quota of one that pauses. It is woken once one might."""
        key = observed.wrapper.metadata.namespace, observed.wrapper.label
        pauses = observed.status.phase == Phase.RESETTING
        (self.pausing.add if pauses else self.pausing.discard)(key)
        if not (pauses and observed.workload):
            return False
        own = observed.workload.cluster_queue
        # A cohort can have a parent, so any queue in a cohort may be a rival.
        times = [
            since
            for name, since in self._pending_since.items()
            if name == own or (self._is_in_a_cohort(own) and self._is_in_a_cohort(name))
        ]
        if not times:
            return False
        if (left := min(times) + _WAITS_AFTER - time.time()) > 0:
            self._wake(key, left)
        return left <= 0

    def _is_in_a_cohort(self, cluster_queue: str) -> bool:
        return bool(dig(self._cluster.get("", cluster_queue), "inCohort"))

    async def keep_reporting(self) -> None:
        while True:
            await asyncio.sleep(_REPORT_AGAIN_AFTER)
            for queue in (*self._local, *self._cluster):
                self._report(queue)

    def _report(self, queue: Manifest) -> None:
        for problem in problems_of(queue):
            announcement = Announcement(reasons.MALFORMED_LIMIT, problem)
            self.on_problem(queue["metadata"]["namespace"], ref_of(queue), announcement)

    def _changed(self, key: Key, old: Manifest | None, new: Manifest | None) -> None:
        if not key[0]:
            self._note_pending(key[1], bool(dig(new, "pending")))
        before, after = (map_at(each, "metadata", "annotations") for each in (old, new))
        if new and before != after:
            self._report(new)
        # A new LocalQueue brings the limits of its ClusterQueue.
        if before != after or (new and not old and key[0]):
            for namespace in set(self._namespaces_of(key)):
                self._wake_namespace(namespace)

    def _note_pending(self, cluster_queue: str, pending: bool) -> None:
        if not pending:
            self._pending_since.pop(cluster_queue, None)
        elif cluster_queue not in self._pending_since:
            self._pending_since[cluster_queue] = time.time()
            for pausing in self.pausing:
                self._wake(pausing, _WAITS_AFTER)

    def _namespaces_of(self, key: Key) -> Iterator[str]:
        if key[0]:
            yield key[0]
        else:
            fed = (queue for queue in self._local if queue["clusterQueue"] == key[1])
            yield from (queue["metadata"]["namespace"] for queue in fed)
