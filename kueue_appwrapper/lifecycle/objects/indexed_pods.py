"""A pod group: plain pods that we make from one PodTemplate, and replace ourselves.

Each member keeps our finalizer until its end is stored. So a member that is absent, and not
stored as succeeded, is one that has yet to be created.
"""

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import ComponentStatus, Members, Verdict
from kueue_appwrapper.k8s.indexes import format_indexes, parse_indexes
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Create, Delete, Refusal, Write
from kueue_appwrapper.lifecycle.model import Observed, Part
from kueue_appwrapper.lifecycle.objects.removal import release_verdict_finalizer
from kueue_appwrapper.lifecycle.objects.rendering import rendered
from kueue_appwrapper.plan.inject import ConflictError
from kueue_appwrapper.plan.render import indexed_pod_name, render_indexed_pod

# An eviction is noticed between two batches.
_CREATES_AT_ONCE = 200


def succeeded_indexes(stored: ComponentStatus) -> set[int]:
    spans = parse_indexes(stored.members.succeeded) if stored.members else []
    return {index for span in spans for index in span}


def _by_index(part: Part) -> dict[int, Pod]:
    return {int(pod.labels[keys.POD_INDEX_LABEL]): pod for pod in part.pods}


def _replacement(pod: Pod) -> int:
    return whole_number(pod.annotations.get(keys.POD_REPLACEMENT)) or 0


def _lost(pod: Pod) -> bool:
    return not pod.succeeded and (pod.finished or pod.deleting)


def _replaceable(seen: Observed, part: Part, pod: Pod) -> bool:
    """Otherwise its failure is the whole wrapper's, and the pod stays as the evidence."""
    if part.plan.helper:
        return True
    terminal = not pod.killed and any(map(seen.policy.is_terminal, pod.exit_codes))
    failed = pod.phase == "Failed" and not pod.killed
    return not terminal and not (failed and seen.policy.reset_on_pod_failure)


def record_indexed_pods(seen: Observed, part: Part) -> ComponentStatus:
    """The stored entry with each member's end in it, and the group's verdict if it has one."""
    succeeded = succeeded_indexes(part.stored)
    replaced = dict(part.stored.members.replaced) if part.stored.members else {}
    verdict = None
    for index, pod in _by_index(part).items():
        if replaced.get(str(index), 0) > _replacement(pod):
            # It was given up, however it has ended since.
            continue
        if pod.succeeded:
            succeeded.add(index)
        elif index not in succeeded and _lost(pod) and not pod.disruption:
            if not _replaceable(seen, part, pod):
                continue
            if _replacement(pod) >= seen.policy.retry_limit:
                ending = "was deleted" if pod.killed or not pod.finished else "failed"
                message = f"member {pod.name} {ending} after {_replacement(pod)} replacements"
                verdict = Verdict(succeeded=False, message=message, time=format_time(seen.now))
            else:
                replaced[str(index)] = _replacement(pod) + 1
    if len(succeeded) >= part.plan.size:
        verdict = Verdict(succeeded=True, time=format_time(seen.now))
    members = Members(succeeded=format_indexes(succeeded), replaced=replaced)
    return part.stored.but(members=members if succeeded or replaced else None, verdict=verdict)


def _absent(part: Part) -> list[int]:
    accounted_for = succeeded_indexes(part.stored).union(_by_index(part))
    return [index for index in range(part.plan.size) if index not in accounted_for]


def indexed_pod_refusal(seen: Observed, part: Part) -> Refusal | None:
    """What keeps an absent member from being created."""
    absent = _absent(part)
    return _refusal_of(seen, part, absent) if absent else None


def _refusal_of(seen: Observed, part: Part, absent: list[int]) -> Refusal | None:
    if cause := seen.queueing.missing_flavor():
        return Refusal(cause.message, retryable=True)
    try:
        rendered(seen, [part.plan])
    except ConflictError as conflict:
        # A flavor was edited after the admission.
        return Refusal(str(conflict), retryable=True)
    names = {indexed_pod_name(part.stored.name, index) for index in absent} if seen.refusals else ()
    for ref, refusal in seen.refusals.items():
        if ref.kind == "Pod" and ref.name in names:
            return Refusal(f"cannot create {ref}: {refusal.message}", refusal.retryable)
    return None


def maintain_indexed_pods(seen: Observed, part: Part, noted_disruption: bool) -> list[Write]:
    """`part.stored` must be what is really stored: a member goes only after its end is."""
    succeeded, pods = succeeded_indexes(part.stored), _by_index(part)
    replaced = part.stored.members.replaced if part.stored.members else {}
    releases: list[Write] = []
    deletes: list[Write] = []
    for index, pod in pods.items():
        charged = replaced.get(str(index), 0) > _replacement(pod)
        gives_way = charged or (bool(pod.disruption) and noted_disruption)
        if index in succeeded or gives_way or part.stored.verdict:
            releases += release_verdict_finalizer(pod)
        if gives_way and (pod.half_deleted or not pod.deleting):
            deletes.append(Delete(pod.ref))
    absent = [] if part.live is None or part.stored.verdict else _absent(part)
    if not absent or seen.queueing.paused or _refusal_of(seen, part, absent):
        return releases + deletes
    # Not from the live PodTemplate, which its author could have grown since the admission.
    (group,) = rendered(seen, [part.plan])
    creates = [
        Create(render_indexed_pod(seen.wrapper, group, i, replaced.get(str(i), 0)))
        for i in absent[:_CREATES_AT_ONCE]
    ]
    return [*releases, *deletes, *creates]
