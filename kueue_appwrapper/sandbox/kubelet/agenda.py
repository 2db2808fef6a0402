"""Keys that are due now or later. No key is handed to two threads at once."""

import heapq
import math
import threading
import time


class Agenda:
    def __init__(self) -> None:
        self._wake = threading.Condition()
        self._heap: list[tuple[float, str]] = []
        self._due: dict[str, float] = {}
        self._taken: set[str] = set()

    def add(self, key: str, at: float | None = None) -> None:
        """Only a key's earliest time counts."""
        at = time.time() if at is None else at
        with self._wake:
            if at < self._due.get(key, math.inf):
                self._due[key] = at
                self._offer(key)

    def take(self) -> str:
        with self._wake:
            while True:
                delay = self._heap[0][0] - time.time() if self._heap else 60
                if delay > 0:
                    self._wake.wait(min(delay, 60))
                    continue
                at, key = heapq.heappop(self._heap)
                if self._due.get(key) == at and key not in self._taken:
                    del self._due[key]
                    self._taken.add(key)
                    self._wake.notify()  # Another thread has to time the next key.
                    return key

    def done(self, key: str) -> None:
        with self._wake:
            self._taken.remove(key)
            if key in self._due:
                self._offer(key)

    def _offer(self, key: str) -> None:
        heapq.heappush(self._heap, (self._due[key], key))
        self._wake.notify()
