"""The queue of keys that need a reconcile.

Guarantees:
- No two workers have the same key. Duplicates merge, and a key added during its work runs again.
- More urgent keys go first, but every fourth key is a less urgent one, so that none is starved.
- Within one urgency, namespaces are served round-robin, and so are their lanes (LocalQueues).
- A namespace's keys never take all the capacity, and its keys that stop pods have a share of their
  own. So work that hangs delays no other namespace, and no eviction.
"""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import Any, NamedTuple, NoReturn

Key = tuple[str, str]
"""A namespace and a name."""

_YIELD_EVERY = 4
_FIRST_BACK_OFF, _MAX_BACK_OFF = 0.05, 30.0
_LONGEST_DELAY = 86_400.0


class Urgency(IntEnum):
    FREES_QUOTA = 0
    NORMAL = 1
    COSMETIC = 2


class Ticket(NamedTuple):
    urgency: Urgency = Urgency.NORMAL
    lane: str = ""
    stops: bool = False
    cost: int = 1
    """How much capacity the work takes. More than 1 stands for the memory of a large object."""


class _Timer(NamedTuple):
    """uvloop's handle does not know its time if that is less than a millisecond away."""

    when: float
    handle: asyncio.Handle


_USUAL = Ticket()
_Share = tuple[str, bool]
_Tree = OrderedDict[Any, Any]


class WorkQueue:
    def __init__(self, capacity: int, share: int) -> None:
        self._levels: list[_Tree] = [OrderedDict() for _ in Urgency]
        self._served = [0 for _ in Urgency]
        self._waiting: dict[Key, Ticket] = {}
        self._working: dict[Key, Ticket] = {}
        self._again: dict[Key, Ticket] = {}
        self._timers: dict[Key, _Timer] = {}
        self._failures: dict[Key, int] = {}
        self._free, self._share = capacity, share
        self._taken: Counter[_Share] = Counter()
        self._changed = asyncio.Event()
        # Only one idle worker waits for a change, so that a change does not wake them all.
        self._turn = asyncio.Lock()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, key: Key, ticket: Ticket = _USUAL) -> None:
        tickets = self._again if key in self._working else self._waiting
        if held := tickets.get(key):
            ticket = ticket._replace(urgency=min(ticket.urgency, held.urgency))
            if (ticket.urgency, ticket.stops) == (held.urgency, held.stops):
                return
        tickets[key] = ticket
        if key in self._working:
            return
        if held:
            _remove(self._levels[held.urgency], ((key[0], held.stops), held.lane, key))
        lanes = self._levels[ticket.urgency].setdefault((key[0], ticket.stops), OrderedDict())
        lanes.setdefault(ticket.lane, OrderedDict())[key] = None
        self._changed.set()

    def add_after(self, key: Key, delay: float, ticket: Ticket = _USUAL) -> None:
        """Add a key after a delay. Only its earliest timer is kept, and `get` cancels that."""
        loop = asyncio.get_running_loop()
        # A deadline may be further off than a timer can count. The reconcile then sets the next.
        delay = max(delay, 0.0) if delay < _LONGEST_DELAY else _LONGEST_DELAY
        when, timer = loop.time() + delay, self._timers.get(key)
        if timer and timer.when <= when:
            return
        if timer:
            timer.handle.cancel()
        self._timers[key] = _Timer(when, loop.call_at(when, self._fire, key, ticket))

    def back_off(self, key: Key, ticket: Ticket = _USUAL) -> None:
        """Requeue the key with an exponential back-off, which `succeeded` resets."""
        failures = self._failures.get(key, 0)
        self._failures[key] = min(failures + 1, 20)
        self.add_after(key, min(_FIRST_BACK_OFF * 2**failures, _MAX_BACK_OFF), ticket)

    def succeeded(self, key: Key) -> None:
        self._failures.pop(key, None)

    async def get(self) -> Key:
        """Return the next key. Call `done` with it."""
        async with self._turn:
            while (place := self._next()) is None:
                self._changed.clear()
                await self._changed.wait()
        key: Key = _take(*place)
        self._working[key] = ticket = self._waiting.pop(key)
        self._taken[key[0], ticket.stops] += ticket.cost
        self._free -= ticket.cost
        if timer := self._timers.pop(key, None):
            timer.handle.cancel()
        return key

    def done(self, key: Key) -> None:
        ticket = self._working.pop(key)
        self._taken -= Counter({(key[0], ticket.stops): ticket.cost})
        self._free += ticket.cost
        self._changed.set()
        if again := self._again.pop(key, None):
            self.add(key, again)

    def _fire(self, key: Key, ticket: Ticket) -> None:
        del self._timers[key]
        self.add(key, ticket)

    def _next(self) -> tuple[_Tree, _Share] | None:
        """Return where the next key is. A share takes less than is free, so newcomers fit."""
        limit = min(self._share, self._free)
        firsts = (next((s for s in tree if self._taken[s] < limit), None) for tree in self._levels)
        ready = [(level, share) for level, share in enumerate(firsts) if share]
        for level, share in ready[:-1]:
            self._served[level] = (self._served[level] + 1) % _YIELD_EVERY
            if self._served[level]:
                return self._levels[level], share
        return (self._levels[ready[-1][0]], ready[-1][1]) if ready else None


def _take(tree: _Tree, name: Any) -> Any:
    """Pop the first leaf under `name`, and move its branches to the back, for round-robin."""
    if (branch := tree.pop(name)) is None:
        return name
    leaf = _take(branch, next(iter(branch)))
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
    ticket: Callable[[Key], Ticket] = lambda key: _USUAL,
) -> NoReturn:
    """Reconcile keys for ever. One that raises is reported, and is retried with a back-off."""
    while True:
        key = await queue.get()
        try:
            await reconcile(key)
            queue.succeeded(key)
        except Exception as problem:  # One key must never stop the others.
            on_error(key, problem)
            queue.back_off(key, ticket(key))
        finally:
            queue.done(key)
        # A reconcile that needs no request never yields, and the webhooks share this loop.
        await asyncio.sleep(0)
