"""Reads a gang scheduler's queues and gangs, to say why a gang cannot be placed."""

from dataclasses import replace

from kueue_appwrapper.api import reasons
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.k8s.manifest import Manifest, Ref, text_at
from kueue_appwrapper.k8s.quantities import Resources
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.podgroup import scheduler_of
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings


async def queue_problem(
    client: ApiClient,
    scheduler: GangScheduler,
    settings: GangSettings,
    namespace: str,
    asked: Resources | None = None,
) -> str:
    """Say why the scheduler's queue cannot take a gang that requests `asked`, if it cannot."""
    queue = scheduler.queue(settings)
    if scheduler.queue_annotation and queue == scheduler.queue(GangSettings()):
        # The scheduler moves a gang from its default queue to the one that the namespace names.
        found = await _read_if_allowed(client, "", Ref("v1", "Namespace", namespace))
        if name := text_at(found, "metadata", "annotations", scheduler.queue_annotation):
            queue = scheduler.queue(replace(settings, queue=name))
    if queue is None or (live := await _read_if_allowed(client, "", queue)) == {}:
        # If we cannot read the queue, the scheduler's own webhook, if any, will report a problem.
        return ""
    return scheduler.queue_problem(queue, live, asked or {})


async def unaccepted_gang(client: ApiClient, namespace: str, ref: Ref) -> Cause | None:
    """Describe `ref` if it is a gang that its scheduler has not accepted, with the reason."""
    scheduler = scheduler_of(ref)
    live = await _read_if_allowed(client, namespace, ref) if scheduler else None
    if not (scheduler and live) or scheduler.has_accepted(live):
        return None
    settings, asked = scheduler.demand(live)
    why = await queue_problem(client, scheduler, settings, namespace, asked)
    message = f"{ref}, which is Pending" + (f", because {why}" if why else "")
    codes = [reasons.GANG_PENDING, *[reasons.GANG_QUEUE_UNAVAILABLE] * bool(why)]
    blockers = tuple(Blocker(code=code, kind=ref.kind, name=ref.name) for code in codes)
    return Cause(reasons.GANG_PENDING, message, blockers)


async def _read_if_allowed(client: ApiClient, namespace: str, ref: Ref) -> Manifest | None:
    """Return the object, None if it does not exist, or an empty map if we cannot know."""
    try:
        resource = await client.discover(ref.api_version, ref.kind)
        return await client.get(resource, namespace, ref.name) if resource else {}
    except ApiError as error:
        if error.transient:
            raise
        return {}
