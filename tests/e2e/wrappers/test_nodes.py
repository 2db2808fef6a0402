"""Node failures and drains never use up a retry. Each AppWrapper here has a retry limit of 0."""

import time

import pytest

from kueue_appwrapper.k8s.times import format_time
from tests.builders import indexed_pods, job, pod, template, wrapper
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import name_of, ready, running_pods

HEALTH = "autopilot.ibm.com/gpuhealth"
NO_RETRIES = {"retryLimit": 0, "terminalExitCodes": "137,143", **steps.AT_ONCE}
KINDS = {"Job": lambda pods: job(pods=pods, backoffLimit=0), "Pod": lambda pods: pod(pods=pods)}


def start(tenant, make, **annotations):
    """Start an AppWrapper on one of two nodes, and return its running pod."""
    for _ in range(2):
        steps.own_node(tenant)
    pods = template(gpus=1, **steps.on_own_nodes(tenant))
    tenant.create(wrapper("w", make(pods), **NO_RETRIES, **annotations))
    ready(tenant, "w")
    return running_pods(tenant, "w", 1)[0]


def assert_moved(tenant, first, reason):
    status = ready(tenant, "w", attempt=2)["status"]
    assert (status["resettingCount"], status["attempts"][0]["reason"]) == (0, reason)
    assert running_pods(tenant, "w", 1)[0]["spec"]["nodeName"] != first["spec"]["nodeName"]


def drain(tenant, victim):
    tenant.patch("nodes", victim["spec"]["nodeName"], {"spec": {"unschedulable": True}})
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name_of(victim)},
    }
    tenant.request("POST", tenant.path("pods", name_of(victim)) + "/eviction", eviction)


def test_a_wrapper_moves_off_a_node_marked_evict(tenant):
    first = start(tenant, KINDS["Job"])

    tenant.patch("nodes", first["spec"]["nodeName"], {"metadata": {"labels": {HEALTH: "EVICT"}}})

    assert_moved(tenant, first, "AutopilotNoExecute")


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_a_drain_resets_the_wrapper_without_using_a_retry(tenant, make):
    first = start(tenant, make)

    drain(tenant, first)

    assert_moved(tenant, first, "PodDisrupted")


def test_a_drained_indexed_pod_is_replaced_within_the_same_attempt(tenant):
    first = start(tenant, lambda pods: indexed_pods("g", 1, pods))
    pods = tenant.record("pods")

    drain(tenant, first)

    pods.wait("ADDED", "g-0")
    steps.end(tenant, running_pods(tenant, "w", 1)[0])
    assert len(steps.in_phase(tenant, "w", "Succeeded")["status"]["attempts"]) == 1


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_pods_are_forced_off_a_node_that_stays_not_ready(tenant, make):
    first = start(tenant, make, deadNodeDeletionGracePeriodDuration="1s")
    node = first["spec"]["nodeName"]

    tenant.patch("nodes", node, {"spec": {"unschedulable": True}})
    lost = {"type": "Ready", "status": "Unknown", "lastTransitionTime": format_time(time.time())}
    tenant.patch_status("nodes", node, {"conditions": [lost]})

    assert_moved(tenant, first, "NodeFailure")


def test_a_bare_pod_on_a_deleted_node_starts_again(tenant):
    first = start(tenant, KINDS["Pod"], deadNodeDeletionGracePeriodDuration="1s")

    tenant.delete("nodes", first["spec"]["nodeName"])

    assert_moved(tenant, first, "NodeFailure")
