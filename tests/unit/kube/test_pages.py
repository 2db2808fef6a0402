"""A list that is read in pages gives each object once, and no page holds too many bytes."""

import asyncio

import pytest
from aiohttp import web

from kueue_appwrapper.kube.client import connect
from kueue_appwrapper.kube.resources import PODS
from tests.unit.kube.kubeconfigs import write_kubeconfig

TYPE = {"apiVersion": PODS.api_version, "kind": PODS.kind}
# The bytes in each object, and the most objects that a page may then have.
CASES = {"small objects": (0, 10), "large objects": (1000, 3), "objects above the limit": (5000, 1)}


@pytest.mark.parametrize(("size", "most"), CASES.values(), ids=CASES)
def test_a_list_is_held_only_in_parts(tmp_path, monkeypatch, size, most):
    monkeypatch.setattr("kueue_appwrapper.kube.client._PAGE_SIZE", 10)
    monkeypatch.setattr("kueue_appwrapper.kube.client._PAGE_BYTES", 4000)
    items = [{"metadata": {"name": str(n)}, "spec": "x" * size} for n in range(25)]

    async def answer(request):
        start = int(request.query.get("continue", 0))
        end = start + int(request.query["limit"])
        metadata = {"resourceVersion": "7"} | ({"continue": str(end)} if items[end:] else {})
        return web.json_response({"metadata": metadata, "items": items[start:end]})

    async def pages():
        await (runner := web.ServerRunner(web.Server(answer))).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        write_kubeconfig(path := tmp_path / "config", f"http://127.0.0.1:{runner.addresses[0][1]}")
        try:
            async with connect(str(path)) as client:
                return [page async for page in client.pages(PODS)]
        finally:
            await runner.cleanup()

    found = asyncio.run(pages())

    assert [item for page in found for item in page["items"]] == [TYPE | item for item in items]
    assert found[-1]["metadata"]["resourceVersion"] == "7"
    assert max(len(page["items"]) for page in found) == most
