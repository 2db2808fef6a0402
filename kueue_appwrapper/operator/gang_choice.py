"""Resolves `podGroup: auto`. The answers are remembered for a short while, as many jobs may ask."""

import asyncio
from collections.abc import Iterable

from cachetools import TTLCache

from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.gang_queues import queue_problem
from kueue_appwrapper.kube.gang_schedulers import is_running
from kueue_appwrapper.kube.resources import PODS
from kueue_appwrapper.podgroup import AUTO, NO_GANG, ordinary
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings
from kueue_appwrapper.validation.pod_gangs import candidates

_SECONDS, _ENTRIES = 10, 4096


class GangChooser:
    def __init__(self, client: ApiClient) -> None:
        self._client, self._asking = client, asyncio.Lock()
        self._running: TTLCache[str, bool] = TTLCache(_ENTRIES, _SECONDS)
        self._queue_problems: TTLCache[tuple[str, str, str | None], str] = TTLCache(
            _ENTRIES, _SECONDS
        )
        self._siblings: TTLCache[tuple[str, str], str] = TTLCache(_ENTRIES, _SECONDS)

    async def first_usable(
        self,
        candidates: Iterable[tuple[GangScheduler, GangSettings]],
        namespace: str,
        config: Gangs,
    ) -> GangScheduler | None:
        """Return the first scheduler that runs, and whose queue can take the gang."""
        for scheduler, settings in candidates:
            if not await self._runs(scheduler, config):
                continue
            key = scheduler.name, namespace, settings.queue
            if (problem := self._queue_problems.get(key)) is None:
                problem = await queue_problem(self._client, scheduler, settings, namespace)
                self._queue_problems[key] = problem
            if not problem:
                return scheduler
        return None

    async def for_pod(self, pod: Manifest, namespace: str, config: Gangs) -> GangScheduler | None:
        """Choose for an ordinary pod. It follows its siblings, as it will wait for them."""
        if not (offers := candidates(pod, config)):
            return None
        key = namespace, ordinary.group_name(pod)
        if key[1] and key not in self._siblings:
            labelled = f"{ordinary.LABEL}={AUTO}"
            for other in await self._client.metadata_only().list(PODS, namespace, labels=labelled):
                self._siblings[namespace, ordinary.group_name(other)] = ordinary.choice_of(other)
        if not (name := self._siblings.get(key)):
            chosen = await self.first_usable(offers, namespace, config)
            name = chosen.name if chosen else NO_GANG
            if key[1]:
                self._siblings[key] = name
        return next((scheduler for scheduler, _ in offers if scheduler.name == name), None)

    async def _runs(self, scheduler: GangScheduler, config: Gangs) -> bool:
        async with self._asking:
            if (runs := self._running.get(scheduler.name)) is None:
                try:
                    runs = await is_running(self._client, scheduler, config)
                except ApiError as error:
                    if not error.forbidden:
                        raise
                    runs = False
                self._running[scheduler.name] = runs
            return runs
