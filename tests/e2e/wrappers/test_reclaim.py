"""Quota is reclaimed as pods finish, and is never handed out twice."""

import pytest

from tests.builders import K, job, template, wrapper
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, ready, running_pods, waits, workload


def reclaimed(tenant, name):
    return sum(e["count"] for e in workload(tenant, name)["status"].get("reclaimablePods", ()))


def test_another_wrapper_runs_on_reclaimed_quota_and_a_retry_queues_for_the_full_quota(tenant):
    tenant.set_quota(cpu=4)
    pods = tenant.record("pods")
    tenant.create(
        wrapper("first", job("a", parallelism=4, completions=4, backoffLimit=0), **steps.AT_ONCE)
    )
    running = running_pods(tenant, "first", 4)
    uid = workload(tenant, "first")["metadata"]["uid"]
    tenant.create(wrapper("second", job("b", parallelism=2)))
    waits(tenant, "second")

    end(tenant, running[0])
    end(tenant, running[1])
    ready(tenant, "second")
    given = steps.until(tenant, "first", lambda w: w["status"]["reclaimed"]["pods"] == 2)["status"]
    assert (given["phase"], given["reclaimed"]["resources"]) == ("Running", {"cpu": "2"})
    assert "retry will queue again" in given["reclaimed"]["message"]

    end(tenant, running[2], 1)
    waits(tenant, "first")
    assert reclaimed(tenant, "first") == 0
    for other in running_pods(tenant, "second", 2):
        end(tenant, other)

    assert ready(tenant, "first", attempt=2)["status"]["resettingCount"] == 1
    running_pods(tenant, "first", 4)
    assert workload(tenant, "first")["metadata"]["uid"] == uid
    assert steps.most_pods_alive(pods) == 4


def test_a_retry_without_reclaim_keeps_its_quota(tenant):
    workloads = tenant.record("workloads")
    crashing = job(parallelism=2, completions=2, backoffLimit=0)
    tenant.create(wrapper("w", crashing, reclaim="false", **steps.AT_ONCE))
    first, second = running_pods(tenant, "w", 2)

    end(tenant, first)
    wait_for(lambda: tenant.get("jobs", "job")["status"]["succeeded"])
    end(tenant, second, 1)

    ready(tenant, "w", attempt=2)
    name = steps.name_of(workload(tenant, "w"))
    assert workloads.history(name, lambda w: "admission" in w["status"])[-1:] == [True]
    assert workloads.history(name, lambda w: "admission" in w["status"]).count(True) == 1


@pytest.mark.parametrize(
    "spec",
    [
        {"parallelism": 3, "completions": 4, "completionMode": "Indexed"},
        {"parallelism": 9, "completions": 3},
    ],
    ids=["indexed", "parallelism above completions"],
)
def test_the_tail_of_a_job_is_reclaimed_and_cleared_on_eviction(tenant, spec):
    tenant.set_quota(cpu=3)
    tenant.create(wrapper("w", job(**spec)))
    for running in running_pods(tenant, "w", 3)[:2]:
        end(tenant, running)
    wait_for(lambda: reclaimed(tenant, "w") == 3 - (spec["completions"] - 2))

    urgent = {K + "priority-class": tenant.priority_class(10)}
    tenant.create(wrapper("urgent", job("urgent", template(cpu="3")), labels=urgent))

    ready(tenant, "urgent")
    assert "reclaimablePods" not in workload(tenant, "w")["status"]
    assert "reclaimed" not in tenant.get("aw", "w")["status"]
