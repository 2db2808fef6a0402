"""Runs kopf, which ends the process on a signal, and watches the resources that have few objects.

Guarantees:
- Each cache is right within `WATCH_SECONDS`, whatever kopf does. kopf reports no deletion that
  happened between two of its lists, so each cache also lists again at that interval.
- kopf stops when a watch fails in a way that it does not expect. It is then started again.
"""

import asyncio
import itertools
import logging
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast
from weakref import WeakSet

import kopf

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube import resources
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import WATCH_SECONDS, Informer
from kueue_appwrapper.kube.resources import Resource

log = logging.getLogger(__name__)
T = TypeVar("T")

FEW_OBJECTS = (
    resources.ADMISSION_CHECKS,
    resources.FLAVORS,
    resources.LOCAL_QUEUES,
    resources.POD_PRIORITIES,
    resources.RUNTIME_CLASSES,
    resources.WORKLOAD_PRIORITIES,
)
_RETRY_SECONDS = 2.0


class _FedByKopf(Informer[T]):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._list_is_due = asyncio.Event()

    def handle(self, type_: str | None, manifest: Manifest) -> None:
        if type_ in ("DELETED", None):
            # None is from a list of kopf's. Our own list finds what is gone, and does not race
            # with one that is under way.
            self._list_is_due.set()
        elif int(manifest["metadata"]["resourceVersion"]) > self._position:
            self._changed(manifest)

    async def _watch(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(random.uniform(*WATCH_SECONDS)):
                await self._list_is_due.wait()
        self._list_is_due.clear()
        try:
            await self._list()
        except ApiError:
            self._list_is_due.set()
            raise


class KopfWatches:
    def __init__(self, client: ApiClient, watched: Sequence[Resource]) -> None:
        self._client, self._watched = client, watched
        self._informers: WeakSet[_FedByKopf[Any]] = WeakSet()

    def informer(
        self, client: ApiClient, resource: Resource, view: Callable[[Manifest], T], **options: Any
    ) -> Informer[T]:
        """Return an informer that gets its events from kopf. Of LocalQueues, only the defaults."""
        self._informers.add(informer := _FedByKopf[T](client, resource, view, **options))
        return informer

    async def run(self) -> None:
        """Return at SIGTERM or SIGINT."""
        pause = 0.0
        while problem := await self._run_once(pause):
            log.warning("starting kopf again, after %r", problem)
            pause = _RETRY_SECONDS

    async def _run_once(self, pause: float) -> BaseException | None:
        # `kopf.operator` would end by cancelling every task of the process, and not only its own.
        tasks = await kopf.spawn_tasks(
            registry=self._registry(pause),
            settings=_settings(),
            # kopf would derive an identity from the user name, and our UID may have none.
            identity=cast(Any, keys.GROUP),
            standalone=True,
            clusterwide=True,
        )
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        return next(filter(None, (task.exception() for task in done)), None)

    def _registry(self, pause: float) -> kopf.OperatorRegistry:
        registry, client = kopf.OperatorRegistry(), self._client

        @kopf.on.startup(registry=registry, backoff=_RETRY_SECONDS)
        async def await_resources(**_: Any) -> None:
            # The pause is here because kopf hears signals only while it runs.
            await asyncio.sleep(pause)
            # kopf reads discovery only once, and Kueue may be installed after us.
            for resource in self._watched:
                client.undiscover(resource)
                if not await client.discover(*resource[:2]):
                    raise kopf.TemporaryError(f"{resource} is not served", delay=_RETRY_SECONDS)

        @kopf.on.login(registry=registry, backoff=_RETRY_SECONDS)
        async def log_in(**_: Any) -> kopf.AiohttpSession:
            # kopf comes here again after a 401. This request then renews our login, or fails.
            await client.request("GET", "/api")
            return kopf.AiohttpSession(server=client.login.server, aiohttp_session=client.session())

        async def deliver(event: kopf.RawEvent, param: Resource, **_: Any) -> None:
            for informer in [each for each in self._informers if each.resource == param]:
                informer.handle(event["type"], cast(Manifest, event["object"]))

        for each in self._watched:
            on_event = kopf.on.event(
                each.api_version, each.plural, id=each.plural, param=each, registry=registry
            )
            on_event(cast(Any, deliver))
        return registry


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.networking.error_backoffs = itertools.repeat(_RETRY_SECONDS)
    settings.watching.server_timeout, settings.watching.client_timeout = WATCH_SECONDS
    queues = resources.LOCAL_QUEUES
    settings.watching.field_selectors[queues.api_version, queues.plural] = resources.DEFAULT_QUEUES
    # With its usual names, kopf would parse another operator's annotation and remove its finalizer.
    settings.persistence.finalizer = f"{keys.GROUP}/kopf"
    settings.persistence.diffbase_storage = kopf.AnnotationsDiffBaseStorage(prefix=keys.GROUP)
    # kopf would otherwise kill the process ten minutes after it was first stopped.
    settings.process.ultimate_exiting_timeout = None
    return settings
