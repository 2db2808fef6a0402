"""The rest of what Kueue expects of an external framework."""

import subprocess

import pytest

from tests.builders import A, K, job, template, wrapper
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import in_phase, kueue, name_of, ready, waits, workload


def test_queue_and_priority_changes_reach_the_workload(tenant):
    low, high = tenant.priority_class(1), tenant.priority_class(2)
    tenant.create(wrapper("w", queue="nowhere", labels={K + "priority-class": low}))
    waits(tenant, "w", "Inadmissible", "nowhere")
    uid = workload(tenant, "w")["metadata"]["uid"]

    steps.label(tenant, "w", {K + "queue-name": tenant.queue})
    ready(tenant, "w")
    steps.label(tenant, "w", {K + "priority-class": high})

    wait_for(lambda: workload(tenant, "w")["spec"]["priority"] == 2)
    assert workload(tenant, "w")["metadata"]["uid"] == uid


def test_a_missing_priority_class_is_named_and_holds_up_no_other(tenant):
    name = f"{tenant.name}-pods"
    tenant.create(wrapper("w", job("a", template(priorityClassName=name))))
    tenant.create(wrapper("other", job("b")))

    waits(tenant, "w", "PriorityClassMissing", name)
    assert name in steps.event(tenant, "w", "PriorityClassMissing")["message"]
    ready(tenant, "other")
    tenant.create(
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name},
            "value": 7,
        }
    )

    ready(tenant, "w")
    spec = workload(tenant, "w")["spec"]
    assert (spec["priority"], spec["priorityClassRef"]["kind"]) == (7, "PriorityClass")


@pytest.mark.parametrize("resource", ["localqueues", "clusterqueues"])
def test_a_stopped_queue_evicts_and_a_restarted_one_readmits(tenant, resource):
    queue = tenant.queue if resource == "localqueues" else tenant.name
    tenant.create(wrapper("w"))
    ready(tenant, "w")

    tenant.patch(resource, queue, {"spec": {"stopPolicy": "HoldAndDrain"}})
    stopped = in_phase(tenant, "w", "Suspended")
    assert stopped["status"]["attempts"][0]["reason"].endswith("QueueStopped")
    steps.workload_says(tenant, "w", "QuotaReserved", "False")
    assert not tenant.list("pods")
    tenant.patch(resource, queue, {"spec": {"stopPolicy": "None"}})

    ready(tenant, "w", attempt=2)


def test_deactivation_stops_the_pods_and_reactivation_starts_a_new_attempt(tenant):
    tenant.create(wrapper("w"))
    ready(tenant, "w")
    name = name_of(workload(tenant, "w"))

    tenant.patch("workloads", name, {"spec": {"active": False}})
    waits(tenant, "w", "Deactivated", "resume")
    assert not tenant.list("pods")
    tenant.patch("workloads", name, {"spec": {"active": True}})

    ready(tenant, "w", attempt=2)


def test_after_the_execution_time_limit_only_a_new_workload_runs(tenant):
    tenant.create(wrapper("w", labels={K + "max-exec-time-seconds": "2"}))
    waits(tenant, "w", "Deactivated", "execution time")
    workloads = tenant.record("workloads")

    steps.annotate(tenant, "aw", "w", {A + "hold": "true"})
    waits(tenant, "w", "Held", "")
    steps.label(tenant, "w", {K + "max-exec-time-seconds": None})
    steps.annotate(tenant, "aw", "w", {A + "hold": None})

    ready(tenant, "w")
    renewed = workload(tenant, "w")
    workloads.wait("ADDED", where=lambda each: steps.uids([each]) == steps.uids([renewed]))
    assert "maximumExecutionTimeSeconds" not in renewed["spec"]


def test_a_deleted_workload_is_replaced_after_the_pods_are_gone(tenant):
    pods, workloads = tenant.record("pods"), tenant.record("workloads")
    tenant.create(wrapper("w"))
    ready(tenant, "w")

    tenant.delete("workloads", name_of(workload(tenant, "w")))

    ready(tenant, "w", attempt=2)
    assert pods.wait("DELETED").version < workloads.wait("DELETED").version
    assert len(workloads.matching("ADDED")) == 2


def test_a_second_workload_is_removed(tenant, kueue_mode):
    tenant.create(wrapper("w"))
    ready(tenant, "w")
    first = workload(tenant, "w")
    metadata = {key: first["metadata"][key] for key in ("ownerReferences", "finalizers")}
    spare = kueue("Workload", "spare", spec=first["spec"] | {"queueName": "nowhere"})
    spare["metadata"] |= metadata
    if kueue_mode == "builtin":
        # Of two that match its job, Kueue keeps either.
        spare["spec"]["podSets"][0]["count"] = 2

    tenant.create(spare)

    wait_for(lambda: steps.uids(tenant.list("workloads")) == steps.uids([first]))
    ready(tenant, "w", attempt=1)


def add_check(tenant, controller):
    tenant.create(kueue("AdmissionCheck", tenant.name, spec={"controllerName": controller}))
    strategy = {"admissionChecks": [{"name": tenant.name}]}
    tenant.patch("clusterqueues", tenant.name, {"spec": {"admissionChecksStrategy": strategy}})


def answer_check(tenant, state, **fields):
    def answer():
        found = workload(tenant, "w")
        (check,) = found["status"]["admissionChecks"]
        patch = {"metadata": {"resourceVersion": found["metadata"]["resourceVersion"]}}
        patch["status"] = {"admissionChecks": [check | {"state": state, **fields}]}
        return tenant.patch("workloads", name_of(found), patch, subresource="status")

    wait_for(answer)


def test_a_resumed_job_keeps_nothing_of_its_last_admission(tenant):
    add_check(tenant, "example.com/check")
    steps.set_condition(tenant, "admissionchecks", tenant.name, "Active")
    tenant.create(wrapper("w", job("kept", completions=3), keepProgress="true", **steps.AT_ONCE))
    waits(tenant, "w", "AdmissionCheckPending", tenant.name)
    marks = {"labels": {"booking": "first"}, "annotations": {"booking": "first"}}
    answer_check(tenant, "Ready", podSetUpdates=[{"name": "w-0", **marks}])
    (first,) = steps.running_pods(tenant, "w", 1)

    answer_check(tenant, "Retry")
    steps.until(tenant, "w", lambda w: w["status"]["attempts"][0]["reason"] == "AdmissionCheck")
    waits(tenant, "w", "AdmissionCheckPending", tenant.name)
    answer_check(tenant, "Ready", podSetUpdates=[])
    ready(tenant, "w", attempt=2)

    (second,) = steps.running_pods(tenant, "w", 1)
    assert second["metadata"]["ownerReferences"] == first["metadata"]["ownerReferences"]
    for part in marks:
        assert ["booking" in pod["metadata"][part] for pod in (first, second)] == [True, False]


def test_an_admission_check_is_awaited_injected_and_asked_again_after_a_requeue(tenant, kueue_mode):
    add_check(tenant, "example.com/check")
    steps.set_condition(tenant, "admissionchecks", tenant.name, "Active")
    quick, slow = job("quick", template("sleep 0.1")), job("slow", backoffLimit=0)
    tenant.create(wrapper("w", quick, slow, **steps.AT_ONCE))
    waits(tenant, "w", "AdmissionCheckPending", tenant.name)
    assert not tenant.list("jobs")

    names = [each["name"] for each in workload(tenant, "w")["spec"]["podSets"]]
    answer_check(
        tenant, "Ready", podSetUpdates=[{"name": n, "labels": {"pool": "a"}} for n in names]
    )
    steps.until(tenant, "w", lambda w: w["status"]["reclaimed"])
    (running,) = steps.running_pods(tenant, "w", 1)
    assert running["metadata"]["labels"]["pool"] == "a"
    steps.end(tenant, running, 1)

    waits(tenant, "w", "AdmissionCheckPending", tenant.name)
    # Kueue's own eviction leaves it to the check's controller to replace its updates.
    if kueue_mode == "external":
        assert "podSetUpdates" not in workload(tenant, "w")["status"]["admissionChecks"][0]
    answer_check(tenant, "Ready")
    ready(tenant, "w", attempt=2)
    answer_check(tenant, "Retry")
    steps.until(tenant, "w", lambda w: w["status"]["attempts"][1]["reason"] == "AdmissionCheck")
    waits(tenant, "w", "AdmissionCheckPending", tenant.name)


def test_an_injection_that_conflicts_fails_to_start(tenant, kueue_mode):
    add_check(tenant, "example.com/check")
    steps.set_condition(tenant, "admissionchecks", tenant.name, "Active")
    jobs = tenant.record("jobs")
    tenant.create(wrapper("w", job(pods=template(labels={"pool": "mine"}))))
    waits(tenant, "w", "AdmissionCheckPending", "")

    answer_check(tenant, "Ready", podSetUpdates=[{"name": "w-0", "labels": {"pool": "theirs"}}])

    finished = steps.workload_says(tenant, "w", "Finished")
    assert finished["reason"] == {"external": "FailedToStart", "builtin": "Failed"}[kueue_mode]
    assert "pool" in steps.why_it_failed(tenant, "w")
    assert not jobs.changes


@pytest.mark.only_in("external", "Kueue's own integration deactivates such a Workload")
def test_a_multikueue_workload_never_runs_here(tenant):
    jobs = tenant.record("jobs")
    tenant.set_quota(cpu=0)
    tenant.create(kueue("AdmissionCheck", tenant.name, spec={"controllerName": K + "multikueue"}))
    tenant.create(wrapper("w", queue="elsewhere"))
    waits(tenant, "w", "Inadmissible", "")
    found = workload(tenant, "w")
    stamp = {"lastTransitionTime": found["metadata"]["creationTimestamp"], "message": ""}

    # No second cluster exists, so the test writes the admission that MultiKueue would.
    admitted = {
        "admission": {
            "clusterQueue": "elsewhere",
            "podSetAssignments": [{"name": "w-0", "count": 1}],
        },
        "admissionChecks": [{"name": tenant.name, "state": "Ready", **stamp}],
        "conditions": [
            {"type": t, "status": "True", "reason": t, **stamp}
            for t in ("QuotaReserved", "Admitted")
        ],
    }
    tenant.patch_status("workloads", name_of(found), admitted)

    waits(tenant, "w", "MultiKueueUnsupported", "managedBy")
    assert not jobs.changes


def prebuilt(name, count):
    pod_sets = [{"name": "main", "count": count, "template": steps.as_kueue_copies(template())}]
    return kueue("Workload", name, spec={"queueName": "user-queue", "podSets": pod_sets})


def test_a_prebuilt_workload_is_awaited_adopted_and_not_shared(tenant):
    labels = {K + "prebuilt-workload-name": "reserved"}
    tenant.create(wrapper("w", job("a", parallelism=2), labels=labels))
    waits(tenant, "w", "PrebuiltWorkloadUnavailable", "does not exist")

    tenant.create(prebuilt("reserved", 2))
    ready(tenant, "w")
    tenant.create(wrapper("rival", job("b", parallelism=2), labels=labels))

    waits(tenant, "rival", "PrebuiltWorkloadUnavailable", "belongs to AppWrapper w")
    assert list(map(name_of, tenant.list("workloads"))) == ["reserved"]
    assert {p["metadata"]["labels"][K + "podset"] for p in tenant.list("pods")} == {"main"}


def test_a_prebuilt_workload_of_another_size_is_out_of_sync(tenant):
    jobs = tenant.record("jobs")
    tenant.create(prebuilt("small", 1))
    tenant.create(wrapper("w", job(parallelism=2), labels={K + "prebuilt-workload-name": "small"}))

    assert steps.workload_says(tenant, "w", "Finished")["reason"] == "OutOfSync"
    assert not jobs.changes


def test_kubectl_shows_the_queue(tenant, sandbox):
    tenant.create(wrapper("w"))
    ready(tenant, "w")

    command = [sandbox.kubectl, "--kubeconfig", sandbox.kubeconfig, "get", "aw", "-n", tenant.name]
    header, row = subprocess.check_output(command, text=True).splitlines()

    assert row[header.index("QUEUE") :].startswith(tenant.queue)
