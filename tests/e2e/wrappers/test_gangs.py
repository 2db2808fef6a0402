"""Synthesized PodGroups, under the sandbox's gang schedulers."""

import pytest

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.validation.review import review
from kueue_appwrapper.workload.kueue import KueueSettings
from tests.builders import (
    K,
    component,
    deployment,
    job,
    job_set,
    stage,
    stateful_set,
    template,
    wrapper,
)
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import GROUPS, end, in_phase, name_of, ready, running_pods


@pytest.fixture(params=GROUPS)
def scheduler(request, needs):
    needs(GROUPS[request.param])
    return request.param


def all_deleted(tenant, scheduler):
    """Kubernetes takes its finalizer from its own PodGroups a moment after their deletion."""
    left = tenant.list(GROUPS[scheduler])
    deleting = all("deletionTimestamp" in group["metadata"] for group in left)
    return deleting if scheduler == "kubernetes" else not left


def test_a_gang_binds_no_pod_until_all_fit(tenant, scheduler):
    steps.own_node(tenant, cpu="2")
    groups, pods = tenant.record(GROUPS[scheduler]), tenant.record("pods")
    placed = template(**steps.on_own_nodes(tenant))
    helper = component(deployment(), completion="ignore")
    tenant.create(
        wrapper("w", job("a", placed, parallelism=2), job("b", placed), helper, podGroup=scheduler)
    )

    steps.says(tenant, "w", "PodsReady", "InsufficientPodsReady", "has 0 of 3 pods bound")
    steps.says(tenant, "w", "PodsReady", "InsufficientPodsReady", "Unschedulable")
    assert groups.wait("ADDED").version < pods.wait("ADDED").version
    assert not pods.matching(
        where=lambda p: p["spec"]["nodeName"] and "app" not in p["metadata"]["labels"]
    )
    steps.own_node(tenant, cpu="1")

    ready(tenant, "w", attempt=1)


def test_a_gang_job_whose_last_wave_is_smaller_than_the_gang_succeeds(tenant, scheduler):
    waves = job(pods=template("sleep 0.3"), parallelism=3, completions=7)
    tenant.create(wrapper("w", waves, podGroup=scheduler))

    in_phase(tenant, "w", "Succeeded")

    assert all_deleted(tenant, scheduler)


def test_a_member_that_dies_after_another_has_succeeded_is_replaced(tenant, scheduler):
    tenant.create(wrapper("w", job(parallelism=4, completions=4), podGroup=scheduler))
    running = running_pods(tenant, "w", 4)

    end(tenant, running[0])
    wait_for(lambda: tenant.get("jobs", "job")["status"]["succeeded"])
    tenant.delete("pods", name_of(running[0]))
    end(tenant, running[1], 1)

    assert steps.uids(running_pods(tenant, "w", 3)) - steps.uids(running)
    assert steps.gang_sizes(tenant, scheduler) == [3]


def test_an_ordered_stateful_set_starts(tenant, scheduler):
    tenant.create(wrapper("w", stateful_set(replicas=3), podGroup=scheduler))

    running_pods(tenant, "w", 3)

    assert steps.gang_sizes(tenant, scheduler) == [1]


def test_a_small_stage_binds_after_a_large_one(tenant, scheduler, needs):
    needs("jobsets")
    groups = tenant.record(GROUPS[scheduler])
    quick = template("sleep 0.2")
    stages = [stage("wide", quick, size=3), stage("narrow", quick, after=("wide", "Complete"))]
    tenant.create(wrapper("w", job_set("set", *stages), podGroup=scheduler))

    in_phase(tenant, "w", "Succeeded")

    assert steps.gang_size(groups.wait("ADDED").object) == 3


# Kubernetes keeps its own while it has pods.
@pytest.mark.parametrize("scheduler", ["coscheduling", "volcano", "kai"], indirect=True)
def test_a_deleted_podgroup_is_recreated_and_preemption_removes_it(tenant, scheduler):
    tenant.set_quota(cpu=2)
    groups, pods = tenant.record(GROUPS[scheduler]), tenant.record("pods")
    tenant.create(wrapper("w", job(parallelism=2), podGroup=scheduler))
    name = ready(tenant, "w")["status"]["podGroup"]["name"]
    tenant.delete(GROUPS[scheduler], name)
    groups.wait("ADDED", count=2)

    urgent = {K + "priority-class": tenant.priority_class(10)}
    tenant.create(wrapper("urgent", job("urgent"), labels=urgent))

    ready(tenant, "urgent")
    assert not tenant.list(GROUPS[scheduler])
    assert pods.wait("DELETED", count=2).version < groups.wait("DELETED", count=2).version


@pytest.mark.parametrize("scheduler", ["coscheduling", "volcano", "kai"], indirect=True)
def test_a_generated_podgroup_passes_strict_validation_by_the_real_crd(tenant, scheduler):
    options = {
        "podGroupTimeout": "90s",
        "podGroupQueue": "default",
        "podGroupPriorityClass": "high",
    }
    manifest = wrapper("w", job(parallelism=3), podGroup=scheduler, podGroupMinMember=2, **options)
    parsed = AppWrapper.model_validate(manifest)
    gang = review(parsed, AppWrapperConfig(), KueueSettings()).gang

    [group] = gang.objects(parsed, gang.min_member)
    created = tenant.create(group, strict=True, dry_run=True)

    own = (
        {"scheduleTimeoutSeconds": 90}
        if scheduler == "coscheduling"
        else {"queue": "default", "priorityClassName": "high"}
    )
    own |= {"stalenessGracePeriod": "-1s"} if scheduler == "kai" else {}
    assert created["spec"] == {"minMember": 2, **own}


def test_a_missing_volcano_queue_is_reported_and_no_pod_runs(tenant, needs):
    needs(GROUPS["volcano"])
    pods = tenant.record("pods")
    tenant.create(wrapper("w", podGroup="volcano", podGroupQueue="nowhere"))

    steps.says(tenant, "w", "Unhealthy", "CreateFailed", "Volcano queue nowhere does not exist")

    steps.workload_says(tenant, "w", "Finished")
    assert not pods.changes


def test_the_volcano_queue_that_a_namespace_names_is_checked(tenant, needs):
    needs(GROUPS["volcano"])
    steps.annotate(
        tenant, "namespaces", tenant.name, {"scheduling.volcano.sh/queue-name": "theirs"}
    )

    tenant.create(wrapper("w", podGroup="volcano"))

    steps.says(tenant, "w", "Unhealthy", "CreateFailed", "Volcano queue theirs does not exist")


def test_a_pod_relabelled_into_another_podgroup_is_reported(tenant, needs):
    needs(GROUPS["coscheduling"])
    tenant.create(wrapper("w", podGroup="coscheduling"))
    (running,) = running_pods(tenant, "w", 1)

    labels = {"scheduling.x-k8s.io/pod-group": "theirs"}
    tenant.patch("pods", name_of(running), {"metadata": {"labels": labels}})

    steps.warns(tenant, "w", "are in theirs")
