"""Posts Kubernetes Events from a background task, so that they never delay a reconcile."""

import asyncio
import logging
import time
from contextlib import suppress

from kueue_appwrapper.api.status import clipped
from kueue_appwrapper.k8s.manifest import Manifest, Ref
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.kube import resources
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError, NotLeaderError
from kueue_appwrapper.lifecycle.announcements import Announcement

log = logging.getLogger(__name__)
_BACKLOG = 1000


class Events:
    def __init__(self, client: ApiClient, component: str = "kueue-appwrapper") -> None:
        self._client, self._component = client, component
        self._backlog: asyncio.Queue[Manifest] = asyncio.Queue(_BACKLOG)

    def post(
        self, namespace: str, subject: Ref, announcement: Announcement, host: str = ""
    ) -> None:
        now = format_time(time.time())
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {
                "name": f"{subject.name[:230].rstrip('-.')}.{time.time_ns():x}",
                # Where Kubernetes keeps the Events of cluster-scoped objects.
                "namespace": namespace or "default",
                "labels": announcement.labels,
            },
            "involvedObject": {
                "apiVersion": subject.api_version,
                "kind": subject.kind,
                "namespace": namespace,
                "name": subject.name,
                "uid": subject.uid,
            },
            "type": "Warning" if announcement.warning else "Normal",
            "reason": announcement.reason,
            "message": clipped(announcement.message),
            "source": {"component": self._component, "host": host},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        # Under load an Event may be dropped. The status has the same information.
        with suppress(asyncio.QueueFull):
            self._backlog.put_nowait(event)

    async def run(self) -> None:
        while True:
            event = await self._backlog.get()
            try:
                await self._client.create(resources.EVENTS, event)
            except (ApiError, NotLeaderError) as problem:
                log.debug("an Event was not posted: %s", problem)
