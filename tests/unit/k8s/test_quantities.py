"""What the scheduler reckons that a pod requests."""

import pytest

from kueue_appwrapper.k8s.quantities import pod_requests
from tests.builders import container


def init(cpu):
    return container(cpu=cpu)


def sidecar(cpu):
    return container(cpu=cpu, restartPolicy="Always")


CASES = {
    "a large init container": ({"initContainers": [init("5"), init("3")]}, 5),
    "sidecars": ({"initContainers": [sidecar("1"), sidecar("3")]}, 6),
    "an init container after a sidecar": ({"initContainers": [sidecar("1"), init("5")]}, 6),
    "an init container before a sidecar": ({"initContainers": [init("5"), sidecar("1")]}, 5),
    "overhead": ({"initContainers": [init("5")], "overhead": {"cpu": "1"}}, 6),
    "a pod-level request": ({"resources": {"requests": {"cpu": "7"}}}, 7),
    "a pod-level limit": ({"resources": {"limits": {"cpu": "7"}}}, 2),
}


@pytest.mark.parametrize(("fields", "cpu"), CASES.values(), ids=CASES)
def test_the_requests_of_a_pod_with_a_2_cpu_container(fields, cpu):
    assert pod_requests({"containers": [container(cpu="2")], **fields}) == {"cpu": cpu}
