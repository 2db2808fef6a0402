"""Follows the log of one pod of an attempt while that pod stops.

The kubelet reports no last lines for a container that exits with 0, and removes its log at once.
Nothing waits for this, so a node that does not answer delays no stop.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import aclosing, suppress

from cachetools import LRUCache

from kueue_appwrapper.k8s.containers import PodFailure, logged_container, stopped_with
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.pod_logs import read_log
from kueue_appwrapper.kube.resources import PODS
from kueue_appwrapper.kube.workqueue import Key
from kueue_appwrapper.lifecycle.last_lines import pod_to_follow
from kueue_appwrapper.lifecycle.model import Observed

_AT_ONCE, _REMEMBERED, _LINES = 32, 1024, 80
_Attempt = tuple[str, str]
"""An AppWrapper's UID, and when the attempt began."""


class LastLogs:
    def __init__(self, client: ApiClient, enqueue: Callable[[Key], None]) -> None:
        self._client, self._enqueue = client.variant(tries=1, concurrency=_AT_ONCE), enqueue
        # A log that is gone already is no fault of the operator.
        self._client.on_error = lambda method, error: None
        self._found: LRUCache[_Attempt, PodFailure | None] = LRUCache(_REMEMBERED)
        self._wanted: asyncio.Queue[tuple[Key, _Attempt, str]] = asyncio.Queue(_REMEMBERED)

    async def run(self) -> None:
        await asyncio.gather(*(self._follow_each() for _ in range(_AT_ONCE)))

    def look_up(self, key: Key, observed: Observed) -> PodFailure | None:
        """Return the lines of the latest attempt, or begin to read them if a pod of it stops."""
        if not (attempts := observed.status.attempts):
            return None
        attempt = observed.wrapper.metadata.uid, attempts[-1].started_at
        if attempts[-1].last_lines:
            self._found.pop(attempt, None)
        elif attempt not in self._found and (pod := pod_to_follow(observed)):
            with suppress(asyncio.QueueFull):
                self._wanted.put_nowait((key, attempt, pod.name))
                self._found[attempt] = None
        return self._found.get(attempt)

    async def _follow_each(self) -> None:
        while True:
            key, attempt, name = await self._wanted.get()
            if found := await self._follow(key[0], name):
                self._found[attempt] = found
                self._enqueue(key)

    async def _follow(self, namespace: str, name: str) -> PodFailure | None:
        lines, pod = deque[bytes](maxlen=_LINES), None
        with suppress(ApiError):
            pod = await self._client.get(PODS, namespace, name)
            if container := logged_container(pod):
                query = {"container": container, "follow": "true", "tailLines": str(_LINES)}
                async with aclosing(read_log(self._client, namespace, name, query)) as parts:
                    async for part in parts:
                        lines.append(part.text)
        text = b"".join(lines).decode(errors="replace")
        return stopped_with(pod, text) if pod and text.strip() else None
