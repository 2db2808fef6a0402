"""What preemption can do for an AppWrapper that waits, and to one that runs."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal

from kueue_appwrapper.diagnosis.explain.cohorts import (
    ZERO,
    Slot,
    cohort_of,
    nominal,
    reserved,
    share_of,
)
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.quota import Allowance, allowances, excess
from kueue_appwrapper.diagnosis.wording import amount
from kueue_appwrapper.k8s.manifest import Manifest, dig, is_true, map_at, maps_at, text_at
from kueue_appwrapper.k8s.quantities import parse_quantity
from kueue_appwrapper.workload.view import charges_of

PREEMPTED = "Preempted"
_PREEMPTOR_UIDS = re.compile(r"\(UID: ([-0-9a-f]+)(?:, JobUID: ([-0-9a-f]+))?")
_QUEUE_PATHS = re.compile(r"preemptor path: (/[^;\s]+); preemptee path: (/[^;\s]+)")


def preemptor_uids(message: str) -> tuple[str, str]:
    """The UIDs of the preempting Workload and of its job, if Kueue's message names them."""
    found = _PREEMPTOR_UIDS.search(message)
    return (found[1], found[2] or "") if found else ("", "")


def preemptor(snapshot: ExplainSnapshot) -> str:
    """Kueue's message names the preemptor's queue, even to a user who may not read its job."""
    message = snapshot.last_attempt.message if snapshot.last_attempt else ""
    paths, who = _QUEUE_PATHS.search(message or ""), snapshot.preemptor or "another workload"
    if paths is None or paths[1] == paths[2]:
        return who
    return f"{who} of ClusterQueue {paths[1].rpartition('/')[2]}, which took back borrowed quota"


def borrowing(snapshot: ExplainSnapshot) -> str:
    """A warning if its ClusterQueue borrows what it uses. Kueue records only the queue's total."""
    queue, workload = snapshot.cluster_queue, snapshot.workload
    if not (queue and workload):
        return ""
    for slot, _ in _usage(workload.assignments):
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
    if not (queue and workload) or best <= (own := workload.spec.get("priority", 0)):
        return False
    created = snapshot.wrapper.metadata.creation_timestamp or ""
    rows, in_order = allowances(snapshot), dig(queue, "spec", "queueingStrategy") == "StrictFIFO"
    for rival in snapshot.rivals:
        if not in_order and excess(rows, [charge.at_least for charge in charges_of(rival)]):
            continue  # It will never take the quota, and blocks no one.
        priority = rival["spec"].get("priority", 0)
        ahead = priority > own or rival["metadata"]["creationTimestamp"] < created
        if own <= priority < best and ahead and not is_true(rival, "QuotaReserved"):
            return True
    fitting = {row.resource for row in rows if row.free is not None and row.asked <= row.free}
    helped = {row.resource for row in rows if _fits_by_preempting(snapshot, queue, row, best)}
    return bool(helped - fitting) and helped | fitting == {row.resource for row in rows}


def _fits_by_preempting(
    snapshot: ExplainSnapshot, queue: Manifest, row: Allowance, priority: float
) -> bool:
    """The Workloads that the user cannot see are taken to have a lower priority."""
    slot = row.flavor, row.resource
    while_borrowing = _policy(queue, "borrowWithinCohort", "policy")
    if row.asked > row.limit and not while_borrowing:
        return False
    share = share_of(queue, snapshot.quota_holders or (), slot)
    before = share.used
    if _policy(queue, "withinClusterQueue"):
        staying = (r for r in snapshot.rivals if r["spec"].get("priority", 0) >= priority)
        held = (_usage(maps_at(r, "status", "admission", "podSetAssignments")) for r in staying)
        share.used = sum((used for each in held for its, used in each if its == slot), ZERO)
    reclaim = _policy(queue, "reclaimWithinCohort")
    if reclaim and (while_borrowing or share.used + row.asked <= row.limit):
        for other in share.relatives():
            if other is not share:
                other.used = min(other.used, nominal(other.holder, slot))
    by_priority = share.used < before or reclaim == "LowerPriority" or while_borrowing
    return bool(by_priority) and row.asked <= share.free


def _policy(queue: Manifest, *field: str) -> str:
    """Empty for Never."""
    return text_at(queue, "spec", "preemption", *field).removeprefix("Never")


def _usage(assignments: list[Manifest]) -> Iterator[tuple[Slot, Decimal]]:
    for assignment in assignments:
        for resource, used in map_at(assignment, "resourceUsage").items():
            yield (text_at(assignment, "flavors", resource), resource), parse_quantity(used)
