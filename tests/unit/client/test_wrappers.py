"""What ends the watch behind `list --watch`."""

import asyncio
from contextlib import aclosing

import pytest

from kueue_appwrapper.client.wrappers import changes
from kueue_appwrapper.kube.errors import UNREACHABLE, ApiError

WRAPPER = {"metadata": {"namespace": "team", "name": "w", "uid": "1", "resourceVersion": "1"}}


class RefusesOnce:
    """A client whose second list finds the AppWrapper."""

    def __init__(self, status, premature):
        self.refusals = [ApiError(status, "no")]
        self.refusals[0].premature = premature

    def variant(self):
        return self

    async def pages(self, *scope, **selectors):
        if self.refusals:
            self.on_error("GET", self.refusals[0])
            raise self.refusals.pop()
        yield {"metadata": {"resourceVersion": "1"}, "items": [WRAPPER]}

    async def watch(self, *scope, **options):
        yield await asyncio.Future()


async def first_change(client):
    async with aclosing(changes(client, "team")) as stream:
        try:
            return await anext(stream)
        except ApiError as refusal:
            return refusal.status


CASES = {
    "an outage is waited out": (UNREACHABLE, False, (WRAPPER, True)),
    "a missing permission ends the watch": (403, False, 403),
    "a missing CRD ends the watch": (404, False, 404),
    "a 403 from a server that is starting is waited out": (403, True, (WRAPPER, True)),
    "a 404 from a server that is starting is waited out": (404, True, (WRAPPER, True)),
}


@pytest.mark.parametrize(("status", "premature", "want"), CASES.values(), ids=CASES)
def test_only_a_lasting_refusal_ends_the_watch(status, premature, want):
    assert asyncio.run(first_change(RefusesOnce(status, premature))) == want
