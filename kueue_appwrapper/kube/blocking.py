"""Runs requests on an event loop in a background thread, for code that has no loop of its own.

Threads may share a connection. A forked child gets a loop and a login of its own, and leaves its
parent's sockets alone.
"""

import asyncio
import atexit
import os
import threading
import weakref
from collections.abc import AsyncGenerator, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, aclosing, suppress
from typing import Any, TypeVar

from kueue_appwrapper.kube.client import ApiClient, connect

T = TypeVar("T")
_SECONDS_TO_CLEAN_UP = 15
_READ_AHEAD = 1000


class _Session:
    def __init__(self) -> None:
        self.lock, self.stack = asyncio.Lock(), AsyncExitStack()
        self.api: ApiClient | None = None


class _LoopThread(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.loop = asyncio.new_event_loop()
        self.sessions: dict[object, _Session] = {}

    def run(self) -> None:
        self.loop.run_forever()


_threads: dict[int, _LoopThread] = {}


def _thread() -> _LoopThread:
    pid = os.getpid()
    if pid not in _threads and _threads.setdefault(pid, new := _LoopThread()) is new:
        new.start()
    return _threads[pid]


def in_background(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _thread().loop)


def result_of(work: Coroutine[Any, Any, T]) -> T:
    """Block until `work` is done. An interrupt cancels it, and lets it clean up."""
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await work
        finally:
            ended.set()

    future = in_background(watched())
    try:
        return future.result()
    finally:
        if future.cancel():
            ended.wait(_SECONDS_TO_CLEAN_UP)


def batches_of(stream: AsyncGenerator[T]) -> Iterator[list[T]]:
    """Yield all that `stream` has given since the last time, and close it when the caller stops.

    To hand each item from one thread to the other would take longer than to read it.
    """
    ready: asyncio.Queue[tuple[T] | Exception] = asyncio.Queue(_READ_AHEAD)

    async def read() -> None:
        try:
            async with aclosing(stream):
                async for item in stream:
                    await ready.put((item,))
            await ready.put(StopAsyncIteration())
        except Exception as problem:  # The caller raises it, after the items before it.
            await ready.put(problem)

    async def take() -> list[tuple[T] | Exception]:
        return [await ready.get(), *(ready.get_nowait() for _ in range(ready.qsize()))]

    reading = in_background(read())
    try:
        with suppress(StopAsyncIteration):
            while True:
                taken = result_of(take())
                if items := [each[0] for each in taken if isinstance(each, tuple)]:
                    yield items
                if isinstance(taken[-1], Exception):
                    raise taken[-1]
    finally:
        reading.cancel()


class Connection:
    """One login, made at its first use. It lasts until `close`, garbage collection or exit."""

    def __init__(
        self,
        kubeconfig: str | None = None,
        context: str | None = None,
        as_user: str = "",
        as_groups: Sequence[str] = (),
    ) -> None:
        self._login, self._key = (kubeconfig, context, as_user, as_groups), object()

    @property
    def api(self) -> ApiClient:
        return result_of(self._open())

    def close(self) -> None:
        if closing := _close(self._key):
            closing.result()

    async def _open(self) -> ApiClient:
        if self._key not in (sessions := _thread().sessions):
            sessions[self._key] = _Session()
            weakref.finalize(self, _close, self._key)
        async with (session := sessions[self._key]).lock:
            if session.api is None:
                session.api = await session.stack.enter_async_context(connect(*self._login))
            return session.api


def _close(key: object) -> Future[None] | None:
    """Begin to close a session. This must not block, because the garbage collector calls it."""

    async def close(sessions: dict[object, _Session]) -> None:
        if session := sessions.pop(key, None):
            await session.stack.aclose()

    thread = _threads.get(os.getpid())
    return in_background(close(thread.sessions)) if thread and key in thread.sessions else None


@atexit.register
def _close_all() -> None:
    thread = _threads.get(os.getpid())
    for closing in filter(None, map(_close, list(thread.sessions) if thread else ())):
        closing.result()
