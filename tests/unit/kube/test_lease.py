"""What a real API server cannot be made to do on cue. The clock is the test's."""

import asyncio
from types import SimpleNamespace

import pytest

from kueue_appwrapper.kube import lease as module
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.lease import Lease, LeaseLostError, Timing


class Server:
    """Holds no Lease at first. Each renewal takes `delay` seconds, and ends with `failure`."""

    def __init__(self):
        self.now, self.delay, self.failure, self.patches = 100.0, 0.0, None, 0

    def variant(self, **rules):
        return self

    async def pages(self, *arguments, **selectors):
        yield {"metadata": {"resourceVersion": "1"}, "items": []}

    async def watch(self, *arguments, **options):
        yield await asyncio.Event().wait()

    async def create(self, resource, manifest):
        return manifest

    async def patch(self, *arguments):
        self.now += self.delay
        self.patches += 1
        if self.failure:
            raise self.failure


@pytest.fixture
def server(monkeypatch):
    server = Server()
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: server.now))
    return server


@pytest.fixture
def lease(server):
    lease = Lease(server, "system", "lease", "me", Timing(renew_every=0))
    asyncio.run(lease.acquire())
    assert lease.held()
    return lease


def test_a_leader_that_was_frozen_may_not_write_before_it_has_even_looked(server, lease):
    server.now += 10
    assert not lease.held()
    asyncio.run(lease.release())
    assert server.patches == 0


# How long each renewal takes, how it ends, and how many are tried.
LOSSES = {
    "an outage is borne until the deadline": (3, ApiError(0, "no answer"), 4),
    "a term counts from the request, not from the reply": (6, None, 2),
    "a reply after the deadline does not revive it": (11, None, 1),
    "another holder": (0, ApiError(422, "the test failed"), 1),
    "a deleted Lease": (0, ApiError(404, "not found"), 1),
}


@pytest.mark.parametrize(("delay", "failure", "tries"), LOSSES.values(), ids=LOSSES)
def test_losing_the_lease(server, lease, delay, failure, tries):
    server.delay, server.failure = delay, failure
    with pytest.raises(LeaseLostError):
        asyncio.run(lease.keep())
    assert (lease.held(), server.patches) == (False, tries)
