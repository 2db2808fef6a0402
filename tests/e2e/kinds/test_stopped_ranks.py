"""A rank that was told to stop has finished nothing, under each kind's real controller."""

import time

import pytest

from kueue_appwrapper.k8s.times import format_time
from tests.builders import job_set, stage, wrapper
from tests.e2e.harness import TERMINATION_SECONDS
from tests.e2e.kinds.manifests import FINISHING, plural, pods, pytorch, train_job, training_runtime
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import in_phase, name_of, ready, running_pods
from tests.e2e.wrappers.test_stopped_pods import NO_RETRY, SAVES, delete, ended, evict, successor

RANKS = {
    "JobSet": (FINISHING["JobSet"](SAVES), "x-a-0-1", delete),
    "PyTorchJob": (FINISHING["PyTorchJob"](SAVES), "x-master", evict),
    "JAXJob": (FINISHING["JAXJob"](SAVES), "x-worker-1", delete),
    "MPIJob": (FINISHING["MPIJob"](SAVES), "x-launcher", evict),
    "Volcano Job": (FINISHING["Volcano Job"](SAVES), "x-t0-1", evict),
    "TrainJob": (train_job(), "x-node-0-1", evict),
}


@pytest.mark.parametrize(("manifest", "rank", "stop"), RANKS.values(), ids=RANKS)
def test_the_last_rank_runs_again_when_it_is_stopped(
    tenant, needs, kueue_mode, manifest, rank, stop
):
    needs(plural(manifest))
    if manifest["kind"] == "TrainJob":
        if kueue_mode == "builtin":
            pytest.skip("Kueue's own integration cannot count a TrainJob's pods")
        tenant.create(training_runtime(pods(SAVES)))
    # Kubeflow may take a rank that is deleted by hand for a failed one.
    tenant.create(wrapper("w", manifest, **NO_RETRY | {"retryLimit": int(stop is delete)}))
    ready(tenant, "w")
    other, victim = sorted(running_pods(tenant, "w", 2), key=lambda p: rank in name_of(p))
    if manifest["kind"] != "MPIJob":
        steps.end(tenant, other)

    stop(tenant, victim)

    successor(tenant, "w", victim, other)
    assert steps.phase(ready(tenant, "w")) == "Running"


STOPPED_BY_ITS_CONTROLLER = {
    "PyTorchJob": pytorch(
        Master="sleep 2", Worker=SAVES, spec={"runPolicy": {"cleanPodPolicy": "All"}}
    ),
    "JobSet": job_set(
        "x",
        stage("leader", pods("sleep 2")),
        stage("server", pods(SAVES)),
        successPolicy={"operator": "All", "targetReplicatedJobs": ["leader"]},
    ),
}


@pytest.mark.parametrize("kind", STOPPED_BY_ITS_CONTROLLER)
def test_a_rank_that_is_stopped_for_a_success_does_not_void_it(tenant, needs, kind):
    needs(plural(manifest := STOPPED_BY_ITS_CONTROLLER[kind]))
    tenant.create(wrapper("w", manifest, **NO_RETRY))

    assert ended(tenant, "w") == ["Succeeded"]


def test_a_rank_that_is_stopped_for_a_failure_does_not_excuse_it(tenant, needs):
    stages = stage("bad", pods("sleep 2; exit 3")), stage("good", pods(SAVES))
    needs(plural(manifest := job_set("x", *stages, failurePolicy={"maxRestarts": 1})))
    tenant.create(wrapper("w", manifest, **NO_RETRY))

    attempts = in_phase(tenant, "w", "Failed")["status"]["attempts"]

    assert [attempt["reason"] for attempt in attempts] == ["FailedComponent"]


def test_a_rank_that_fails_before_its_peers_node_is_back_uses_no_retry(tenant, needs):
    for _ in range(2):
        steps.own_node(tenant, pods="1")
    steps.place_on_own_nodes(tenant)
    stuck = pods()
    stuck["metadata"]["annotations"] = {TERMINATION_SECONDS: "never"}
    needs(plural(manifest := pytorch(Master="serve", Worker=(1, stuck))))
    tenant.create(wrapper("w", manifest, retryLimit=0))
    master, worker = running_pods(tenant, "w", 2)

    steps.end(tenant, master, 1)
    steps.until(tenant, "w", lambda w: w["status"]["componentStatus"][0]["verdict"])
    lost = {"type": "Ready", "status": "Unknown", "lastTransitionTime": format_time(time.time())}
    tenant.patch_status("nodes", worker["spec"]["nodeName"], {"conditions": [lost]})

    steps.says(tenant, "w", "Unhealthy", "PodDisrupted", "is down")
    steps.annotate(tenant, "pods", name_of(worker), {TERMINATION_SECONDS: None})
