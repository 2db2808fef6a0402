"""What Kueue 0.19 turns on by default. The tests share one sandbox."""

import json
from pathlib import Path

import pytest

from tests.builders import K, job, resource, template, wrapper
from tests.e2e.harness import ApiError, condition, wait_for
from tests.e2e.kueue.racks import HOST, asking, build_racks
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import AT_ONCE, in_phase, ready, running_pods, waits, workload

pytestmark = pytest.mark.xdist_group("newer-defaults")
GATES = K + "admission-gated-by"


@pytest.fixture(scope="module")
def newer(module_sandbox):
    return module_sandbox(kueue_config=Path(__file__).with_name("newer_defaults.yaml"))


@pytest.fixture
def t(newer, new_tenant):
    made = new_tenant(newer)
    yield made
    made.close()


def test_a_gated_wrapper_waits_until_each_gate_is_removed(t):
    gated = wrapper("w")
    gated["metadata"]["annotations"][GATES] = "example.com/budget,example.com/data"
    t.create(gated)
    waits(t, "w", "AdmissionGated", "example.com/budget")

    steps.annotate(t, "aw", "w", {GATES: "example.com/data"})
    wait_for(lambda: workload(t, "w")["metadata"]["annotations"][GATES] == "example.com/data")
    with pytest.raises(ApiError, match=GATES):
        steps.annotate(t, "aw", "w", {GATES: "example.com/data,example.com/late"})
    assert not t.list("jobs")

    steps.annotate(t, "aw", "w", {GATES: None})
    ready(t, "w")


def test_constraints_of_several_layers_are_met(t):
    nodes = build_racks(t, "aabb", cpu="3")
    layers = [{"topology": "rack", "size": 4}, {"topology": HOST, "size": 2}]
    pods = template(annotations=asking(slice_required_topology_constraints=json.dumps(layers)))
    t.create(wrapper("w", job(pods=pods, parallelism=4, completions=4, completionMode="Indexed")))

    hosts = [pod["spec"]["nodeName"] for pod in running_pods(t, "w", 4)]

    assert [hosts.count(host) for host in hosts] == [2] * 4
    assert len({nodes[host] for host in hosts}) == 1


def test_a_wrapped_claim_template_is_there_for_kueue_to_charge(t, newer):
    mapping = {"name": "example.com/chip", "deviceClassNames": ["chips.example.com"]}
    newer.set_kueue_mode("external", {"resources": {"deviceClassMappings": [mapping]}})
    t.set_quota(**{"example.com/chip": 2})
    devices = {"requests": [{"name": "one", "exactly": {"deviceClassName": "chips.example.com"}}]}
    claims = resource(
        "resource.k8s.io/v1", "ResourceClaimTemplate", "chip", spec={"spec": {"devices": devices}}
    )
    pods = template(resourceClaims=[{"name": "chip", "resourceClaimTemplateName": "chip"}])
    t.create(wrapper("w", claims, job(pods=pods)))

    in_phase(t, "w", "Running")

    (assigned,) = workload(t, "w")["status"]["admission"]["podSetAssignments"]
    assert assigned["resourceUsage"]["example.com/chip"] == "1"
    t.delete("aw", "w")
    steps.gone(t, "resourceclaimtemplates")


def test_kueues_timeout_for_ready_pods_is_warned_of_and_uses_a_retry(t, newer):
    strategy = {"backoffBaseSeconds": 1, "backoffMaxSeconds": 1}
    settings = {"timeout": "3s", "blockAdmission": False, "requeuingStrategy": strategy}
    newer.set_kueue_mode("external", {"waitForPodsReady": settings})
    try:
        gated = job(pods=template(schedulingGates=[{"name": "example.com/never"}]))
        t.create(wrapper("w", gated, retryLimit=1, warmupGracePeriodDuration="1h", **AT_ONCE))

        steps.warns(t, "w", "waitForPodsReady")
        failed = in_phase(t, "w", "Failed")
    finally:
        newer.set_kueue_mode("external")

    assert failed["status"]["resettingCount"] == 1
    assert condition(failed, "Unhealthy")["reason"] == "PodsReadyTimeout"
