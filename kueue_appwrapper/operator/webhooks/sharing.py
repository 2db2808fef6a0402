"""Lets concurrent checks that ask the API server the same question share one request."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class UnderWay(Generic[T]):
    """The questions that await an answer. No answer is kept, so none is out of date."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[T]] = {}

    async def ask(self, key: Hashable, request: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(request())
            self._tasks[key].add_done_callback(lambda task: self._end(key, task))
        # One caller's timeout must not cancel the others' answer.
        return await asyncio.shield(self._tasks[key])

    def _end(self, key: Hashable, task: asyncio.Task[T]) -> None:
        del self._tasks[key]
        if not task.cancelled():
            task.exception()  # Or asyncio would log it, if every caller has given up.
