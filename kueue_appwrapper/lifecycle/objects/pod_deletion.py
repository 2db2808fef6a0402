"""Ends one pod in time: by its own grace period if it can, and by force once that is overdue."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import deadline
from kueue_appwrapper.k8s.writes import Delete, Write, drop_finalizer
from kueue_appwrapper.lifecycle.model import Observed

# A pod that is created this many seconds into a removal replaces one that the removal deleted.
_REPLACEMENTS_AFTER = 3.0
# How long a kubelet gets to report that it has killed a pod, before we force-delete the pod.
_AWAIT_THE_KILL = 10.0

Action = Write | Live | Pod | float
"""Part of a removal: a write to make, an object to wait for, or a time to look again."""


def release_verdict_finalizer(target: Live | Pod) -> list[Write]:
    return drop_finalizer(target.ref, target.finalizers, keys.VERDICT_FINALIZER)


def force_delete(pod: Pod) -> Write:
    return Delete(pod.ref, propagation=None, grace=0)


@dataclass(frozen=True)
class PodDeletion:
    """The terms on which one removal, which started at `begun`, ends pods."""

    observed: Observed
    begun: float
    keep_logs: bool

    @property
    def force_at(self) -> float:
        return deadline(self.begun, self.observed.policy.forced_deletion)

    @cached_property
    def quota_is_gone(self) -> bool:
        """Whether Kueue has stopped charging for the pods, without waiting for them to end."""
        queued, workloads = self.observed.way.needs_admission, self.observed.workloads
        return queued and not any(workload.charged for workload in workloads)

    def limit_grace(self, pods: Iterable[Pod], uncounted: bool = False) -> Iterator[Write]:
        """Delete the pods whose own grace period would outlast the forced deletion, or the quota.

        A kubelet keeps to the first grace period that it sees, even after the pod object is gone.
        So these deletions go before the component is deleted or suspended, after which others are
        first. With `uncounted`, a Job does not take them for failures, as if it had made them.
        """
        observed = self.observed
        for pod in pods:
            replacement = pod.created_at > deadline(self.begun, _REPLACEMENTS_AFTER)
            if not (pod.active and pod.node) or (replacement and not self.quota_is_gone):
                continue
            period = observed.policy.time_to_stop(pod.termination_grace)
            if pod.termination_grace > min(period, self._quota_allows):
                if uncounted and keys.VERDICT_FINALIZER not in pod.finalizers:
                    yield from drop_finalizer(pod.ref, pod.finalizers, keys.JOB_FINALIZER)
                left = min(deadline(self.begun, period) - observed.now, period, self._quota_allows)
                yield Delete(pod.ref, grace=max(int(left), 1))

    @cached_property
    def _quota_allows(self) -> float:
        """The longest grace period from now. Kueue's execution time limit runs on during a stop."""
        workload, now = self.observed.workload, self.observed.now
        left = 0.0 if self.quota_is_gone else workload.time_left(now) if workload else None
        beyond = self.observed.config.fault_tolerance.deactivation_grace_period
        return math.inf if left is None else max(left, 0.0) + beyond

    def end(self, pod: Pod, delete: bool = False, force: bool = False) -> Iterator[Action]:
        """Delete the pod if asked to. Force it out when overdue, if asked to or it terminates."""
        if pod.delete_grace if pod.deleting else force:
            yield (due := self.force_time(pod))
            if self.observed.now >= due:
                yield self._force_out(pod)
                return
        if delete and not pod.deleting:
            yield Delete(pod.ref)

    def force_time(self, pod: Pod) -> float:
        """Return when to force-delete: sooner on a dead node, where no kubelet confirms the end."""
        policy, due = self.observed.policy, self.force_at
        if pod.delete_at and not pod.finished:
            # Force would only hide a container that its kubelet lets run until then.
            ceiling = self.observed.config.fault_tolerance.grace_period_ceiling
            due = max(due, min(pod.delete_at, deadline(self.begun, ceiling)))
        elif not pod.finished:
            due = max(due, deadline(self.begun, policy.time_to_stop(pod.termination_grace)))
        if (dead_since := self._dead_since(pod)) is not None:
            due = min(due, deadline(max(dead_since, self.begun), policy.dead_node_deletion))
        return due

    def _force_out(self, pod: Pod) -> Action:
        """Shorten the grace period first, for a kubelet that has not begun to stop the pod."""
        if not pod.node or pod.finished or self._dead_since(pod) is not None:
            return force_delete(pod)
        if pod.delete_grace != 1:
            return Delete(pod.ref, propagation=None, grace=1)
        due = deadline(max(self.force_at, pod.delete_at or 0.0), _AWAIT_THE_KILL)
        return due if self.observed.now < due else force_delete(pod)

    def _dead_since(self, pod: Pod) -> float | None:
        if pod.node not in self.observed.nodes:
            return None
        node = self.observed.nodes[pod.node]
        return self.begun if node is None else node.not_ready_since
