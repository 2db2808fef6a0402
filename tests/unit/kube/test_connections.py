"""The client keeps few connections, whatever its callers and its server do."""

import asyncio
import ssl
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from kueue_appwrapper.kube.client import connect
from kueue_appwrapper.kube.errors import NotLeaderError
from kueue_appwrapper.kube.login import log_in
from kueue_appwrapper.kube.resources import PODS
from kueue_appwrapper.sandbox.certificates import issue_into, new_authority
from tests.unit.kube.kubeconfigs import write_kubeconfig


class Server:
    """Answers at once, except that a request for the pod `slow` waits for `released`."""

    def __init__(self, folder):
        self.peers, self.methods = set(), []
        self.holding, self.released = asyncio.Event(), asyncio.Event()
        self.kubeconfig, self.authority = folder / "kubeconfig", new_authority("ca")

    def issue_token(self, token):
        self._token = token
        authority = self.kubeconfig.with_name("ca.crt")
        authority.write_bytes(self.authority.certificate)
        write_kubeconfig(self.kubeconfig, self.url, token=token, authority=authority)

    async def answer(self, request):
        self.peers.add(request.transport.get_extra_info("peername"))
        self.methods.append(request.method)
        if request.path.endswith("/slow"):
            self.holding.set()
            await self.released.wait()
        known = request.headers["Authorization"] == f"Bearer {self._token}"
        return web.json_response({"kind": "Pod"}, status=200 if known else 401)


@asynccontextmanager
async def connected(folder):
    server = Server(folder)
    issue_into(pair := folder / "server", "localhost", server.authority)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pair / "tls.crt", pair / "tls.key")
    runner = web.ServerRunner(web.Server(server.answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    server.url = f"https://127.0.0.1:{runner.addresses[0][1]}"
    server.issue_token("first")
    try:
        async with connect(str(server.kubeconfig)) as client, asyncio.timeout(60):
            yield server, client
    finally:
        server.released.set()
        await runner.cleanup()


def test_a_burst_shares_a_few_connections(tmp_path, monkeypatch):
    monkeypatch.setattr("kueue_appwrapper.kube.client._REQUESTS_PER_CLOSE", 1000)

    async def burst():
        async with connected(tmp_path) as (server, client):
            pods = await asyncio.gather(*(client.get(PODS, "team", "pod") for _ in range(200)))
            return len(list(filter(None, pods))), len(server.peers)

    assert asyncio.run(burst()) == (200, 24)


def test_the_connections_of_a_burst_are_closed_while_requests_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr("kueue_appwrapper.kube.client._REQUESTS_PER_CLOSE", 10)

    async def calm_down():
        async with connected(tmp_path) as (server, client):
            await asyncio.gather(*(client.get(PODS, "team", "pod") for _ in range(90)))
            for _ in range(300):
                await client.get(PODS, "team", "pod")
            server.peers.clear()
            for _ in range(10):
                await client.get(PODS, "team", "pod")
            return len(server.peers)

    assert asyncio.run(calm_down()) == 1


def test_a_new_token_needs_no_new_connection(tmp_path):
    async def rotate():
        async with connected(tmp_path) as (server, client):
            for token in ("first", "second", "third"):
                server.issue_token(token)
                assert await client.get(PODS, "team", "pod")
            return len(server.methods), len(server.peers)

    assert asyncio.run(rotate()) == (5, 1)


def test_a_new_login_trusts_a_ca_that_was_added_to_the_same_file(tmp_path):
    bundle, kubeconfig = tmp_path / "ca.crt", tmp_path / "kubeconfig"
    first, second = (new_authority(name).certificate for name in ("first", "second"))
    write_kubeconfig(kubeconfig, "https://127.0.0.1:1", authority=bundle)

    async def renew():
        bundle.write_bytes(first)
        login = await log_in(str(kubeconfig))
        bundle.write_bytes(first + second)
        return await login.renewed()

    assert len(asyncio.run(renew()).tls.get_ca_certs()) == 2


def test_a_variant_with_its_own_concurrency_limit_does_not_wait_for_other_requests(tmp_path):
    async def overtake():
        async with connected(tmp_path) as (server, client):
            stuck = asyncio.gather(*(client.get(PODS, "team", "slow") for _ in range(50)))
            await server.holding.wait()
            assert await client.variant(concurrency=1).get(PODS, "team", "pod")
            server.released.set()
            await stuck

    asyncio.run(overtake())


def test_a_queued_write_is_not_sent_if_the_lease_was_lost_while_it_waited(tmp_path):
    async def write_late():
        async with connected(tmp_path) as (server, client):
            leader = client.variant(concurrency=1, may_write=lambda: not server.released.is_set())
            ahead = asyncio.create_task(leader.get(PODS, "team", "slow"))
            write = asyncio.create_task(leader.delete(PODS, "team", "pod"))
            await server.holding.wait()
            server.released.set()
            await ahead
            with pytest.raises(NotLeaderError):
                await write
            return server.methods

    assert asyncio.run(write_late()) == ["GET"]
