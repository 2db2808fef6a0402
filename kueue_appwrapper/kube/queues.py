"""Reads a LocalQueue and the ClusterQueue behind it."""

from typing import NamedTuple

from kueue_appwrapper.api.queue_limits import QueueLimits, limits_of
from kueue_appwrapper.k8s.manifest import Manifest, text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import CLUSTER_QUEUES, LOCAL_QUEUES


class Queue(NamedTuple):
    local: Manifest | None
    cluster: Manifest | None
    """None also if the caller may not read it."""

    @property
    def limits(self) -> QueueLimits:
        return limits_of(self.local, self.cluster)


async def read_queue(client: ApiClient, namespace: str, name: str) -> Queue:
    local = await client.get(LOCAL_QUEUES, namespace, name)
    try:
        behind = text_at(local, "spec", "clusterQueue")
        return Queue(local, await client.get(CLUSTER_QUEUES, "", behind) if behind else None)
    except ApiError as error:
        if not error.forbidden:
            raise
        return Queue(local, None)
