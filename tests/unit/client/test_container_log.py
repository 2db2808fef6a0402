"""What a followed log yields, for each series of responses and container states."""

import asyncio

import pytest

from kueue_appwrapper.client import container_log
from kueue_appwrapper.client.container_log import ContainerLog, ContainerRun
from kueue_appwrapper.kube.client import LONGEST_LINE
from kueue_appwrapper.kube.errors import UNREACHABLE, ApiError

RUN = ContainerRun("p", "uid", "team", "main", 0, 1, True)
RUNNING, ENDED, GONE = {"state": {"running": {}}}, {"state": {"terminated": {}}}, None
RESTARTED = RUNNING | {"restartCount": 1}
CUT, NO_NODE = ApiError(UNREACHABLE, "cut"), ApiError(500, "no node")
# What a kubelet writes in place of a log, after it has answered 200.
REMOVED = b"unable to retrieve container logs for containerd://92"


def at(second, text, end="\n"):
    return f"2030-01-01T01:00:0{second}.000000001+01:00 {text}{end}".encode()


A, B, LONG = at(1, "a"), at(2, "b"), at(1, "x" * LONGEST_LINE, "")[:LONGEST_LINE]


class Server:
    """Each step is a response's parts, and the container's status after it."""

    def __init__(self, steps):
        self.steps, self.queries = list(steps), []

    async def lines(self, url, query):
        self.queries.append(query)
        parts, self.status = self.steps.pop(0)
        for part in parts:
            if isinstance(part, ApiError):
                raise part
            yield part

    async def get(self, *place):
        statuses = {"containerStatuses": [{"name": "main"} | (self.status or {})]}
        return self.status and {"metadata": {"uid": "uid"}, "status": statuses}


def followed(server):
    said = []

    async def follow():
        async for text in ContainerLog(server, said.append).follow(RUN, lambda: False):
            said.append(text.strip("x"))

    asyncio.run(follow())
    return said


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(container_log, "_PAUSE_SECONDS", 0)


CASES = {
    "a stream that ends early is opened again": (
        [([A], RUNNING), ([A, B], ENDED), ([B], ENDED)],
        ["a", "b"],
    ),
    "what was written during an outage is read after the end": (
        [([A, CUT], ENDED), ([A, B], ENDED), ([B], ENDED)],
        ["a", "b"],
    ),
    "equal lines of one instant each count": (
        [([A, CUT], RUNNING), ([A, A], ENDED), ([A, A], ENDED)],
        ["a", "a"],
    ),
    "a rotation loses no later line": (
        [([A, CUT], RUNNING), ([at(1, "b")], ENDED), ([], ENDED)],
        ["a", "b"],
    ),
    "half a line waits for its rest": (
        [([at(1, "a", "")], RUNNING), ([at(1, "ab")], GONE)],
        ["ab"],
    ),
    "a last line needs no end": ([([at(1, "a", "")], ENDED), ([at(1, "a", "")], ENDED)], ["a"]),
    "a long line goes on at its next part": (
        [([LONG, CUT], RUNNING), ([LONG, b"rest\n"], GONE)],
        ["", "rest"],
    ),
    "a log that cannot be read is reported once, and given up at the end": (
        [([NO_NODE], RUNNING), ([NO_NODE], ENDED), ([NO_NODE], ENDED)],
        ["the log of pod p cannot be read: no node"],
    ),
    "the kubelet's error is no line, and no news after the whole log": (
        [([A], RUNNING), ([REMOVED], RUNNING), ([REMOVED], ENDED), ([REMOVED], ENDED)],
        ["a"],
    ),
    "the kubelet's error does not replace a last line with no end": (
        [([at(1, "a", "")], ENDED), ([REMOVED], ENDED)],
        ["a"],
    ),
    "a log that was removed during a cut is reported": (
        [([A, CUT], ENDED), ([REMOVED], ENDED), ([REMOVED], ENDED)],
        ["a", f"the log of pod p cannot be read: {REMOVED.decode()}"],
    ),
    "half a timestamp is no line": ([([A, B[:12]], GONE)], ["a"]),
    "a pod that went during a cut is reported": (
        [([A, CUT], GONE)],
        ["a", "the log of pod p cannot be read: cut"],
    ),
}


@pytest.mark.parametrize(("steps", "want"), CASES.values(), ids=CASES)
def test_follow(steps, want):
    assert followed(Server(steps)) == want


def test_after_a_restart_the_rest_comes_from_the_previous_run():
    server = Server([([A, CUT], RESTARTED), ([A, B], RESTARTED), ([B], RESTARTED)])

    assert followed(server) == ["a", "b"]
    assert [(query.get("previous"), query["sinceTime"]) for query in server.queries] == [
        (None, ""),
        ("true", "2030-01-01T00:00:01Z"),
        ("true", "2030-01-01T00:00:02Z"),
    ]
