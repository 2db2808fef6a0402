"""Reads which gang schedulers the cluster has, for `doctor`."""

from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.gang_queues import queue_problem
from kueue_appwrapper.kube.gang_schedulers import is_running, served
from kueue_appwrapper.podgroup import SCHEDULERS
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings
from kueue_appwrapper.podgroup.permitted import with_default_queue


async def gang_schedulers(reader: Reader, config: Gangs) -> dict[str, str]:
    """Return those whose API is served, each with why `auto` cannot take it, if it cannot."""
    found = [each for each in SCHEDULERS.values() if await served(reader.client, each)]
    return {scheduler.name: await _problem(reader, scheduler, config) for scheduler in found}


async def _problem(reader: Reader, scheduler: GangScheduler, config: Gangs) -> str:
    try:
        if not await is_running(reader.client, scheduler, config):
            return (
                f"{scheduler.name} has its CRD, but no Deployment of {scheduler.image} is "
                "available (if it runs otherwise, name it in appwrapper.podGroup.schedulerNames)"
            )
    except ApiError as refusal:
        reader.note("subjectaccessreviews", refusal)
    settings = with_default_queue(GangSettings(), "*", config)
    return await queue_problem(reader.client, scheduler, settings, "")
