"""Sends a request again after a transient error."""

import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

from kueue_appwrapper.kube.errors import ApiError

T = TypeVar("T")

_WHILE_TRANSIENT = tenacity.retry_if_exception(lambda e: isinstance(e, ApiError) and e.transient)
_BACK_OFF = tenacity.wait_random_exponential(multiplier=0.1, max=2)
# A write that a webhook has held up is not repeated here, so that it frees its worker.
_SLOW_WRITE_SECONDS = 8


async def retried(send: Callable[[], Awaitable[T]], tries: int, is_write: bool) -> T:
    """tenacity takes over only after a failure, as it adds a third to the cost of a request."""
    began = time.monotonic()
    try:
        return await send()
    except ApiError as error:
        if not error.transient:
            raise
        failures = [error]

    async def attempt() -> T:
        if failures:
            raise failures.pop()
        return await send()

    def is_spent(state: tenacity.RetryCallState) -> bool:
        slow = is_write and time.monotonic() - began >= _SLOW_WRITE_SECONDS
        return slow or state.attempt_number >= tries

    retrying = tenacity.AsyncRetrying(
        retry=_WHILE_TRANSIENT, stop=is_spent, wait=_wait, reraise=True
    )
    return await retrying(attempt)


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, ApiError) else 0.0
    # Longer waits belong to the work queue.
    return min(asked, 5.0) or _BACK_OFF(state)
