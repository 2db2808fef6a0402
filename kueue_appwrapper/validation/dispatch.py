"""The checks for MultiKueue, which never updates a worker's copy, and deletes it in the end."""

from collections.abc import Iterable, Iterator

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper, outline_of
from kueue_appwrapper.api.findings import Finding, error, errors_in, policy_error
from kueue_appwrapper.api.status import QUOTA_RESERVED, clipped
from kueue_appwrapper.k8s.manifest import Manifest, dig, is_true, map_at, maps_at, text_at
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.validation.exchange import Answer, set_at
from kueue_appwrapper.workload.queues import QUEUEING_KEYS

_READ_BY_THE_MANAGER = (
    known.HOLD,
    known.AFTER,
    known.AFTER_ANY,
    known.ARRAY_LIMIT,
    known.DELETE_AFTER_SUCCESS,
    known.DELETE_AFTER_FAILURE,
)
_FIXED_IN_A_COPY = (
    *QUEUEING_KEYS,
    *(("annotations", a.key) for a in known.ALL if a.editable and a not in _READ_BY_THE_MANAGER),
)
_DELETED_WITH_THE_COPY = "its queue uses MultiKueue, which deletes {} when the job ends or moves"


def mark_refused(copy: Manifest, findings: Iterable[Finding]) -> Answer:
    """Write a new copy's errors into it. It is then stored unchecked, and fails without starting.

    Of a request that is refused, only the log of the manager's Kueue would tell, and both clusters
    would keep their quota.
    """
    refusal = clipped("; ".join(map(str, errors_in(findings))))
    marks = {known.REFUSED.key: refusal} if refusal else {}
    return Answer(patch=set_at(copy, ("metadata", "annotations"), marks))


def refusal_of(wrapper: AppWrapper) -> str | None:
    return known.REFUSED.read(wrapper.metadata.annotations) if wrapper.is_copy else None


def check_dispatch(wrapper: AppWrapper, plan: Plan) -> Iterator[Finding]:
    """Refuse a copy that its worker's webhook has refused, and what should outlast a copy."""
    if refusal := refusal_of(wrapper):
        yield error("the copy is refused", refusal)
    if not wrapper.is_dispatched:
        return
    for given, planned in zip(wrapper.spec.components, plan.components, strict=False):
        retain = known.RETAIN.read(given.annotations)
        if retain is not False and _takes_a_claim_along(given.template):
            problem = _DELETED_WITH_THE_COPY.format(f"{planned.ref} and the data in its volumes")
            fix = "mount a claim that exists on the workers"
            scratch = f'for scratch space, annotate the component with {known.RETAIN.key}: "false"'
            yield policy_error(f"{planned.field}.template", f"{problem}: {fix}, or, {scratch}")
        elif retain:
            problem = _DELETED_WITH_THE_COPY.format(planned.ref)
            field = f"{planned.field}.annotations[{known.RETAIN.key}]"
            yield policy_error(field, f"{problem}: create it on the workers, or remove this")


def _takes_a_claim_along(manifest: Manifest) -> bool:
    """Whether deleting the object deletes a volume claim, other than a pod's ephemeral volume."""
    spec = map_at(manifest, "spec")
    of_stateful_sets = (
        each.get("volumeClaimTemplates")
        and dig(each, "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
        for each in (spec, map_at(spec, "leaderWorkerTemplate"))
    )
    of_a_job_set = (
        dig(policy, "retentionPolicy", "whenDeleted") != "Retain"
        for policy in maps_at(spec, "volumeClaimPolicies")
    )
    of_a_volcano_job = (volume.get("volumeClaim") for volume in maps_at(spec, "volumes"))
    is_claim = manifest.get("kind") == "PersistentVolumeClaim"
    return is_claim or any((*of_stateful_sets, *of_a_job_set, *of_a_volcano_job))


def edits_lost_on_a_copy(old: Manifest, new: Manifest) -> list[Finding]:
    """Return the errors of this update if a worker has the AppWrapper, or may take it now."""
    before = outline_of(old)
    over = before.has_ended and (not is_true(old, QUOTA_RESERVED) or outline_of(new).awaits_rerun)
    if over or not before.is_dispatched:
        return []
    problem = "MultiKueue has sent it to a worker, and passes no edit on"
    fix = f"run `kubectl appwrapper suspend {before.name}`, edit it, and then `resume` it"
    return [
        error(f"metadata.{part}[{key}]", f"{problem}: {fix}")
        for part, key in _FIXED_IN_A_COPY
        if text_at(old, "metadata", part, key) != text_at(new, "metadata", part, key)
    ]


def check_new_queue(manifest: Manifest, dispatches: bool) -> Iterator[Finding]:
    """Refuse a move to a queue in which it could never run, as `spec.managedBy` cannot change."""
    wrapper = outline_of(manifest)
    if wrapper.is_managed and dispatches != wrapper.is_dispatched:
        problem = (
            f"{wrapper.queue} uses MultiKueue, and this was submitted to run on this cluster"
            if dispatches
            else f"{wrapper.queue} runs jobs on this cluster, and this was submitted to MultiKueue"
        )
        field = f"metadata.labels[{keys.QUEUE_LABEL}]"
        yield error(field, f"{problem}: `cancel` it, and submit it to that queue")
