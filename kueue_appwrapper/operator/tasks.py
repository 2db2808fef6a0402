"""Task supervision. An error in any task ends the process, and the kubelet restarts it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from kueue_appwrapper.kube.errors import ApiError

log = logging.getLogger(__name__)
T = TypeVar("T")

_START_RETRY_SECONDS = 20.0


async def together(*endless: Coroutine[Any, Any, None]) -> None:
    """Run until cancelled, or until one coroutine ends. All have stopped when this raises."""
    if not endless:
        await asyncio.Event().wait()
    raise RuntimeError(f"{await until_one_ends(*endless)} ended, and should have run for ever")


async def until_one_ends(*coroutines: Coroutine[Any, Any, None]) -> object:
    """Return the first coroutine to end, or raise its error, once the others have stopped."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        [ended, *_], _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if not ended.cancelled():
            ended.result()
        return ended.get_coro()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def retry_at_start(request: Callable[[], Awaitable[T]]) -> T:
    """Retry a read at start-up for long enough to outlast a restart of the API server."""
    give_up_at = time.monotonic() + _START_RETRY_SECONDS
    while True:
        try:
            return await request()
        except ApiError as error:
            if not error.transient or time.monotonic() > give_up_at:
                raise
            log.warning("waiting for the API server: %s", error)
            await asyncio.sleep(1)
