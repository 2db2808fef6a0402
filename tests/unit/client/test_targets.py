"""A command on many AppWrappers goes on past one that is refused, but not past an outage."""

import asyncio

import pytest

from kueue_appwrapper.client.errors import ClientError
from kueue_appwrapper.client.targets import for_all
from kueue_appwrapper.kube.errors import ApiError


def act_on_50(errors, done):
    async def act(number):
        if number in errors:
            raise errors[number]
        return number

    asyncio.run(for_all(range(50), act, done.append))


def test_each_refusal_is_reported_after_the_others_are_done():
    errors, done = {0: ClientError("w0 is foreign"), 1: ApiError(403, "w1 is forbidden")}, []

    with pytest.raises(ClientError, match="w0 is foreign, w1 is forbidden"):
        act_on_50(errors, done)

    assert done == list(range(2, 50))


def test_an_outage_ends_the_command():
    with pytest.raises(ApiError, match="down"):
        act_on_50({0: ApiError(503, "down")}, [])
