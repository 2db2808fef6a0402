"""What the commands that need a cluster share."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import TypeVar

from kueue_appwrapper.cli import terminal
from kueue_appwrapper.client.errors import UsageError
from kueue_appwrapper.kube.client import Client, connect
from kueue_appwrapper.kube.errors import ApiError, LoginError

T = TypeVar("T")
_TLS_OBJECT = re.compile(r" ssl:<[^>]*>")
_NO_CRD = "this cluster has no AppWrapper CRD: `kueue-appwrapper doctor` says what to install"


class _Warnings(logging.Handler):
    """Prints log records as escaped warnings: a watch or a login plugin may quote the cluster."""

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
    except UsageError as problem:
        terminal.fail(str(problem))
    except LoginError as problem:
        terminal.fail(str(problem), terminal.MISUSE)
    except ApiError as problem:
        if problem.status == HTTPStatus.UNAUTHORIZED:
            terminal.fail("the cluster does not accept your credentials: log in again")
        message = _TLS_OBJECT.sub("", problem.message)
        terminal.fail(_NO_CRD if problem.not_found and not problem.reason else message)
