"""An API server that has just started forbids everything, until it has loaded its RBAC roles."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from kueue_appwrapper.kube import client as client_module
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.resources import PODS
from tests.unit.kube.kubeconfigs import write_kubeconfig

CASES = {
    "a 403 just after an outage is retried": (True, 3600, True),
    "a 403 long after an outage is final": (True, 0, False),
    "a 403 with no outage is final": (False, 3600, False),
}


async def forbid(request):
    return web.json_response({"reason": "Forbidden", "message": "no"}, status=403)


@pytest.fixture
def port(tmp_path):
    """A socket that is bound but not listening refuses connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        write_kubeconfig(tmp_path / "kubeconfig", f"http://127.0.0.1:{bound.getsockname()[1]}")
        yield bound


@asynccontextmanager
async def serving(port, answer):
    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.SockSite(runner, port).start()
    try:
        yield
    finally:
        await runner.cleanup()


async def refusal(client):
    with pytest.raises(ApiError) as raised:
        await client.variant(tries=1).get(PODS, "team", "pod")
    return raised.value


@pytest.mark.parametrize(("outage", "start_up", "retryable"), CASES.values(), ids=CASES)
def test_a_403_is_transient_only_just_after_an_outage(
    tmp_path, port, monkeypatch, outage, start_up, retryable
):
    monkeypatch.setattr(client_module, "_START_UP_SECONDS", start_up)

    async def ask():
        async with client_module.connect(str(tmp_path / "kubeconfig")) as client:
            if outage:
                assert not (await refusal(client)).status
            async with serving(port, forbid):
                return await refusal(client)

    error = asyncio.run(ask())

    assert (error.status, error.transient) == (403, retryable)


# What a load balancer sends while no API server is behind it. None is a dropped connection.
@pytest.mark.parametrize(
    ("status", "retryable"), [(None, True), (502, True), (503, True), (500, False), (429, False)]
)
def test_an_outage_is_seen_through_a_load_balancer(tmp_path, port, status, retryable):
    down = True

    async def balance(request):
        if not down:
            return await forbid(request)
        if status is None:
            request.transport.abort()
        return web.Response(status=status or 200)

    async def ask():
        nonlocal down
        kubeconfig = str(tmp_path / "kubeconfig")
        async with serving(port, balance), client_module.connect(kubeconfig) as client:
            assert (await refusal(client)).status == (status or 0)
            down = False
            return await refusal(client)

    error = asyncio.run(ask())

    assert (error.status, error.transient) == (403, retryable)
