"""What Kueue 0.20 turns on. These are skipped on an older one: see `--kueue-release`."""

from pathlib import Path

import pytest

from kueue_appwrapper.api.keys import WAIT_FOR_PODS_READY
from kueue_appwrapper.workload.capabilities import Feature
from tests.builders import K, job, template, wrapper
from tests.e2e.harness import condition, wait_for
from tests.e2e.kueue.releases import capabilities
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.test_charges import charge, limit_range, limited


@pytest.fixture(autouse=True)
def _newest(cluster):
    if capabilities(cluster).release < (0, 20):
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


def test_a_limit_under_a_limit_range_is_charged_whichever_this_kueue_takes_first(tenant):
    limit_range(tenant, cpu="100m")
    pods = template(containers=limited(cpu="4"))

    tenant.create(wrapper("w", job(pods=pods)))
    steps.ready(tenant, "w")
    assert charge(tenant) == {"cpu": "4"}
    tenant.create(bare("bare", pods=pods))

    def charges():
        admissions = (each["status"]["admission"] for each in tenant.list("workloads"))
        return sorted(each["podSetAssignments"][0]["resourceUsage"]["cpu"] for each in admissions)

    # The bare Job shows whether we have told this Kueue's order rightly from its CRD.
    of_the_bare_job = "4" if capabilities(tenant).takes_limits_first else "100m"
    wait_for(lambda: charges() == [of_the_bare_job, "4"])


def with_own_timeout(seconds, pods, **annotations):
    made = wrapper("w", job(pods=pods), **annotations)
    made["metadata"]["annotations"][WAIT_FOR_PODS_READY] = f'{{"timeoutSeconds": {seconds}}}'
    return made


def test_its_own_timeout_for_ready_pods_is_warned_of_while_the_gate_is_off(tenant):
    tenant.create(with_own_timeout(1, template()))

    assert Feature.OWN_PODS_READY_TIMEOUT in str(tenant.warnings)
    steps.ready(tenant, "w", attempt=1)


def test_its_own_timeout_for_ready_pods_replaces_the_clusters(
    sandbox, private_sandbox, new_tenant, kueue_mode
):
    gate = Feature.OWN_PODS_READY_TIMEOUT.value
    # Kueue does not start with a gate that it does not know.
    if gate.encode() not in Path(sandbox.process("kueue").command[0]).read_bytes():
        pytest.skip(f"this Kueue has no gate {gate}")
    box = private_sandbox(kueue_mode=kueue_mode)
    box.set_kueue_mode(kueue_mode, {"featureGates": {gate: True}})
    tenant, gated = new_tenant(box), template(schedulingGates=[{"name": "example.com/never"}])

    tenant.create(with_own_timeout(3, gated, retryLimit=0, warmupGracePeriodDuration="1h"))

    failed = steps.in_phase(tenant, "w", "Failed")
    assert condition(failed, "Unhealthy")["reason"] == "PodsReadyTimeout"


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
