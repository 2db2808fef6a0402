import pytest

from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.validation.pod_gangs import join_gang
from tests.builders import WRAPPER_LABEL, A, K, ours, pod, template
from tests.patches import patched

GATE = {"name": "workload.codeflare.dev/pod-group"}
JOB = {"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": "42", "controller": True}


def labelled(choice="volcano", labels=None, owners=(JOB,), **fields):
    manifest = pod("p", template(labels={A + "podGroup": choice} | (labels or {}), **fields))
    manifest["metadata"]["ownerReferences"] = list(owners)
    return manifest


def joined(manifest, config=None):
    return patched(manifest, join_gang(manifest, config or Gangs()).patch)


def test_volcano_is_joined_by_annotation_and_other_gates_stay():
    other = {"name": "example.com/gate"}
    result = joined(labelled(schedulerName="default-scheduler", schedulingGates=[other]))
    assert result["metadata"]["annotations"] == {"scheduling.k8s.io/group-name": "podgroup-42"}
    assert result["spec"]["schedulerName"] == "volcano"
    assert result["spec"]["schedulingGates"] == [other, GATE]


def test_coscheduling_is_joined_by_label_under_its_configured_name():
    result = joined(labelled("coscheduling"), Gangs(scheduler_names={"coscheduling": "gangs"}))
    assert result["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] == "podgroup-42"
    assert result["spec"]["schedulerName"] == "gangs"


def test_a_lone_pod_is_only_gated_and_only_once():
    result = joined(joined(labelled(owners=())))
    assert "annotations" not in result["metadata"]
    assert result["spec"]["schedulingGates"] == [GATE]


UNTOUCHED = {
    "opted out": (labelled("none"), []),
    "wrapped": (labelled(labels={WRAPPER_LABEL: "w"}), ["warning"]),
    "bound": (labelled(nodeName="node"), ["warning"]),
    "grouped by hand": (labelled(labels={"scheduling.x-k8s.io/pod-group": "mine"}), ["warning"]),
    "an unknown scheduler": (labelled("yunikorn"), ["error"]),
    "a conflicting scheduler": (labelled(schedulerName="other"), ["error"]),
    "a malformed size": (labelled(annotations=ours(podGroupMinMember=0)), ["error"]),
    "a Kueue group of no size": (labelled(labels={K + "pod-group-name": "team"}), ["error"]),
}


@pytest.mark.parametrize(("manifest", "severities"), UNTOUCHED.values(), ids=UNTOUCHED)
def test_a_pod_that_cannot_join_a_gang_is_skipped_or_refused(manifest, severities):
    answer = join_gang(manifest, Gangs())
    assert [finding.severity.value for finding in answer.findings] == severities
    assert not answer.patch


@pytest.mark.parametrize("choice", ["volcano", "coscheduling", "kai", "kubernetes"])
def test_a_second_call_changes_nothing_and_warns_of_nothing(choice):
    answer = join_gang(joined(labelled(choice)), Gangs())

    assert (answer.findings, answer.patch) == ((), ())


@pytest.mark.parametrize("mark", ["queue-name", "managed"])
def test_a_pod_that_kueue_then_queues_alone_leaves_its_kubernetes_gang(mark):
    member, kueues = joined(labelled("kubernetes")), {"name": K + "admission"}
    member["metadata"]["labels"][K + mark] = "true"
    member["spec"]["schedulingGates"].append(kueues)

    spec = joined(member)["spec"]

    assert (spec.get("schedulingGroup"), spec["schedulingGates"]) == (None, [kueues])
