"""Kubeflow's TrainJob, under the real Trainer and JobSet controllers."""

import pytest

from tests.builders import WRAPPER_LABEL, K, stage, wrapper
from tests.e2e.harness import wait_for
from tests.e2e.kinds.manifests import pods, train_job, training_runtime
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import AT_ONCE, end, in_phase, ready, running_pods, waits, workload

pytestmark = pytest.mark.only_in("external", "builtin mode refuses a TrainJob")


@pytest.fixture(autouse=True)
def _trainer(needs):
    needs("trainjobs")


def counts(tenant):
    return [each["count"] for each in workload(tenant, "w")["spec"]["podSets"]]


def test_it_is_counted_from_its_runtime_placed_and_judged(tenant):
    node = steps.own_node(tenant, cpu="4")
    steps.place_on_own_nodes(tenant)
    tenant.create(training_runtime(pods(), stage("data", pods("exit 0", cpu="200m"))))
    tenant.create(wrapper("w", train_job(numNodes=3)))

    wait_for(lambda: len(steps.pods(tenant, "w", "Succeeded")) == 1)
    nodes = running_pods(tenant, "w", 3)

    assert counts(tenant) == [1, 3]
    assert {pod["spec"]["nodeName"] for pod in nodes} == {node}
    assert all(pod["metadata"]["labels"][K + "podset"] == "w-1" for pod in nodes)
    assert len(tenant.list("workloads")) == 1
    for pod in nodes:
        end(tenant, pod)
    in_phase(tenant, "w", "Succeeded")


def test_a_failure_is_retried_and_then_named(tenant):
    own_runtime = training_runtime(pods("exit 3"), nodes=1)
    tenant.create(wrapper("w", own_runtime, train_job(), retryLimit=1, **AT_ONCE))

    status = in_phase(tenant, "w", "Failed")["status"]

    assert status["resettingCount"] == 1
    assert "code 3" in str(status["attempts"][-1])


def test_a_preemption_removes_its_pods_and_it_runs_again(tenant):
    tenant.set_quota(cpu=2)
    tenant.create(training_runtime(pods(cpu="1")))
    tenant.create(wrapper("w", train_job()))
    ready(tenant, "w")
    recorded = tenant.record("pods")

    steps.preempt(tenant, cpu=2)

    for pod in running_pods(tenant, "urgent", 2):
        assert not steps.pods(tenant, "w")
        end(tenant, pod)
    assert not ready(tenant, "w", attempt=2)["status"].get("resettingCount")
    assert steps.most_pods_alive(recorded) == 2


def test_it_waits_for_a_runtime_that_does_not_exist_yet(tenant):
    tenant.create(wrapper("w", train_job()))
    wait_for(lambda: "TrainingRuntime" in str(tenant.get("aw", "w")["status"]["conditions"]))

    tenant.create(training_runtime())

    ready(tenant, "w")


def test_a_runtime_that_grows_after_the_charge_gets_no_pod_on_the_old_quota(tenant):
    tenant.set_quota(cpu=0)
    tenant.create(training_runtime(pods(cpu="1"), nodes=1))
    tenant.create(wrapper("w", train_job()))
    waits(tenant, "w")
    recorded = tenant.record("pods", labels=f"{WRAPPER_LABEL}=w")

    tenant.apply(training_runtime(pods(cpu="1"), nodes=3))
    tenant.set_quota(cpu=1)

    wait_for(lambda: counts(tenant) == [3], "the larger charge")
    waits(tenant, "w")
    assert steps.most_pods_alive(recorded) <= 1
    tenant.set_quota(cpu=3)
    running_pods(tenant, "w", 3)


def test_an_edit_of_the_runtime_leaves_a_running_job_alone(tenant):
    tenant.create(training_runtime(nodes=1))
    tenant.create(wrapper("w", train_job()))
    ready(tenant, "w")
    before = steps.uids(steps.pods(tenant, "w"))

    tenant.apply(training_runtime(pods(cpu="2"), nodes=3))

    steps.survives_without_grace(tenant, "w")
    assert (steps.uids(steps.pods(tenant, "w")), counts(tenant)) == (before, [1])
