"""Serves the metrics to clients that RBAC allows to get `/metrics`."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.reviews import user_may_get, user_of

log = logging.getLogger(__name__)

_PATH = "/metrics"
_SENT_BY_PROMETHEUS = "X-Prometheus-Scrape-Timeout-Seconds"


@dataclass
class FromZero(Collector):
    """Gives 0 for each counter that is newer than the scraper's last visit.

    `increase()` takes a series' first sample for its start, and would miss what that has counted.
    """

    source: Collector
    last_visit: float

    def collect(self) -> Iterator[Metric]:
        for family in self.source.collect():
            created = f"{family.name}_created"
            births = (sample for sample in family.samples if sample.name == created)
            new = {_series_of(sample) for sample in births if sample.value > self.last_visit}
            family.samples = [
                sample._replace(value=0) if new and _series_of(sample) in new else sample
                for sample in family.samples
                if sample.name != created
            ]
            yield family


def _series_of(sample: Sample) -> frozenset[tuple[str, str]]:
    return frozenset(label for label in sample.labels.items() if label[0] != "le")


def metrics_app(client: ApiClient) -> web.Application:
    # Anyone can send a scrape, so token checks have a concurrency limit of their own.
    client = client.variant(concurrency=2)
    visits: dict[str | None, float] = {}

    async def scrape(request: web.Request) -> web.Response:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        offered = scheme.lower() == "bearer" and token and token.isascii()
        try:
            if not (offered and (user := await user_of(client, token))):
                raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
            if not await user_may_get(client, user, _PATH):
                raise web.HTTPForbidden(text="bind ClusterRole appwrapper-metrics-reader to read")
        except ApiError as error:
            log.warning("cannot check a scraper's token: HTTP %s", error.status)
            raise web.HTTPServiceUnavailable(text="the token could not be checked") from None
        last_visit = math.inf
        if _SENT_BY_PROMETHEUS in request.headers:
            # A new address may be a Prometheus that has moved, and no counter may fall for it.
            last_visit = visits.get(request.remote) or max(visits.values(), default=0)
            visits[request.remote] = time.time()
        body = generate_latest(FromZero(REGISTRY, last_visit))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.router.add_get(_PATH, scrape)
    return app
