"""An AppWrapper that starts with the pods that fit."""

import pytest

from tests.builders import K, job, wrapper
from tests.e2e.harness import wait_for
from tests.e2e.kinds.manifests import pods, pytorch
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, ready, running_pods, waits, workload

pytestmark = pytest.mark.only_in("external", "builtin mode has no partial admission")


def shrinking(fewest, **spec):
    made = job(**spec)
    made["metadata"]["annotations"] = {K + "job-min-parallelism": str(fewest)}
    return made


@pytest.mark.usefixtures("cluster")
def test_a_job_gets_the_same_grant_as_a_bare_one(new_tenant):
    bare, wrapped = new_tenant(), new_tenant()
    for each in (bare, wrapped):
        each.set_quota(cpu=3)
    queued = shrinking(2, parallelism=5, completions=5)
    queued["metadata"]["labels"] = {K + "queue-name": bare.queue}

    bare.create(queued)
    wrapped.create(wrapper("w", shrinking(2, parallelism=5, completions=5)))

    ready(wrapped, "w")
    for each in (bare, wrapped):
        wait_for(lambda t=each: t.get("jobs", "job")["status"]["ready"] == 3)
        assert each.get("jobs", "job")["spec"]["parallelism"] == 3


def test_explain_reckons_with_the_smallest_size(tenant, cli):
    tenant.set_quota(cpu=3)
    tenant.create(wrapper("other", job("other", parallelism=2)))
    ready(tenant, "other")

    tenant.create(wrapper("w", shrinking(2, parallelism=5, completions=5)))

    cli.explained("w", "InsufficientQuota", "smallest size: it asks for 2 cpu, and 1 is free")
    tenant.delete("aw", "other")
    cli.explained("w", "Running", "3 pods, 2 fewer than it asked for")


@pytest.mark.parametrize("scheduler", ["coscheduling", "kubernetes", "kai"])
def test_the_gang_readiness_reclaim_and_list_follow_the_grant(tenant, cli, needs, scheduler):
    needs(steps.GROUPS[scheduler])
    tenant.set_quota(cpu=3)
    recorded = tenant.record("pods")
    manifest = shrinking(2, parallelism=4, completions=4)
    tenant.create(wrapper("w", manifest, podGroup=scheduler))

    ready(tenant, "w")

    assert steps.gang_sizes(tenant, scheduler) == [3]
    assert "3/3" in cli("list").out
    steps.survives_without_grace(
        tenant, "w", warmupGracePeriodDuration="1m", admissionGracePeriodDuration="1m"
    )
    for pod in running_pods(tenant, "w", 3):
        end(tenant, pod)
    tenant.create(wrapper("next", job("next", parallelism=2)))
    ready(tenant, "next")
    end(tenant, running_pods(tenant, "w", 1)[0])
    in_phase(tenant, "w", "Succeeded")
    assert steps.most_pods_alive(recorded) == 3


def test_the_next_admission_asks_for_the_full_size_again(tenant):
    tenant.set_quota(cpu=1)
    tenant.create(wrapper("w", shrinking(2, parallelism=4)))
    waits(tenant, "w")
    tenant.set_quota(cpu=2)
    running_pods(tenant, "w", 2)

    steps.set_annotations(tenant, "w", hold="true")
    waits(tenant, "w", "Held", "")
    tenant.set_quota(cpu=4)
    steps.set_annotations(tenant, "w", hold="false")

    running_pods(tenant, "w", 4)
    assert workload(tenant, "w")["spec"]["podSets"][0]["minCount"] == 2


def test_an_elastic_pytorchjob_starts_between_its_minimum_and_its_maximum(tenant, needs):
    needs("pytorchjobs")
    tenant.set_quota(cpu=3)
    policy = {"elasticPolicy": {"minReplicas": 2, "maxReplicas": 5, "rdzvBackend": "c10d"}}
    tenant.create(wrapper("w", pytorch(Worker=(5, pods(cpu="1")), spec=policy)))

    ready(tenant, "w")

    workers = running_pods(tenant, "w", 3)
    assert steps.variables(workers[0])["PET_NNODES"] == "2:3"
    steps.survives_without_grace(tenant, "w")
