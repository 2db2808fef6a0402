"""How a stream's items reach a thread that has no event loop."""

import asyncio
import threading

import pytest

from kueue_appwrapper.kube.blocking import batches_of


def test_an_error_comes_after_the_items_before_it():
    async def stream():
        yield 1
        yield 2
        raise LookupError

    batches = batches_of(stream())

    assert next(batches) == [1, 2]
    with pytest.raises(LookupError):
        next(batches)


@pytest.mark.parametrize("items", [1, 10**9], ids=["a silent stream", "an endless stream"])
def test_a_stream_is_closed_when_its_reader_stops(items):
    closed = threading.Event()

    async def stream():
        try:
            for item in range(items):
                yield item
            await asyncio.Future()
        finally:
            closed.set()

    batches = batches_of(stream())
    assert len(next(batches)) <= 1000
    batches.close()

    assert closed.wait(30)
