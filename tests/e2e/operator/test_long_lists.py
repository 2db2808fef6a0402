"""The real API server sends a long list whole, in a form that can be cut between its items."""

import asyncio

import pytest

from kueue_appwrapper.kube.client import connect
from kueue_appwrapper.kube.long_lists import cut_into_pages
from kueue_appwrapper.kube.resources import APPWRAPPERS, WORKLOADS
from tests.builders import wrapper
from tests.e2e.wrappers import steps

pytestmark = pytest.mark.only_in("builtin", "the mode plays no part")


@pytest.mark.parametrize("resource", [APPWRAPPERS, WORKLOADS], ids=str)
def test_a_list_of_several_pages(tenant, sandbox, monkeypatch, resource):
    tenant.set_quota(cpu=0)
    for name in ("first", "second", "third"):
        tenant.create(wrapper(name))
        steps.waits(tenant, name)

    async def sizes(pages):
        return [len(page["items"]) async for page in pages]

    async def list_twice():
        async with connect(str(sandbox.kubeconfig)) as client:
            monkeypatch.setattr("kueue_appwrapper.kube.client._PAGE_SIZE", 1)
            whole = await sizes(client.pages(resource, tenant.name))
            monkeypatch.setattr("kueue_appwrapper.kube.long_lists._SMALLEST_PAGE", 1)
            text = client.lines(resource.url(tenant.name), {})
            return whole, await sizes(cut_into_pages(text, resource, 2**20))

    assert asyncio.run(list_twice()) == ([3], [2, 1])
