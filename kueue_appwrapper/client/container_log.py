"""Reads one container's log, and goes on where a stream was cut."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, suppress
from typing import NamedTuple

from kueue_appwrapper.client.targets import Report
from kueue_appwrapper.k8s.manifest import Manifest, map_at, maps_at, text_at
from kueue_appwrapper.k8s.times import format_time, parse_time
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import UNREACHABLE, ApiError
from kueue_appwrapper.kube.pod_logs import KubeletError, read_log
from kueue_appwrapper.kube.resources import PODS
from kueue_appwrapper.kube.retrying import despite_outages

_PAUSE_SECONDS = 1.0
# How often the log of an ended container may fail. After an outage its node may be slow to answer.
_TRIES, _TRIES_AFTER_AN_OUTAGE = 2, 20


class ContainerRun(NamedTuple):
    pod: str
    uid: str
    namespace: str
    container: str
    restarts: int
    attempt: int
    alone: bool


def _statuses(pod: Manifest) -> list[Manifest]:
    parts = ("initContainerStatuses", "containerStatuses")
    return [status for part in parts for status in maps_at(pod, "status", part)]


def started_runs(pod: Manifest, attempt: int) -> Iterator[ContainerRun]:
    statuses, own = _statuses(pod), pod["metadata"]
    for status in statuses:
        if map_at(status, "state").keys() & {"running", "terminated"} or status.get("lastState"):
            place = own["name"], own["uid"], own["namespace"], status["name"]
            yield ContainerRun(*place, status.get("restartCount", 0), attempt, len(statuses) == 1)


class ContainerLog:
    """Yields each line once, over any number of requests and restarts of the container.

    A request can only start at a whole second, so the lines of the latest second are remembered.
    """

    def __init__(self, client: ApiClient, warn: Report) -> None:
        self._client, self._warn = client, warn
        self._second = 0.0
        self._seen = Counter[int]()
        """The hashes of that second's lines, with their timestamps."""
        self._unfinished: list[str] = []
        """A last line with no end. Either the stream was cut there, or the container has ended."""
        self._one_run_at_a_time = asyncio.Lock()

    async def read(self, run: ContainerRun, tail: int | None = None) -> AsyncIterator[str]:
        try:
            if tail is None:
                async for text in self._new_lines(run, {}):
                    yield text
            elif tail:
                for text in await self._last(run, tail):
                    yield text
            if self._unfinished:
                yield self._unfinished.pop()
        except ApiError as problem:
            self._report(run, problem)

    async def follow(
        self, run: ContainerRun, is_over: Callable[[], bool], tail: int | None = None
    ) -> AsyncIterator[str]:
        """Yield the lines until the run has ended. With `is_over`, errors are not waited out."""
        async with self._one_run_at_a_time:
            # If this fails, the next request gives the whole log, or reports the error.
            with suppress(ApiError):
                for text in () if tail is None else await self._last(run, tail):
                    yield text
            skipped = [*self._unfinished] if tail == 0 else []
            running, restarts, failures, told, is_whole = True, 0, 0, False, False
            while True:
                query = {"previous": "true"} if restarts else {"follow": "true"}
                progressed, error = False, None
                try:
                    async for text in self._new_lines(run, query):
                        progressed = True
                        yield text
                except ApiError as problem:
                    # The kubelet removes a stopped pod's log at once, when all of it has been read.
                    error = None if is_whole and isinstance(problem, KubeletError) else problem
                is_whole = not error
                # A cut can look like the end, so that takes a request that brings nothing new.
                if not (running or progressed or error):
                    break
                was_running = running
                running, restarts = await self._state(run)
                is_last = restarts not in (0, 1)
                if error and not progressed and (is_over() or not running):
                    failures += 1
                    is_last |= failures >= (_TRIES_AFTER_AN_OUTAGE if error.premature else _TRIES)
                if error and not told and (is_last or not _passes(error)):
                    told = True
                    self._report(run, error)
                if is_last:
                    break
                if running or (error and not was_running):
                    await asyncio.sleep(_PAUSE_SECONDS)
            if self._unfinished and self._unfinished != skipped:
                yield self._unfinished.pop()

    async def _last(self, run: ContainerRun, count: int) -> deque[str]:
        """Return the last lines, and remember their whole second, which a later request repeats."""
        probe, rest = (ContainerLog(self._client, self._warn) for _ in range(2))
        async with aclosing(probe._new_lines(run, {"tailLines": str(count or 1)})) as lines:
            await anext(lines, None)
        rest._second, last = probe._second, deque[str](maxlen=count)
        async for text in rest._new_lines(run, {}):
            last.append(text)
        self._second, self._seen, self._unfinished = rest._second, rest._seen, rest._unfinished
        return deque(last, max(count - len(self._unfinished), 0))

    async def _state(self, run: ContainerRun) -> tuple[bool, int]:
        """Return whether the run goes on, and how many have followed it: -1 if its pod is gone."""
        pod = await despite_outages(self._client.get, PODS, run.namespace, run.pod) or {}
        status = next((each for each in _statuses(pod) if each["name"] == run.container), None)
        if status is None or pod["metadata"]["uid"] != run.uid:
            return False, -1
        restarts = status.get("restartCount", 0) - run.restarts
        finished = text_at(pod, "status", "phase") in ("Succeeded", "Failed")
        return "running" in map_at(status, "state") and not (restarts or finished), restarts

    async def _new_lines(self, run: ContainerRun, query: dict[str, str]) -> AsyncGenerator[str]:
        since = format_time(self._second) if self._second else ""
        query = query | {"container": run.container, "sinceTime": since}
        repeats = self._seen.copy()
        first = second = self._second
        async for part in read_log(self._client, run.namespace, run.pod, query):
            text = part.text.decode(errors="replace")
            if part.is_unfinished:
                self._unfinished = [text]
                return
            second = parse_time(part.second) or second
            if second > self._second:
                self._second, self._seen = second, Counter()
            if repeats[key := hash(part.raw)] > 0 or second < first:
                repeats[key] -= 1
                continue
            self._seen[key] += 1
            self._unfinished = []
            yield text.removesuffix("\n").removesuffix("\r")

    def _report(self, run: ContainerRun, problem: ApiError) -> None:
        if problem.forbidden:
            raise problem
        if not problem.not_found:
            self._warn(f"the log of pod {run.pod} cannot be read: {problem}")


def _passes(error: ApiError) -> bool:
    return error.status == UNREACHABLE or error.premature
