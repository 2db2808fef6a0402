"""A loopback proxy between the operator and a sandbox's API server, which misbehaves on demand."""

import asyncio
import random
import re
import secrets
import ssl
import threading
from collections import Counter
from contextlib import suppress

import aiohttp
import orjson
import yaml
from aiohttp import web
from yarl import URL

from kueue_appwrapper.sandbox.appwrapper import NAMESPACE, SERVICE_ACCOUNT
from tests.e2e.harness import SandboxClient

TOO_MANY, SERVER_ERROR, LOST_REPLY, DELAY = ("429", "500", "lost reply", "delay")
NO_DELETE, NO_RIGHT = ("refused deletion", "lost right")
REQUEST_FAULTS = (TOO_MANY, SERVER_ERROR, LOST_REPLY, DELAY, NO_DELETE, NO_RIGHT)
SILENCE, EXPIRY, ROTATION = ("silenced watch", "expired watch", "rotated token")

_SHARE_HIT = 0.4
_MAX_DELAY = 2.0
_A_COMPONENT = re.compile(r"/(jobs|jobsets|stagers|services|deployments|podtemplates)/[^/]+$")
_FORWARDED = ("Content-Type", "Accept", "User-Agent")


class Proxy:
    """The operator connects with `kubeconfig`. `hits` counts the faults that were injected."""

    def __init__(self, sandbox, seed):
        self.kubeconfig = sandbox.private / "proxy.kubeconfig"
        self.hits = Counter()
        self.refused_patches = set()
        """The names of the components whose patch got a 403."""
        self._sandbox, self._random = sandbox, random.Random(seed)
        account = sandbox.kubeconfig_for(NAMESPACE, SERVICE_ACCOUNT)
        self._upstream = SandboxClient.from_kubeconfig(account).api.login
        self._due = Counter()
        self._watches = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.rotate_token()
        self._call(self._start())

    def close(self):
        self._call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def spoil_requests(self, fault, count):
        """Inject one of REQUEST_FAULTS into `count` of the coming requests."""
        self._loop.call_soon_threadsafe(self._due.update, {fault: count})

    def spoil_watches(self, fault, plural):
        """Inject SILENCE, EXPIRY or DELAY into the open watches of a resource."""
        self._call(self._spoil_watches(fault, plural))

    def rotate_token(self):
        """The old token is refused from now on, and the kubeconfig has the new one."""
        token = secrets.token_hex(16)
        draft = self._sandbox.write_kubeconfig(self.kubeconfig.with_suffix(".draft"), token)
        config = yaml.safe_load(draft.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://{self._sandbox.address('proxy')}"
        draft.write_text(yaml.safe_dump(config))
        draft.replace(self.kubeconfig)
        self._token = token

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    async def _start(self):
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._upstream.tls),
            timeout=aiohttp.ClientTimeout(total=120),
        )
        # The API server's own certificate names loopback, whatever the port.
        tls, pair = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self._sandbox.private / "apiserver"
        tls.load_cert_chain(pair / "tls.crt", pair / "tls.key")
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        port = self._sandbox.port("proxy")
        await web.TCPSite(self._runner, "127.0.0.1", port, ssl_context=tls).start()

    async def _stop(self):
        await self._runner.cleanup()
        await self._session.close()

    async def _spoil_watches(self, fault, plural):
        for request, faults in self._watches.values():
            if request.path.endswith(f"/{plural}"):
                faults.add(fault)

    def _strikes(self, fault):
        if self._due[fault] <= 0 or self._random.random() > _SHARE_HIT:
            return False
        self._due[fault] -= 1
        self.hits[fault] += 1
        return True

    async def _handle(self, request):
        if request.headers.get("Authorization") != f"Bearer {self._token}":
            self.hits[ROTATION] += 1
            return web.json_response(_status(401, "Unauthorized"), status=401)
        if self._strikes(TOO_MANY):
            return web.json_response(_status(429, "busy"), status=429, headers={"Retry-After": "1"})
        if self._strikes(SERVER_ERROR):
            return web.json_response(_status(500, "injected"), status=500)
        refusal = {"DELETE": NO_DELETE, "GET": NO_RIGHT, "PATCH": NO_RIGHT}.get(request.method)
        if refusal and _A_COMPONENT.search(request.path) and self._strikes(refusal):
            if request.method == "PATCH":
                self.refused_patches.add(request.url.name)
            return web.json_response(_status(403, f"injected: {refusal}"), status=403)
        with suppress(aiohttp.ClientError, ConnectionError, TimeoutError):
            if response := await self._forward(request):
                return response
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _forward(self, request):
        """Return the API server's response, or None if the operator is to get no answer."""
        headers = {name: request.headers[name] for name in _FORWARDED if name in request.headers}
        headers["Authorization"] = self._upstream.authorization()
        url = URL(self._upstream.server + request.raw_path, encoded=True)
        body = await request.read() or None
        await self._maybe_delay()
        async with self._session.request(request.method, url, data=body, headers=headers) as reply:
            if "watch" in request.query and reply.ok:
                return await self._relay_watch(request, reply)
            content = await reply.read()
        if request.method != "GET" and reply.ok and self._strikes(LOST_REPLY):
            return None
        await self._maybe_delay()
        return web.Response(status=reply.status, body=content, content_type=reply.content_type)

    async def _maybe_delay(self):
        if self._strikes(DELAY):
            await asyncio.sleep(self._random.uniform(0, _MAX_DELAY))

    async def _relay_watch(self, request, reply):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        self._watches[id(request)] = request, (faults := set())
        unfinished = b""
        try:
            async for chunk in reply.content.iter_any():
                events, newline, unfinished = (unfinished + chunk).rpartition(b"\n")
                if EXPIRY in faults:
                    # These events are never delivered: only a new list can make up for them.
                    self.hits[EXPIRY] += 1
                    error = {"type": "ERROR", "object": _status(410, "too old resource version")}
                    await response.write(orjson.dumps(error) + b"\n")
                    break
                if SILENCE in faults:
                    # The connection stays open, until the operator gives up on it.
                    self.hits[SILENCE] += 1
                    await asyncio.sleep(120)
                    break
                if DELAY in faults:
                    faults.discard(DELAY)
                    self.hits[DELAY] += 1
                    await asyncio.sleep(3 * _MAX_DELAY)
                if newline:
                    await response.write(events + newline)
        finally:
            del self._watches[id(request)]
        return response


def _status(code, message):
    return {"kind": "Status", "status": "Failure", "code": code, "message": message}
