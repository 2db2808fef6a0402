"""What the commands that need a cluster share."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from kueue_appwrapper.cli import terminal
from kueue_appwrapper.cli.options import Login
from kueue_appwrapper.client.errors import TLS_OBJECT, ClientError, UsageError, plain_errors
from kueue_appwrapper.kube.client import ApiClient, connect

T = TypeVar("T")


class _Warnings(logging.Handler):
    """Prints log records as escaped warnings: a watch or a login plugin may quote the cluster."""

    def emit(self, record: logging.LogRecord) -> None:
        terminal.warn(TLS_OBJECT.sub("", record.getMessage()))


def in_cluster(login: Login, work: Callable[[ApiClient], Awaitable[T]]) -> T:
    """Run `work`, and end the command with a plain message if the cluster refuses it."""

    async def connected() -> T:
        async with connect(*login) as client:
            return await work(client.variant(tries=2))

    with reporting_errors():
        return asyncio.run(connected())


@contextmanager
def reporting_errors() -> Iterator[None]:
    logging.basicConfig(handlers=[_Warnings()])
    try:
        with plain_errors():
            yield
    except ClientError as problem:
        code = terminal.MISUSE if isinstance(problem, UsageError) else terminal.NO
        terminal.fail(str(problem), code)
