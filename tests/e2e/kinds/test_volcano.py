"""Volcano's Job, and our gangs, under the real Volcano."""

import pytest

from tests.builders import A, job, ours, pod, resource, template, wrapper
from tests.e2e.harness import condition, wait_for
from tests.e2e.kinds.manifests import pods, volcano_job
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import in_phase, ready

pytestmark = pytest.mark.usefixtures("volcano")

JOBS, QUEUES = "jobs.batch.volcano.sh", "queues.scheduling.volcano.sh"
NOT_READY = ("PodsReady", "InsufficientPodsReady")


@pytest.fixture
def volcano(needs):
    needs(JOBS)


def test_a_job_that_its_own_policy_aborts_fails_at_once(tenant):
    policies = [{"event": "PodFailed", "action": "AbortJob"}]
    tenant.create(wrapper("w", volcano_job(pods("sleep 1; exit 1"), pods(), policies=policies)))

    steps.says(tenant, "w", "Unhealthy", "FailedComponent", "Aborted")

    assert steps.workload_says(tenant, "w", "Finished")["reason"] == "Failed"


@pytest.mark.parametrize("action", ["AbortJob", "TerminateJob"])
def test_a_job_that_someone_stops_is_not_started_again(tenant, action):
    tenant.create(wrapper("w", volcano_job(pods())))
    ready(tenant, "w")
    live = tenant.get(JOBS, "x")
    target = {"apiVersion": live["apiVersion"], "kind": "Job", "name": "x"}

    command = resource("bus.volcano.sh/v1alpha1", "Command", "stop", action=action)
    tenant.create(command | {"target": target | {"uid": live["metadata"]["uid"]}})

    assert len(in_phase(tenant, "w", "Failed")["status"]["attempts"]) == 1


def test_a_job_that_volcano_does_not_enqueue_says_why_and_gets_the_warm_up(tenant, cli):
    queue = steps.volcano_queue(tenant, cpu="2")
    tenant.create(wrapper("w", volcano_job(pods(cpu="1"), replicas=3, queue=queue), retryLimit=0))

    cli.explained("w", "GangUnschedulable", f"Volcano queue {queue} has no room for 3 cpu")
    steps.survives_without_grace(tenant, "w", warmupGracePeriodDuration="1h")

    steps.set_annotations(tenant, "w", warmupGracePeriodDuration="0s")
    steps.says(tenant, "w", "Unhealthy", "InsufficientPodsReady", "which is Pending")


def test_a_jobs_own_gang_binds_no_pod_until_all_fit(tenant):
    steps.place_on_own_nodes(tenant)
    steps.own_node(tenant, pods="1")
    tenant.create(wrapper("w", volcano_job(pods(), replicas=2), retryLimit=0))

    steps.says(tenant, "w", *NOT_READY, "Unschedulable")
    assert not steps.pods(tenant, "w", "Running")
    steps.own_node(tenant, pods="1")

    ready(tenant, "w", attempt=1)


def test_a_gang_quotes_the_pod_that_does_not_fit(tenant, cli):
    steps.place_on_own_nodes(tenant)
    steps.own_node(tenant, cpu="4")
    wrappers = tenant.record("aw")
    tenant.create(wrapper("w", job(parallelism=5), podGroup="volcano", retryLimit=0))

    assert (
        "nodes lack room" in cli.explained("w", "GangUnschedulable", "Insufficient cpu")["advice"]
    )
    steps.set_annotations(tenant, "w", warmupGracePeriodDuration="0s")

    [attempt] = in_phase(tenant, "w", "Failed")["status"]["attempts"]
    assert "Insufficient cpu" in attempt["failedPod"]["message"]
    assert not wrappers.matching(where=lambda w: "possibly" in condition(w, "PodsReady")["message"])


def test_a_gang_names_its_queue_when_that_is_too_small_and_when_it_closes(tenant, cli):
    queue = steps.volcano_queue(tenant, cpu="2")
    tenant.create(wrapper("w", job(parallelism=3), podGroup="volcano", podGroupQueue=queue))

    found = cli.explained("w", "GangUnschedulable", f"queue {queue} has no room for 3 cpu")
    assert "nodes" not in found["advice"]

    live = tenant.get(QUEUES, queue)
    target = {key: live[key] for key in ("apiVersion", "kind")}
    target |= {key: live["metadata"][key] for key in ("name", "uid")}
    close = resource("bus.volcano.sh/v1alpha1", "Command", "close", action="CloseQueue")
    tenant.create(close | {"target": target})
    cli.explained("w", "GangUnschedulable", f"queue {queue} is Closing")


def test_a_gang_whose_pods_request_nothing_gets_a_warning(tenant):
    shape = template(containers=[{"name": "main", "image": "busybox"}])
    tenant.create(wrapper("w", job(pods=shape, parallelism=2), podGroup="volcano"))

    steps.warns(tenant, "w", "may bind only some of the gang")


def test_a_lone_pod_keeps_its_queue_and_priority_though_volcano_makes_its_group(tenant, request):
    if request.config.getoption("--no-webhooks"):
        pytest.skip("needs the pod webhook")
    queue = steps.volcano_queue(tenant)
    settings = ours(podGroupQueue=queue, podGroupPriorityClass="high")
    tenant.create(pod("lone", pods(labels={A + "podGroup": "volcano"}, annotations=settings)))

    wait_for(lambda: steps.phase(tenant.get("pods", "lone")) == "Running")

    [group] = tenant.list(steps.GROUPS["volcano"])
    assert group["spec"] == {"minMember": 1, "queue": queue, "priorityClassName": "high"}
