"""A long list gives each object once, however it is cut, and even if its response breaks off."""

import asyncio

import orjson
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from kueue_appwrapper.kube import long_lists
from kueue_appwrapper.kube.long_lists import TooLongError, cut_into_pages
from kueue_appwrapper.kube.resources import APPWRAPPERS
from tests.unit.kube.listing import pages_from

TYPE = {"apiVersion": APPWRAPPERS.api_version, "kind": APPWRAPPERS.kind}
DECOYS = [{}, [TYPE | {"metadata": {}}] * 3, "," + orjson.dumps(TYPE).decode()[:-1] + ",", "]}"]


@pytest.fixture(autouse=True, scope="module")
def _small_pages():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(long_lists, "_SMALLEST_PAGE", 1)
        yield


def items_with(specs):
    return [TYPE | {"metadata": {"name": str(n)}, "spec": spec} for n, spec in enumerate(specs)]


def listing(items, **metadata):
    whole = TYPE | {"items": items, "kind": "AppWrapperList", "metadata": metadata}
    return orjson.dumps(whole, option=orjson.OPT_SORT_KEYS)


def cut(text, size, max_bytes=2**20):
    async def chunks():
        for start in range(0, len(text), size):
            yield text[start : start + size]

    async def pages():
        return [page async for page in cut_into_pages(chunks(), APPWRAPPERS, max_bytes)]

    return asyncio.run(pages())


@given(st.lists(st.sampled_from(DECOYS), max_size=12), st.integers(1, 500))
def test_no_content_is_taken_for_the_start_of_an_item(specs, size):
    pages = cut(listing(items_with(specs), resourceVersion="7"), size)

    assert [item for page in pages for item in page["items"]] == items_with(specs)
    assert pages[-1]["metadata"] == {"resourceVersion": "7"}


def test_a_list_is_held_only_in_parts():
    pages = cut(listing(items_with([{}] * 100)), 300, max_bytes=600)

    assert max(len(page["items"]) for page in pages) <= 6


def test_what_cannot_be_cut_is_not_held_beyond_the_limit():
    with pytest.raises(TooLongError):
        cut(listing(items_with([DECOYS[1] * 100])), 300, max_bytes=600)


WHOLE = listing(ITEMS := items_with([{}] * 6), resourceVersion="9")
ANSWERS = {
    "whole": ("v1.33.0-eks-4096722", 200, WHOLE, "9"),
    "broken off": ("v1.34.3", 200, WHOLE[:-200], "7"),
    "refused by a cache that lags": ("v1.34.3", 504, b"Too large resource version", "7"),
    "not asked of a server that would hold it all": ("v1.32.9", 200, WHOLE, "7"),
}


@pytest.mark.parametrize(("server", "status", "body", "version"), ANSWERS.values(), ids=ANSWERS)
def test_pages_supply_what_the_whole_list_does_not(tmp_path, server, status, body, version):
    async def answer(request):
        if request.path == "/version":
            return web.json_response({"gitVersion": server})
        if request.query.get("resourceVersion") == "7":
            return web.Response(status=status, body=body)
        start = int(request.query.get("continue", 0))
        more = {"continue": str(start + 2)} if ITEMS[start + 2 :] else {}
        return web.Response(body=listing(ITEMS[start : start + 2], resourceVersion="7", **more))

    found = pages_from(answer, APPWRAPPERS, tmp_path)

    assert [item for page in found for item in page["items"]] == ITEMS
    assert found[-1]["metadata"]["resourceVersion"] == version
