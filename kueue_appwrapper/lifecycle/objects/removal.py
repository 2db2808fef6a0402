"""Removing components and pods, and knowing when they are gone."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    Status,
)
from kueue_appwrapper.k8s.manifest import Live, Ref, dig
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import deadline
from kueue_appwrapper.k8s.writes import Delete, Patch, Write, drop_finalizer
from kueue_appwrapper.kinds import kind_of
from kueue_appwrapper.lifecycle.attribution import component_of_indexed_pod
from kueue_appwrapper.lifecycle.model import (
    LOOK_AGAIN_AFTER,
    Decision,
    Deployed,
    Observed,
    component_refs,
    earliest,
)
from kueue_appwrapper.lifecycle.objects.kept import can_pause, is_at_rest, is_refused
from kueue_appwrapper.lifecycle.objects.leftovers import keep_finished_pods
from kueue_appwrapper.lifecycle.objects.refused import left_behind, with_warnings
from kueue_appwrapper.lifecycle.pacing import reporting_progress

# Seconds until the status lists what a removal is waiting for. Most removals finish sooner.
_EXPLAIN_AFTER = 3.0
# After an API server restart, the garbage collector may never finish a foreground deletion.
_FOREGROUND_TIMEOUT = 30.0
# How long a kubelet gets to report that it has killed a pod, before we force-delete the pod.
_AWAIT_THE_KILL = 10.0
_FOREGROUND = "foregroundDeletion"


@dataclass(frozen=True)
class Removal:
    decision: Decision
    done: bool
    """No pod is running, and nothing is left that could create one. Only a live read proves it."""


def release_verdict_finalizer(target: Live | Pod) -> list[Write]:
    return drop_finalizer(target.ref, target.finalizers, keys.VERDICT_FINALIZER)


def release_verdict_finalizers(seen: Observed) -> list[Write]:
    """Once the AppWrapper has ended, no object has to be kept for its verdict."""
    targets: list[Live | Pod] = [d.live for d in seen.deployed if d.live]
    targets += (pod for pod in seen.pods() if _is_indexed(seen, pod))
    return [write for target in targets for write in release_verdict_finalizer(target)]


def _is_indexed(seen: Observed, pod: Pod) -> bool:
    return component_of_indexed_pod(seen.wrapper, pod) is not None


def not_retained(seen: Observed) -> list[int]:
    if seen.fault:
        # With no plan we cannot tell what is retained, and it may hold a checkpoint.
        return [i for i in range(len(seen.deployed)) if _has_pods(seen.status, i)]
    # The version is left out, because a CRD can come to serve an object in another one.
    kept = {component.ref[1:3] for component in seen.plan.components if component.retained}
    refs = enumerate(component_refs(seen.wrapper, seen.plan))
    return [i for i, ref in refs if ref[1:3] not in kept or _has_pods(seen.status, i)]


def _has_pods(status: Status, index: int) -> bool:
    return any(stored.pod_sets for stored in status.component_status[index : index + 1])


def remove(
    seen: Observed,
    status: Status,
    doomed: Collection[int],
    keep_logs: bool = False,
    pausing: bool = False,
) -> Removal:
    """Delete the components at `doomed`, wait for all unfinished pods, then delete the PodGroup.

    With `keep_logs`, finished pods outlive their components. With `pausing`, a component that keeps
    its progress is suspended instead.
    """
    now = seen.now
    begun = status.since(DELETING_RESOURCES) if status.holds(DELETING_RESOURCES) else None
    remover = _Remover(seen, status, begun or int(now), keep_logs)
    # Components with pods go first, because a slow webhook can hold up each later deletion.
    for index in sorted(range(len(seen.deployed)), key=lambda i: not _has_pods(status, i)):
        if not (pausing and index in doomed and remover.pause(index)):
            remover.deployed(index, index in doomed)
    for pod in seen.strays:
        was_kept = pod.finished and keys.OWNER_UID in pod.annotations
        remover.pod(pod, doomed=was_kept, owner_gone=was_kept)
    blocked = remover.blockers or remover.unreadable
    if not blocked and (group := seen.pod_group) and not group.deleting:
        failure = seen.failed_writes.get(group.ref)
        patient = now < deadline(remover.begun, _FOREGROUND_TIMEOUT)
        if not failure or (failure.retryable and patient):
            remover.writes.append(Delete(group.ref))
            remover.blockers.append(group)
    if not blocked and not remover.writes:
        status = _removed(status, set(doomed) - remover.left_behind.keys() - remover.staying, now)
        for index, why in remover.left_behind.items():
            status = left_behind(status, index, why, now)
        return Removal(Decision(with_warnings(seen.status, status), confirm=True), done=True)
    explain_at = remover.begun + _EXPLAIN_AFTER
    if now >= explain_at:
        remover.writes += _open_gang(seen)
    cause = (
        _explanation(seen, remover) if now >= explain_at else Cause(reasons.DELETION_INITIATED, "")
    )
    status = status.report(DELETING_RESOURCES, True, cause, now)
    wake_at = earliest(*(time for time in (explain_at, *remover.deadlines) if time > now))
    decision = Decision(status, remover.writes, wake_at)
    # Only this reconcile knows of a failed write, so it cannot leave the status to a later one.
    return Removal(decision if seen.failed_writes else reporting_progress(seen, decision), False)


class _Remover:
    def __init__(self, seen: Observed, status: Status, begun: float, keep_logs: bool) -> None:
        self.begun = begun
        self.writes: list[Write] = []
        self.blockers: list[Live | Pod] = []
        self.unreadable: dict[Ref, str] = {}
        """Why each component that may still make pods cannot be seen."""
        self.left_behind: dict[int, str] = {}
        """Why each component with no pods could not be deleted, by its index."""
        self.staying: set[int] = set()
        self._keep_logs = keep_logs
        self._seen = seen
        self._status = status
        self._force_at = deadline(begun, seen.policy.forced_deletion)
        self.deadlines = {self._force_at}

    def pause(self, index: int) -> bool:
        """Suspend the component, unless it cannot be, or its pods have outlasted every deadline."""
        seen, deployed = self._seen, self._seen.deployed[index]
        if not (deployed.live and can_pause(seen, index)):
            return False
        at_rest, unfinished = is_at_rest(seen, index), [p for p in deployed.pods if not p.finished]
        last = max(map(self._force_time, unfinished), default=self._force_at)
        self.deadlines.add(overdue_at := deadline(last, _FOREGROUND_TIMEOUT))
        if (unfinished or not at_rest) and seen.now >= overdue_at:
            return False
        self.staying.add(index)
        if not at_rest:
            metadata = {"uid": deployed.live.ref.uid}
            self.blockers.append(deployed.live)
            if dig(deployed.live.manifest, "spec", "suspend") is not True:
                self.writes.append(
                    Patch(deployed.live.ref, {"metadata": metadata, "spec": {"suspend": True}})
                )
        for pod in deployed.pods:
            if pod.phase == "Failed" and not pod.deleting:
                # The next attempt would take it for a failure of its own.
                self.writes.append(Delete(pod.ref))
            elif not pod.finished:
                self.pod(pod, doomed=at_rest, owner_gone=at_rest)
        return True

    def deployed(self, index: int, doomed: bool) -> None:
        deployed, has_pods = self._seen.deployed[index], _has_pods(self._status, index)
        live = deployed.live
        owner_gone = live is None and not (deployed.children or deployed.unreadable)
        if doomed and not (deployed.unreadable or (live and live.deleting)):
            self._limit_grace(deployed.pods)
        if doomed and self._keep_logs and live and not live.deleting:
            if live.ref[:2] == ("v1", "Pod") and all(pod.finished for pod in deployed.pods):
                self.writes += release_verdict_finalizer(live)
                self.staying.add(index)
                return
            self.writes += keep_finished_pods(self._seen.wrapper, deployed.pods)
        # While its controller lives, each pod that we forced out would only be replaced.
        replaced = bool(deployed.unreadable or (live and not live.deleting))
        for pod in deployed.pods:
            spared = replaced and pod.active and not _is_indexed(self._seen, pod)
            self.pod(pod, doomed and not spared, owner_gone)
        self.blockers += deployed.children
        failure = self._seen.failed_writes.get(live.ref) if live else None
        if live is None:
            self.writes += _delete_children(deployed)
        if not doomed:
            return
        if deployed.unreadable and has_pods and self._status.holds(QUOTA_RESERVED):
            ref = self._status.component_status[index].ref
            self.unreadable[ref] = deployed.unreadable
            self.deadlines.add(self._seen.now + LOOK_AGAIN_AFTER)
        elif deployed.unreadable or (failure and not has_pods):
            if index < len(self._status.component_status):
                self.left_behind[index] = failure.message if failure else deployed.unreadable
        elif live:
            self._component(live, deployed, has_pods)

    def _limit_grace(self, pods: Iterable[Pod]) -> None:
        """Delete the pods whose own grace period would outlast the forced deletion.

        A kubelet keeps to the first grace period that it sees, even after the pod object is gone.
        So these deletions go before the component's, after which the garbage collector is first.
        """
        for pod in pods:
            period = self._seen.policy.time_to_stop(pod.termination_grace)
            replacement = pod.created_at > deadline(self.begun, _EXPLAIN_AFTER)
            if pod.active and pod.node and pod.termination_grace > period and not replacement:
                left = int(min(deadline(self.begun, period) - self._seen.now, period))
                self.writes.append(Delete(pod.ref, grace=max(left, 1)))

    def _component(self, live: Live, deployed: Deployed, has_pods: bool) -> None:
        kind = kind_of(*live.ref[:2], self._seen.config.kinds)
        # The component must outlive its children, or Kueue refuses a child's clean-up Job.
        stays = bool(deployed.children) and not kind.stops_when_deleted(live.manifest)
        if not stays:
            self.writes += release_verdict_finalizer(live)
        if stays and (live.deleting or kind.verdict(live.manifest)):
            self.writes += _delete_children(deployed)
        elif not live.deleting:
            # Foreground deletion keeps the component until all that could create a pod is gone.
            has_children = has_pods and not (kind.traits.is_pod or kind.traits.indexed_pods_path)
            waits = has_children and kind.stops_when_deleted(live.manifest)
            self.writes.append(Delete(live.ref, "Foreground" if waits else "Background"))
        elif _FOREGROUND in live.finalizers and all(pod.finished for pod in deployed.pods):
            due = self._force_at
            if not kind.traits.has_stateful_sets:
                due = min(due, deadline(self.begun, _FOREGROUND_TIMEOUT))
            self.deadlines.add(due)
            if self._seen.now >= due:
                self.writes.append(Delete(live.ref, grace=0))
        if has_pods:
            self.blockers.append(live)

    def pod(self, pod: Pod, doomed: bool, owner_gone: bool) -> None:
        indexed = _is_indexed(self._seen, pod)
        if pod.half_deleted:
            self.writes.append(Delete(pod.ref, propagation=None, grace=0))
        if pod.finished and is_refused(self._seen, pod.ref):
            return
        if pod.finished and not (indexed and doomed and not self._keep_logs):
            self._finished_pod(pod, doomed, owner_gone, indexed)
            return
        self.blockers.append(pod)
        if indexed:
            self.writes += release_verdict_finalizer(pod)
        lingers = bool(pod.delete_grace) if pod.deleting else doomed
        if lingers and self._seen.now >= self._force_time(pod):
            self._force_out(pod)
        elif doomed and not pod.deleting and (indexed or owner_gone):
            self.writes.append(Delete(pod.ref))

    def _finished_pod(self, pod: Pod, doomed: bool, owner_gone: bool, indexed: bool) -> None:
        if indexed and doomed:
            self.writes += release_verdict_finalizer(pod)
        elif doomed and pod.finalizers and not owner_gone:
            # The finished pod uses no quota, but its owner's deletion waits for it.
            self.blockers.append(pod)
        if pod.delete_grace and self._seen.now >= self._force_time(pod):
            self.writes.append(Delete(pod.ref, propagation=None, grace=0))
        # The garbage collector takes neither an orphan nor a pod that we have kept.
        unowned = pod.controller is None or keys.OWNER_UID in pod.annotations
        left = owner_gone and unowned and keys.COMPONENT_LABEL in pod.labels
        spared = self._keep_logs or pod.deleting or pod.ref in self._seen.failed_writes
        if doomed and left and not spared:
            self.writes.append(Delete(pod.ref))

    def _force_out(self, pod: Pod) -> None:
        """Shorten the grace period first, for a kubelet that has not begun to stop the pod."""
        if pod.node and not pod.finished and self._dead_since(pod) is None:
            if pod.delete_grace != 1:
                self.writes.append(Delete(pod.ref, propagation=None, grace=1))
                return
            due = deadline(max(self._force_at, pod.delete_at or 0.0), _AWAIT_THE_KILL)
            self.deadlines.add(due)
            if self._seen.now < due:
                return
        self.writes.append(Delete(pod.ref, propagation=None, grace=0))

    def _dead_since(self, pod: Pod) -> float | None:
        if pod.node not in self._seen.nodes:
            return None
        node = self._seen.nodes[pod.node]
        return self.begun if node is None else node.not_ready_since

    def _force_time(self, pod: Pod) -> float:
        """When to force-delete. It is sooner on a dead node, where no kubelet confirms the end."""
        policy, due = self._seen.policy, self._force_at
        if not pod.finished:
            # The pod's own period starts with its deletion, which can be later than the removal.
            own_end = pod.delete_at or deadline(self.begun, pod.termination_grace)
            due = max(due, min(own_end, deadline(self.begun, policy.longest_stop)))
        if (dead_since := self._dead_since(pod)) is not None:
            due = min(due, deadline(max(dead_since, self.begun), policy.dead_node_deletion))
        self.deadlines.add(due)
        return due


def _delete_children(deployed: Deployed) -> list[Write]:
    return [Delete(child.ref) for child in deployed.children if not child.deleting]


def _open_gang(seen: Observed) -> list[Write]:
    """Shrink the gang to 1: a clean-up pod joins the gang, and would wait for absent members."""
    group = seen.pod_group
    unbound = any(pod.active and not pod.node for pod in seen.pods())
    return seen.gang.scheduler.shrink(group, 1) if seen.gang and group and unbound else []


def _removed(status: Status, doomed: Collection[int], now: float) -> Status:
    components = [
        component.set(RESOURCES_DEPLOYED, False, reasons.COMPONENT_DELETED, "", now)
        if index in doomed and component.name
        else component
        for index, component in enumerate(status.component_status)
    ]
    status = status.clear(DELETING_RESOURCES, reasons.DELETION_COMPLETE, now)
    return status.but(component_status=components, pod_group=None)


def _explanation(seen: Observed, remover: _Remover) -> Cause:
    def describe(blocker: Live | Pod) -> Iterator[str]:
        yield str(blocker.ref)
        if isinstance(blocker, Pod) and blocker.node:
            yield f"on node {blocker.node}"
        if failure := seen.failed_writes.get(blocker.ref):
            yield f"(its deletion is refused: {failure.message})"
        elif held_by := _foreign_finalizers(blocker):
            yield f"(held by finalizer {', '.join(held_by)})"

    def patience(blocker: Live | Pod) -> tuple[bool, ...]:
        """List first what may need a person."""
        refused = blocker.ref in seen.failed_writes
        return not refused, not _foreign_finalizers(blocker), not isinstance(blocker, Pod)

    first = sorted(remover.blockers, key=patience)[:3]
    unreadable = (f"{ref} (it cannot be read: {why})" for ref, why in remover.unreadable.items())
    named = [*unreadable, *(" ".join(describe(blocker)) for blocker in first)][:3]
    codes = {b.ref: reasons.FINALIZER for b in first if _foreign_finalizers(b)}
    codes |= {b.ref: reasons.REQUEST_REFUSED for b in first if b.ref in seen.failed_writes}
    codes |= dict.fromkeys(remover.unreadable, reasons.REQUEST_REFUSED)
    blockers = tuple(Blocker(code=code, kind=r.kind, name=r.name) for r, code in codes.items())
    others = len(remover.unreadable) + len(remover.blockers) - len(named)
    more = f" and {others} more" if others else ""
    message = f"waiting for the removal of {', '.join(named)}{more}" if named else ""
    return Cause(reasons.DELETION_INITIATED, message, blockers)


def _foreign_finalizers(blocker: Live | Pod) -> list[str]:
    routine = (_FOREGROUND, keys.VERDICT_FINALIZER, keys.JOB_FINALIZER)
    return [finalizer for finalizer in blocker.finalizers if finalizer not in routine]
