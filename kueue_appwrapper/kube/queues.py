"""Reads a queue's time limits."""

from kueue_appwrapper.api.queue_limits import NO_LIMITS, QueueLimits, limits_of
from kueue_appwrapper.k8s.manifest import text_at
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import CLUSTER_QUEUES, LOCAL_QUEUES


async def read_limits(client: ApiClient, namespace: str, queue: str) -> QueueLimits:
    """Return the limits of a LocalQueue and, if the caller may read that, of its ClusterQueue."""
    if not (queue and (local := await client.get(LOCAL_QUEUES, namespace, queue))):
        return NO_LIMITS
    behind = text_at(local, "spec", "clusterQueue")
    try:
        return limits_of(local, await client.get(CLUSTER_QUEUES, "", behind) if behind else None)
    except ApiError as error:
        if not error.forbidden:
            raise
        return limits_of(local, None)
