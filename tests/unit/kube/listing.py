"""Lists a resource from a mock API server."""

import asyncio

from aiohttp import web

from kueue_appwrapper.kube.client import connect
from tests.unit.kube.kubeconfigs import write_kubeconfig


def pages_from(answer, resource, folder):
    """Return the pages that the client reads from a server with the handler `answer`."""

    async def pages():
        await (runner := web.ServerRunner(web.Server(answer))).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        write_kubeconfig(path := folder / "config", f"http://127.0.0.1:{runner.addresses[0][1]}")
        try:
            async with connect(str(path)) as client:
                return [page async for page in client.pages(resource)]
        finally:
            await runner.cleanup()

    return asyncio.run(pages())
