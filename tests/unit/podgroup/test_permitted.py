"""An annotation gains its author no priority or queue that the admin has not given them."""

import pytest

from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.api.findings import errors_in
from kueue_appwrapper.validation.pod_gangs import join_gang
from tests.builders import A, ours, pod, template, wrapper
from tests.unit.situations import reviewed

OWN = {"team": ["ours", "shared"], "*": ["shared"]}
CASES = {
    "a system priority": ({"podGroupPriorityClass": "system-node-critical"}, {}, "is reserved"),
    "another priority": ({"podGroupPriorityClass": "high"}, {}, ""),
    "any queue where the admin sets no limit": ({"podGroupQueue": "theirs"}, {}, ""),
    "a queue of the namespace": ({"podGroupQueue": "shared"}, OWN, ""),
    "another team's queue": ({"podGroupQueue": "theirs"}, OWN, "use ours or shared"),
    "Volcano's default queue by name": ({"podGroupQueue": "default"}, OWN, "use ours or shared"),
    "no queue": ({}, OWN, ""),
    "a namespace that is not listed": ({"podGroupQueue": "ours"}, {"*": ["a"]}, "use a, or ask"),
    "a namespace with no entry at all": ({"podGroupQueue": "theirs"}, {"other": ["a"]}, ""),
    "a namespace that may use no queue": ({}, {"team": []}, "may not use volcano queue default"),
}


def pod_findings(annotations, queues):
    manifest = pod("p", template(labels={A + "podGroup": "volcano"}, annotations=annotations))
    manifest["metadata"]["namespace"] = "team"
    return join_gang(manifest, Gangs(allowed_queues=queues)).findings


@pytest.mark.parametrize(("asked", "queues", "words"), CASES.values(), ids=CASES)
def test_wrappers_and_ordinary_pods_have_the_same_limits(asked, queues, words):
    review = reviewed(wrapper("w", podGroup="volcano", **asked), podGroup={"allowedQueues": queues})

    for findings in (review.findings, pod_findings(ours(**asked), queues)):
        assert [words in error.message for error in errors_in(findings)] == [True] * bool(words)


def test_volcanos_own_annotation_is_limited_too():
    [error] = pod_findings({"scheduling.volcano.sh/queue-name": "theirs"}, OWN)

    assert "may not use volcano queue theirs" in error.message


def test_a_namespaces_first_queue_is_its_default():
    gang = reviewed(wrapper("w", podGroup="volcano"), podGroup={"allowedQueues": OWN}).gang

    assert gang.scheduler.spec(1, gang.settings)["queue"] == "ours"
