"""An API server that has just started forbids everything, until it has loaded its RBAC roles."""

import asyncio
import socket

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


async def refusal(client):
    with pytest.raises(ApiError) as raised:
        await client.variant(tries=1).get(PODS, "team", "pod")
    return raised.value


@pytest.mark.parametrize(("outage", "start_up", "retryable"), CASES.values(), ids=CASES)
def test_a_403_is_transient_only_just_after_an_outage(
    tmp_path, monkeypatch, outage, start_up, retryable
):
    monkeypatch.setattr(client_module, "_START_UP_SECONDS", start_up)

    async def ask(port):
        async with client_module.connect(str(tmp_path / "kubeconfig")) as client:
            if outage:
                assert not (await refusal(client)).status
            runner = web.ServerRunner(web.Server(forbid))
            await runner.setup()
            await web.SockSite(runner, port).start()
            try:
                return await refusal(client)
            finally:
                await runner.cleanup()

    # A socket that is bound but not listening refuses connections.
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        write_kubeconfig(tmp_path / "kubeconfig", f"http://127.0.0.1:{port.getsockname()[1]}")
        error = asyncio.run(ask(port))

    assert (error.status, error.transient) == (403, retryable)
