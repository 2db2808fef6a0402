"""Sends a request again after a transient error."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

from kueue_appwrapper.kube.errors import ApiError

_WHILE_TRANSIENT = tenacity.retry_if_exception(lambda e: isinstance(e, ApiError) and e.transient)
_BACK_OFF = tenacity.wait_random_exponential(multiplier=0.1, max=2)
# A write that a webhook has held up is not repeated here, so that it frees its worker.
_SLOW_WRITE = tenacity.stop_after_delay(8)

T = TypeVar("T")


def retrying(tries: int, is_write: bool) -> tenacity.AsyncRetrying:
    stop = tenacity.stop_after_attempt(tries) | (_SLOW_WRITE if is_write else tenacity.stop_never)
    return tenacity.AsyncRetrying(retry=_WHILE_TRANSIENT, stop=stop, wait=_wait, reraise=True)


async def despite_outages(read: Callable[..., Awaitable[T]], *arguments: object) -> T:
    """Repeat a read for as long as its errors are transient."""
    return await tenacity.AsyncRetrying(retry=_WHILE_TRANSIENT, wait=_wait)(read, *arguments)


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, ApiError) else 0.0
    # Longer waits belong to the work queue.
    return min(asked, 5.0) or _BACK_OFF(state)
