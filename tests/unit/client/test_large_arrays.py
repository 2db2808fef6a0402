"""An array whose list has several pages can be followed, in time that grows as the array does."""

import pytest

from kueue_appwrapper.api.keys import ARRAY_LABEL
from kueue_appwrapper.client import Client
from tests.builders import wrapper
from tests.unit.client.stand_in import serving, stored

SIZE = 1000


@pytest.fixture
def kubeconfig(tmp_path):
    elements = [
        wrapper(f"a-{index}", labels={ARRAY_LABEL: "a"}, arrayIndex=index, arraySize=SIZE)
        for index in range(SIZE)
    ]
    ends = [stored(each, "Succeeded", 2 + index) for index, each in enumerate(elements)]
    with serving(tmp_path, [stored(each, "Suspended") for each in elements], ends) as path:
        yield path


def test_wait_does_not_count_all_elements_again_for_each_that_ends(kubeconfig):
    told = []
    with Client(kubeconfig=kubeconfig, on_progress=told.append) as client:
        (status,) = client.wait("a", timeout=120)

    assert (status.succeeded, status.done) == (True, SIZE)
    assert 0 < len(told) < SIZE / 2


def test_a_watch_hands_its_changes_over_together(kubeconfig):
    batches, phases = 0, []
    with Client(kubeconfig=kubeconfig) as client:
        for batch in client.watch_in_batches("", all_namespaces=False):
            batches += 1
            phases += [status.phase for status in batch]
            if len(phases) == 2 * SIZE:
                break

    assert phases == ["Suspended"] * SIZE + ["Succeeded"] * SIZE
    assert batches < SIZE / 2
