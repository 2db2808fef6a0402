"""A pod's total requests, as the scheduler computes them."""

import pytest

from kueue_appwrapper.k8s.quantities import pod_requests
from tests.builders import container


def init(cpu):
    return container(cpu=cpu)


def sidecar(cpu):
    return container(cpu=cpu, restartPolicy="Always")


CASES = {
    "the largest init container sets the peak": ({"initContainers": [init("5"), init("3")]}, 5),
    "sidecars are added": ({"initContainers": [sidecar("1"), sidecar("3")]}, 6),
    "earlier sidecars add to an init": ({"initContainers": [sidecar("1"), init("5")]}, 6),
    "later sidecars add to no init": ({"initContainers": [init("5"), sidecar("1")]}, 5),
    "overhead is added": ({"initContainers": [init("5")], "overhead": {"cpu": "1"}}, 6),
    "a pod-level request wins": ({"resources": {"requests": {"cpu": "7"}}}, 7),
    "a pod-level limit is no request": ({"resources": {"limits": {"cpu": "7"}}}, 2),
}


@pytest.mark.parametrize(("fields", "cpu"), CASES.values(), ids=CASES)
def test_the_requests_of_a_pod_with_a_2_cpu_container(fields, cpu):
    assert pod_requests({"containers": [container(cpu="2")], **fields}) == {"cpu": cpu}
