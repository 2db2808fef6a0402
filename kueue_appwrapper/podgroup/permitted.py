"""The PodGroup settings that an author may choose, though only the operator may create one."""

from collections.abc import Iterator
from dataclasses import replace

from kueue_appwrapper.api.annotations import GANG_PRIORITY_CLASS, GANG_QUEUE
from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.api.findings import Finding, policy_error
from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings


def _queues_of(namespace: str, config: Gangs) -> list[str] | None:
    """Return a namespace's allowed queues. None if it has no limit, or is not known."""
    queues = config.allowed_queues
    return queues.get(namespace, queues.get("*")) if namespace else None


def with_default_queue(settings: GangSettings, namespace: str, config: Gangs) -> GangSettings:
    allowed = _queues_of(namespace, config)
    return replace(settings, queue=allowed[0]) if allowed and not settings.queue else settings


def check_settings(
    scheduler: GangScheduler, settings: GangSettings, namespace: str, config: Gangs
) -> Iterator[Finding]:
    # Kubernetes reserves this prefix for the classes of the cluster's own pods.
    reserved = (settings.priority_class or "").startswith("system-")
    if reserved and GANG_PRIORITY_CLASS.key in scheduler.understands:
        problem = f"{settings.priority_class} is reserved for the cluster's own pods"
        yield policy_error(GANG_PRIORITY_CLASS.field, f"{problem}: use another PriorityClass")
    allowed = _queues_of(namespace, config)
    if GANG_QUEUE.key in scheduler.understands and allowed is not None:
        queue = with_default_queue(settings, namespace, config).queue
        if queue not in allowed:
            named = (scheduler.queue(settings) or Ref("", "", queue or "")).name
            problem = f"namespace {namespace} may not use {scheduler.name} queue {named}"
            fix = f"use {' or '.join(allowed)}, or ask" if allowed else "ask"
            yield policy_error(
                GANG_QUEUE.field,
                f"{problem}: {fix} your admin about appwrapper.podGroup.allowedQueues",
            )
