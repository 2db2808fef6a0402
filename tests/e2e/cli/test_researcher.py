"""A researcher's day: submit, arrays, rerun, cancel, queue, usage, and Python."""

import re
import sys

import pytest

from kueue_appwrapper.client import Client, ClientError, UsageError
from kueue_appwrapper.k8s.times import parse_time
from tests.builders import (
    K,
    claim,
    job,
    resource,
    template,
    wrapper,
)
from tests.e2e.harness import (
    TERMINATION_REASON,
    ApiError,
    wait_for,
)
from tests.e2e.harness.endpoints import scrape
from tests.e2e.harness.programs import output_of
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, ready, running_pods, waits

BASE = ("submit", "--image", "busybox", "--queue", "user-queue", "--cpus", "1")


def submit(cli, *flags, command="sleep 0.1"):
    ran = cli(*BASE, *flags, "--", "sh", "-c", command)
    assert ran.code == 0, ran.err
    return ran.out.strip()


def test_a_command_is_submitted_under_a_new_name_with_only_what_was_asked_for(tenant, cli):
    name = submit(cli, "--label", "team=a", "--env", "X=$(Y)", "--grace", "5m")

    assert cli("wait", name, "--timeout", "60s").code == 0
    (done,) = steps.pods(tenant, name)
    assert done["spec"]["containers"][0]["resources"] == {"requests": {"cpu": "1"}}
    assert done["spec"]["terminationGracePeriodSeconds"] == 300
    assert name in cli("list", "-l", "team=a").out
    assert "exists already" in cli(*BASE, "--name", name, "--", "true").err


def test_each_rank_finds_the_first_and_one_failure_restarts_all(tenant, cli):
    submit(cli, "--name", "ddp", "--nodes", "2", "--gpus", "2", command="serve")
    steps.set_annotations(tenant, "ddp", **steps.AT_ONCE)
    first = running_pods(tenant, "ddp", 2)

    told = [steps.variables(rank) for rank in first]
    assert [each["PET_NODE_RANK"] for each in told] == ["0", "1"]
    assert told[1]["PET_MASTER_ADDR"] == "{hostname}.{subdomain}".format(**first[0]["spec"])
    assert (
        tenant.get("services", "ddp")["spec"]["selector"].items()
        <= first[1]["metadata"]["labels"].items()
    )
    end(tenant, first[1], 1)

    ready(tenant, "ddp", attempt=2)
    assert steps.uids(running_pods(tenant, "ddp", 2)).isdisjoint(steps.uids(first))


def test_a_sweep_is_followed_folded_rerun_and_cancelled_by_its_name(tenant, cli):
    workloads = tenant.record("workloads")
    submit(cli, "--name", "sweep", "--array", "0-3%2", command="serve")
    for index in range(4):
        steps.set_annotations(tenant, f"sweep-{index}", retryLimit=0)
    running_pods(tenant, "sweep-1", 1)
    assert cli("suspend", "sweep").out == "Array sweep is suspended\n"
    assert cli("resume", "sweep").out == "Array sweep is resumed\n"

    for index in range(4):
        (running,) = running_pods(tenant, f"sweep-{index}", 1)
        assert steps.variables(running)["APPWRAPPER_ARRAY_INDEX"] == str(index)
        end(tenant, running, int(index == 2))

    waited = cli("wait", "sweep", "--timeout", "60s")
    assert (waited.code, waited.out) == (
        1,
        "Array sweep failed: 3/4 done, 1 failed; the first is sweep-2\n",
    )
    (line,) = cli("list").out.splitlines()[1:]
    assert line.startswith("sweep ")
    assert line.endswith("3/4 done, 1 failed")
    assert "1 AppWrapper queued again" in cli("rerun", "sweep", "--failed").out
    end(tenant, running_pods(tenant, "sweep-2", 1)[0])
    assert cli("wait", "sweep", "--timeout", "60s").code == 0
    assert steps.most_in_the_queue(workloads) == 2
    assert cli("cancel", "sweep").out == "Array sweep is cancelled\n"
    steps.gone(tenant, "aw", "workloads", "pods")


def test_an_array_that_is_half_submitted_is_finished_by_the_same_command(tenant, cli):
    limit = {"hard": {"count/appwrappers.workload.codeflare.dev": "3"}}
    tenant.create(resource("v1", "ResourceQuota", "few", spec=limit))
    wait_for(lambda: tenant.get("resourcequotas", "few")["status"]["used"])
    words = (*BASE, "--name", "half", "--array", "0-4", "--", "sh", "-c")

    refused = cli(*words, "sleep 0.1")
    assert (refused.code, "has 3 of its 5 elements" in refused.err) == (1, True)
    assert "2 missing" in cli("wait", "half", "--timeout", "60s").out
    tenant.delete("resourcequotas", "few")

    assert "exists already" in cli(*words, "something else").err
    for flag in ("--time=9h", "--after=other", "--priority-class=high"):
        assert "same command and flags" in cli(words[0], flag, *words[1:], "sleep 0.1").err
    wait_for(lambda: cli(*words, "sleep 0.1").code == 0)
    assert cli("wait", "half", "--timeout", "60s").out == "Array half succeeded: 5/5 done\n"


def test_a_rerun_with_more_memory_keeps_the_claim_and_cancel_asks_before_taking_it(tenant, cli):
    hungry = template("exit 137", annotations={TERMINATION_REASON: "OOMKilled"})
    tenant.create(wrapper("w", claim(), job(pods=hungry, backoffLimit=0), retryLimit=0))
    advice = cli.explained("w", "Failed")
    assert "delete" not in advice["advice"]
    assert "rerun w" in advice["commands"][-1]
    checkpoints, pods = tenant.list("pvc"), tenant.record("pods")

    assert cli("rerun", "w", "--memory", "8Gi", "--image", "newer").code == 0

    assert cli("wait", "w", "--timeout", "60s").code == 1
    again = pods.wait("ADDED").object
    assert again["spec"]["containers"][0]["resources"]["limits"] == {"memory": "8Gi"}
    assert (
        again["spec"]["containers"][0]["image"],
        steps.variables(again)["APPWRAPPER_ATTEMPT"],
    ) == ("newer", "2")
    assert (
        steps.workload(tenant, "w")["status"]["admission"]["podSetAssignments"][0]["resourceUsage"][
            "memory"
        ]
        == "8Gi"
    )
    refused = cli("cancel", "w")
    assert (refused.code, "checkpoints" in refused.err) == (1, True)
    assert steps.uids(tenant.list("pvc")) == steps.uids(checkpoints)
    assert cli("cancel", "w", "--yes").code == 0
    steps.gone(tenant, "aw", "pvc")


def test_a_rerun_that_can_never_fit_is_corrected_with_its_claim_intact(tenant, cli):
    tenant.create(wrapper("w", claim(), job(pods=template("exit 1"), backoffLimit=0), retryLimit=0))
    cli.explained("w", "Failed")
    checkpoints, pods = tenant.list("pvc"), tenant.record("pods")
    cli("rerun", "w", "--cpus", "9999")
    assert "rerun --cpus" in cli.explained("w", "NeverFits")["advice"]
    assert "has not ended" in cli("rerun", "w").err

    assert cli("rerun", "w", "--failed", "--cpus", "2").code == 0

    (container,) = pods.wait("ADDED").object["spec"]["containers"]
    assert container["resources"]["requests"]["cpu"] == "2"
    assert cli("wait", "w", "--timeout", "60s").code == 1
    (charged,) = steps.workload(tenant, "w")["status"]["admission"]["podSetAssignments"]
    assert charged["resourceUsage"]["cpu"] == "2"
    assert steps.uids(tenant.list("pvc")) == steps.uids(checkpoints)


def test_a_rerun_starts_a_process_for_each_of_its_new_gpus(tenant, cli):
    tenant.set_quota(gpu=2)
    name = submit(cli, "--gpus", "3", command="serve")
    waits(tenant, name)

    cli("rerun", name, "--gpus", "2")

    assert steps.variables(running_pods(tenant, name, 1)[0])["PET_NPROC_PER_NODE"] == "2"


def test_a_missing_claim_and_a_failed_dependency_get_their_own_advice(tenant, cli):
    submit(cli, "--name", "lacking", "--volume", "nope:/data")
    tenant.create(wrapper("bad", job(pods=template("exit 1"), backoffLimit=0), retryLimit=0))
    submit(cli, "--name", "next", "--after", "bad")

    cli.explained("lacking", "PodUnschedulable", "lacks a volume")
    first, second = cli.explained("next", "Failed")["commands"]
    assert ("rerun bad" in first, "rerun next" in second) == (True, True)


def test_python_works_in_a_forked_child(tenant, cli, kubeconfig):
    program = """
import os, signal, sys
from kueue_appwrapper.client import Client
job = Client(sys.argv[1], kubeconfig=sys.argv[2]).job(sys.argv[3])
job.status()
if not os.fork():
    signal.alarm(90)
    print(job.wait().phase, flush=True)
    os._exit(0)
os.wait()
"""
    printed = output_of(sys.executable, "-c", program, tenant.name, kubeconfig, submit(cli))

    assert printed.strip() == "Succeeded"


def test_a_rerun_needs_the_right_to_create_what_it_changes(tenant, cli, researcher):
    name = submit(cli)
    cli("wait", name, "--timeout", "60s")

    assert "may not create jobs" in researcher("rerun", name, "--image", "other").err


def test_a_running_wrapper_cannot_be_edited_as_a_rerun(tenant, cli):
    name = submit(cli, command="serve")
    steps.ready(tenant, name)

    assert "has not ended" in cli("rerun", name).err
    with pytest.raises(ApiError, match="has not ended"):
        steps.set_annotations(tenant, name, rerun=1)


def test_several_names_and_a_selector_work_and_a_misspelt_name_changes_nothing(tenant, cli):
    for name in "ab":
        submit(cli, "--name", name, "--label", "run=1", command="serve")

    assert cli("cancel", "a", "nosuch").code == 1
    assert cli("suspend", "a", "b").out == "AppWrapper a is suspended\nAppWrapper b is suspended\n"
    assert cli("resume", "-l", "run=1").code == 0
    for name in "ab":
        end(tenant, running_pods(tenant, name, 1)[0])
    assert [each["phase"] for each in cli("wait", "a", "b", "-o", "json").json] == ["Succeeded"] * 2
    assert cli("cancel", "-l", "run=1").code == 0
    steps.gone(tenant, "aw")


def test_wait_ends_when_kueues_own_time_limit_has_stopped_the_job(tenant, cli):
    tenant.create(wrapper("w", labels={K + "max-exec-time-seconds": "1"}))

    waited = cli("wait", "w", "--timeout", "60s")

    assert (waited.code, "execution time" in waited.out) == (1, True)
    assert "`resume` it" in cli("rerun", "w").err


def test_the_queue_is_shown_in_the_order_that_kueue_then_admits(tenant, cli, researcher):
    tenant.set_quota(cpu=1)
    high, higher = tenant.priority_class(5), tenant.priority_class(9)
    submit(cli, "--name", "first", "--priority-class", higher, "--time", "1h", command="serve")
    (running,) = running_pods(tenant, "first", 1)
    submit(cli, "--name", "low")
    submit(cli, "--name", "high", "--priority-class", high)
    submit(cli, "--name", "later", "--after", "low")
    for name in ("low", "high"):
        waits(tenant, name)
    waits(tenant, "later", "AwaitingDependency", "low")
    pods = tenant.record("pods")

    (seen,) = cli("queue", "-o", "json").json
    limited = researcher("queue", "user-queue")
    end(tenant, running)

    assert [(each["name"], each["priority"]) for each in seen["waiting"]] == [
        ("high", 5),
        ("low", 0),
    ]
    assert seen["running"][0]["borrows"] is False
    assert 3500 < seen["running"][0]["secondsLeft"] <= 3600
    assert "2 waiting, 1 running" in limited.out
    assert "estimate" in limited.out
    pods.wait("ADDED", count=3)
    assert [change.name.partition("-")[0] for change in pods.matching("ADDED")] == [
        "high",
        "low",
        "later",
    ]


def test_usage_is_the_quota_held_times_its_time_and_the_metric_outlives_the_wrapper(
    tenant, cli, sandbox
):
    name = submit(cli, "--gpus", "4", command="sleep 3")
    cli("wait", name, "--timeout", "60s")
    (attempt,) = tenant.get("aw", name)["status"]["attempts"]
    seconds = parse_time(attempt["endedAt"]) - parse_time(attempt["startedAt"])

    ran = cli("usage", "--since", "7d", "--by", "queue", "-o", "json")

    (row,) = ran.json
    assert (row["queue"], round(row["gpuHours"] * 3600), round(row["cpuHours"] * 3600)) == (
        "user-queue",
        4 * seconds,
        seconds,
    )
    assert "Deleted AppWrappers are not counted" in ran.err
    cli("cancel", name)
    steps.gone(tenant, "aw")
    series = rf'resource_seconds_total{{.*namespace="{tenant.name}".*"nvidia.com/gpu".*}} (.*)'
    wait_for(lambda: sum(map(float, re.findall(series, scrape(sandbox)))) >= 4 * seconds)


def test_a_pipeline_from_python(tenant, kubeconfig):
    client = Client(namespace=tenant.name, kubeconfig=kubeconfig)
    common = {"image": "busybox", "queue": tenant.queue, "cpus": 1}

    first = client.submit(command=["sleep", "infinity"], name="first", **common)
    second = client.submit(command=["sleep", "0.1"], after=first, array="1,3", **common)

    with pytest.raises(TimeoutError):
        second.wait(timeout=0.2)
    wait_for(lambda: second.status().reason == "AwaitingDependency")
    end(tenant, running_pods(tenant, "first", 1)[0])
    status = second.wait(timeout=60)
    assert (status.succeeded, status.done, first.status().phase) == (True, 2, "Succeeded")
    with pytest.warns(UserWarning, match="cannot be read"):
        assert list(first.logs()) == []
    first.cancel()
    wait_for(lambda: not tenant.find("aw", "first"))
    with pytest.raises(ClientError, match="no AppWrapper first"):
        first.status()
    with pytest.raises(UsageError, match="memory"):
        client.submit(command=["true"], memory="lots", **common)
