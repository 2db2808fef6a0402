"""Who gets an array's free slots, and where waiting for others is refused."""

import pytest

from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.lifecycle.relations import Standing, next_for_a_slot
from tests.builders import A, K, wrapper
from tests.unit.situations import reviewed


def members(states):
    """One letter for each element: it has a slot, wants one, or has ended."""
    return [
        Standing(str(index), index=index, has_slot=state == "s", wants_slot=state == "w")
        for index, state in enumerate(states)
    ]


SLOTS = {
    "the lowest indexes go first": ("wwww", "", "01"),
    "an ended element frees its slot": ("esww", "", "2"),
    "a full array gives none": ("wssw", "", ""),
    "a slot that is not stored yet is taken": ("wswww", "3", ""),
    "a lowered limit gives none": ("sssw", "", ""),
}


@pytest.mark.parametrize(("states", "granted", "want"), SLOTS.values(), ids=SLOTS)
def test_with_a_limit_of_two(states, granted, want):
    assert next_for_a_slot(members(states), set(granted), 2) == list(want)


REFUSED = {
    "a prebuilt Workload": (
        wrapper(labels={K + "prebuilt-workload-name": "p"}, afterAny="a"),
        "prebuilt",
    ),
    "its own array": (wrapper(labels={A + "array": "a"}, after="a"), "wait for itself"),
    "a limit with no array": (wrapper(arrayLimit=1), "needs the label"),
    "too many names": (wrapper(after=",".join(f"a{n}" for n in range(102))), "up to 100"),
}


@pytest.mark.parametrize(("manifest", "words"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_gives_its_reason(manifest, words):
    (finding,) = errors_in(reviewed(manifest).findings)
    assert words in finding.message
