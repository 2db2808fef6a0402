"""The output of one run of a container."""

import asyncio
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

# These are a kubelet's: the size of a log, of a part of a line, and of a termination message.
_KEPT_BYTES, _LONGEST_PART = 10 << 20, 16 << 10
_ENDING_LINES, _ENDING_BYTES = 80, 2048
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


class _Entry(NamedTuple):
    at: float
    text: bytes
    continues: bool
    """Whether the text starts in the middle of a line."""


class Log:
    def __init__(self) -> None:
        self._entries = deque[_Entry]()
        self._written = self._size = 0
        self._unfinished, self._closed = b"", False
        self._changed = asyncio.Event()

    def write(self, output: bytes) -> None:
        text = self._unfinished + output
        end = text.rfind(b"\n") + 1
        end = len(text) if len(text) - end >= _LONGEST_PART else end
        self._unfinished = text[end:]
        self._add(text[:end])

    def close(self) -> None:
        self._closed = True
        self._add(self._unfinished)

    def ending(self) -> str:
        """Return the last lines, as they go into a termination message."""
        text = b"".join(entry.text for entry in self._entries)[-_ENDING_BYTES:]
        return b"".join(_LINE.findall(text)[-_ENDING_LINES:]).decode(errors="replace")

    async def read(
        self,
        *,
        follow: bool = False,
        tail: int | None = None,
        since: float = 0,
        stamps: bool = False,
    ) -> AsyncIterator[bytes]:
        entries = list(self._entries) if tail is None else _last(self._entries, tail)
        while True:
            position, changed, closed = self._written, self._changed, self._closed
            lines = _lines(entry for entry in entries if entry.at >= since)
            if text := b"".join(_stamped(line) if stamps else line.text for line in lines):
                yield text
            if closed or not follow:
                return
            await changed.wait()
            entries = list(islice(reversed(self._entries), self._written - position))[::-1]

    def _add(self, text: bytes) -> None:
        if text:
            continues = bool(self._entries) and not self._entries[-1].text.endswith(b"\n")
            self._entries.append(_Entry(time.time(), text, continues))
            self._written, self._size = self._written + 1, self._size + len(text)
        while self._size > _KEPT_BYTES:
            self._size -= len(self._entries.popleft().text)
        self._changed.set()
        self._changed = asyncio.Event()


def _lines(entries: Iterable[_Entry]) -> Iterator[_Entry]:
    for entry in entries:
        for index, line in enumerate(_LINE.findall(entry.text)):
            yield _Entry(entry.at, line, entry.continues and not index)


def _last(entries: deque[_Entry], count: int) -> list[_Entry]:
    kept: list[_Entry] = []
    for line in (line for entry in reversed(entries) for line in [*_lines([entry])][::-1]):
        if count <= 0:
            break
        kept.append(line)
        count -= not line.continues
    return kept[::-1]


def _stamped(line: _Entry) -> bytes:
    stamp = f"{datetime.fromtimestamp(line.at, UTC):%Y-%m-%dT%H:%M:%S.%f}000Z "
    return line.text if line.continues else stamp.encode() + line.text
