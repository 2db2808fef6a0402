"""What Kueue and the kinds' controllers add to our pods, or leave out."""

import pytest

from kueue_appwrapper.api import keys
from tests.builders import K, wrapper
from tests.e2e.harness import wait_for
from tests.e2e.kinds.manifests import (
    plural,
    pods,
    pytorch,
    train_job,
    training_runtime,
    volcano_job,
)
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.test_stopped_pods import delete, successor


@pytest.mark.only_in("external", "Kueue's own integration cannot count a TrainJob's pods")
def test_a_train_jobs_pods_are_held_from_their_creation(tenant, needs):
    needs(plural(train_job()))
    tenant.create(training_runtime())
    seen = tenant.record("pods")

    tenant.create(wrapper("w", train_job()))

    steps.ready(tenant, "w")
    created = [change.object["metadata"]["finalizers"] for change in seen.matching("ADDED")]
    assert [keys.VERDICT_FINALIZER in each for each in created] == [True, True]


def test_a_pytorch_workers_init_container_is_charged(tenant, needs):
    needs(plural(manifest := pytorch(Master=(1, pods(cpu="10m")), Worker=(1, pods(cpu="10m")))))

    tenant.create(wrapper("w", manifest))

    _, worker = sorted(steps.running_pods(tenant, "w", 2), key=steps.name_of)
    assert worker["spec"]["initContainers"][0]["resources"]["requests"]["cpu"] == "50m"
    assignments = steps.workload(tenant, "w")["status"]["admission"]["podSetAssignments"]
    assert [each["resourceUsage"]["cpu"] for each in assignments] == ["10m", "50m"]


@pytest.mark.parametrize("quota", [1, 2], ids=["with no room for it", "with room"])
def test_a_default_queue_that_comes_while_it_runs_charges_no_pod_twice(tenant, needs, quota):
    needs(plural(manifest := volcano_job(pods(cpu="1"))))
    tenant.set_quota(cpu=quota)
    tenant.create(wrapper("w", manifest))
    (first,) = steps.running_pods(tenant, "w", 1)
    steps.default_queue(tenant)

    delete(tenant, first)

    second = successor(tenant, "w", first)
    assert second["metadata"]["labels"][K + "queue-name"] == "default"
    wait_for(lambda: len(tenant.list("workloads")) == 1, "the pod's Workload to go")
    assert steps.uids(steps.running_pods(tenant, "w", 1)) == steps.uids([second])
    steps.end(tenant, second)
    assert len(steps.in_phase(tenant, "w", "Succeeded")["status"]["attempts"]) == 1
