"""Each pod of an elastic component gets the `podSetUpdates` of the slice that lets it start."""

from dataclasses import replace

import pytest

from kueue_appwrapper.lifecycle.objects.gates import ungate
from tests.unit.lifecycle.test_elastic import A, gated, sized
from tests.unit.situations import NOW

OLD, NEW = {"key": "old"}, {"key": "new"}


def checked(**update):
    seen = sized(2, A)
    checks = [{"name": "c", "state": "Ready", "podSetUpdates": [{"name": "w-0"} | update]}]
    workload = replace(seen.workload, status=seen.workload.status | {"admissionChecks": checks})
    return replace(seen, workloads=[workload])


CASES = {
    "a request's name": ({}, {"annotations": {"a/b": "2"}}, {"/metadata/annotations/a~1b": "2"}),
    "a selector is added to": (
        {"nodeSelector": {"flavor": "f"}},
        {"nodeSelector": {"pool": "2"}},
        {"/spec/nodeSelector": {"flavor": "f", "pool": "2"}},
    ),
    "and is never changed": ({"nodeSelector": {"pool": "1"}}, {"nodeSelector": {"pool": "2"}}, {}),
    "tolerations": (
        {"tolerations": [OLD]},
        {"tolerations": [OLD, NEW]},
        {"/spec/tolerations": [OLD, NEW]},
    ),
    "another PodSet's": ({}, {"name": "w-1", "labels": {"a": "b"}}, {}),
}


@pytest.mark.parametrize(("placement", "update", "want"), CASES.values(), ids=CASES)
def test_a_pod_gets_them_as_its_gate_is_lifted(placement, update, want):
    write = ungate(replace(gated("c"), placement=placement), checked(**update).workload, NOW)

    assert {step["path"]: step["value"] for step in write.patch if step["op"] == "add"} == want


def test_the_template_is_not_tied_to_the_nodes_of_the_first_slice():
    (info,) = checked(nodeSelector={"pool": "1"}).queueing.granted_infos().values()

    assert "pool" not in (info.node_selector or {})
