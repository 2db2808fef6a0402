"""Recreates a running AppWrapper's gang if it is lost, and shrinks it as pods end."""

from collections.abc import Sequence

from kueue_appwrapper.api.status import Status
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Create, Write
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.model import ComponentState, Observed


def maintain_gang(
    observed: Observed, status: Status, states: Sequence[ComponentState]
) -> tuple[Status, list[Write]]:
    """Return the status and writes that keep the gang from counting a pod that will never come."""
    gang, stored, live = observed.gang, status.pod_group, observed.pod_group
    if gang is None or stored is None:
        return status, []
    members = [states[member.index] for member in gang.members]
    members = [m for m in members if not m.pods or any(map(gang.has_joined, m.pods))]
    possible = sum(driver_of(member).still_to_run() for member in members)
    if gang.scheduler.counts_succeeded_pods:
        possible += sum(pod.succeeded and not pod.deleting for m in members for pod in m.pods)
    size = max(min(possible, stored.min_member), 1)
    if size < stored.min_member:
        status = status.but(
            pod_group=stored.but(min_member=size, lowered_at=format_time(observed.now))
        )
    if live is None:
        objects = [] if gang.ref in observed.refusals else gang.objects(observed.wrapper, size)
        return status, [*map(Create, objects)]
    return status, [] if live.deleting else gang.scheduler.shrink(live, size)
