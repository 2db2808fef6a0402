"""An event loop with no I/O, whose time moves only when it is told to."""

import asyncio
import math
import selectors

_EPOCH = 1_800_000_000
_MAX_TURNS = 20_000


class Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.elapsed = 0.0
        self.next_timer = math.inf
        """When, in `elapsed`, something is next due. `run_until_idle` sets it."""
        self._turns = 0
        selector = selectors.SelectSelector()
        selector.select = self._instead_of_waiting
        super().__init__(selector)

    def time(self):
        return self.elapsed

    def wall_time(self):
        return _EPOCH + self.elapsed

    def run_until_idle(self):
        self._turns = 0
        self.run_forever()
        assert self._turns < _MAX_TURNS, "a task spins without waiting for anything"

    def _instead_of_waiting(self, timeout):
        self._turns += 1
        if timeout != 0 or self._turns == _MAX_TURNS:
            self.next_timer = math.inf if timeout is None else self.elapsed + timeout
            self.stop()
        return []
