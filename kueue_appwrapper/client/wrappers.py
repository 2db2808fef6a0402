"""Finds AppWrappers, and follows them as they change."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.k8s.manifest import Manifest, text_at
from kueue_appwrapper.k8s.text import nearest
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import APPWRAPPERS


async def no_such_wrapper(client: ApiClient, namespace: str, name: str) -> ClientError:
    hint = await _spelling_hint(client, namespace, name)
    return ClientError(f"there is no AppWrapper {name} in namespace {namespace}{hint}")


async def _spelling_hint(client: ApiClient, namespace: str, name: str) -> str:
    try:
        names = [text_at(w, "metadata", "name") for w in await client.list(APPWRAPPERS, namespace)]
    except ApiError as refusal:
        if not refusal.forbidden:
            raise
        names = []
    return f": did you mean {spelling}?" if (spelling := nearest(name, names)) else ""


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
    """`Deleted` or `Unselected`. A watch reports the loss of a label as it does a deletion."""
    own = last_seen["metadata"]
    found = await client.get(APPWRAPPERS, own["namespace"], own["name"])
    return "Unselected" if found and found["metadata"]["uid"] == own["uid"] else "Deleted"


async def follow(
    client: ApiClient, wrapper: AppWrapper, done: Callable[[AppWrapper], bool]
) -> AppWrapper:
    """Wait until `done` holds for the AppWrapper. Raises ClientError if it is deleted."""
    if done(wrapper):
        return wrapper
    latest = await _watch_until(client, wrapper, done)
    if latest is None:
        raise ClientError(f"AppWrapper {wrapper.name} was deleted")
    return latest


async def _watch_until(
    client: ApiClient, wrapper: AppWrapper, done: Callable[[AppWrapper], bool]
) -> AppWrapper | None:
    metadata = wrapper.metadata
    async with aclosing(changes(client, metadata.namespace, name=metadata.name)) as stream:
        async for manifest, exists in stream:
            if manifest.get("metadata", {}).get("uid") != metadata.uid:
                break
            if done(latest := read_wrapper(manifest)):
                return latest
            if not exists:
                break
    return None
