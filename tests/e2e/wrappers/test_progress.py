"""`keepProgress`, `timeLimit`, and what pods can read about their attempt."""

import time

import pytest

from kueue_appwrapper.k8s.times import parse_time
from tests.builders import (
    WRAPPER_LABEL,
    container,
    deployment,
    indexed_pods,
    job,
    pod,
    template,
    wrapper,
)
from tests.e2e.harness import (
    TERMINATION_SECONDS,
    condition,
    wait_for,
)
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import (
    drain,
    end,
    in_phase,
    name_of,
    ready,
    running_pods,
)

KEEPING = {"keepProgress": "true", "retryLimit": 0, **steps.AT_ONCE}


def sweep(pods=None):
    return job(
        "sweep", pods, completionMode="Indexed", parallelism=2, completions=5, backoffLimit=0
    )


def index_of(pod):
    return int(pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"])


def finish(tenant, index):
    def running():
        found = steps.pods(tenant, "w", "Running")
        return [
            p for p in found if index_of(p) == index and "deletionTimestamp" not in p["metadata"]
        ]

    end(tenant, wait_for(running, f"index {index}")[0])


def test_a_sweep_goes_on_where_it_was_preempted_and_on_its_new_nodes(tenant):
    tenant.set_quota(cpu=2)
    tenant.create(wrapper("w", sweep(), **KEEPING))
    for index in range(2):
        finish(tenant, index)
    wait_for(lambda: tenant.get("jobs", "sweep")["status"]["completedIndexes"] == "0,1")
    running_pods(tenant, "w", 2)
    pods = tenant.record("pods")

    steps.preempt(tenant, 2)
    urgent = running_pods(tenant, "urgent", 2)
    assert not steps.pods(tenant, "w", "Pending", "Running")
    node = steps.own_node(tenant)
    steps.place_on_own_nodes(tenant)
    for running in urgent:
        end(tenant, running)

    again = running_pods(tenant, "w", 2)
    assert {(index_of(p), p["spec"]["nodeName"]) for p in again} == {(2, node), (3, node)}
    told = steps.variables(again[0])
    assert (told["APPWRAPPER_ATTEMPT"], told["APPWRAPPER_PREVIOUS_END"]) == ("2", "Preempted")
    for index in range(2, 5):
        finish(tenant, index)
    in_phase(tenant, "w", "Succeeded")
    assert (
        len(pods.matching("ADDED", where=lambda p: p["metadata"]["labels"][WRAPPER_LABEL] == "w"))
        == 3
    )


def test_finished_components_and_indexed_pods_stay_finished_through_a_hold(tenant, cli):
    tenant.create(wrapper("w", job("done"), pod("alone"), indexed_pods("g", 2), **KEEPING))
    for running in running_pods(tenant, "w", 4):
        if name_of(running) != "g-1":
            end(tenant, running)
    steps.until(tenant, "w", lambda w: w["status"]["reclaimed"]["pods"] == 3)
    pods = tenant.record("pods")

    assert cli("suspend", "w").code == cli("resume", "w").code == 0

    ready(tenant, "w", attempt=2)
    end(tenant, running_pods(tenant, "w", 1)[0])
    in_phase(tenant, "w", "Succeeded")
    assert [change.name for change in pods.matching("ADDED")] == ["g-1"]


@pytest.mark.parametrize("trouble", ["drain", "deleted node"])
def test_a_sweep_keeps_its_completions_through_a_nodes_trouble(tenant, trouble):
    for _ in range(2):
        steps.own_node(tenant)
    placed = template(**steps.on_own_nodes(tenant))
    tenant.create(wrapper("w", sweep(placed), deadNodeDeletionGracePeriodDuration="1s", **KEEPING))
    finish(tenant, 0)
    uid = wait_for(lambda: (j := tenant.get("jobs", "sweep"))["status"]["succeeded"] and j)[
        "metadata"
    ]["uid"]
    victim, pods = running_pods(tenant, "w", 2)[0], tenant.record("pods")

    if trouble == "drain":
        drain(tenant, victim)
    else:
        tenant.delete("nodes", victim["spec"]["nodeName"])
    pods.wait("ADDED", where=lambda p: index_of(p) == index_of(victim), timeout=120)

    for index in range(1, 5):
        finish(tenant, index)
    in_phase(tenant, "w", "Succeeded")
    assert tenant.get("jobs", "sweep")["metadata"]["uid"] == uid


def test_a_retry_after_the_jobs_own_failure_starts_from_nothing(tenant):
    tenant.create(wrapper("w", sweep(), **KEEPING | {"retryLimit": 1}))
    finish(tenant, 0)

    end(
        tenant,
        wait_for(lambda: [p for p in running_pods(tenant, "w", 2) if index_of(p) == 2])[0],
        1,
    )

    ready(tenant, "w", attempt=2)
    assert sorted(map(index_of, running_pods(tenant, "w", 2))) == [0, 1]


def test_a_suspended_wrapper_that_keeps_its_job_leaves_nothing_when_deleted(tenant, cli):
    tenant.create(wrapper("w", sweep(), **KEEPING))
    ready(tenant, "w")
    cli("suspend", "w")
    assert tenant.get("jobs", "sweep")["spec"]["suspend"]

    tenant.patch("jobs", "sweep", {"spec": {"suspend": False}})
    wait_for(
        lambda: tenant.get("jobs", "sweep")["spec"]["suspend"], "the Job to be suspended again"
    )
    tenant.delete("aw", "w")

    steps.gone(tenant, "aw", "jobs", "pods", "workloads")


def test_the_time_limit_adds_up_over_attempts_and_gives_the_pods_their_grace(tenant, cli):
    slow = template(annotations={TERMINATION_SECONDS: "1"}, terminationGracePeriodSeconds=77)
    tenant.create(wrapper("w", job(pods=slow), timeLimit="1h"))
    ready(tenant, "w")
    first = steps.until(tenant, "w", lambda w: w["status"]["attempts"][0]["runningAt"])
    wait_for(lambda: time.time() > parse_time(first["status"]["attempts"][0]["runningAt"]) + 3)
    cli("suspend", "w")
    used = tenant.get("aw", "w")["status"]["secondsRun"]
    cli("resume", "w")
    ready(tenant, "w", attempt=2)
    pods = tenant.record("pods")

    steps.set_annotations(tenant, "w", timeLimit=f"{used}s")

    assert "time limit" in cli("wait", "w", "--timeout", "60s").out
    assert used >= 3
    assert condition(tenant.get("aw", "w"), "Unhealthy")["reason"] == "TimeLimit"
    pods.wait(where=lambda p: p["metadata"]["deletionGracePeriodSeconds"] == 77)
    assert "--time" in cli.explained("w", "Failed")["commands"][-1]


def test_each_pod_reads_its_wrapper_and_attempt_unless_the_user_says_otherwise(tenant):
    own = template(containers=[container(env=[{"name": "APPWRAPPER_NAME", "value": "mine"}])])
    tenant.create(wrapper("w", job(backoffLimit=0), pod("own", own), **steps.AT_ONCE))
    ready(tenant, "w")

    end(tenant, tenant.get("pods", "own"), 1)

    ready(tenant, "w", attempt=2)
    told = [steps.variables(running) for running in running_pods(tenant, "w", 2)]
    common = {"APPWRAPPER_ATTEMPT": "2", "APPWRAPPER_PREVIOUS_END": "FailedComponent"}
    assert told == [common | {"APPWRAPPER_NAME": name} for name in ("w", "mine")]


FAILING = {"Job": job(backoffLimit=0), "Pod": pod(), "indexed pods": indexed_pods("g", 1)}


@pytest.mark.parametrize("part", FAILING.values(), ids=FAILING)
def test_a_failed_wrapper_keeps_its_ended_pod_and_last_lines_but_no_quota(tenant, cli, part):
    tenant.create(wrapper("w", part, deployment(), retryLimit=0))
    ready(tenant, "w")
    (victim,) = [p for p in running_pods(tenant, "w", 2) if "app" not in p["metadata"]["labels"]]
    assert victim["spec"]["containers"][0]["terminationMessagePolicy"] == "FallbackToLogsOnError"

    end(tenant, victim, 1, message="epoch 1\n\x1b[31mValueError: boom\n")

    steps.workload_says(tenant, "w", "Finished")
    steps.gone(tenant, "jobs", "deployments")
    assert steps.uids(tenant.list("pods")) == steps.uids([victim])
    assert "  epoch 1\n  \\x1b[31mValueError: boom\n" in cli("explain", "w").out
    assert f"[{name_of(victim)}] epoch 1" in cli("logs", "w").out
    tenant.delete("aw", "w")
    steps.gone(tenant, "aw", "pods")
