"""Serves the metrics to clients that RBAC allows to get `/metrics`."""

import logging

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from kueue_appwrapper.kube.client import ApiClient
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.reviews import user_may_get, user_of

log = logging.getLogger(__name__)

_PATH = "/metrics"


def metrics_app(client: ApiClient) -> web.Application:
    # Anyone can send a scrape, so token checks have a concurrency limit of their own.
    client = client.variant(concurrency=2)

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
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.router.add_get(_PATH, scrape)
    return app
