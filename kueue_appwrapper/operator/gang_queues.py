"""Finds the gang scheduler's queue that a PodGroup will end up in."""

from dataclasses import replace

from kueue_appwrapper.k8s.manifest import Ref, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import NAMESPACES
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings


async def prerequisite(
    client: ApiClient, scheduler: GangScheduler, settings: GangSettings, namespace: str
) -> Ref | None:
    """The scheduler moves a PodGroup from its default queue to the one that the namespace names."""
    wanted = scheduler.prerequisite(settings)
    if scheduler.queue_annotation and wanted == scheduler.prerequisite(GangSettings()):
        try:
            found = await client.get(NAMESPACES, "", namespace)
        except ApiError as error:
            if error.transient:
                raise
            return wanted
        if queue := text_at(found, "metadata", "annotations", scheduler.queue_annotation):
            return scheduler.prerequisite(replace(settings, queue=queue))
    return wanted
