from hypothesis import given, settings
from hypothesis import strategies as st

from kueue_appwrapper.lifecycle.dependencies import Dependency, Member, Need
from kueue_appwrapper.lifecycle.tally import Tally

MEMBERS = st.builds(
    Member,
    name=st.sampled_from("abcd"),
    outcome=st.sampled_from(["", "Succeeded", "Failed", "Cancelled"]),
    deleting=st.booleans(),
    needs=st.dictionaries(st.sampled_from("xy"), st.builds(Need, st.just(True), st.booleans())),
    index=st.integers(0, 2),
    array_size=st.integers(0, 4),
)


def tally_of(elements):
    tally = Tally()
    for element in elements:
        tally.add(element)
    return tally


def test_the_state_sums_up_the_elements_and_a_namesake():
    elements = [
        Member("a-1", "Succeeded", deleting=True, index=1, array_size=4),
        Member("a-3", "Failed", index=3, array_size=4),
        Member("a-2", "Cancelled", needs={"x": Need(True, waits=False)}, index=2, array_size=4),
    ]

    state = tally_of(elements).state(Member("a", needs={"y": Need(True)}))

    assert state == Dependency(
        exists=True,
        ended=False,
        failure=("a-2", "Cancelled"),
        leaving=frozenset({(1, "Succeeded")}),
        awaits=frozenset("y"),
        whole=False,
    )
    absences = [state.absence(Need(True, elements_met=met)) for met in ("1", "4")]
    assert absences == ["some of its elements do not exist", ""]


@settings(max_examples=50, deadline=None)
@given(st.lists(MEMBERS, max_size=4), st.lists(MEMBERS, max_size=4))
def test_a_removed_element_leaves_no_trace(kept, removed):
    tally = tally_of([*removed, *kept])
    for element in removed:
        tally.remove(element)

    state, wanted = tally.state(), tally_of(kept).state()

    assert (state, state.lacking, state.indexes) == (wanted, wanted.lacking, wanted.indexes)
