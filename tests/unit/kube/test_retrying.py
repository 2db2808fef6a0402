"""Which requests are sent again, and how often."""

import asyncio
from types import SimpleNamespace

import pytest

from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.retrying import retrying

# The status of each answer, the seconds that each takes, the tries, whether it writes, and the end.
CASES = {
    "at once": ([200], 0, 3, True, 200),
    "after an outage": ([503, 0, 200], 0, 3, True, 200),
    "no try is left": ([503, 503, 500], 0, 3, False, 500),
    "one try": ([503], 0, 1, False, 503),
    "a refusal": ([409], 0, 3, True, 409),
    "a refusal after an outage": ([503, 409], 0, 3, True, 409),
    "a slow write": ([504], 10, 3, True, 504),
    "writes that are slow together": ([504, 504], 5, 3, True, 504),
    "a slow read": ([504, 200], 10, 3, False, 200),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_answer_is_asked_for_and_no_more(monkeypatch, case):
    answers, seconds, tries, is_write, end = case
    given = []
    clock = SimpleNamespace(monotonic=lambda: seconds * len(given))
    monkeypatch.setattr("tenacity.time", clock)

    async def send():
        given.append(status := answers[len(given)])
        if status != 200:
            raise ApiError(status, "refused", retry_after=0.001)
        return status

    try:
        result = asyncio.run(retrying(tries, is_write)(send))
    except ApiError as error:
        result = error.status

    assert (result, given) == (end, answers)
