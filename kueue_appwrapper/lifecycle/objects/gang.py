"""Keeps a gang true to its members: recreates it if it is lost, and shrinks it as pods end."""

from collections.abc import Sequence

from kueue_appwrapper.api.status import Status
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.paths import value_at
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Create, Delete, Write
from kueue_appwrapper.kinds import SuspendsInPlace
from kueue_appwrapper.lifecycle.drivers import driver_of
from kueue_appwrapper.lifecycle.model import ComponentState, Decision, Observed
from kueue_appwrapper.lifecycle.objects.pod_deletion import release_verdict_finalizer
from kueue_appwrapper.podgroup import SCHEDULERS
from kueue_appwrapper.podgroup.base import GangScheduler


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
    # One that is being deleted counts too, as Kubernetes keeps its own while it has pods.
    return status, gang.scheduler.shrink(live, size)


def replace_kept_members(observed: Observed, status: Status) -> Decision | None:
    """Delete each kept component that has joined another scheduler than the next attempt's.

    Its `schedulerName` is immutable. The object that replaces it takes over its progress.
    """
    gang, writes, found = observed.next_gang, list[Write](), False
    members = {member.index for member in gang.members} if gang else set()
    for component, deployed in zip(observed.plan.components, observed.deployed, strict=False):
        live, stored = deployed.live, status.component(component.index)
        if (
            not (live and stored.kept)
            or stored.verdict
            or not isinstance(component.kind, SuspendsInPlace)
        ):
            continue
        for pod_set in component.pod_sets:
            wanted = [gang.scheduler] if gang and component.index in members else []
            if _joined(value_at(live.manifest, pod_set.path)) != (
                wanted or _joined(pod_set.template)
            ):
                found = True
                writes += release_verdict_finalizer(live)
                writes += [] if live.deleting else [Delete(live.ref)]
                break
    return Decision(status, writes) if found else None


def _joined(template: Manifest) -> list[GangScheduler]:
    return [scheduler for scheduler in SCHEDULERS.values() if scheduler.joining_field(template)]
