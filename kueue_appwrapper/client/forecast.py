"""Says at submission what would keep a new AppWrapper waiting for ever."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.client.reader import Reader
from kueue_appwrapper.client.targets import Report, for_each, holders_of
from kueue_appwrapper.diagnosis.explain.cohorts import cohort_of, quotas
from kueue_appwrapper.diagnosis.explain.quota import allowances_in, excess
from kueue_appwrapper.k8s.gpus import NVIDIA
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.k8s.quantities import Resources
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.queues import read_queue
from kueue_appwrapper.kube.resources import CLUSTER_QUEUES, COHORTS


async def warn_of_obstacles(
    client: ApiClient, wrapper: AppWrapper, needed: Sequence[Resources], warn: Report
) -> None:
    """Give the warnings. The AppWrapper exists by now, so a failed read must not look fatal."""
    with suppress(ApiError):
        await asyncio.gather(
            _check_dependencies(client, wrapper, warn), _check_queue(client, wrapper, needed, warn)
        )


async def _check_dependencies(client: ApiClient, wrapper: AppWrapper, warn: Report) -> None:
    async def check(name: str) -> None:
        if not any(await holders_of(client, wrapper.metadata.namespace, name)):
            warn(f"there is no AppWrapper or array {name}: it waits until one has been submitted")

    await for_each(wrapper.awaited, check)


async def _check_queue(
    client: ApiClient, wrapper: AppWrapper, needed: Sequence[Resources], warn: Report
) -> None:
    found = await read_queue(client, wrapper.metadata.namespace, wrapper.queue)
    # The webhook would have refused this, were it installed.
    if refusal := found.limits.refusal(wrapper.metadata.annotations):
        warn(f"it will not start, because {refusal}; correct it with `rerun --time`")
    if found.cluster and any(needed) and (why := await _excess(client, found.cluster, needed)):
        warn(f"it can never fit in queue {wrapper.queue}: {why}; correct it with `rerun`")


async def _excess(client: ApiClient, queue: Manifest, needed: Sequence[Resources]) -> str | None:
    reader, others = Reader(client), None
    if cohort_of(queue) and excess(allowances_in(queue, [], needed), needed):
        holders = [*await reader.all(CLUSTER_QUEUES), *await reader.all(COHORTS)]
        others = None if reader.hidden else holders
    why = excess(allowances_in(queue, others, needed), needed)
    # Kueue's config may leave out or rename other resources.
    for resource in {"cpu", "memory", NVIDIA} - {resource for _, resource in quotas(queue)}:
        if any(each.get(resource) for each in needed):
            why = f"it asks for {resource}, and the queue has no quota for that"
    return why
