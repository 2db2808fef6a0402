"""Success, failure, preemption and a gang, for each kind under its real controller."""

import pytest

from tests.builders import K, job, template, wrapper
from tests.e2e.harness import UNPULLABLE_IMAGE, ApiError, condition, wait_for
from tests.e2e.kinds.manifests import (
    FINISHING,
    LONGEST_NAMES,
    SERVING,
    named,
    plural,
    pods,
    ray_cluster,
    ray_service,
    ray_spec,
)
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import in_phase, ready, running_pods

ENDLESS = {name: make("sleep 3600") for name, make in FINISHING.items()}
ENDLESS |= {name: make() for name, make in SERVING.items()}


def unfinished(tenant):
    return steps.pods(tenant, "w", "Pending", "Running")


@pytest.mark.parametrize("kind", FINISHING)
def test_a_job_succeeds_and_its_pods_end_before_its_quota(tenant, needs, kind):
    needs(plural(manifest := FINISHING[kind]("sleep 1")))
    tenant.create(wrapper("w", manifest, retryLimit=0))

    assert steps.workload_says(tenant, "w", "Finished")["reason"] == "Succeeded"
    assert not unfinished(tenant)
    assert len(tenant.list("workloads")) == 1


@pytest.mark.parametrize("kind", FINISHING)
def test_a_job_that_fails_is_retried_and_then_fails_its_wrapper(tenant, needs, kind):
    needs(plural(manifest := FINISHING[kind]("sleep 1; exit 3")))
    tenant.create(wrapper("w", manifest, retryLimit=1, retryPausePeriodDuration="0s"))

    attempts = in_phase(tenant, "w", "Failed")["status"]["attempts"]

    assert [attempt["reason"] for attempt in attempts] == ["FailedComponent"] * 2
    # A Ray job fails inside a cluster whose pods go on.
    assert attempts[1].get("failedPod", {}).get("exitCode") == (None if kind == "RayJob" else 3)
    assert steps.workload_says(tenant, "w", "Finished")["reason"] == "Failed"
    assert not unfinished(tenant)


@pytest.mark.parametrize("make", [ray_cluster, ray_service])
def test_a_cluster_that_never_starts_fails_its_wrapper(tenant, needs, make):
    shape = pods()
    shape["spec"]["containers"][0]["image"] = UNPULLABLE_IMAGE
    needs(plural(manifest := make(ray_spec(shape))))
    tenant.create(wrapper("w", manifest, retryLimit=0))
    steps.says(tenant, "w", "PodsReady", "InsufficientPodsReady", "ImagePullBackOff")

    steps.set_annotations(tenant, "w", warmupGracePeriodDuration="0s")

    assert "ImagePullBackOff" in steps.why_it_failed(tenant, "w")
    assert not unfinished(tenant)


@pytest.mark.parametrize("kind", ENDLESS)
def test_preemption_ends_every_pod_before_the_next_starts_and_it_runs_again(tenant, needs, kind):
    needs(plural(ENDLESS[kind]))
    tenant.set_quota(cpu=1)
    tenant.create(wrapper("w", ENDLESS[kind], retryLimit=0))
    running_pods(tenant, "w", 2)
    ready(tenant, "w")
    changes = tenant.record("pods")

    urgent = {K + "priority-class": tenant.priority_class(10)}
    tenant.create(wrapper("urgent", job("urgent", template("exit 0")), labels=urgent))

    ready(tenant, "w", attempt=2)
    began = changes.wait("ADDED", where=lambda p: p["metadata"]["name"].startswith("urgent"))
    ended = changes.matching(where=lambda p: steps.phase(p) == "Failed") + changes.matching(
        "DELETED"
    )
    assert len({change.name for change in ended if change.version < began.version}) >= 2
    assert tenant.get("aw", "w")["status"]["attempts"][0]["reason"] == "Preempted"


@pytest.mark.parametrize("scheduler", steps.GROUPS)
@pytest.mark.parametrize("kind", [kind for kind in ENDLESS if kind != "Volcano Job"])
def test_a_gang_binds_no_pod_until_both_fit(tenant, needs, kind, scheduler):
    needs(plural(ENDLESS[kind]), steps.GROUPS[scheduler])
    steps.place_on_own_nodes(tenant)
    steps.own_node(tenant, pods="1")
    tenant.create(wrapper("w", ENDLESS[kind], podGroup=scheduler, retryLimit=0))

    refused = steps.says(tenant, "w", "PodsReady", "InsufficientPodsReady", "Unschedulable")
    wait_for(lambda: len(unfinished(tenant)) == 2)
    assert "has 0 of 2 pods bound" in refused["message"]
    assert not any(pod["spec"].get("nodeName") for pod in unfinished(tenant))
    steps.own_node(tenant, pods="1")
    # Kubernetes 1.34's scheduler can drop a pod that coscheduling activates while it is in flight.
    # An update puts it back into the queue.
    for pod in unfinished(tenant):
        steps.annotate(tenant, "pods", steps.name_of(pod), {"has-room": "true"})

    assert condition(ready(tenant, "w", attempt=1), "Unhealthy")["status"] == "False"


@pytest.mark.parametrize("kind", LONGEST_NAMES)
def test_the_longest_name_that_we_accept_runs(tenant, needs, kind):
    manifest, limit = LONGEST_NAMES[kind]
    needs(plural(manifest))

    with pytest.raises(ApiError, match=f"can have at most {limit}"):
        tenant.create(wrapper("w", named(manifest, "a" * (limit + 1))))
    tenant.create(wrapper("w", named(manifest, "a" * limit), retryLimit=0))

    running_pods(tenant, "w", 2)
    ready(tenant, "w", attempt=1)
