"""A loopback front for a sandbox's API server, which can be cut off and which serves pods' logs."""

import ssl
from contextlib import suppress

import aiohttp
import yaml
from aiohttp import web
from yarl import URL

from kueue_appwrapper.kube.blocking import result_of

_EXPIRED = b'{"type": "ERROR", "object": {"code": 410, "message": "too old resource version"}}\n'


class Front:
    """Each response for a log goes one line further in `log`, and is cut inside the next."""

    def __init__(self, sandbox, folder):
        self.log = []
        self.watches = 0
        self.down = False
        self._login, self._open, self._oldest, self._served = sandbox.client.api.login, set(), 0, 0
        tls, pair = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), sandbox.private / "apiserver"
        tls.load_cert_chain(pair / "tls.crt", pair / "tls.key")
        config = yaml.safe_load(sandbox.kubeconfig.read_text())
        port = result_of(self._start(tls))
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
        self.kubeconfig = folder / "front.kubeconfig"
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def stop(self):
        """Drop every connection, until `restart`."""

        async def drop():
            self.down = True
            for transport in list(self._open):
                transport.abort()

        result_of(drop())

    def restart(self, tenant):
        """Answer again. As after a real restart, no watch can replay what has happened."""
        listed = tenant.request("GET", tenant.path("aw"))
        self._oldest, self.down = int(listed["metadata"]["resourceVersion"]), False

    def close(self):
        result_of(self._runner.cleanup())
        result_of(self._session.close())

    async def _start(self, tls):
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=self._login.tls))
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        return self._runner.addresses[0][1]

    async def _handle(self, request):
        if self.down:
            request.transport.abort()
            return web.Response()
        if request.path.endswith("/log"):
            return web.Response(text=self._log(request.query.get("sinceTime", "")))
        if "watch" in request.query and int(request.query["resourceVersion"]) < self._oldest:
            return web.Response(body=_EXPIRED)
        self._open.add(transport := request.transport)
        try:
            return await self._forward(request)
        finally:
            self._open.discard(transport)

    def _log(self, since):
        self._served = min(self._served + 1, len(self.log))
        whole = "".join(line for line in self.log[: self._served] if line[:19] >= since[:19])
        return whole + "".join(self.log[self._served :][:1])[:-3]

    async def _forward(self, request):
        names = ("Authorization", "Content-Type", "Accept")
        async with self._session.request(
            request.method,
            URL(self._login.server + request.raw_path, encoded=True),
            headers={name: request.headers[name] for name in names if name in request.headers},
            data=await request.read() or None,
        ) as upstream:
            self.watches += "watch" in request.query
            response = web.StreamResponse(status=upstream.status)
            with suppress(ConnectionError):
                await response.prepare(request)
                async for chunk in upstream.content.iter_any():
                    await response.write(chunk)
            return response
