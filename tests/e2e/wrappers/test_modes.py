"""A stock Kueue, a takeover from upstream's controller, and the switch between the modes.

The tests share one sandbox, and each leaves it in builtin mode.
"""

import pytest

from tests.builders import (
    WRAPPER_LABEL,
    A,
    K,
    component,
    container,
    deployment,
    indexed_pods,
    job,
    template,
    wrapper,
)
from tests.e2e.harness import TERMINATION_SECONDS, condition, wait_for
from tests.e2e.harness.commands import Commands
from tests.e2e.harness.programs import output_of
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, name_of, ready, running_pods, waits, workload

pytestmark = pytest.mark.xdist_group("modes")


@pytest.fixture(scope="module")
def stock(module_sandbox):
    return module_sandbox(kueue_mode="builtin")


@pytest.fixture
def t(stock, new_tenant):
    made = new_tenant(stock)
    yield made
    made.close()


def urgent(t, cpu):
    labels = {K + "priority-class": t.priority_class(10)}
    return wrapper("urgent", job("urgent", template(cpu=cpu)), labels=labels)


def test_builtin_mode_queues_preempts_and_finishes(t):
    t.set_quota(cpu=3)
    pods, workloads = t.record("pods"), t.record("workloads")
    slow = template(annotations={TERMINATION_SECONDS: "1"})
    helper = component(deployment(pods=slow), completion="ignore")
    t.create(wrapper("w", job(pods=slow), indexed_pods("g", 1), helper))
    ready(t, "w")
    assert [p["count"] for p in workload(t, "w")["spec"]["podSets"]] == [1, 1, 1]

    t.create(urgent(t, "1"))
    (preemptor,) = running_pods(t, "urgent", 1)
    waits(t, "w")
    end(t, preemptor)
    ready(t, "w", attempt=2)
    for running in running_pods(t, "w", 3):
        if "app" not in running["metadata"]["labels"]:
            end(t, running)

    finished = workloads.wait(
        name=name_of(workload(t, "w")), where=lambda w: condition(w, "Finished")
    )
    helper_ended = pods.wait("DELETED", where=lambda p: p["metadata"]["labels"]["app"], count=2)
    assert helper_ended.version < finished.version
    assert steps.most_pods_alive(pods) == 3
    assert len(workloads.matching("ADDED")) == 2


def test_builtin_mode_reports_a_failure_and_obeys_a_hold(t):
    t.create(
        wrapper(
            "crash", job("a", template("exit 1"), backoffLimit=0), retryLimit=1, **steps.AT_ONCE
        )
    )
    t.create(wrapper("held", job("b")))
    ready(t, "held")

    steps.annotate(t, "aw", "held", {A + "hold": "true"})
    waits(t, "held", "Held", "")
    steps.workload_says(t, "held", "QuotaReserved", "False")
    steps.annotate(t, "aw", "held", {A + "hold": None})

    ready(t, "held")
    assert steps.workload_says(t, "crash", "Finished")["reason"] == "Failed"


def start_as_upstream(t, name):
    """Write what upstream's controller writes for a running AppWrapper with one generated Job."""
    admitted = steps.until(t, name, lambda w: not w["spec"].get("suspend"))
    (part,) = admitted["spec"]["components"]
    manifest = part["template"]
    labels = {WRAPPER_LABEL: name}
    manifest["metadata"]["labels"] = labels
    manifest["spec"]["template"]["metadata"] = {"labels": labels | part["podSetInfos"][0]["labels"]}
    created = t.create(steps.owned_by(admitted, manifest))
    stamp = {"message": "", "lastTransitionTime": admitted["metadata"]["creationTimestamp"]}

    def conditions(**reasons):
        return [
            {"type": type_, "status": "True", "reason": r, **stamp} for type_, r in reasons.items()
        ]

    stored = {"name": name_of(created), "kind": "Job", "apiVersion": "batch/v1"}
    stored["podSets"] = [{"path": "template.spec.template", "replicas": 2}]
    stored["conditions"] = conditions(ResourcesDeployed="ComponentCreatedSuccessfully")
    running = conditions(
        QuotaReserved="Resuming", ResourcesDeployed="Resuming", PodsReady="SufficientPodsReady"
    )
    t.patch("aw", name, {"metadata": {"finalizers": ["workload.codeflare.dev/finalizer"]}})
    t.patch_status(
        "aw",
        name,
        {
            "phase": "Running",
            "resettingCount": 1,
            "conditions": running,
            "componentStatus": [stored],
        },
    )


def test_a_takeover_and_the_move_to_external_mode_restart_no_pod(stock, t, request):
    request.addfinalizer(stock.start_operator)
    request.addfinalizer(lambda: stock.set_kueue_mode("builtin"))
    t.set_quota(cpu=6)
    t.create(wrapper("twins", job("a"), job("b")))
    ready(t, "twins")
    # The test acts as upstream's controller. Ours serves webhooks and reconciles no AppWrapper.
    stock.start_operator("--controllers=orphans")
    sidecar = container(name="sidecar", restartPolicy="Always")
    theirs = job(pods=template(initContainers=[sidecar]), parallelism=2) | {
        "metadata": {"generateName": "train-"}
    }
    t.create(wrapper("inherited", theirs))
    start_as_upstream(t, "inherited")
    t.create(wrapper("waiting", job("c", parallelism=9), job("d")))
    running_pods(t, "inherited", 2)
    steps.workload_says(t, "waiting", "QuotaReserved", "False")
    pods, workloads = steps.uids(t.list("pods")), steps.uids(t.list("workloads"))

    stock.start_operator()
    steps.until(t, "inherited", lambda w: w["status"]["componentStatus"][0]["uid"])
    stock.set_kueue_mode("external")
    steps.warns(t, "twins", "Kueue is configured for external mode")
    stock.start_operator()

    steps.until(t, "twins", lambda w: "warnings" not in w["status"])
    wait_for(lambda: [p["count"] for p in workload(t, "waiting")["spec"]["podSets"]] == [10])
    assert (steps.uids(t.list("pods")), steps.uids(t.list("workloads"))) == (pods, workloads)
    assert [(p["name"], p["count"]) for p in workload(t, "twins")["spec"]["podSets"]] == [
        ("twins-0", 1),
        ("twins-1", 1),
    ]
    assert ready(t, "inherited")["status"]["resettingCount"] == 1

    # An adopted Workload reclaims under its own PodSet names, and is rebuilt once it has no quota.
    end(t, running_pods(t, "twins", 2)[0])
    wait_for(
        lambda: (
            workload(t, "twins")["status"]["reclaimablePods"] == [{"name": "twins-0", "count": 1}]
        )
    )
    t.create(urgent(t, "6"))
    end(t, running_pods(t, "urgent", 1)[0])
    ready(t, "inherited", attempt=3)
    (assignment,) = workload(t, "inherited")["status"]["admission"]["podSetAssignments"]
    assert assignment["resourceUsage"] == {"cpu": "4"}
    assert workloads < steps.uids(t.list("workloads"))


def test_while_kueues_config_contradicts_our_mode_nothing_starts(stock, t):
    stock.set_kueue_mode("external")
    stock.start_operator()
    pods, workloads = t.record("pods"), t.record("workloads")
    slow = template(annotations={TERMINATION_SECONDS: "2"})
    t.create(wrapper("running", job("a", slow), job("twin", slow)))
    ready(t, "running")
    jobs = t.record("jobs")

    stock.set_kueue_mode("builtin")
    steps.warns(t, "running", "Kueue is configured for builtin mode")
    t.create(wrapper("new", job("b")))

    waits(t, "new", "KueueModeMismatch", "builtin")
    steps.workload_says(t, "new", "Admitted")
    assert not jobs.matching("ADDED")
    stock.start_operator()
    end(t, running_pods(t, "new", 1)[0])
    in_phase(t, "new", "Succeeded")

    # Back in builtin mode, Kueue has replaced the Workload that had a shared PodSet.
    ready(t, "running", attempt=2)
    assert [p["count"] for p in workload(t, "running")["spec"]["podSets"]] == [1, 1]
    ended = pods.wait(where=lambda pod: steps.phase(pod) == "Failed")
    assert ended.version < workloads.wait("DELETED").version


def test_builtin_mode_keeps_progress_limits_time_and_reruns(t, stock):
    cli = Commands(stock.kubeconfig, t.name)
    t.create(wrapper("w", job(parallelism=1, completions=2), keepProgress="true", timeLimit="1h"))
    end(t, running_pods(t, "w", 1)[0])
    wait_for(lambda: t.get("jobs", "job")["status"]["succeeded"])

    assert cli("suspend", "w").code == cli("resume", "w").code == 0
    ready(t, "w", attempt=2)
    assert t.get("jobs", "job")["status"]["succeeded"] == 1
    steps.set_annotations(t, "w", timeLimit="1s")
    assert "time limit" in cli("wait", "w", "--timeout", "60s").out
    assert cli("rerun", "w", "--time", "1h", "--cpus", "9999").code == 0
    cli.explained("w", "NeverFits")
    assert cli("rerun", "w", "--cpus", "2").code == 0

    ready(t, "w", attempt=3)
    assert workload(t, "w")["status"]["admission"]["podSetAssignments"][0]["resourceUsage"] == {
        "cpu": "2"
    }


def test_while_the_operator_is_down_other_jobs_run_and_no_wrapper_is_undercharged(t, stock):
    sidecar = container(name="sidecar", restartPolicy="Always")
    t.create(wrapper("w", job(pods=template(initContainers=[sidecar])), hold="true"))
    waits(t, "w", "Held", "")
    parked = workload(t, "w")
    stock.operator.kill()
    try:
        t.delete("workloads", name_of(parked))
        bare = job("bare", template("exit 0"))
        t.create(bare | {"metadata": {"name": "bare", "labels": {K + "queue-name": t.queue}}})

        wait_for(lambda: any(condition(w, "Finished") for w in t.list("workloads")))
        assert len(t.list("workloads")) == 1
    finally:
        stock.start_operator()

    steps.set_annotations(t, "w", hold="false")
    ready(t, "w")
    (assignment,) = workload(t, "w")["status"]["admission"]["podSetAssignments"]
    assert assignment["resourceUsage"] == {"cpu": "2"}


def test_a_manifest_applies_again_although_kueue_writes_the_admission(t, stock):
    def kubectl(*words, **options):
        login = ("--kubeconfig", stock.kubeconfig, "--namespace", t.name)
        return output_of(stock.kubectl, *login, *words, **options)

    steps.applies_in_every_phase(t, kubectl, wrapper("w", job(parallelism=2)), ["--server-side"])
