"""A job that a custom kind has created, and that a default queue has caught, is taken back."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Live, controller_reference
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.workload.view import workload_of
from tests.builders import K, component, job, pod_set, stateful_set, template, wrapper
from tests.unit.situations import NOW, WIDGET, conditions, pending, running, settled, started

WRAPPED = wrapper("w", component(WIDGET, pod_set("template.spec.template", 2)))
PODS = template()
PODS["spec"]["containers"][0]["env"] = [{"name": "APPWRAPPER_NAME", "value": "w"}]


def live(manifest):
    return Live.of(manifest | {"metadata": manifest["metadata"] | {"uid": "child-uid"}})


def second(owner, finished=None, at=NOW - 5):
    metadata = {"name": "second", "ownerReferences": [controller_reference(owner.ref)]}
    return workload_of(
        {
            "apiVersion": "kueue.x-k8s.io/v1beta2",
            "kind": "Workload",
            "metadata": metadata,
            "spec": {"podSets": [{"name": "main", "template": PODS}]},
            "status": {"conditions": conditions(at, Finished=finished) if finished else []},
        }
    )


def writes(workload, owner, *pods):
    observed = replace(started(WRAPPED, running(), *pods), job_workloads=[(workload, owner)])
    return {w.ref.name: w.patch for w in settled(observed).writes if w.ref.name in NAMES}


NAMES = ("second", "job", "member")
SUSPENDED, RESUMED, MEMBERS = live(job(suspend=True)), live(job()), live(stateful_set())


def test_its_workload_is_finished_beyond_any_retention_and_the_job_resumed_once_kueue_knows():
    (ended,) = writes(second(SUSPENDED), SUSPENDED)["second"]["status"]["conditions"]
    at = parse_time(ended["lastTransitionTime"])

    assert at > NOW + 365 * 86_400
    assert not writes(second(SUSPENDED, ended["reason"], at), SUSPENDED)
    assert list(writes(second(SUSPENDED, ended["reason"], at - 5), SUSPENDED)) == ["job"]


def test_one_that_kueue_has_failed_to_start_during_an_outage_is_resumed_too():
    steps = writes(second(SUSPENDED, "FailedToStart"), SUSPENDED)["job"]

    assert (steps[-1]["path"], steps[-1]["value"]) == ("/spec/suspend", False)


def test_it_is_resumed_only_once():
    workload = second(RESUMED, "FailedToStart")

    assert keys.TAKEN_BACK_AT in writes(workload, RESUMED)["second"]["metadata"]["annotations"]
    assert not writes(workload, None)


@pytest.mark.parametrize(("owner", "want"), [(MEMBERS, False), (None, True)])
def test_a_stateful_sets_pod_is_let_go_only_after_its_workload(owner, want):
    marks = {
        "labels": {K + "managed": "true"},
        "annotations": {K + "pod-suspending-parent": "statefulset"},
    }
    member = pending("member", controller=MEMBERS.ref, gates=(keys.ADMISSION_GATE,), **marks)

    patch = writes(second(MEMBERS, "FailedToStart"), owner, member).get("member")

    assert ("schedulingGates" in str(patch)) == want
