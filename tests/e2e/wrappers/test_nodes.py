"""Node failures and drains never use up a retry. Each AppWrapper here has a retry limit of 0."""

import time

import pytest

from kueue_appwrapper.k8s.times import format_time
from tests.builders import indexed_pods, job, pod, template, wrapper
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import drain, name_of, ready, running_pods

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


IMPATIENT = {"warmupGracePeriodDuration": "2s", "retryLimit": 0, **steps.AT_ONCE}


def test_a_drain_with_no_spare_node_gives_the_quota_back_until_there_is_room(tenant, cli):
    node = steps.own_node(tenant)
    pods = template(gpus=1, **steps.on_own_nodes(tenant))
    tenant.create(wrapper("w", job(pods=pods, backoffLimit=0), **IMPATIENT))
    workloads = tenant.record("workloads")
    ready(tenant, "w")

    drain(tenant, running_pods(tenant, "w", 1)[0])

    cli.explained("w", "BackingOff", "unschedulable")
    workloads.wait(where=lambda w: not (w["spec"]["active"] or w["status"].get("admission")))
    steps.until(tenant, "w", lambda w: w["status"]["attempts"][-1]["backOffSeconds"] > 2)
    tenant.patch("nodes", node, {"spec": {"unschedulable": False}})
    assert ready(tenant, "w")["status"]["resettingCount"] == 0


def test_a_job_that_finds_its_node_taken_waits_and_one_that_fits_no_node_fails(tenant):
    steps.own_node(tenant, cpu="2")
    placed = steps.on_own_nodes(tenant)
    tenant.create(pod("squatter", template(cpu="2", **placed)))
    wait_for(lambda: tenant.get("pods", "squatter")["spec"]["nodeName"])

    tenant.create(wrapper("fits", job("a", template(cpu="2", **placed)), **IMPATIENT))
    tenant.create(wrapper("never", job("b", template(cpu="3", **placed)), **IMPATIENT))

    steps.waits(tenant, "fits", "BackingOff", "Insufficient cpu")
    steps.says(tenant, "never", "Unhealthy", "InsufficientPodsReady", "Insufficient cpu")
    tenant.delete("pods", "squatter")
    ready(tenant, "fits")


HOGS = KINDS | {"indexed pods": lambda pods: indexed_pods("g", 1, pods)}


@pytest.mark.parametrize("make", HOGS.values(), ids=HOGS)
def test_a_pod_that_keeps_exhausting_its_node_ends_the_job(tenant, make):
    tenant.create(wrapper("w", make(template()), retryLimit=1, **steps.AT_ONCE))
    target = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
    evicted = set()

    def evict_until_failed():
        for running in steps.pods(tenant, "w", "Running"):
            evicted.add(running["metadata"]["uid"])
            conditions = [target | {"lastTransitionTime": format_time(time.time())}]
            status = {"phase": "Failed", "reason": "Evicted", "conditions": conditions}
            tenant.patch_status("pods", name_of(running), status)
        return steps.phase(tenant.get("aw", "w")) == "Failed"

    wait_for(evict_until_failed, timeout=120)

    assert len(evicted) == 3 + 2
    assert "Evicted" in str(tenant.get("aw", "w")["status"]["attempts"][-1])
