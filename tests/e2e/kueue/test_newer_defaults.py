"""What Kueue 0.19 turns on by default. The tests share one sandbox for each mode."""

import json
from functools import cache
from pathlib import Path

import pytest
import yaml

from tests.builders import K, job, resource, template, wrapper
from tests.e2e.harness import TERMINATION_SECONDS, ApiError, condition, wait_for
from tests.e2e.harness.shared_sandbox import chosen_kueue
from tests.e2e.kueue.racks import HOST, asking, build_racks
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import AT_ONCE, in_phase, ready, running_pods, waits, workload

pytestmark = pytest.mark.xdist_group("newer-defaults")
GATES = K + "admission-gated-by"


@pytest.fixture(scope="module")
def newer_sandboxes(module_sandbox, pytestconfig, tmp_path_factory):
    config = Path(__file__).with_name("newer_defaults.yaml")
    chosen = chosen_kueue(pytestconfig)
    if chosen["kueue_release"] or "0.17." not in chosen["kueue_version"]:
        # It has these on already, and refuses the older name of one.
        settings = yaml.safe_load(config.read_text()) | {"featureGates": {}}
        config = tmp_path_factory.mktemp("kueue") / config.name
        config.write_text(yaml.safe_dump(settings))
    return cache(lambda mode: module_sandbox(kueue_mode=mode, kueue_config=config))


@pytest.fixture
def newer(newer_sandboxes, kueue_mode):
    return newer_sandboxes(kueue_mode)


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


def chips(count):
    request = {"name": "some", "exactly": {"deviceClassName": "chips.example.com", "count": count}}
    spec = {"spec": {"devices": {"requests": [request]}}}
    return resource("resource.k8s.io/v1", "ResourceClaimTemplate", "chips", spec=spec)


CLAIMING = template(resourceClaims=[{"name": "chips", "resourceClaimTemplateName": "chips"}])


def chips_charged(t):
    (assigned,) = workload(t, "w")["status"]["admission"]["podSetAssignments"]
    return assigned["resourceUsage"]["example.com/chip"]


def test_a_wrapped_claim_template_is_there_for_kueue_to_charge(t):
    t.set_quota(**{"example.com/chip": 2})
    t.create(wrapper("w", chips(1), job(pods=CLAIMING)))

    in_phase(t, "w", "Running")

    assert chips_charged(t) == "1"
    t.delete("aw", "w")
    steps.gone(t, "resourceclaimtemplates")


def test_claims_beyond_the_quota_wait_as_those_of_a_bare_job_do(t):
    t.set_quota(**{"example.com/chip": 8})
    workloads = t.record("workloads")
    t.create(chips(4))
    t.create(wrapper("w", job(pods=CLAIMING, parallelism=4)))

    waits(t, "w", "Pending", "example.com/chip")
    assert not workloads.matching(where=lambda w: w["status"]["admission"])
    t.set_quota(**{"example.com/chip": 16})

    in_phase(t, "w", "Running")
    assert chips_charged(t) == "16"


@pytest.mark.parametrize("propagation", ["Background", "Foreground", "Orphan"])
def test_a_kueue_that_finishes_orphans_keeps_the_quota_until_the_pods_are_gone(t, propagation):
    t.set_quota(cpu=1)
    pods = t.record("pods")
    t.create(wrapper("old", job("a", template(annotations={TERMINATION_SECONDS: "2"}))))
    ready(t, "old")
    t.create(wrapper("new", job("b")))
    waits(t, "new")

    t.delete("aw", "old", propagation=propagation)

    ready(t, "new")
    assert steps.most_pods_alive(pods) == 1


def test_kueues_timeout_for_ready_pods_is_warned_of_and_uses_a_retry(t, newer, kueue_mode):
    strategy = {"backoffBaseSeconds": 1, "backoffMaxSeconds": 1}
    settings = {"timeout": "3s", "blockAdmission": False, "requeuingStrategy": strategy}
    newer.set_kueue_mode(kueue_mode, {"waitForPodsReady": settings})
    try:
        gated = job(pods=template(schedulingGates=[{"name": "example.com/never"}]))
        t.create(wrapper("w", gated, retryLimit=1, warmupGracePeriodDuration="1h", **AT_ONCE))

        steps.warns(t, "w", "waitForPodsReady")
        failed = in_phase(t, "w", "Failed")
    finally:
        newer.set_kueue_mode(kueue_mode)

    assert failed["status"]["resettingCount"] == 1
    assert condition(failed, "Unhealthy")["reason"] == "PodsReadyTimeout"
