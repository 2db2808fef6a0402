"""Orders a removal: components and their pods first, then the gang. Says what it waits for."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.api.status import (
    DELETING_RESOURCES,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    Status,
)
from kueue_appwrapper.k8s.manifest import Live, Ref
from kueue_appwrapper.k8s.numbers import lowest
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import deadline
from kueue_appwrapper.k8s.writes import Delete, Patch, Write
from kueue_appwrapper.kinds import kind_of
from kueue_appwrapper.lifecycle.drivers import Driver, Owner, stored_driver
from kueue_appwrapper.lifecycle.model import (
    LOOK_AGAIN_AFTER,
    Decision,
    Deployed,
    Observed,
)
from kueue_appwrapper.lifecycle.objects.leftovers import keep_finished_pods
from kueue_appwrapper.lifecycle.objects.pod_deletion import (
    Action,
    PodDeletion,
    release_verdict_finalizer,
)
from kueue_appwrapper.lifecycle.objects.refused import with_warnings
from kueue_appwrapper.lifecycle.ownership import component_refs
from kueue_appwrapper.lifecycle.pacing import reporting_progress

# Seconds until the status lists what a removal is waiting for. Most removals finish sooner.
_EXPLAIN_AFTER = 3.0
# After an API server restart, the garbage collector may never finish a foreground deletion.
_FOREGROUND_TIMEOUT = 30.0
_FOREGROUND = "foregroundDeletion"


@dataclass(frozen=True)
class Removal:
    decision: Decision
    done: bool
    """No pod is running, and nothing is left that could create one. Only a live read proves it."""


def release_verdict_finalizers(observed: Observed) -> list[Write]:
    """Release every object that is kept for its verdict, as the AppWrapper has ended."""
    held = (stored_driver(observed, i).held_for_verdict(d) for i, d in enumerate(observed.deployed))
    return [
        write for each in held for target in each for write in release_verdict_finalizer(target)
    ]


def can_make_pods(observed: Observed, index: int) -> bool:
    """Whether the component exists, and has neither ended nor been stopped for a later attempt."""
    live, driver = observed.deployed[index].live, stored_driver(observed, index)
    return live is not None and driver.pause(observed, index) != []


def _not_retained(observed: Observed) -> list[int]:
    if observed.fault:
        # With no plan we cannot tell what is retained, and it may hold a checkpoint.
        return [i for i in range(len(observed.deployed)) if observed.status.component(i).pod_sets]
    # The version is left out, because a CRD can come to serve an object in another one.
    kept = {component.ref[1:3] for component in observed.plan.components if component.retained}
    refs = enumerate(component_refs(observed.wrapper, observed.plan))
    return [i for i, ref in refs if ref[1:3] not in kept or observed.status.component(i).pod_sets]


def remove(
    observed: Observed,
    status: Status,
    targets: Collection[int] | None = None,
    keep_logs: bool = False,
    keep_progress: bool = False,
) -> Removal:
    """Delete the components at `targets`, wait for all unfinished pods, then delete the gang.

    By default the targets are all that are not retained. With `keep_logs`, finished pods outlive
    their components. With `keep_progress`, one that the next attempt can take over is only stopped.
    """
    begun = status.since(DELETING_RESOURCES) if status.holds(DELETING_RESOURCES) else None
    deletion = PodDeletion(observed, begun or int(observed.now), keep_logs)
    steps: list[Action] = [deletion.force_at]
    deleted, unreadable = set(_not_retained(observed) if targets is None else targets), {}
    # Components with pods go first, because a slow webhook can hold up each later deletion.
    indexes = range(len(observed.deployed))
    for index in sorted(indexes, key=lambda i: not status.component(i).pod_sets):
        deployed, has_pods = observed.deployed[index], bool(status.component(index).pod_sets)
        if index not in deleted:
            steps += _stop_pods(deletion, index, Owner.STAYS)
        elif keep_progress and (pausing := _pause(deletion, index)):
            steps += pausing
            deleted.remove(index)
        elif keep_logs and (live := deployed.live) and _is_finished_pod(live, deployed.pods):
            steps += release_verdict_finalizer(live)
            deleted.remove(index)
        elif not _serves_pods(observed, index):
            steps += _delete(deletion, index, has_pods)
            if deployed.unreadable and has_pods and status.holds(QUOTA_RESERVED):
                unreadable[status.component_status[index].ref] = deployed.unreadable
                steps.append(observed.now + LOOK_AGAIN_AFTER)
    for pod in observed.strays:
        was_kept = pod.finished and keys.OWNER_UID in pod.annotations
        steps += Driver.stop_pods(deletion, [pod], Owner.GONE if was_kept else Owner.STAYS)
    if not (unreadable or any(isinstance(step, Live | Pod) for step in steps)):
        steps += _delete_gang(deletion)
        if not any(isinstance(step, Write) for step in steps):
            return Removal(Decision(_removed(observed, status, deleted), confirm=True), done=True)
    return Removal(_under_way(deletion, status, steps, unreadable), done=False)


def _under_way(
    deletion: PodDeletion, status: Status, steps: Sequence[Action], unreadable: Mapping[Ref, str]
) -> Decision:
    observed, cause = deletion.observed, Cause(reasons.DELETION_INITIATED, "")
    writes = [step for step in steps if isinstance(step, Write)]
    if observed.now >= (explain_at := deletion.begun + _EXPLAIN_AFTER):
        writes += _open_gang(observed)
        cause = _explanation(observed, [s for s in steps if isinstance(s, Live | Pod)], unreadable)
    times = (t for t in (explain_at, *steps) if isinstance(t, int | float) and t > observed.now)
    status = _with_revocation(
        deletion, status.report(DELETING_RESOURCES, True, cause, observed.now)
    )
    decision = Decision(status, writes, lowest(*times))
    # Only this reconcile knows of a failed write, so it cannot leave the status to a later one.
    return decision if observed.failed_writes else reporting_progress(observed, decision)


def _with_revocation(deletion: PodDeletion, status: Status) -> Status:
    """Say whether Kueue has taken the quota away. The condition stays True while pods may exist."""
    if not status.holds(QUOTA_RESERVED) or status.quota_revoked == deletion.quota_is_gone:
        return status
    reason = reasons.QUOTA_REVOKED if deletion.quota_is_gone else status.phase
    message, now = status.message(QUOTA_RESERVED), deletion.observed.now
    return status.set(QUOTA_RESERVED, True, reason, message, now)


def _serves_pods(observed: Observed, index: int) -> bool:
    """Whether it is a ComputeDomain, say, which the pods need until they have stopped."""
    live = observed.deployed[index].live
    serves = live and kind_of(*live.ref[:2]).traits.claim_template_field
    return bool(serves) and any(not pod.finished for pod in observed.pods())


def _is_finished_pod(live: Live, pods: Sequence[Pod]) -> bool:
    return live.ref[:2] == ("v1", "Pod") and not live.deleting and all(p.finished for p in pods)


def _pause(deletion: PodDeletion, index: int) -> list[Action] | None:
    """Stop the component in place, unless it cannot be, or it has outlasted every deadline."""
    observed, pods = deletion.observed, deletion.observed.deployed[index].pods
    driver, unfinished = stored_driver(observed, index), [pod for pod in pods if not pod.finished]
    last = max(map(deletion.force_time, unfinished), default=deletion.force_at)
    overdue_at, steps = deadline(last, _FOREGROUND_TIMEOUT), driver.pause(observed, index)
    if steps is None or ((steps or unfinished) and observed.now >= overdue_at):
        return None
    # The next attempt would take a failed pod for a failure of its own.
    failed = (Delete(pod.ref) for pod in pods if pod.phase == "Failed" and not pod.deleting)
    stopping = driver.stop_pods(deletion, unfinished, Owner.STAYS if steps else Owner.GONE)
    # The driver lets its pods go before any is deleted, and suspends the component after that.
    first = [step for step in steps if isinstance(step, Patch) and step.ref.kind == "Pod"]
    limits = deletion.limit_grace(pods, uncounted=True)
    return [overdue_at, *first, *limits, *steps[len(first) :], *failed, *stopping]


def _stop_pods(deletion: PodDeletion, index: int, owner: Owner) -> Iterator[Action]:
    deployed = deletion.observed.deployed[index]
    yield from stored_driver(deletion.observed, index).stop_pods(deletion, deployed.pods, owner)
    yield from deployed.children
    if deployed.live is None:
        yield from _delete_children(deployed)


def _delete(deletion: PodDeletion, index: int, has_pods: bool) -> Iterator[Action]:
    observed, deployed = deletion.observed, deletion.observed.deployed[index]
    live = deployed.live
    if deletion.quota_is_gone or not (deployed.unreadable or (live and live.deleting)):
        yield from deletion.limit_grace(deployed.pods)
    if deletion.keep_logs and live and not live.deleting:
        yield from keep_finished_pods(observed.wrapper, deployed.pods)
    owner = Owner.TERMINATING if live or deployed.children else Owner.GONE
    active = deployed.unreadable or (live and not live.deleting)
    yield from _stop_pods(deletion, index, Owner.ACTIVE if active else owner)
    if live and (has_pods or live.ref not in observed.failed_writes):
        yield from _delete_object(deletion, live, deployed, has_pods)


def _delete_object(
    deletion: PodDeletion, live: Live, deployed: Deployed, has_pods: bool
) -> Iterator[Action]:
    kind = kind_of(*live.ref[:2], deletion.observed.config.kinds)
    # Foreground deletion keeps the component until all that could create a pod is gone.
    foreground = kind.deletes_in_foreground(live.manifest)
    # The component must outlive its children, or Kueue refuses a child's clean-up Job.
    stays = bool(deployed.children) and not foreground
    if not stays:
        yield from release_verdict_finalizer(live)
    if stays and (live.deleting or kind.verdict(live.manifest)):
        yield from _delete_children(deployed)
    elif not live.deleting:
        yield Delete(live.ref, "Foreground" if has_pods and foreground else "Background")
    elif _FOREGROUND in live.finalizers and not deployed.has_unfinished_pods:
        due = deletion.force_at
        if not kind.traits.has_stateful_sets:
            due = min(due, deadline(deletion.begun, _FOREGROUND_TIMEOUT))
        yield Delete(live.ref, grace=0) if deletion.observed.now >= due else due
    if has_pods:
        yield live


def _delete_gang(deletion: PodDeletion) -> list[Action]:
    if (group := deletion.observed.pod_group) is None or group.deleting:
        return []
    failure = deletion.observed.failed_writes.get(group.ref)
    in_time = deletion.observed.now < deadline(deletion.begun, _FOREGROUND_TIMEOUT)
    return [Delete(group.ref), group] if not failure or (failure.retryable and in_time) else []


def _delete_children(deployed: Deployed) -> list[Write]:
    return [Delete(child.ref) for child in deployed.children if not child.deleting]


def _open_gang(observed: Observed) -> list[Write]:
    """Shrink the gang to 1: a clean-up pod joins the gang, and would wait for absent members."""
    group = observed.pod_group
    unbound = any(pod.active and not pod.node for pod in observed.pods())
    return observed.gang.scheduler.shrink(group, 1) if observed.gang and group and unbound else []


def _removed(observed: Observed, status: Status, deleted: Collection[int]) -> Status:
    """Mark each component as deleted, or as left behind if it cannot be read or deleted."""
    for index, stored in enumerate(status.component_status):
        if index in deleted:
            deployed = observed.deployed[index] if index < len(observed.deployed) else Deployed()
            failure = deployed.live and observed.failed_writes.get(deployed.live.ref)
            why = failure.message if failure else deployed.unreadable
            left = bool(failure or why)
            reason = reasons.DELETION_REFUSED if left else reasons.COMPONENT_DELETED
            if left or stored.name:
                entry = stored.set(RESOURCES_DEPLOYED, left, reason, why, observed.now)
                status = status.with_component(index, entry)
    status = status.clear(DELETING_RESOURCES, reasons.DELETION_COMPLETE, observed.now)
    return with_warnings(observed.status, status.but(pod_group=None))


def _explanation(
    observed: Observed, awaited: Sequence[Live | Pod], unreadable: Mapping[Ref, str]
) -> Cause:
    def describe(blocker: Live | Pod) -> Iterator[str]:
        yield str(blocker.ref)
        if isinstance(blocker, Pod) and blocker.node:
            yield f"on node {blocker.node}"
        if failure := observed.failed_writes.get(blocker.ref):
            yield f"(its deletion is refused: {failure.message})"
        elif held_by := _foreign_finalizers(blocker):
            yield f"(held by finalizer {', '.join(held_by)})"

    def priority(blocker: Live | Pod) -> tuple[bool, ...]:
        """List first what may need a person."""
        refused = blocker.ref in observed.failed_writes
        return not refused, not _foreign_finalizers(blocker), not isinstance(blocker, Pod)

    first = sorted(awaited, key=priority)[:3]
    unread = (f"{ref} (it cannot be read: {why})" for ref, why in unreadable.items())
    named = [*unread, *(" ".join(describe(blocker)) for blocker in first)][:3]
    codes = {b.ref: reasons.FINALIZER for b in first if _foreign_finalizers(b)}
    codes |= {b.ref: reasons.REQUEST_REFUSED for b in first if b.ref in observed.failed_writes}
    codes |= dict.fromkeys(unreadable, reasons.REQUEST_REFUSED)
    blockers = tuple(Blocker(code=code, kind=r.kind, name=r.name) for r, code in codes.items())
    others = len(unreadable) + len(awaited) - len(named)
    more = f" and {others} more" if others else ""
    message = f"waiting for the removal of {', '.join(named)}{more}" if named else ""
    return Cause(reasons.DELETION_INITIATED, message, blockers)


def _foreign_finalizers(blocker: Live | Pod) -> list[str]:
    routine = (_FOREGROUND, keys.VERDICT_FINALIZER, keys.JOB_FINALIZER)
    return [finalizer for finalizer in blocker.finalizers if finalizer not in routine]
