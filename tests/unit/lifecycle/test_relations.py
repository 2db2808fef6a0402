"""Who gets an array's free slots, and where waiting for others is refused."""

import pytest

from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.lifecycle.dependencies import Dependency, Need
from kueue_appwrapper.lifecycle.relations import (
    Peer,
    Rank,
    Relations,
    gate,
    place_in_line,
)
from tests.builders import A, K, wrapper
from tests.unit.situations import parsed, reviewed, waiting, with_workload

ELEMENT = parsed(wrapper(labels={A + "array": "a"}, arrayLimit=2))
WORKLOADS = {
    "q": {},
    "p": {"metadata": {"annotations": {A + "parked": "true"}}, "spec": {"active": False}},
    "d": {"spec": {"active": False}},
}


def place(index, state):
    """An element is running, expected, queued, waiting, parked, deactivated, blocked or ended."""
    peer = Peer(
        str(index),
        index=index,
        holds_quota=state == "r",
        waits_only_for_others=state not in "re",
        needs={"missing": Need(True)} if state == "b" else {},
    )
    given = WORKLOADS.get(state)
    workloads = (
        []
        if given is None
        else with_workload(waiting(wrapper()), admitted=False, **given).workloads
    )
    return place_in_line(peer, workloads, state == "x", lambda _: Dependency())


SLOTS = {
    "the lowest indexes go first": ("wwww", "01"),
    "an ended element frees its slot": ("erww", "2"),
    "a full array gives none": ("wrqw", "2"),
    "a slot whose Workload is not cached yet is taken": ("wrwxw", "3"),
    "a lowered limit gives none": ("rrrw", ""),
    "a parked Workload takes no slot, but keeps its turn": ("rwpp", "1"),
    "a deactivated element takes no slot and has no turn": ("ddpw", "23"),
    "one that waits for a dependency holds up no other": ("bbww", "23"),
    "Workloads beyond the limit leave the queue": ("qqqq", "01"),
}


@pytest.mark.parametrize(("states", "want"), SLOTS.values(), ids=SLOTS)
def test_who_may_be_in_the_queue_with_a_limit_of_two(states, want):
    line = sorted(filter(None, (place(*each) for each in enumerate(states))))
    gates = {
        each.name: gate(ELEMENT, Relations(ahead_in_line=ahead), could_use_slot=True)
        for ahead, each in enumerate(line)
        if each.rank != Rank.RUNNING
    }

    assert [name for name, each in gates.items() if each.takes_slot] == list(want)
    assert all(each.takes_slot != bool(each.reason_to_wait) for each in gates.values())


@pytest.mark.parametrize("suspend", [False, True])
def test_an_element_with_no_queue_takes_no_slot_while_it_is_suspended(suspend):
    manifest = wrapper(labels={A + "array": "a"}, queue=None, arrayLimit=1)
    manifest["spec"]["suspend"] = suspend

    assert waiting(manifest).gate.takes_slot is not suspend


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
