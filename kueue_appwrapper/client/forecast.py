"""Says at submission what would keep a new AppWrapper waiting for ever."""

import asyncio
from contextlib import suppress

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.client.gpus import claimed_devices, mapped_classes
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.client.targets import Report, for_each, holders_of
from kueue_appwrapper.diagnosis.explain.cohorts import cohort_of
from kueue_appwrapper.diagnosis.fit import why_it_never_fits
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.queues import read_queue
from kueue_appwrapper.kube.resources import CLUSTER_QUEUES, COHORTS
from kueue_appwrapper.plan.model import Plan


async def warn_of_obstacles(
    client: ApiClient, wrapper: AppWrapper, plan: Plan, warn: Report
) -> None:
    """Give the warnings. The AppWrapper exists by now, so a failed read must not look fatal."""
    with suppress(ApiError):
        await asyncio.gather(
            _check_dependencies(client, wrapper, warn), _check_queue(client, wrapper, plan, warn)
        )


async def _check_dependencies(client: ApiClient, wrapper: AppWrapper, warn: Report) -> None:
    async def check(name: str) -> None:
        if not any(await holders_of(client, wrapper.metadata.namespace, name, bool)):
            warn(f"there is no AppWrapper or array {name}: it waits until one has been submitted")

    await for_each(wrapper.awaited, check)


async def _check_queue(client: ApiClient, wrapper: AppWrapper, plan: Plan, warn: Report) -> None:
    namespace = wrapper.metadata.namespace
    found = await read_queue(client, namespace, wrapper.queue)
    # The webhook would have refused this, were it installed.
    if refusal := found.limits.refusal(wrapper.metadata.annotations):
        warn(f"it will not start, because {refusal}; correct it with `rerun --time`")
    if not found.cluster:
        return
    devices = await claimed_devices(client, namespace, plan)
    mapped = await mapped_classes(client) if any(devices.values()) else {}
    why = why_it_never_fits(plan, devices, mapped, found.cluster, [])
    if why and cohort_of(found.cluster):
        reader = Reader(client)
        holders = [*await reader.all(CLUSTER_QUEUES), *await reader.all(COHORTS)]
        others = None if reader.hidden else holders
        why = why_it_never_fits(plan, devices, mapped, found.cluster, others)
    if why:
        warn(f"it can never fit in queue {wrapper.queue}: {why}; correct it with `rerun`")
