"""The main job, with containers that really execute."""

from tests.builders import K, wrapper
from tests.e2e.harness import condition
from tests.node.harness.jobs import AT_ONCE, CPU, container, job, shared_folder, wait_for_file
from tests.node.harness.steps import ended, in_phase, message, pods, running_pod, until, wait_for


def test_a_job_waits_for_quota_and_runs_when_the_first_has_finished(tenant, logs, touch):
    tenant.set_quota(cpu=CPU)
    first = f"{wait_for_file('go')}; echo $((6 * 7)) > /shared/answer"
    tenant.create(wrapper("first", job(tenant, "first", first)))
    running_pod(tenant, "first")
    tenant.create(wrapper("second", job(tenant, "second", "cat /shared/answer")))
    until(tenant, "second", lambda w: "insufficient" in message(w, "QuotaReserved"), "queued")
    assert pods(tenant, "second") == []

    touch("go")

    assert [ended(tenant, name)["phase"] for name in ("first", "second")] == ["Succeeded"] * 2
    assert [logs(pod) for pod in pods(tenant, "second")] == [["42"]]


def test_a_preempted_job_saves_a_checkpoint_on_sigterm_and_resumes_from_it(tenant, guest, logs):
    training = """
        if [ -e /shared/checkpoint ]; then echo "resumed at $(cat /shared/checkpoint)"; exit; fi
        save() { sleep 3; echo "step $step" > /shared/checkpoint; exit 143; }
        trap save TERM
        while true; do step=$((step + 1)); echo "step $step" | tee /shared/latest; sleep 1; done
    """
    tenant.set_quota(cpu=CPU)
    low = job(tenant, "low", training, terminationGracePeriodSeconds=120)
    tenant.create(wrapper("low", low, retryLimit=0))
    pod = running_pod(tenant, "low")
    wait_for(lambda: "step 2" in logs(pod), "some progress")

    # It succeeds only if the quota has stayed taken while the checkpoint was being saved.
    urgent = {K + "priority-class": tenant.priority_class(100)}
    high = job(tenant, "high", "test -e /shared/checkpoint")
    tenant.create(wrapper("high", high, labels=urgent, retryLimit=0))

    assert ended(tenant, "high")["phase"] == "Succeeded"
    status = ended(tenant, "low")
    assert (status["phase"], len(status["attempts"])) == ("Succeeded", 2)
    reached = guest.run(f"cat {shared_folder(tenant)}/latest").strip()
    assert [logs(pod) for pod in pods(tenant, "low")] == [[f"resumed at {reached}"]]


def test_a_job_that_exits_with_0_at_its_time_limit_keeps_its_last_lines(tenant):
    saving = "trap 'sleep 3; echo saved; exit 0' TERM; echo began; while true; do sleep 1; done"
    slow = job(tenant, "slow", saving, terminationGracePeriodSeconds=120)
    tenant.create(wrapper("slow", slow, timeLimit="10s"))

    assert ended(tenant, "slow")["phase"] == "Failed"
    kept = wait_for(lambda: tenant.get("aw", "slow")["status"]["attempts"][0].get("stoppedPod"))
    assert kept["log"] == "began\nsaved"


def test_a_failed_job_is_retried(tenant):
    flaky = "[ -e /shared/tried ] || { touch /shared/tried; exit 7; }"
    tenant.create(wrapper("flaky", job(tenant, "flaky", flaky), retryLimit=1, **AT_ONCE))

    status = ended(tenant, "flaky")

    assert (status["phase"], status["resettingCount"]) == ("Succeeded", 1)
    assert [a.get("failedPod", {}).get("exitCode") for a in status["attempts"]] == [7, None]


def test_an_oom_kill_is_named_as_the_cause(tenant, touch):
    limits = {"requests": {"cpu": CPU}, "limits": {"memory": "32Mi"}}
    # containerd can miss the kill of a container that it has only just started.
    hungry = container(f"{wait_for_file('go')}; exec tail /dev/zero", resources=limits)
    tenant.create(wrapper("hungry", job(tenant, "hungry", hungry), retryLimit=0, **AT_ONCE))
    running_pod(tenant, "hungry")
    touch("go")

    failed = in_phase(tenant, "hungry", "Failed")

    blamed = failed["status"]["attempts"][-1]["failedPod"]
    assert (blamed["exitCode"], blamed["reason"]) == (137, "OOMKilled")
    assert "OOMKilled" in condition(failed, "Unhealthy")["message"]
