"""Starts an ended or waiting AppWrapper afresh. Retained components, such as claims, stay."""

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.annotations import RERUN
from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.api.status import (
    Lifetime,
    Phase,
)
from kueue_appwrapper.lifecycle.dependencies import with_those_deleted
from kueue_appwrapper.lifecycle.model import Decision, Observed
from kueue_appwrapper.lifecycle.objects.kept import drop_progress
from kueue_appwrapper.lifecycle.objects.removal import remove
from kueue_appwrapper.lifecycle.transitions import as_suspended


def rerun(observed: Observed) -> Decision:
    removal = remove(observed, observed.status)
    waits = observed.status.phase == Phase.SUSPENDED
    if not removal.done:
        return removal.decision.also(observed.queueing.workload_writes() if waits else [])
    penalized = any(each.has_penalties for each in observed.workloads)
    if (observed.workloads and not waits) or (penalized and not observed.wrapper.prebuilt_name):
        # Kueue never admits a finished Workload again. One with no past keeps its place in line.
        return Decision(observed.status, observed.queueing.discard_workloads(), confirm=True)
    status = drop_progress(removal.decision.status).without(Lifetime.ATTEMPT, Lifetime.RUN)
    status = status.but(
        rerun=RERUN.read(observed.wrapper.metadata.annotations),
        first_attempt=status.attempts[-1].number + 1 if status.attempts else None,
    )
    status = with_those_deleted(status, observed.status, observed.relations.dependencies)
    why = Cause(reasons.REQUEUED, "it is being run again")
    return Decision(as_suspended(status, why, observed.now), confirm=True)
