"""Watches AppWrappers."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import APPWRAPPERS


async def changes(
    client: ApiClient,
    namespace: str,
    *,
    labels: str = "",
    name: str = "",
    known: Sequence[str] = (),
) -> AsyncGenerator[tuple[Manifest, bool], None]:
    """Yield each AppWrapper, and whether it exists, now and at every change, even after an outage.

    If `name` or one of `known` is gone when the watch begins, only that name is yielded.
    """
    fields = f"metadata.name={name}" if name else ""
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
        fields=fields,
        on_change=lambda key, old, new: queue.put_nowait((new or old or {}, new is not None)),
    )

    async def notice_absence() -> None:
        await informer.synced.wait()
        for expected in filter(None, (name, *known)):
            if informer.get(namespace, expected) is None:
                queue.put_nowait(({"metadata": {"name": expected}}, False))

    tasks = [asyncio.create_task(informer.run()), asyncio.create_task(notice_absence())]
    try:
        while not isinstance(change := await queue.get(), ApiError):
            yield change
        raise change
    finally:
        for task in tasks:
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
    if done(wrapper):
        return wrapper
    metadata = wrapper.metadata
    async with aclosing(changes(client, metadata.namespace, name=metadata.name)) as stream:
        async for manifest, exists in stream:
            if manifest.get("metadata", {}).get("uid") != metadata.uid:
                break
            if done(latest := read_wrapper(manifest)):
                return latest
            if not exists:
                break
    raise ClientError(f"AppWrapper {wrapper.name} was deleted")
