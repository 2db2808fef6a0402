"""From submission to finish, through real Kueue, with and without our webhooks."""

import pytest

from tests.builders import (
    WRAPPER_LABEL,
    A,
    K,
    claim,
    component,
    container,
    deployment,
    job,
    pod,
    resource,
    service,
    stateful_set,
    template,
    wrapper,
)
from tests.e2e.harness import TERMINATION_SECONDS, condition, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, name_of, ready, running_pods, waits, workload


@pytest.fixture
def t(either_tenant):
    return either_tenant


def test_two_wrappers_over_quota_run_one_after_the_other(t):
    t.set_quota(cpu=2)
    pods, workloads, wrappers = t.record("pods"), t.record("workloads"), t.record("aw")
    t.create(wrapper("first", job("a", parallelism=2)))
    ready(t, "first")
    t.create(wrapper("second", job("b", template("sleep 0.1"), parallelism=2)))

    assert (
        waits(t, "second")["message"]
        == condition(workload(t, "second"), "QuotaReserved")["message"]
    )
    wait_for(lambda: t.get("aw", "second")["spec"]["suspend"])
    assert not t.find("jobs", "b")
    for running in running_pods(t, "first", 2):
        end(t, running)

    wrappers.wait(name="second", where=lambda w: w["status"]["phase"] == "Succeeded")
    assert steps.workload_says(t, "first", "Finished")["reason"] == "Succeeded"
    wait_for(lambda: "finalizers" not in workload(t, "second")["metadata"])
    owners = [c.object["metadata"]["ownerReferences"][0] for c in workloads.matching("ADDED")]
    assert [(o["kind"], o["name"]) for o in owners] == [
        ("AppWrapper", "first"),
        ("AppWrapper", "second"),
    ]
    assert steps.most_pods_alive(pods) == 2
    assert wrappers.history("first", steps.phase)[-3:] == ["Resuming", "Running", "Succeeded"]
    assert len(steps.pods(t, "first", "Succeeded")) == 2


def test_a_preempted_wrapper_is_gone_before_the_preemptor_starts_and_then_resumes(t):
    t.set_quota(cpu=2)
    pods = t.record("pods")
    slow_to_stop = template(annotations={TERMINATION_SECONDS: "1"})
    t.create(wrapper("low", job("a", slow_to_stop, parallelism=2)))
    ready(t, "low")
    before = workload(t, "low")["metadata"]["uid"]

    t.create(
        wrapper(
            "high", job("b", parallelism=2), labels={K + "priority-class": t.priority_class(10)}
        )
    )
    ready(t, "high")
    low = in_phase(t, "low", "Suspended")
    assert low["status"]["attempts"][-1]["reason"] == "Preempted"
    wait_for(lambda: "podSetInfos" not in t.get("aw", "low")["spec"]["components"][0])
    assert condition(workload(t, "low"), "Requeued")["status"] == "True"
    assert workload(t, "high")["spec"]["priority"] == 10
    for running in running_pods(t, "high", 2):
        end(t, running)

    assert ready(t, "low", attempt=2)["status"]["resettingCount"] == 0
    assert workload(t, "low")["metadata"]["uid"] == before
    assert steps.most_pods_alive(pods) == 2


def test_wrappers_with_long_dotted_or_similar_names_do_not_affect_each_other(
    t, kueue_mode, request
):
    if kueue_mode == "builtin" and request.node.get_closest_marker("xdist_group"):
        pytest.skip("without our webhook, Kueue gives such a name's PodSets invalid names")
    names = ["llama-3.1-sft", "x" * 71 + "a", "x" * 71 + "b"]
    for index, name in enumerate(names):
        t.create(wrapper(name, job(f"job-{index}")))
    for name in names:
        ready(t, name)
    survivors = [p for p in t.list("pods") if not name_of(p).startswith("job-1")]

    t.delete("aw", names[1])

    wait_for(lambda: not t.find("aw", names[1]))
    assert steps.uids(t.list("pods")) == steps.uids(survivors)
    assert len(survivors) == len(t.list("workloads")) == 2


@pytest.mark.usefixtures("cluster")
def test_wrappers_of_one_name_in_two_namespaces_do_not_affect_each_other(new_tenant):
    first, second = new_tenant(), new_tenant()
    for tenant in (first, second):
        tenant.create(wrapper("same"))
    (kept,) = running_pods(second, "same", 1)

    end(first, running_pods(first, "same", 1)[0])
    in_phase(first, "same", "Succeeded")
    first.delete("aw", "same")
    steps.gone(first, "aw", "pods")

    ready(second, "same", attempt=1)
    assert steps.uids(second.list("pods")) == steps.uids([kept])


def test_a_sidecar_is_charged_and_the_flavor_reaches_the_pods(t, kueue_mode):
    toleration = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}
    spec = {"nodeLabels": {"kubernetes.io/os": "linux"}, "tolerations": [toleration]}
    t.patch("resourceflavors", t.name, {"spec": spec})
    sidecar = container(name="sidecar", restartPolicy="Always")
    t.create(wrapper("w", job(pods=template(cpu="2", initContainers=[sidecar]))))

    (info,) = ready(t, "w")["spec"]["components"][0]["podSetInfos"]

    (assignment,) = workload(t, "w")["status"]["admission"]["podSetAssignments"]
    assert assignment["resourceUsage"] == {"cpu": "3"}
    (created,) = t.list("pods")
    assert created["spec"]["nodeSelector"] == info["nodeSelector"] == spec["nodeLabels"]
    assert toleration in created["spec"]["tolerations"]
    assert created["metadata"]["labels"][K + "podset"] == "w-0"
    assert created["metadata"]["labels"][K + "cluster-queue-name"] == t.name
    if kueue_mode == "external":
        assert steps.workload_says(t, "w", "PodsReady")["reason"] == "Started"


def test_components_of_different_kinds_all_start_under_one_workload(t):
    generated = job() | {"metadata": {"generateName": "train-"}}
    config = resource("v1", "ConfigMap", "settings", data={"a": "b"})
    secret = resource("v1", "Secret", "token", stringData={"a": "b"})
    parts = [
        config,
        secret,
        service(),
        generated,
        pod(),
        deployment(replicas=2),
        stateful_set(replicas=2),
    ]
    t.create(wrapper("w", *parts))

    status = ready(t, "w")["status"]

    running_pods(t, "w", 6)
    for stored in status["componentStatus"]:
        group = stored["apiVersion"].rpartition("/")[0]
        live = t.get(f"{stored['kind']}.{group}".rstrip("."), stored["name"])
        assert live["metadata"]["labels"][WRAPPER_LABEL] == "w"
        assert live["metadata"]["ownerReferences"][0]["name"] == "w"
        assert stored["conditions"][0]["reason"] == "ComponentCreatedSuccessfully"
    assert status["componentStatus"][3]["name"].startswith("train-")
    assert len(t.list("workloads")) == 1


def test_unsuspending_by_hand_starts_nothing(t):
    t.set_quota(cpu=0)
    jobs = t.record("jobs")
    t.create(wrapper("w"))
    waits(t, "w")

    forged = [{"op": "add", "path": "/spec/components/0/podSetInfos", "value": [{}]}]
    t.patch("aw", "w", [{"op": "add", "path": "/spec/suspend", "value": False}, *forged])
    steps.until(
        t, "w", lambda w: w["spec"]["suspend"] and "podSetInfos" not in w["spec"]["components"][0]
    )
    t.patch_status("aw", "w", {"phase": "Resuming"})
    in_phase(t, "w", "Suspended")

    assert not jobs.changes


def test_suspending_an_admitted_wrapper_by_hand_restarts_nothing(t):
    t.create(wrapper("w"))
    before = running_pods(t, "w", 1)

    t.patch("aw", "w", {"spec": {"suspend": True}})

    steps.until(t, "w", lambda w: not w["spec"].get("suspend"))
    assert steps.uids(t.list("pods")) == steps.uids(before)


def test_a_wrapper_with_no_queue_follows_spec_suspend(t):
    unqueued = wrapper("w", queue=None)
    t.create(unqueued)
    ready(t, "w")

    t.patch("aw", "w", {"spec": {"suspend": True}})
    waits(t, "w", "Suspended", "spec.suspend")
    assert not t.list("pods")
    t.patch("aw", "w", {"spec": {"suspend": False}})

    ready(t, "w", attempt=2)
    assert not t.list("workloads")


def test_the_default_queue_takes_a_wrapper_that_names_none(t):
    t.create(steps.kueue("LocalQueue", "default", spec={"clusterQueue": t.name}))
    t.create(wrapper("w", queue=None))

    assert ready(t, "w")["metadata"]["labels"][K + "queue-name"] == "default"
    assert workload(t, "w")["spec"]["queueName"] == "default"


@pytest.mark.only_in("external", "Kueue's own integration queues it")
def test_someone_elses_wrapper_is_left_alone(t):
    theirs = wrapper("theirs", job("a"))
    theirs["spec"]["managedBy"] = "example.com/controller"
    created = t.create(theirs)
    t.create(wrapper("ours", job("b")))
    ready(t, "ours")

    assert t.get("aw", "theirs") == created
    assert len(t.list("workloads")) == len(t.list("jobs")) == 1


def test_a_hold_stops_the_pods_before_it_deactivates_the_workload(t):
    pods, workloads = t.record("pods"), t.record("workloads")
    retained = component(service("kept"), retain="true")
    t.create(wrapper("w", claim(), retained, service("dropped"), job()))
    ready(t, "w")
    kept = [*t.list("pvc"), t.get("services", "kept")]

    steps.annotate(t, "aw", "w", {A + "hold": "true"})
    waits(t, "w", "Held", "")
    deactivated = workloads.wait(where=lambda w: w["spec"]["active"] is False)
    assert pods.wait("DELETED").version < deactivated.version
    steps.workload_says(t, "w", "QuotaReserved", "False")
    assert steps.uids(t.list("pvc") + t.list("services")) == steps.uids(kept)
    steps.annotate(t, "aw", "w", {A + "hold": None})

    ready(t, "w", attempt=2)
    assert len(workloads.matching("ADDED")) == 1
    t.delete("aw", "w")
    steps.gone(t, "aw", "pvc", "services")


def test_a_crash_is_retried_and_then_fails(t):
    t.create(
        wrapper("w", job(pods=template("exit 3"), backoffLimit=0), retryLimit=1, **steps.AT_ONCE)
    )

    assert "exit code 3" in steps.why_it_failed(t, "w")
    assert t.get("aw", "w")["status"]["resettingCount"] == 1
    assert steps.only_ended_pods_remain(t, "jobs") == {"Failed"}
