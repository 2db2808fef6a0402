"""Indexed pods: the plain pods that we create from a PodTemplate component, and replace ourselves.

Each pod keeps our finalizer until the status records how it ended. So if a pod is absent and is not
recorded as succeeded, it still has to be created.
"""

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import ComponentStatus, Members, Verdict
from kueue_appwrapper.k8s.indexes import format_indexes, parse_indexes
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Create, Delete, Refusal, Write
from kueue_appwrapper.lifecycle.attribution import pod_index
from kueue_appwrapper.lifecycle.model import Observed, Part
from kueue_appwrapper.lifecycle.objects.removal import release_verdict_finalizer
from kueue_appwrapper.lifecycle.objects.rendering import rendered
from kueue_appwrapper.plan.inject import ConflictError
from kueue_appwrapper.plan.render import indexed_pod_name, render_indexed_pod

# Pods are created in batches, so that an eviction is noticed between two of them.
_CREATES_AT_ONCE = 200


def succeeded_indexes(stored: ComponentStatus) -> set[int]:
    spans = parse_indexes(stored.members.succeeded) if stored.members else []
    return {index for span in spans for index in span}


def _by_index(part: Part) -> dict[int, Pod]:
    return {index: pod for pod in part.pods if (index := pod_index(pod)) is not None}


def _replacement(pod: Pod) -> int:
    return whole_number(pod.annotations.get(keys.POD_REPLACEMENT)) or 0


def _lost(pod: Pod) -> bool:
    return not pod.succeeded and (pod.finished or pod.deleting)


def _replaceable(seen: Observed, part: Part, pod: Pod) -> bool:
    """If the pod may not be replaced, its failure ends the attempt, and it stays as evidence."""
    if part.plan.helper:
        return True
    terminal = not pod.killed and any(map(seen.policy.is_terminal, pod.exit_codes))
    failed = pod.phase == "Failed" and not pod.killed
    return not terminal and not (failed and seen.policy.reset_on_pod_failure)


def record_indexed_pods(seen: Observed, part: Part) -> ComponentStatus:
    """The component's status entry, updated with how each pod ended and with any verdict."""
    succeeded = succeeded_indexes(part.stored)
    replaced = dict(part.stored.members.replaced) if part.stored.members else {}
    verdict = None
    for index, pod in _by_index(part).items():
        if replaced.get(str(index), 0) > _replacement(pod):
            # The status already records this pod as replaced, so how it ends no longer matters.
            continue
        if pod.succeeded:
            succeeded.add(index)
        elif index not in succeeded and _lost(pod) and not pod.disruption:
            if not _replaceable(seen, part, pod):
                continue
            if _replacement(pod) >= seen.policy.retry_limit:
                ending = "was deleted" if pod.killed or not pod.finished else "failed"
                message = f"pod {pod.name} {ending} after {_replacement(pod)} replacements"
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
    """Why an absent indexed pod cannot be created, if it cannot."""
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
    """`part.stored` must be the stored status: a pod is released only once its end is stored."""
    succeeded, pods = succeeded_indexes(part.stored), _by_index(part)
    replaced = part.stored.members.replaced if part.stored.members else {}
    releases: list[Write] = []
    deletes: list[Write] = []
    for index, pod in pods.items():
        recorded_as_replaced = replaced.get(str(index), 0) > _replacement(pod)
        to_replace = recorded_as_replaced or (bool(pod.disruption) and noted_disruption)
        if index in succeeded or to_replace or part.stored.verdict:
            releases += release_verdict_finalizer(pod)
        if to_replace and (pod.half_deleted or not pod.deleting):
            deletes.append(Delete(pod.ref))
    absent = [] if part.live is None or part.stored.verdict else _absent(part)
    if not absent or seen.queueing.paused or _refusal_of(seen, part, absent):
        return releases + deletes
    # Render from the spec, because the live PodTemplate may have grown since the admission.
    (template,) = rendered(seen, [part.plan])
    creates = [
        Create(render_indexed_pod(seen.wrapper, template, i, replaced.get(str(i), 0)))
        for i in absent[:_CREATES_AT_ONCE]
    ]
    return [*releases, *deletes, *creates]
