"""Each test produces a cause on a real Kueue, and checks that `explain` reports it."""

import shlex
import subprocess

import pytest

from tests import builders as b
from tests.e2e.harness import TERMINATION_SECONDS, UNPULLABLE_IMAGE, wait_for

KUEUE = "kueue.x-k8s.io/v1beta2"


def sized(name, cpu, **options):
    return b.wrapper(name, b.job(name, b.template(cpu=str(cpu))), **options)


@pytest.fixture
def obey(sandbox):
    """Runs the command that `explain` gave."""

    def run(explanation):
        program, *words = shlex.split(explanation["commands"][0])
        kubectl = [sandbox.path / "bin" / program, "--kubeconfig", sandbox.kubeconfig]
        subprocess.run([*kubectl, *words], check=True, capture_output=True)

    return run


def test_a_wrapper_with_no_queue_is_said_to_run_outside_any_quota(tenant, cli):
    tenant.create(b.wrapper("free", queue=None))
    cli.explained("free", "RunningWithoutQueue", "outside any queue")


def test_a_missing_queue_is_named_and_the_suggested_command_fixes_it(tenant, cli, researcher, obey):
    tenant.create(b.wrapper("lost", queue="user-queu"))
    researcher.explained("lost", "QueueMissing", "LocalQueue user-queu does not exist")
    obey(cli.explained("lost", "QueueMissing"))
    cli.explained("lost", "Running")


def test_a_missing_cluster_queue_is_named(tenant, cli):
    tenant.create(b.resource(KUEUE, "LocalQueue", "dangling", spec={"clusterQueue": "absent"}))
    tenant.create(b.wrapper("lost", queue="dangling"))
    cli.explained("lost", "QueueMissing", "ClusterQueue absent")


@pytest.mark.parametrize("kind", ["LocalQueue", "ClusterQueue"])
def test_a_stopped_queue_is_named_with_a_command_to_start_it(tenant, cli, researcher, obey, kind):
    name = tenant.queue if kind == "LocalQueue" else tenant.name
    tenant.create(b.wrapper("stopped"))
    cli.explained("stopped", "Running")
    tenant.patch(kind, name, {"spec": {"stopPolicy": "HoldAndDrain"}})
    researcher.explained("stopped", "QueueStopped")
    obey(cli.explained("stopped", "QueueStopped", f"{kind} {name} is stopped"))
    cli.explained("stopped", "Running")


def test_a_full_queue_is_told_apart_from_one_that_is_too_small(tenant, cli, researcher):
    tenant.set_quota(cpu=4)
    tenant.create(sized("first", 3))
    cli.explained("first", "Running")
    tenant.create(sized("second", 2))
    tenant.create(sized("huge", 5))
    found = cli.explained("second", "InsufficientQuota", "it asks for 2 cpu, and 1 is free")
    row = {"flavor": tenant.name, "resource": "cpu", "asked": "2", "free": "1", "limit": "4"}
    assert found["quota"] == [row | {"borrowable": "0"}]
    cli.explained("huge", "NeverFits", "it asks for 5 cpu, and the queue's limit is 4")
    researcher.explained("huge", "NeverFits")
    limited = researcher.explained("second", "InsufficientQuota")
    assert (limited["quota"], limited["hidden"]) == ([], ["localqueues", "pods", "workloads"])
    assert "you may not read localqueues, pods, workloads" in researcher("explain", "second").err


def test_a_pending_admission_check_is_named(tenant, cli):
    spec = {"controllerName": "example.com/slow"}
    tenant.create(b.resource(KUEUE, "AdmissionCheck", tenant.name, spec=spec))
    active = {"type": "Active", "status": "True", "reason": "Active", "message": ""}
    active["lastTransitionTime"] = "2025-01-01T00:00:00Z"
    tenant.patch_status("admissionchecks", tenant.name, {"conditions": [active]})
    checks = {"admissionChecksStrategy": {"admissionChecks": [{"name": tenant.name}]}}
    tenant.patch("clusterqueues", tenant.name, {"spec": checks})
    tenant.set_quota()
    tenant.create(b.wrapper("checked"))
    found = cli.explained("checked", "AdmissionCheckPending", f"{tenant.name} is Pending")
    assert found["held"] == {"cpu": "1"}


def test_preemption_names_the_preemptor(tenant, cli, researcher):
    tenant.set_quota(cpu=2)
    tenant.create(sized("victim", 2))
    cli.explained("victim", "Running")
    tenant.create(sized("urgent", 2, labels={b.K + "priority-class": tenant.priority_class(9)}))
    for commands in (cli, researcher):
        found = commands.explained("victim", "Preempted", f"by AppWrapper {tenant.name}/urgent")
        assert found["attempts"][0]["reason"] == "Preempted"


def test_unpullable_and_unschedulable_pods_are_explained(tenant, cli, researcher):
    unpullable = b.template(containers=[b.container(image=UNPULLABLE_IMAGE)])
    tenant.create(b.wrapper("image", b.job("image", unpullable)))
    tenant.create(b.wrapper("node", b.job("node", b.template(nodeSelector={"rack": "none"}))))
    for commands in (cli, researcher):
        commands.explained("image", "ImagePullFailed", UNPULLABLE_IMAGE)
        commands.explained("node", "PodUnschedulable", "node affinity/selector")


def test_refused_pods_are_explained_in_the_api_servers_words(tenant, cli):
    tenant.create(b.wrapper("refused", b.job(pods=b.template(serviceAccountName="absent"))))
    cli.explained("refused", "PodsRefused", 'serviceaccount "absent" not found')


def test_each_other_cause_gets_its_own_code(tenant, cli, kueue_mode):
    def job(name, *command, **spec):
        return b.job(name, b.template(*command, **spec))

    referring = b.component(b.job("ref", template=None), b.pod_set(podTemplateRef="absent"))
    grace = {"podFailurePolicy": "reset", "failureGracePeriodDuration": "1h"}
    elsewhere = b.wrapper("elsewhere")
    elsewhere["spec"]["managedBy"] = "example.com/other"
    tenant.create(b.service("taken"))
    wrappers = {
        "PodTemplateMissing": b.wrapper("template", referring),
        "PriorityClassMissing": b.wrapper("priority", labels={b.K + "priority-class": "absent"}),
        "PrebuiltWorkloadUnavailable": b.wrapper(
            "prebuilt", labels={b.K + "prebuilt-workload-name": "absent"}
        ),
        "ManagedElsewhere": elsewhere,
        "PodGated": b.wrapper("gated", job("gated", schedulingGates=[{"name": "example.com/a"}])),
        "PodFailed": b.wrapper("failed", job("failed", "exit 1"), **grace),
        "Failed": b.wrapper(
            "taken",
            b.service("taken"),
            job("taken"),
            retryLimit=0,
            admissionGracePeriodDuration="0s",
        ),
    }
    if kueue_mode == "builtin":
        del wrappers["PodTemplateMissing"]
    for manifest in wrappers.values():
        tenant.create(manifest)
    for code, manifest in wrappers.items():
        cli.explained(manifest["metadata"]["name"], code)


def test_a_namespace_that_the_queue_does_not_select_is_reported(tenant, cli):
    selector = {"namespaceSelector": {"matchLabels": {"team": "other"}}}
    tenant.patch("clusterqueues", tenant.name, {"spec": selector})
    tenant.set_quota()
    tenant.create(b.wrapper("outside"))
    cli.explained("outside", "NamespaceNotAllowed")


def test_a_gang_that_does_not_fit_is_reported_with_its_podgroup(tenant, cli, needs):
    needs("podgroups.scheduling.volcano.sh")
    stuck = b.job("stuck", b.template(nodeSelector={"rack": "none"}))
    tenant.create(b.wrapper("gang", b.job(parallelism=2), stuck, podGroup="volcano"))
    found = cli.explained("gang", "GangUnschedulable", "0 of 3 pods bound")
    assert [child["kind"] for child in found["tree"]["children"]] == [
        "Workload",
        "PodGroup",
        "Job",
        "Job",
    ]


def test_a_retry_pause_and_the_final_failure_both_name_the_exit_code(tenant, cli, obey):
    failing = b.job(pods=b.template("exit 3"), backoffLimit=0)
    times = {"retryPausePeriodDuration": "1h", "deletionOnFailureGracePeriodDuration": "1h"}
    tenant.create(b.wrapper("doomed", failing, retryLimit=1, **times))
    obey(cli.explained("doomed", "RetryPause", "exited with code 3"))
    found = cli.explained("doomed", "Failed", "exited with code 3")
    assert [attempt["number"] for attempt in found["attempts"]] == [1, 2]
    pod = found["attempts"][1]["failedPod"]["name"]
    assert found["commands"] == [
        f"kubectl -n {tenant.name} logs {pod} -c main",
        f"kubectl appwrapper rerun doomed -n {tenant.name}",
    ]
    lines = cli("explain", "aw/doomed").out.splitlines()
    assert lines[0] == f"It failed, because pod {pod} exited with code 3."
    assert any(line.startswith(f"   `- Pod {pod}: Failed on ") for line in lines)


def test_a_deletion_stuck_on_a_finalizer_names_the_finalizer(tenant, cli):
    job = b.job()
    job["metadata"]["finalizers"] = ["example.com/keep"]
    tenant.create(b.wrapper("stuck", job))
    cli.explained("stuck", "Running")
    tenant.delete("appwrappers", "stuck")
    found = cli.explained("stuck", "DeletionStuck", "example.com/keep")
    assert found["phase"] == "Terminating"
    tenant.patch("jobs", "job", {"metadata": {"finalizers": None}})


def test_a_deletion_stuck_on_a_pod_is_ended_by_the_suggested_command(tenant, cli, obey):
    pods = b.template(annotations={TERMINATION_SECONDS: "never"}, terminationGracePeriodSeconds=1)
    tenant.create(b.wrapper("stuck", b.job(pods=pods)))
    cli.explained("stuck", "Running")
    tenant.delete("appwrappers", "stuck")
    obey(cli.explained("stuck", "DeletionStuck", "has outlived its grace period"))
    wait_for(lambda: tenant.find("appwrappers", "stuck") is None, "the deletion to end")


def test_a_misspelt_name_gets_a_suggestion(tenant, cli):
    tenant.create(b.wrapper("training"))
    ran = cli("explain", "trainig")
    assert (ran.code, ran.out) == (1, "")
    assert ran.err.endswith("did you mean training?\n")
