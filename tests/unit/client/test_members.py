"""How a deleted AppWrapper has ended."""

import asyncio

import pytest

from kueue_appwrapper.api.unreadable import read_wrapper
from kueue_appwrapper.client.members import Departed
from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.history import last_state
from kueue_appwrapper.kube.resources import APPWRAPPERS
from tests.builders import wrapper

ENDS = {
    "a verdict stays": ("Succeeded", "Complete", {}, "Succeeded"),
    "a success outlasts Terminating": ("Terminating", "Complete", {}, "Succeeded"),
    "a failure outlasts Terminating": ("Terminating", "Failed", {}, "Failed"),
    "one that ran has no verdict": ("Terminating", "Ready", {}, "Deleted"),
    "a rerun that was asked for has none": ("Terminating", "Complete", {"rerun": 1}, "Deleted"),
}


@pytest.mark.parametrize(("phase", "condition", "annotations", "want"), ENDS.values(), ids=ENDS)
def test_the_phase_after_a_deletion(phase, condition, annotations, want):
    last = read_wrapper(wrapper("w", **annotations) | {"status": {"phase": phase}})
    last = last.but(status=last.status.set(condition, True, "Reason", "", 0))
    assert Departed.of(last).status.phase == want


class History:
    """The object lasts until revision 60, and a namesake follows."""

    def __init__(self, oldest):
        self.oldest = oldest

    async def request(self, method, url, query):
        if (revision := int(query["resourceVersion"])) < self.oldest:
            raise ApiError(410, "compacted")
        return {
            "items": [{"metadata": {"uid": "ours" if revision <= 60 else "new"}, "at": revision}]
        }


@pytest.mark.parametrize(("oldest", "want"), [(0, 60), (58, 60), (61, None)])
def test_the_last_state_is_found_unless_it_is_compacted(oldest, want):
    ref = Ref("", "", "w", "ours")
    found = asyncio.run(last_state(History(oldest), APPWRAPPERS, "team", ref, 10, 100))
    assert (found and found["at"]) == want
