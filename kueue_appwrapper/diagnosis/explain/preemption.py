"""What preemption can do for an AppWrapper that waits, and to one that runs."""

import math

from kueue_appwrapper.api import foreign
from kueue_appwrapper.diagnosis.explain.cohorts import (
    ZERO,
    cohort_of,
    nominal,
    reserved,
    share_of,
)
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.quota import Allowance, allowances, excess
from kueue_appwrapper.diagnosis.wording import amount
from kueue_appwrapper.k8s.manifest import Manifest, dig, text_at

PREEMPTED = "Preempted"


def preemptor(snapshot: ExplainSnapshot) -> str:
    """Describe the preemptor. Kueue names its queue even to a user who may not read its job."""
    message = (snapshot.last_attempt and snapshot.last_attempt.message) or ""
    queue, who = foreign.reclaiming_queue(message), snapshot.preemptor or "another workload"
    why = "took back borrowed quota"
    if foreign.is_for_a_fair_share(message):
        why = "had less than its fair share"
    elif foreign.is_while_borrowing(message):
        why = "borrows too, at a higher priority"
    return f"{who} of ClusterQueue {queue}, which {why}" if queue else who


def borrowing(snapshot: ExplainSnapshot) -> str:
    """Warn if its ClusterQueue borrows what it uses. Kueue records only the queue's total."""
    queue, workload = snapshot.cluster_queue, snapshot.workload
    if not (queue and workload):
        return ""
    for slot in workload.usage:
        if borrowed := reserved(queue, slot, "borrowed"):
            shares = share_of(queue, snapshot.quota_holders or (), slot).relatives()
            lenders = [share.holder for share in shares if share.holder is not queue]
            reclaims = snapshot.quota_holders is None or any(
                _policy(lender, "reclaimWithinCohort") for lender in lenders
            )
            risk = "so it can be preempted when" if reclaims else "but is not preempted when"
            return (
                f"Its queue borrows {amount(slot[1], borrowed)} {slot[1]} from cohort "
                f"{cohort_of(queue)}, {risk} the lender needs that quota."
            )
    return ""


def higher_priority_helps(snapshot: ExplainSnapshot) -> bool:
    """Whether the highest priority class would let it preempt enough, or pass one that waits."""
    queue, workload = snapshot.cluster_queue, snapshot.workload
    best = math.inf if snapshot.highest_priority is None else snapshot.highest_priority
    if not (queue and workload) or best <= (own := workload.priority):
        return False
    rows, in_order = allowances(snapshot), dig(queue, "spec", "queueingStrategy") == "StrictFIFO"
    for rival in snapshot.rivals:
        if not in_order and excess(rows, [charge.at_least for charge in rival.charges]):
            continue  # It will never take the quota, and blocks no one.
        ahead = rival.priority > own or rival.ordered_by < workload.ordered_by
        if own <= rival.priority < best and ahead and not rival.reserved:
            return True
    fitting = {row.resource for row in rows if row.free is not None and row.asked <= row.free}
    helped = {row.resource for row in rows if _fits_by_preempting(snapshot, queue, row, best)}
    return bool(helped - fitting) and helped | fitting == {row.resource for row in rows}


def _fits_by_preempting(
    snapshot: ExplainSnapshot, queue: Manifest, row: Allowance, priority: float
) -> bool:
    """Whether it would fit at `priority`. Workloads that the user cannot see count as lower."""
    slot = row.flavor, row.resource
    while_borrowing = _policy(queue, "borrowWithinCohort", "policy")
    if row.asked > row.limit and not while_borrowing:
        return False
    share = share_of(queue, snapshot.quota_holders or (), slot)
    before = share.used
    if _policy(queue, "withinClusterQueue"):
        staying = (rival for rival in snapshot.rivals if rival.priority >= priority)
        share.used = sum((rival.usage.get(slot, ZERO) for rival in staying), ZERO)
    reclaim = _policy(queue, "reclaimWithinCohort")
    if reclaim and (while_borrowing or share.used + row.asked <= row.limit):
        for other in share.relatives():
            if other is not share:
                other.used = min(other.used, nominal(other.holder, slot))
    by_priority = share.used < before or reclaim == "LowerPriority" or while_borrowing
    return bool(by_priority) and row.asked <= share.free


def _policy(queue: Manifest, *field: str) -> str:
    """Return a preemption policy, or an empty string for Never."""
    return text_at(queue, "spec", "preemption", *field).removeprefix("Never")
