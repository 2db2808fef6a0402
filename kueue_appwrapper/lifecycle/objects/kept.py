"""`keepProgress`: what has finished stays finished through an eviction or a disruption.

A finished component keeps its verdict, indexed pods their finished indexes, and a Job its object.
"""

from kueue_appwrapper.api.status import JUDGED_PHASES, ComponentStatus, Status
from kueue_appwrapper.k8s.manifest import Manifest, Ref
from kueue_appwrapper.k8s.writes import Patch, Write
from kueue_appwrapper.kinds import kind_of
from kueue_appwrapper.lifecycle.model import Observed, Part


def keep_progress(seen: Observed, status: Status) -> Status:
    """Mark what the next attempt will take over. Call it as an attempt ends through no failure."""
    if status.phase not in JUDGED_PHASES or seen.fault:
        return status
    if not seen.policy.keep_progress or seen.spec_changed:
        return drop_progress(status)
    entries = [part.stored.but(kept=_has_progress(part) or None) for part in seen.parts(status)]
    return status.but(component_status=entries)


def drop_progress(status: Status) -> Status:
    return status.but(component_status=[c.but(kept=None) for c in status.component_status])


def _has_progress(part: Part) -> bool:
    if part.plan.helper or not part.plan.pod_sets:
        return False
    if verdict := part.stored.verdict:
        # A kind that we judge by its pods may have been between two stages.
        may_go_on = part.plan.success_by_pod_count and (part.live or part.unreadable)
        return verdict.succeeded and not may_go_on
    return part.plan.has_indexed_pods or bool(part.plan.kind.in_place and part.stored.uid)


def taken_over(fresh: ComponentStatus, old: ComponentStatus) -> ComponentStatus:
    """The entry for a new attempt, with what the last one has left to it."""
    if not old.kept:
        return fresh
    members = old.members and old.members.but(replaced={})
    return fresh.but(
        kept=True, uid=old.uid, verdict=old.verdict, members=members, baseline=old.baseline
    )


def can_pause(seen: Observed, index: int) -> bool:
    """Whether the component's object may stay, as long as it runs no pod."""
    live, stored = seen.deployed[index].live, seen.status.component_status[index : index + 1]
    if live is None or live.deleting or not (stored and stored[0].kept):
        return False
    kind = kind_of(*live.ref[:2], seen.config.kinds)
    if verdict := kind.verdict(live.manifest):
        deployed = seen.deployed[index]
        return (
            verdict.succeeded and not deployed.children and all(p.finished for p in deployed.pods)
        )
    resumable = kind.in_place is not None and not kind.in_place.is_failing(live.manifest)
    return resumable and not is_refused(seen, live.ref)


def is_refused(seen: Observed, ref: Ref) -> bool:
    """Whether a write to the object has failed, and would fail again."""
    return (failure := seen.failed_writes.get(ref)) is not None and not failure.retryable


def is_at_rest(seen: Observed, index: int) -> bool:
    """Whether the component stays, and will create no pod until we resume it."""
    if not (can_pause(seen, index) and (live := seen.deployed[index].live)):
        return False
    kind = kind_of(*live.ref[:2], seen.config.kinds)
    return bool(
        kind.verdict(live.manifest) or (kind.in_place and kind.in_place.has_stopped(live.manifest))
    )


def is_paused(part: Part) -> bool:
    """Whether the component is the last attempt's, and waits for us to resume it."""
    live, kind = part.live, part.plan.kind
    if not (part.stored.kept and kind.in_place and live) or live.deleting:
        return False
    return kind.is_suspended(live.manifest) and not kind.verdict(live.manifest)


def resume(part: Part, rendered: Manifest) -> list[Write]:
    if not (part.live and part.plan.kind.in_place):
        return []
    patch, subresource = part.plan.kind.in_place.resumption(part.live.manifest, rendered)
    return [Patch(part.live.ref, patch | {"metadata": {"uid": part.live.ref.uid}}, subresource)]
