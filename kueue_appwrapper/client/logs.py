"""Merges the logs of an AppWrapper's or an array's pods."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import NamedTuple

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.status import Attempt
from kueue_appwrapper.client.container_log import ContainerLog, ContainerRun, started_runs
from kueue_appwrapper.client.errors import ClientError, UsageError
from kueue_appwrapper.client.members import TargetMembers
from kueue_appwrapper.client.pods import pods_of
from kueue_appwrapper.client.targets import Report, Target
from kueue_appwrapper.client.waiting import is_over, raise_if_deleted
from kueue_appwrapper.k8s.numbers import INT32_MAX
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.retrying import despite_outages
from kueue_appwrapper.workload.queues import worker_of

_POLL_SECONDS = 1.0
_BUFFERED_LINES = 1000


class LogLine(NamedTuple):
    pod: str
    container: str
    """Empty if the pod has only one."""
    attempt: int
    text: str


@dataclass
class LogReader:
    client: ApiClient
    members: TargetMembers
    rank: int | None
    attempt: int | None
    warn: Report
    tail: int | None = None
    """How many of the lines that each container has written so far."""

    def __post_init__(self) -> None:
        if self.tail is not None and not (type(self.tail) is int and 0 <= self.tail <= INT32_MAX):
            raise UsageError(f"tail: expected a number of lines from 0 to {INT32_MAX:,}")

    @property
    def target(self) -> Target:
        return self.members.target

    async def read(self) -> AsyncGenerator[LogLine]:
        """Yield each pod's log in turn, and then what is left of the latest failed pod's."""
        if self.attempt and not any(self._attempts()):
            raise ClientError(f"{self.target} has no attempt {self.attempt} on record")
        self._point_to_workers()
        shown: set[tuple[str, int]] = set()
        for run in await self._runs():
            async for text in ContainerLog(self.client, self.warn).read(run, self.tail):
                shown.add((run.pod, run.attempt))
                yield _line(run, text)
        for line in self._last_lines(shown, latest_only=True):
            yield line

    async def follow(self) -> AsyncGenerator[LogLine]:
        """Yield the lines as they are written, until every AppWrapper is over."""
        self._point_to_workers()
        lines: asyncio.Queue[LogLine | Exception | None] = asyncio.Queue(_BUFFERED_LINES)
        finder = asyncio.create_task(self._find_runs(lines))
        try:
            while (line := await lines.get()) is not None:
                if isinstance(line, Exception):
                    raise line
                yield line
        finally:
            finder.cancel()

    async def _find_runs(self, lines: asyncio.Queue[LogLine | Exception | None]) -> None:
        shown: set[tuple[str, int]] = set()
        logs = defaultdict[tuple[str, str], ContainerLog](
            lambda: ContainerLog(self.client, self.warn)
        )
        readers: dict[ContainerRun, asyncio.Task[None]] = {}
        started, over = asyncio.Event(), False

        async def watch() -> None:
            try:
                async with aclosing(self.members.states(self.client)) as states:
                    async for _ in states:
                        started.set()
            finally:
                started.set()

        async def relay(run: ContainerRun, tail: int | None) -> None:
            async for text in logs[run.uid, run.container].follow(run, lambda: over, tail):
                shown.add((run.pod, run.attempt))
                await lines.put(_line(run, text))

        watcher = asyncio.create_task(watch())
        try:
            await started.wait()
            tail = self.tail
            while not over:
                over = self._is_over()
                for run in await despite_outages(self._runs):
                    readers[run] = readers.get(run) or asyncio.create_task(relay(run, tail))
                tail = None
                for task in filter(asyncio.Task.done, (watcher, *readers.values())):
                    task.result()
                await asyncio.sleep(0 if over else _POLL_SECONDS)
            await asyncio.gather(*readers.values())
            for line in self._last_lines(shown, latest_only=False):
                await lines.put(line)
            raise_if_deleted(self.target)
            await lines.put(None)
        except Exception as problem:  # The caller is waiting on the queue, and raises it.
            await lines.put(problem)
        finally:
            for task in (watcher, *readers.values()):
                task.cancel()

    def _point_to_workers(self) -> None:
        if known := set(map(worker_of, self.target.wrappers)) - {None}:
            where = " or ".join(sorted(filter(None, known))) or "a worker cluster"
            self.warn(f"the pods of {self.target} run on {where}: use that cluster's kubeconfig")

    def _is_over(self) -> bool:
        asked = [attempt for _, attempt in self._attempts()] if self.attempt else []
        ended = len(asked) == len(self.target.wrappers) and all(each.ended_at for each in asked)
        return ended or all(map(is_over, self.target.wrappers))

    def _attempts(self, latest_only: bool = False) -> Iterator[tuple[AppWrapper, Attempt]]:
        for wrapper in self.target.wrappers:
            attempts = wrapper.status.attempts
            for attempt in attempts[-1:] if latest_only and not self.attempt else attempts:
                if self.attempt in (None, attempt.number):
                    yield wrapper, attempt

    async def _runs(self) -> list[ContainerRun]:
        return [
            run
            for pod in await pods_of(self.client, self.target)
            if self.attempt in (None, pod.attempt) and self.rank in (None, pod.rank)
            for run in started_runs(pod.manifest, pod.attempt)
        ]

    def _last_lines(self, shown: set[tuple[str, int]], latest_only: bool) -> Iterator[LogLine]:
        """Yield what the status has kept of a pod's log. Its rank is not known."""
        for _, attempt in self._attempts(latest_only) if self.rank is None else ():
            pod = attempt.last_lines
            if pod and pod.log and (pod.name, attempt.number) not in shown and self.tail != 0:
                self.warn(f"only the last lines of pod {pod.name} are left")
                texts = deque(pod.log.splitlines(), self.tail)
                yield from (LogLine(pod.name, "", attempt.number, text) for text in texts)


def _line(run: ContainerRun, text: str) -> LogLine:
    return LogLine(run.pod, "" if run.alone else run.container, run.attempt, text)
