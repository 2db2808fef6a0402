"""What Kueue 0.20 turns on. These are skipped on an older one: see `--kueue-release`."""

import pytest

from kueue_appwrapper.workload.capabilities import capabilities_of
from kueue_appwrapper.workload.kueue import WORKLOAD_CRD
from tests.builders import K, job, template, wrapper
from tests.e2e.harness import condition, wait_for
from tests.e2e.wrappers import steps


@pytest.fixture(autouse=True)
def _newest(cluster):
    if capabilities_of(cluster.get("customresourcedefinitions", WORKLOAD_CRD)).release < (0, 20):
        pytest.skip("needs Kueue 0.20")


def bare(name, **spec):
    made = job(name, **spec)
    made["metadata"]["labels"] = {K + "queue-name": "user-queue"}
    return made


def test_a_wrapper_gets_the_default_priority_class_as_a_bare_job_does(
    private_sandbox, new_tenant, kueue_mode
):
    tenant = new_tenant(private_sandbox(kueue_mode=kueue_mode))
    tenant.create(steps.kueue("WorkloadPriorityClass", "default", value=7))
    wait_for(
        lambda: tenant.create(bare("a"), dry_run=True)["metadata"]["labels"][K + "priority-class"]
    )

    tenant.create(bare("bare"))
    tenant.create(wrapper("w"))

    wait_for(lambda: [each["spec"]["priority"] for each in tenant.list("workloads")] == [7, 7])


def stop_the_queue(tenant):
    tenant.patch("clusterqueues", tenant.name, {"spec": {"stopPolicy": "Hold"}})
    wait_for(
        lambda: condition(tenant.get("localqueues", "user-queue"), "Active")["status"] == "False"
    )


def fill_the_queue(tenant):
    tenant.create(wrapper("first", job("first", template(cpu="16"))))
    steps.ready(tenant, "first")


def taint_the_flavor(tenant):
    taints = [{"key": "example.com/taken", "effect": "NoSchedule"}]
    tenant.patch("resourceflavors", tenant.name, {"spec": {"nodeTaints": taints}})
    tenant.set_quota(cpu=15)


WAITS = {
    "WaitingForQuota": (fill_the_queue, "WaitingForQuota", "InsufficientQuota"),
    "ExceedsMaxQuota": (lambda tenant: tenant.set_quota(cpu=0), "ExceedsMaxQuota", "NeverFits"),
    "NoMatchingFlavor": (taint_the_flavor, "NoMatchingFlavor", "NeverFits"),
    # Our own reason Suspended means that a user has stopped it.
    "Suspended": (stop_the_queue, "Inadmissible", "QueueStopped"),
}


@pytest.mark.parametrize("kueues_reason", WAITS)
def test_each_finer_reason_is_explained_and_is_a_place_in_the_queue(tenant, cli, kueues_reason):
    prepare, reason, code = WAITS[kueues_reason]
    prepare(tenant)

    tenant.create(wrapper("waiter"))

    steps.waits(tenant, "waiter", reason, "")
    assert condition(steps.workload(tenant, "waiter"), "QuotaReserved")["reason"] == kueues_reason
    cli.explained("waiter", code)
    assert "waiter" in cli("queue").out
