"""Lease failures that a real API server cannot produce on demand, with a fake clock."""

import asyncio
from types import SimpleNamespace

import pytest

from kueue_appwrapper.kube import lease as module
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.lease import Lease, LeaseLostError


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
    monkeypatch.setattr(module, "_RENEW_EVERY", 0)
    return server


@pytest.fixture
def lease(server):
    lease = Lease(server, "system", "lease", "me", {})
    asyncio.run(lease.acquire())
    assert lease.held()
    return lease


def test_a_leader_that_was_frozen_past_its_deadline_writes_nothing(server, lease):
    server.now += 10
    assert not lease.held()
    asyncio.run(lease.release())
    assert server.patches == 0


# How long each renewal takes, how it ends, and how many are tried.
LOSSES = {
    "renewals are retried during an outage until the deadline": (3, ApiError(0, "no answer"), 4),
    "the deadline counts from the request, not from the response": (6, None, 2),
    "a response after the deadline does not restore the Lease": (11, None, 1),
    "a Lease with another holder is lost at once": (0, ApiError(422, "the test failed"), 1),
    "a deleted Lease is lost at once": (0, ApiError(404, "not found"), 1),
}


@pytest.mark.parametrize(("delay", "failure", "tries"), LOSSES.values(), ids=LOSSES)
def test_the_lease_is_lost_when_it_cannot_be_renewed_in_time(server, lease, delay, failure, tries):
    server.delay, server.failure = delay, failure
    with pytest.raises(LeaseLostError):
        asyncio.run(lease.keep())
    assert (lease.held(), server.patches) == (False, tries)
