"""What the commands that need a cluster share."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from http import HTTPStatus
from typing import TypeVar

from kueue_appwrapper.cli import terminal
from kueue_appwrapper.k8s.manifest import Manifest, text_at
from kueue_appwrapper.kube.client import Client, connect
from kueue_appwrapper.kube.errors import ApiError, LoginError
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import APPWRAPPERS
from kueue_appwrapper.validation.shape import nearest

T = TypeVar("T")
_TLS_OBJECT = re.compile(r" ssl:<[^>]*>")
_NO_CRD = "this cluster has no AppWrapper CRD: `kueue-appwrapper doctor` says what to install"


class _Warnings(logging.Handler):
    """What a watch or a login plugin logs may quote the cluster."""

    def emit(self, record: logging.LogRecord) -> None:
        terminal.warn(_TLS_OBJECT.sub("", record.getMessage()))


def in_cluster(
    kubeconfig: str | None, context: str | None, work: Callable[[Client], Awaitable[T]]
) -> T:
    """Run `work`, and end the command with a plain message if the cluster refuses it."""

    async def connected() -> T:
        async with connect(kubeconfig, context) as client:
            return await work(client.variant(tries=2))

    logging.basicConfig(handlers=[_Warnings()])
    try:
        return asyncio.run(connected())
    except LoginError as problem:
        terminal.fail(str(problem), terminal.MISUSE)
    except ApiError as problem:
        if problem.status == HTTPStatus.UNAUTHORIZED:
            terminal.fail("the cluster does not accept your credentials: log in again")
        message = _TLS_OBJECT.sub("", problem.message)
        terminal.fail(_NO_CRD if problem.not_found and not problem.reason else message)


async def existing_wrapper(client: Client, namespace: str, name: str) -> Manifest:
    namespace = namespace or client.login.namespace
    found = await client.get(APPWRAPPERS, namespace, name)
    if found is None:
        hint = await _spelling_hint(client, namespace, name)
        terminal.fail(f"there is no AppWrapper {name} in namespace {namespace}{hint}")
    return found


async def _spelling_hint(client: Client, namespace: str, name: str) -> str:
    try:
        names = [text_at(w, "metadata", "name") for w in await client.list(APPWRAPPERS, namespace)]
    except ApiError as refusal:
        if not refusal.forbidden:
            raise
        names = []
    return f": did you mean {spelling}?" if (spelling := nearest(name, names)) else ""


async def changes(
    client: Client, namespace: str, *, labels: str = "", name: str = ""
) -> AsyncGenerator[tuple[Manifest, bool], None]:
    """Each wrapper now and at every change, and whether it still exists. It outlives outages.

    A named one that is gone by the time the watch begins comes as an empty map.
    """
    fields = f"metadata.name={name}" if name else ""
    queue: asyncio.Queue[tuple[Manifest, bool] | ApiError] = asyncio.Queue()

    def on_error(method: str, error: ApiError) -> None:
        # The informer would wait for ever for a right that the user does not have. But a server
        # that has only just started refuses everyone.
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
        if name and informer.get(namespace, name) is None:
            queue.put_nowait(({}, False))

    tasks = [asyncio.create_task(informer.run()), asyncio.create_task(notice_absence())]
    try:
        while not isinstance(change := await queue.get(), ApiError):
            yield change
        raise change
    finally:
        for task in tasks:
            task.cancel()
