"""How many pods an empty node could hold."""

import pytest

from kueue_appwrapper.k8s.fitting import room_on
from tests.builders import template


def node(*taints):
    return {
        "metadata": {"name": "n", "labels": {"pool": "gpu", "cores": "64"}},
        "spec": {"taints": [{"key": key, "value": "x", "effect": "NoSchedule"} for key in taints]},
        "status": {"allocatable": {"cpu": "8", "nvidia.com/gpu": "4", "pods": "110"}},
    }


def requiring(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [*terms]}}
    return template(affinity={"nodeAffinity": required})


def term(key, operator, *values, part="matchExpressions"):
    return {part: [{"key": key, "operator": operator, "values": list(values)}]}


CASES = {
    "the scarcest resource decides": (node(), template(cpu="1", gpus=2), 2),
    "a request above the node's size": (node(), template(cpu="9"), 0),
    "no request at all": (node(), template(cpu="0"), 110),
    "a selector that matches": (node(), template(nodeSelector={"pool": "gpu"}), 8),
    "a selector that does not": (node(), template(nodeSelector={"pool": "tpu"}), 0),
    "any one term suffices": (node(), requiring(term("a", "Exists"), term("cores", "Gt", "8")), 8),
    "an excluded label": (node(), requiring(term("pool", "NotIn", "gpu")), 0),
    "another node's name": (
        node(),
        requiring(term("metadata.name", "In", "m", part="matchFields")),
        0,
    ),
    "a cordon passes": (node("node.kubernetes.io/unschedulable"), template(), 8),
    "an admin's taint does not": (node("reserved"), template(), 0),
    "unless it is tolerated": (node("reserved"), template(tolerations=[{"operator": "Exists"}]), 8),
}


@pytest.mark.parametrize(("where", "pods", "want"), CASES.values(), ids=CASES)
def test_room_on_a_node(where, pods, want):
    assert room_on(where, pods["spec"]) == want
