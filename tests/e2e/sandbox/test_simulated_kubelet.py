"""The simulated kubelet against the real API server and Job controller."""

import pytest

from tests.e2e.harness import TERMINATION_SECONDS, UNPULLABLE_IMAGE, condition, wait_for
from tests.e2e.sandbox.objects import custom, own_node, phase, pod, pod_spec

pytestmark = [
    pytest.mark.usefixtures("sandbox"),
    pytest.mark.only_in("builtin", "the mode plays no part"),
]


def test_a_queued_job_runs_to_completion(tenant):
    spec = {"completions": 3, "parallelism": 2, "template": {"spec": pod_spec("sleep 0.2")}}
    labels = {"kueue.x-k8s.io/queue-name": tenant.queue}
    tenant.create(custom("batch/v1", "Job", "work", spec, labels=labels))

    wait_for(lambda: condition(tenant.list("workloads")[0], "Finished"))
    assert tenant.get("jobs", "work")["status"]["succeeded"] == 3


def test_a_crash_loop_exhausts_a_jobs_backoff_limit(tenant):
    template = {"spec": pod_spec("exit 3", restartPolicy="OnFailure")}
    tenant.create(custom("batch/v1", "Job", "crash", {"backoffLimit": 1, "template": template}))

    failed = wait_for(lambda: condition(tenant.get("jobs", "crash"), "Failed"))
    assert failed["reason"] == "BackoffLimitExceeded"


def test_a_deleted_pod_fails_with_143_and_goes(tenant):
    pods = tenant.record("pods")
    tenant.create(pod("victim"))
    wait_for(lambda: phase(tenant, "victim") == "Running")
    tenant.delete("pods", "victim")

    [last] = pods.wait("DELETED").object["status"]["containerStatuses"]
    assert last["state"]["terminated"]["exitCode"] == 143
    assert pods.history("victim", lambda p: p["status"]["phase"]) == [
        "Pending",
        "Running",
        "Failed",
    ]


def test_a_pod_that_never_terminates_stays_until_released(tenant):
    tenant.create(pod("stuck", annotations={TERMINATION_SECONDS: "never"}))
    wait_for(lambda: phase(tenant, "stuck") == "Running")
    tenant.delete("pods", "stuck")
    let_the_kubelet_catch_up(tenant)
    assert phase(tenant, "stuck") == "Running"

    tenant.patch("pods", "stuck", {"metadata": {"annotations": {TERMINATION_SECONDS: None}}})
    wait_for(lambda: not tenant.find("pods", "stuck"))


def test_a_phase_set_by_hand_is_left_alone(tenant):
    tenant.create(pod("judged"))
    wait_for(lambda: phase(tenant, "judged") == "Running")
    judged = tenant.patch_status("pods", "judged", {"phase": "Failed", "reason": "Evicted"})
    let_the_kubelet_catch_up(tenant)

    assert tenant.get("pods", "judged")["status"] == judged["status"]


def test_an_unpullable_image_backs_off(tenant):
    manifest = pod("typo")
    manifest["spec"]["containers"][0]["image"] = UNPULLABLE_IMAGE
    tenant.create(manifest)

    [status] = wait_for(lambda: tenant.get("pods", "typo")["status"]["containerStatuses"])
    assert status["state"]["waiting"]["reason"] == "ImagePullBackOff"


def test_a_new_node_is_served_only_while_it_is_ready(tenant):
    tenant.create(pod("resident", **own_node(tenant)))
    wait_for(lambda: phase(tenant, "resident") == "Running")

    def set_ready(status):
        conditions = [{"type": "Ready", "status": status}]
        tenant.patch_status("nodes", tenant.name, {"conditions": conditions})
        let_the_kubelet_catch_up(tenant, status.lower())

    set_ready("Unknown")
    tenant.delete("pods", "resident")
    let_the_kubelet_catch_up(tenant)
    assert phase(tenant, "resident") == "Running"

    set_ready("True")
    wait_for(lambda: not tenant.find("pods", "resident"))


def let_the_kubelet_catch_up(tenant, name="marker"):
    tenant.create(pod(name, "sleep 0.2"))
    wait_for(lambda: phase(tenant, name) == "Succeeded")
