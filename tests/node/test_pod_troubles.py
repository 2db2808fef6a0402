"""What the operator makes of the statuses and Events that only a real kubelet writes."""

import re

from tests import builders, commands
from tests.builders import K, wrapper
from tests.node.harness import cluster, jobs
from tests.node.harness.guest import NODE
from tests.node.harness.jobs import AT_ONCE, CPU, container, job, wait_for_file
from tests.node.harness.steps import ended, in_phase, message, pods, running_pod, until, wait_for

IGNORES_SIGTERM = "trap '' TERM; while true; do sleep 1; done"
INDEX = "batch.kubernetes.io/job-completion-index"


def test_a_stopped_sidecar_is_not_blamed_for_another_pods_failure(tenant, touch):
    main = f'[ "$JOB_COMPLETION_INDEX" = 0 ] || {{ {wait_for_file("go")}; exit 3; }}'
    sidecar = container(IGNORES_SIGTERM, "sidecar", restartPolicy="Always")
    template = jobs.pods(tenant, main, initContainers=[sidecar])
    pair = builders.job(
        "pair", template, completionMode="Indexed", completions=2, parallelism=2, backoffLimit=0
    )
    tenant.create(wrapper("pair", pair, retryLimit=0, **AT_ONCE))

    def first_has_succeeded():
        ranks = {pod["metadata"]["labels"][INDEX]: pod for pod in pods(tenant, "pair")}
        assert [ranks[index]["status"]["phase"] for index in "01"] == ["Succeeded", "Running"]
        return ranks["0"], ranks["1"]

    first, second = wait_for(first_has_succeeded, "the first pod to succeed")
    assert first["status"]["initContainerStatuses"][0]["state"]["terminated"]["exitCode"] == 137
    touch("go")

    blamed = ended(tenant, "pair")["attempts"][-1]["failedPod"]
    assert (blamed["name"], blamed["exitCode"]) == (second["metadata"]["name"], 3)


def test_a_volume_that_cannot_be_mounted_is_explained(tenant):
    main = container("true", volumeMounts=[{"name": "settings", "mountPath": "/settings"}])
    volume = {"name": "settings", "configMap": {"name": "absent"}}
    tenant.create(wrapper("stuck", job(tenant, "stuck", main, volumes=[volume])))
    event = wait_for(lambda: tenant.list("events", fields="reason=FailedMount")[0], "FailedMount")
    assert 'configmap "absent" not found' in event["message"]

    until(tenant, "stuck", lambda w: event["message"] in message(w, "PodsReady"), "the Event")


def test_a_crash_looping_init_container_is_named_in_the_cause(tenant):
    crashing = {"initContainers": [container("exit 5", "fetch")], "restartPolicy": "OnFailure"}
    looping = builders.job("looping", jobs.pods(tenant, "true", **crashing))
    limits = {"retryLimit": 0, "warmupGracePeriodDuration": "60s", **AT_ONCE}
    tenant.create(wrapper("looping", looping, **limits))

    assert "fetch" in message(in_phase(tenant, "looping", "Failed"), "Unhealthy")


def test_a_container_that_is_deleted_by_force_is_gone_when_its_quota_is_free(tenant, guest, logs):
    script = f"trap '' TERM; echo {tenant.name}; while true; do sleep 1; done"
    stubborn = job(tenant, "stubborn", script, terminationGracePeriodSeconds=3600)
    tenant.create(wrapper("stubborn", stubborn, forcefulDeletionGracePeriodDuration="5s"))
    pod = running_pod(tenant, "stubborn")
    wait_for(lambda: logs(pod), "the trap to be set")

    def processes():
        return [line for line in guest.command_lines() if f"echo {tenant.name}" in line]

    assert processes()
    tenant.set_quota(cpu=CPU)
    urgent = {K + "priority-class": tenant.priority_class(100)}
    tenant.create(wrapper("urgent", job(tenant, "urgent", wait_for_file("go")), labels=urgent))
    in_phase(tenant, "urgent", "Resuming", "Running")

    assert processes() == []


def test_a_pod_that_never_turns_ready_is_not_listed_as_ready(sandbox, tenant):
    probe = {"exec": {"command": ["false"]}, "periodSeconds": 5}
    unready = container(wait_for_file("go"), readinessProbe=probe)
    tenant.create(wrapper("unready", job(tenant, "unready", unready)))
    running_pod(tenant, "unready")
    # Until the operator has seen the pod run, it would show 0/1 for that reason alone.
    until(tenant, "unready", lambda w: w["status"]["pods"]["running"] == 1, "a running pod")

    listed = commands.run("list", f"--kubeconfig={sandbox.kubeconfig}", "-n", tenant.name)

    header, row = (re.split(r"\s{2,}", line) for line in listed.out.splitlines())
    assert row[header.index("READY")] == "0/1"


def test_a_quick_reboot_uses_no_retry(sandbox, guest, tenant, logs):
    """It is the last test, since the operator's pods restart too."""
    once = "[ -e /shared/started ] || { touch /shared/started; echo started; sleep 3600; }"
    limits = {"retryLimit": 0, "retryableExitCodes": "42", **AT_ONCE}
    tenant.create(wrapper("rebooted", job(tenant, "rebooted", once), **limits))
    pod = running_pod(tenant, "rebooted")
    wait_for(lambda: logs(pod), "the script to start")

    def boot():
        return sandbox.client.get("nodes", NODE)["status"]["nodeInfo"]["bootID"]

    before = boot()
    guest.reboot()
    wait_for(lambda: boot() != before, "the node to come back")
    cluster.wait_for_rollout(sandbox)

    status = ended(tenant, "rebooted")
    assert (status["phase"], status.get("resettingCount", 0)) == ("Succeeded", 0)
