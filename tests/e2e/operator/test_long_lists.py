"""The real API server gives each object of a long list once, over several pages."""

import asyncio

import pytest

from kueue_appwrapper.kube.client import connect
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

    async def sizes():
        async with connect(str(sandbox.kubeconfig)) as client:
            return [len(page["items"]) async for page in client.pages(resource, tenant.name)]

    monkeypatch.setattr("kueue_appwrapper.kube.client._PAGE_SIZE", 2)
    assert asyncio.run(sizes()) == [2, 1]
