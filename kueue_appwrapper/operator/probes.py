"""The kubelet's probes."""

from collections.abc import Callable
from http import HTTPStatus

from aiohttp import web


def probes_app(is_ready: Callable[[], bool]) -> web.Application:
    async def healthz(request: web.Request) -> web.Response:
        # A failed task ends the process, so this probe only has to detect a stuck event loop.
        return web.Response(text="ok")

    async def readyz(request: web.Request) -> web.Response:
        if is_ready():
            return web.Response(text="ok")
        return web.Response(text="starting", status=HTTPStatus.SERVICE_UNAVAILABLE)

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz)])
    return app
