"""Starts an ended or waiting AppWrapper afresh. Retained components, such as claims, stay."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.annotations import RERUN
from kueue_appwrapper.api.status import (
    PODS_READY,
    QUOTA_RESERVED,
    RESOURCES_DEPLOYED,
    UNHEALTHY,
    Lifetime,
    Phase,
)
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.objects.kept import drop_progress
from kueue_appwrapper.lifecycle.objects.removal import not_retained, remove


def rerun(seen: Observed) -> Decision:
    removal = remove(seen, seen.status, not_retained(seen))
    waits = seen.status.phase == Phase.SUSPENDED
    if not removal.done:
        return removal.decision.also(seen.queueing.workload_writes() if waits else [])
    if seen.workloads and not waits:
        # Kueue never admits a finished Workload again.
        return Decision(seen.status, seen.queueing.discard_workloads(), confirm=True)
    status = drop_progress(removal.decision.status).without(Lifetime.ATTEMPT, Lifetime.RUN)
    status = status.but(
        phase=Phase.SUSPENDED,
        rerun=RERUN.read(seen.wrapper.metadata.annotations),
        first_attempt=status.attempts[-1].number + 1 if status.attempts else None,
        # One that was met and then deleted would be awaited for ever.
        dependencies_met=seen.relations.deleted(seen.status.dependencies_met),
    )
    for type_ in (RESOURCES_DEPLOYED, PODS_READY, UNHEALTHY):
        status = status.clear(type_, Phase.SUSPENDED, seen.now)
    status = status.set(QUOTA_RESERVED, False, reasons.REQUEUED, "it is being run again", seen.now)
    return Decision(status, confirm=True)
