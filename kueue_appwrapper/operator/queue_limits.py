"""The webhooks' checks of a queue and of the admin's limits. It is read live, as it may be new."""

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import CARRIED
from kueue_appwrapper.api.appwrapper import AppWrapper, outline_of
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.api.findings import Finding, errors_in, warning
from kueue_appwrapper.api.queue_limits import time_asked
from kueue_appwrapper.api.status import QUOTA_RESERVED, Status
from kueue_appwrapper.k8s.manifest import Manifest, map_at, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.queues import Queue, read_queue
from kueue_appwrapper.lifecycle.carried import to_carry
from kueue_appwrapper.lifecycle.limits import whole_seconds
from kueue_appwrapper.plan.model import Plan
from kueue_appwrapper.validation.admins_limits import (
    check_grace_under,
    check_priority_label,
    check_time_limit,
)
from kueue_appwrapper.validation.dispatch import check_new_queue
from kueue_appwrapper.validation.exchange import AdmissionRequest, Answer, set_at
from kueue_appwrapper.workload.kueue import KueueSettings


def check_new(
    queue: Queue, namespace: str, wrapper: AppWrapper, plan: Plan, config: AppWrapperConfig
) -> list[Finding]:
    """Check a new AppWrapper. A worker's copy is left to the reconciler, which knows its past."""
    if wrapper.queue and not queue.local:
        return [_missing(namespace, wrapper.queue)]
    if wrapper.is_copy or not wrapper.is_managed:
        return []
    return [
        *check_time_limit(wrapper.metadata.annotations, queue.limits),
        *check_grace_under(wrapper, plan, config, queue.limits),
    ]


def _missing(namespace: str, queue: str) -> Finding:
    problem = f"namespace {namespace} has no LocalQueue {queue}, so the AppWrapper will wait"
    fix = "`kubectl get localqueues` lists those that it has"
    return warning(f"metadata.labels[{keys.QUEUE_LABEL}]", f"{problem}: {fix}")


async def check_edit(
    client: ApiClient, request: AdmissionRequest, config: AppWrapperConfig, kueue: KueueSettings
) -> list[Finding]:
    """Check only what has changed, so that a limit which came later blocks no other edit."""
    old, new, findings = outline_of(request.old), outline_of(request.new), list[Finding]()
    before, after = (each.metadata.labels.get(keys.PRIORITY_LABEL, "") for each in (old, new))
    if before != after:
        findings += check_priority_label(after, request.namespace, config)
    was, asked = (time_asked(each.metadata.annotations) for each in (old, new))
    # One that was admitted before the limit may still shorten its own.
    shortens = was and asked and asked < was and old.status.holds(QUOTA_RESERVED)
    moves = new.queue not in ("", old.queue)
    if not (moves or (asked and asked != was and not shortens)):
        return findings
    try:
        queue = await read_queue(client, request.namespace, new.queue)
    except ApiError:
        if moves and kueue.multikueue_checks:
            raise
        return findings  # The reconciler applies the limit in any case.
    if moves and not queue.local:
        findings.append(_missing(request.namespace, new.queue))
    elif moves and kueue.multikueue_checks:
        findings += check_new_queue(request.new, kueue.dispatches(queue.cluster))
    return [*findings, *errors_in(check_time_limit(new.metadata.annotations, queue.limits))]


async def for_the_worker(client: ApiClient, namespace: str, queue: str, new: Manifest) -> Answer:
    """Give a new AppWrapper on a manager the limits that its copy is to carry.

    Kueue's own integration may dispatch it before the reconciler has seen it.
    """
    limits = (await read_queue(client, namespace, queue)).limits
    if not (limits.default or limits.maximum):
        return Answer()
    annotations = map_at(new, "metadata", "annotations")
    asked = {key: text_at(annotations, key) for key in annotations}
    carried = to_carry(
        Status(
            time_limit_seconds=whole_seconds(limits.granted(asked)),
            max_time_limit_seconds=whole_seconds(limits.maximum),
        )
    )
    # Without its old value, the patch sets the annotation even if a manifest has brought the same.
    if CARRIED.key in annotations:
        new = {"metadata": {"annotations": annotations | {CARRIED.key: None}}}
    return Answer(patch=set_at(new, ("metadata", "annotations"), {CARRIED.key: carried}))
