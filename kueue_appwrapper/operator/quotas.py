"""The ClusterQueues' quota as metrics. Kueue has such metrics too, but they are off by default."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import REGISTRY
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from kueue_appwrapper.k8s.manifest import Manifest, maps_at, text_at
from kueue_appwrapper.k8s.quantities import parse_quantity
from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import CLUSTER_QUEUES
from kueue_appwrapper.operator.metrics import gauge

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LISTS = 5
_GAUGES = {
    "nominalQuota": ("appwrapper_cluster_queue_quota", "A ClusterQueue's nominal quota."),
    "total": ("appwrapper_cluster_queue_reserved", "What jobs of all kinds hold in it."),
    "borrowed": ("appwrapper_cluster_queue_borrowed", "The part of that which it has borrowed."),
}


class Quotas(Collector):
    """Lists the queues after a scrape. A watch would bring an event for every admission."""

    def __init__(self, client: ApiClient) -> None:
        self._client, self._scraped = client, asyncio.Event()
        self._queues: list[Manifest] = []

    async def run(self) -> None:
        REGISTRY.register(self)
        try:
            while True:
                await self._scraped.wait()
                try:
                    self._queues = await self._client.list(CLUSTER_QUEUES)
                except ApiError as error:
                    self._queues = []
                    log.debug("cannot list ClusterQueues for the metrics: %s", error)
                self._scraped.clear()
                await asyncio.sleep(_SECONDS_BETWEEN_LISTS)
        finally:
            REGISTRY.unregister(self)

    def collect(self) -> Iterator[Metric]:
        self._scraped.set()
        values: dict[str, dict[tuple[str, ...], float]] = {field: {} for field in _GAUGES}
        for queue in self._queues:
            groups = maps_at(queue, "spec", "resourceGroups")
            flavors = [flavor for group in groups for flavor in maps_at(group, "flavors")]
            for flavor in (*flavors, *maps_at(queue, "status", "flavorsReservation")):
                for resource in maps_at(flavor, "resources"):
                    labels = tuple(
                        text_at(x, "name") for x in (queue["metadata"], flavor, resource)
                    )
                    for field in resource.keys() & values.keys():
                        with suppress(ValueError):
                            values[field][labels] = float(parse_quantity(resource[field]))
        for field, (name, meaning) in _GAUGES.items():
            yield gauge(name, meaning, ("cluster_queue", "flavor", "resource"), values[field])
