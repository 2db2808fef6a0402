import json

import pytest

from kueue_appwrapper.workload.compose import compose_pod_sets
from kueue_appwrapper.workload.topology import assigned_hosts
from tests.builders import job, resource, template, wrapper
from tests.e2e.kueue.racks import HOST, asking
from tests.unit.situations import parsed, reviewed

RACK = {"required_topology": "rack"}


def asks(size=4, name="job", **requests):
    return job(name, template(annotations=asking(**requests)), parallelism=size)


def layers(*pairs):
    listed = [{"topology": level, "size": size} for level, size in pairs]
    return {"slice_required_topology_constraints": json.dumps(listed)}


def groups(leader, worker):
    shape = {"size": 3, "leaderTemplate": leader, "workerTemplate": worker}
    spec = {"replicas": 2, "leaderWorkerTemplate": shape}
    return resource("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "x", spec=spec)


def in_a_group(cpu="1", **spec):
    return template(cpu=cpu, annotations=asking(**RACK, group_name="g"), **spec)


REFUSED = {
    "only one of": [asks(**RACK, preferred_topology="rack")],
    "true or false": [asks(unconstrained_topology="perhaps")],
    "no topology level": [asks(required_topology="not a key")],
    "need each other": [asks(slice_size=2)],
    "larger than the 4": [asks(slice_required_topology="rack", slice_size=5)],
    "JSON list": [asks(slice_required_topology_constraints="[1]")],
    "must divide": [asks(**layers(("rack", 4), (HOST, 3)))],
    "a level of its own": [asks(**layers(("rack", 4), ("rack", 2)))],
    "not both": [asks(slice_required_topology="rack", slice_size=2, **layers(("rack", 2)))],
    "cannot be a number": [asks(1, **RACK, group_name="7"), asks(name="b", **RACK, group_name="7")],
    "needs a required": [asks(1, group_name="g"), asks(name="b", group_name="g")],
    "two pod sets": [asks(1, **RACK, group_name="g")],
    "a single pod": [asks(**RACK, group_name="g"), asks(name="b", **RACK, group_name="g")],
    "place them as": [groups(in_a_group(nodeSelector={"a": "b"}), in_a_group())],
}


@pytest.mark.parametrize(("words", "components"), REFUSED.items(), ids=REFUSED)
def test_kueues_rules_are_applied(words, components):
    findings = reviewed(wrapper("w", *components)).findings

    assert {(each.severity.value, words in each.message) for each in findings} == {("error", True)}


def test_each_group_becomes_a_slice_that_is_charged_for_its_largest_pod():
    manifest = wrapper("w", groups(in_a_group("3"), in_a_group("1", nodeSelector={"a": "b"})))
    found = reviewed(manifest)

    (pod_set,) = compose_pod_sets(parsed(manifest), found.plan).pod_sets

    assert [finding.severity.value for finding in found.findings] == ["warning"]
    request, spec = pod_set["topologyRequest"], pod_set["template"]["spec"]
    assert (request["podSetSliceRequiredTopology"], request["podSetSliceSize"]) == ("rack", 3)
    assert not request.keys() & {"required", "podSetGroupName"}
    assert (pod_set["count"], spec["nodeSelector"]) == (6, {"a": "b"})
    assert [each["resources"]["requests"]["cpu"] for each in spec["containers"]] == ["1", "2"]


@pytest.mark.parametrize(
    ("level", "values", "hosts"),
    [
        (HOST, {"universal": "n1"}, {"n1"}),
        (HOST, {"individual": {"prefix": "n", "roots": ["1", "2"], "suffix": "x"}}, {"n1x", "n2x"}),
        ("rack", {"universal": "a"}, None),
    ],
)
def test_the_hosts_of_an_assignment_are_read(level, values, hosts):
    placed = {"levels": [level], "slices": [{"valuesPerLevel": [values]}]}

    assert assigned_hosts([{"topologyAssignment": placed}, {}]) == hosts
