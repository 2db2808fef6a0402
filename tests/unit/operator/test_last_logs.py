"""What the operator keeps of a stopping pod's log, for each response of the kubelet."""

import asyncio

import pytest

from kueue_appwrapper.operator.wrappers.last_logs import LastLogs
from tests.unit.client.test_container_log import REMOVED, A, at

_MAIN = {"name": "main", "terminationMessagePolicy": "FallbackToLogsOnError"}


class Server:
    def __init__(self, parts):
        self.parts = parts

    def variant(self, **_):
        return self

    async def get(self, *place):
        return {"metadata": {"name": "p"}, "spec": {"containers": [_MAIN]}}

    async def lines(self, url, query):
        for part in self.parts:
            yield part


@pytest.mark.parametrize(
    ("parts", "kept"),
    [([A, at(2, "saved", "")], "a\nsaved"), ([A, REMOVED], "a"), ([REMOVED], None)],
)
def test_only_the_containers_own_words_are_kept(parts, kept):
    found = asyncio.run(LastLogs(Server(parts), print)._follow("team", "p"))

    assert (found and found.log) == kept
