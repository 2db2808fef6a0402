"""A list that is read in pages gives each object once, and no page holds too many bytes."""

import pytest
from aiohttp import web

from kueue_appwrapper.kube.resources import PODS
from tests.unit.kube.listing import pages_from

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

    found = pages_from(answer, PODS, tmp_path)

    assert [item for page in found for item in page["items"]] == [TYPE | item for item in items]
    assert found[-1]["metadata"]["resourceVersion"] == "7"
    assert max(len(page["items"]) for page in found) == most
