"""The queue of keys that need a reconcile.

Guarantees:
- No two workers have the same key. Duplicates merge, and a key added during its work runs again.
- More urgent keys go first, but every fourth key is a less urgent one, so that none is starved.
- Within one urgency, namespaces are served round-robin, and so are their lanes (LocalQueues).
"""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import Any, NoReturn

Key = tuple[str, str]
"""A namespace and a name."""

_YIELD_EVERY = 4
_FIRST_BACK_OFF, _MAX_BACK_OFF = 0.05, 30.0


class Urgency(IntEnum):
    FREES_QUOTA = 0
    NORMAL = 1
    COSMETIC = 2


_Ticket = tuple[Urgency, str]
_Tree = OrderedDict[Any, Any]


class WorkQueue:
    def __init__(self) -> None:
        self._levels: list[_Tree] = [OrderedDict() for _ in Urgency]
        self._served = [0 for _ in Urgency]
        self._waiting: dict[Key, _Ticket] = {}
        self._working: dict[Key, _Ticket | None] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}
        self._available = asyncio.Semaphore(0)

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, key: Key, urgency: Urgency = Urgency.NORMAL, lane: str = "") -> None:
        ticket = (urgency, lane)
        if key in self._working:
            self._working[key] = min(ticket, self._working[key] or ticket)
            return
        if (held := self._waiting.get(key)) is None:
            self._available.release()
        elif held[0] <= urgency:
            return
        else:
            _remove(self._levels[held[0]], (key[0], held[1], key))
        self._waiting[key] = ticket
        lanes = self._levels[urgency].setdefault(key[0], OrderedDict())
        lanes.setdefault(lane, OrderedDict())[key] = None

    def add_after(
        self, key: Key, delay: float, urgency: Urgency = Urgency.NORMAL, lane: str = ""
    ) -> None:
        """Only a key's earliest timer is kept. `get` cancels it, so each reconcile sets it anew."""
        loop = asyncio.get_running_loop()
        when, timer = loop.time() + delay, self._timers.get(key)
        if timer and timer.when() <= when:
            return
        if timer:
            timer.cancel()
        self._timers[key] = loop.call_at(when, self._fire, key, urgency, lane)

    def back_off(self, key: Key, urgency: Urgency = Urgency.NORMAL, lane: str = "") -> None:
        """Requeue the key with an exponential back-off, which `succeeded` resets."""
        failures = self._failures.get(key, 0)
        self._failures[key] = min(failures + 1, 20)
        self.add_after(key, min(_FIRST_BACK_OFF * 2**failures, _MAX_BACK_OFF), urgency, lane)

    def succeeded(self, key: Key) -> None:
        self._failures.pop(key, None)

    async def get(self) -> Key:
        """The next key. Call `done` with it."""
        await self._available.acquire()
        key: Key = _take(self._levels[self._next_level()])
        del self._waiting[key]
        self._working[key] = None
        if timer := self._timers.pop(key, None):
            timer.cancel()
        return key

    def done(self, key: Key) -> None:
        if again := self._working.pop(key):
            self.add(key, *again)

    def _fire(self, key: Key, urgency: Urgency, lane: str) -> None:
        del self._timers[key]
        self.add(key, urgency, lane)

    def _next_level(self) -> int:
        *ahead, last = (level for level, tree in enumerate(self._levels) if tree)
        for level in ahead:
            self._served[level] = (self._served[level] + 1) % _YIELD_EVERY
            if self._served[level]:
                return level
        return last


def _take(tree: _Tree) -> Any:
    """Pop the first leaf, and move each branch on its path to the back, which gives round-robin."""
    name, branch = tree.popitem(last=False)
    if branch is None:
        return name
    leaf = _take(branch)
    if branch:
        tree[name] = branch
    return leaf


def _remove(tree: _Tree, path: tuple[Any, ...]) -> None:
    if len(path) > 1:
        _remove(tree[path[0]], path[1:])
    if not tree[path[0]]:
        del tree[path[0]]


async def work_on(
    queue: WorkQueue,
    reconcile: Callable[[Key], Awaitable[None]],
    on_error: Callable[[Key, Exception], None],
    ticket: Callable[[Key], _Ticket] = lambda key: (Urgency.NORMAL, ""),
) -> NoReturn:
    """One worker. A key whose reconcile raises is reported, and is tried again with a back-off."""
    while True:
        key = await queue.get()
        try:
            await reconcile(key)
            queue.succeeded(key)
        except Exception as problem:  # One key must never stop the others.
            on_error(key, problem)
            queue.back_off(key, *ticket(key))
        finally:
            queue.done(key)
        # A reconcile that needs no request never yields, and the webhooks share this loop.
        await asyncio.sleep(0)
