"""Kubeflow's jobs under the real training operator."""

import pytest

from tests.builders import job, wrapper
from tests.e2e.harness import condition, wait_for
from tests.e2e.kinds.manifests import pods, pytorch, tensorflow
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import in_phase, ready, running_pods

pytestmark = pytest.mark.usefixtures("training_operator")


@pytest.fixture
def training_operator(needs):
    needs("pytorchjobs")


def test_a_dynamic_tfjob_goes_on_without_its_failed_worker(tenant):
    manifest = tensorflow(Chief="serve", Worker="serve", spec={"enableDynamicWorker": True})
    tenant.create(wrapper("w", manifest, retryLimit=0))
    chief, worker = running_pods(tenant, "w", 2)

    steps.end(tenant, worker, 1)

    steps.until(tenant, "w", lambda w: w["status"]["attempts"][0]["failedPod"])
    steps.survives_without_grace(tenant, "w")
    steps.end(tenant, chief)
    in_phase(tenant, "w", "Succeeded")


def test_an_elastic_job_goes_on_when_its_new_worker_finds_no_room(tenant):
    steps.place_on_own_nodes(tenant)
    steps.own_node(tenant, pods="2")
    target = {"type": "Utilization", "averageUtilization": 80}
    metrics = [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]
    policy = {"elasticPolicy": {"minReplicas": 1, "maxReplicas": 3, "metrics": metrics}}
    tenant.create(wrapper("w", pytorch(Worker=(2, pods()), spec=policy), retryLimit=0))
    running_pods(tenant, "w", 2)

    tenant.patch("pytorchjobs", "x", {"spec": {"replicas": 3}}, subresource="scale")

    steps.warning_event(tenant, "w", "FailedScheduling")
    steps.survives_without_grace(tenant, "w")


@pytest.mark.parametrize("code", [137, 200])
def test_a_terminal_code_counts_though_the_controller_deletes_the_pod_at_once(tenant, code):
    manifest = pytorch(Worker=f"sleep 1; exit {code}", policy="ExitCode")
    settings = {"terminalExitCodes": code, "failureGracePeriodDuration": "2s"}
    changes = tenant.record("pods")
    tenant.create(wrapper("w", manifest, **settings))

    failed = in_phase(tenant, "w", "Failed")

    assert (
        f"exit code {code} of pod x-worker-0 is terminal"
        in condition(failed, "Unhealthy")["message"]
    )
    assert failed["status"]["resettingCount"] == 0
    assert changes.wait("DELETED").version < int(failed["metadata"]["resourceVersion"])


@pytest.fixture(scope="module")
def with_own_gangs(module_sandbox):
    sandbox = module_sandbox(addons=("training-operator", "volcano"))
    sandbox.restart_with("training-operator", "--volcano-gangs")
    return sandbox


@pytest.mark.xdist_group("own-gangs")
def test_a_sibling_binds_though_the_controller_moves_its_own_pods_to_another_gang(
    with_own_gangs, new_tenant
):
    tenant = new_tenant(with_own_gangs)
    parts = pytorch(Worker="sleep 2"), job(pods=pods("sleep 1"))
    tenant.create(wrapper("w", *parts, podGroup="volcano", retryLimit=0))

    steps.warns(tenant, "w", "another operator overwrote")
    in_phase(tenant, "w", "Succeeded")


@pytest.mark.xdist_group("own-gangs")
def test_a_job_whose_own_gang_is_pending_says_so_and_gets_the_warm_up(with_own_gangs, new_tenant):
    tenant = new_tenant(with_own_gangs)
    queue = steps.volcano_queue(tenant, cpu="1")
    policy = {"runPolicy": {"schedulingPolicy": {"queue": queue}}}
    tenant.create(wrapper("w", pytorch(Worker=(2, pods(cpu="1")), spec=policy), retryLimit=0))

    steps.says(tenant, "w", "PodsReady", "InsufficientPodsReady", "PodGroup x, which is Pending")
    steps.survives_without_grace(tenant, "w", warmupGracePeriodDuration="1h")
    wait_for(lambda: "podsMissingSince" not in tenant.get("aw", "w")["status"])

    steps.set_annotations(tenant, "w", admissionGracePeriodDuration="1m")
    tenant.patch("queues.scheduling.volcano.sh", queue, {"spec": {"capability": {"cpu": "2"}}})
    ready(tenant, "w", attempt=1)
    wait_for(lambda: len(steps.pods(tenant, "w", "Running")) == 2)
