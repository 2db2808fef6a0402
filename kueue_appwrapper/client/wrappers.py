"""Watches AppWrappers."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.client.targets import Target
from kueue_appwrapper.client.waiting import follow_all
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import APPWRAPPERS


async def changes(
    client: ApiClient, namespace: str, *, labels: str = ""
) -> AsyncGenerator[tuple[Manifest, bool], None]:
    """Yield each AppWrapper, and whether it exists, now and at each change, despite outages."""
    queue: asyncio.Queue[tuple[Manifest, bool] | ApiError] = asyncio.Queue()

    def on_error(method: str, error: ApiError) -> None:
        # The informer would retry a 403 or 404 for ever, so end the watch. The exception is an API
        # server that has only just started, and refuses everyone for a moment.
        if (error.forbidden or error.not_found) and not error.premature:
            queue.put_nowait(error)

    watcher = client.variant()
    watcher.on_error = on_error
    informer: Informer[Manifest] = Informer(
        watcher,
        APPWRAPPERS,
        dict,
        namespace=namespace,
        labels=labels,
        on_change=lambda key, old, new: queue.put_nowait((new or old or {}, new is not None)),
    )
    task = asyncio.create_task(informer.run())
    try:
        while not isinstance(change := await queue.get(), ApiError):
            yield change
        raise change
    finally:
        task.cancel()


async def departure(client: ApiClient, last_seen: Manifest) -> str:
    """Return `Deleted` or `Unselected`, which a watch reports alike."""
    own = last_seen["metadata"]
    found = await client.get(APPWRAPPERS, own["namespace"], own["name"])
    return "Unselected" if found and found["metadata"]["uid"] == own["uid"] else "Deleted"


async def follow(
    client: ApiClient, wrapper: AppWrapper, done: Callable[[AppWrapper], bool]
) -> AppWrapper:
    """Wait until `done` holds for the AppWrapper. Raises ClientError if it is deleted."""
    return (await follow_all(client, Target(wrapper.name, [wrapper]), done)).wrappers[0]
