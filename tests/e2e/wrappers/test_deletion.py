"""Any deletion of an AppWrapper keeps its quota until its pods are gone, and leaves nothing."""

import pytest

from tests.builders import (
    claim,
    component,
    deployment,
    indexed_pods,
    job,
    pod,
    pod_set,
    resource,
    service,
    template,
    wrapper,
)
from tests.e2e.harness import TERMINATION_SECONDS, condition, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import name_of, ready, waits

EVERYTHING = (
    "aw",
    "workloads",
    "jobs",
    "deployments",
    "replicasets",
    "pods",
    "podtemplates",
    "pvc",
    "services",
)


@pytest.fixture
def t(either_tenant):
    return either_tenant


@pytest.mark.parametrize("propagation", ["Background", "Foreground"])
def test_quota_is_kept_until_the_last_pod_is_gone(t, propagation):
    t.set_quota(cpu=1)
    pods = t.record("pods")
    t.create(wrapper("old", job("a", template(annotations={TERMINATION_SECONDS: "never"}))))
    (stuck,) = steps.running_pods(t, "old", 1)
    t.create(wrapper("new", job("b")))
    waits(t, "new")

    t.delete("aw", "old", propagation=propagation)
    steps.says(t, "old", "DeletingResources", "DeletionInitiated", name_of(stuck))
    assert steps.phase(t.get("aw", "old")) == "Terminating"
    assert condition(steps.workload(t, "new"), "QuotaReserved")["status"] == "False"
    steps.annotate(t, "pods", name_of(stuck), {TERMINATION_SECONDS: None})

    ready(t, "new")
    assert steps.most_pods_alive(pods) == 1
    wait_for(lambda: not t.find("aw", "old"))
    assert len(t.list("workloads")) == 1


@pytest.mark.parametrize("propagation", ["Background", "Foreground", "Orphan"])
def test_nothing_is_left_behind(t, propagation):
    parts = [
        claim(),
        service(),
        job(ttlSecondsAfterFinished=9),
        pod(),
        deployment(),
        indexed_pods(size=2),
    ]
    t.create(wrapper("running", *parts))
    ready(t, "running")
    t.create(wrapper("waiting", job("large", parallelism=100)))
    waits(t, "waiting")

    for name in ("running", "waiting"):
        t.delete("aw", name, propagation=propagation)

    steps.gone(t, *EVERYTHING)


def test_a_wrapper_whose_kind_has_no_crd_fails_and_still_deletes(t):
    widget = resource("example.com/v1", "Widget", "widget", spec={"template": template()})
    t.create(wrapper("w", component(widget, pod_set())))

    steps.says(t, "w", "Unhealthy", "CreateFailed", "is its CRD installed?")
    assert steps.workload_says(t, "w", "Finished")["reason"] == "Failed"
    t.delete("aw", "w")

    steps.gone(t, "aw", "workloads")


def test_a_wrapper_stripped_of_its_finalizer_loses_its_workload_only_after_its_pods(tenant):
    pods, workloads = tenant.record("pods"), tenant.record("workloads")
    slow = template(annotations={TERMINATION_SECONDS: "never"})
    tenant.create(wrapper("w", job(pods=slow, ttlSecondsAfterFinished=9), indexed_pods(size=1)))
    ready(tenant, "w")
    tenant.delete("aw", "w")
    steps.in_phase(tenant, "w", "Terminating")

    tenant.patch("aw", "w", {"metadata": {"finalizers": None}})
    workloads.wait(where=lambda w: w["metadata"]["deletionTimestamp"])
    (stuck,) = wait_for(lambda: len(found := tenant.list("pods")) == 1 and found)
    steps.annotate(tenant, "pods", name_of(stuck), {TERMINATION_SECONDS: None})

    ended = pods.wait(name=name_of(stuck), where=lambda p: p["status"]["phase"] == "Failed")
    assert ended.version < workloads.wait("DELETED").version
    steps.gone(tenant, *EVERYTHING)


def test_a_pod_that_only_copies_our_label_is_not_ours(t):
    t.create(wrapper("w"))
    (own,) = steps.running_pods(t, "w", 1)
    labels = {"workload.codeflare.dev/appwrapper": "w"}
    t.create(pod("bystander", template(labels=labels)))
    t.create(job("crasher", template("exit 1", labels=labels), backoffLimit=0))
    steps.annotate(t, "aw", "w", {"workload.codeflare.dev.appwrapper/podFailurePolicy": "reset"})
    wait_for(lambda: steps.pods(t, "w", "Failed"))

    steps.end(t, own)
    assert steps.in_phase(t, "w", "Succeeded")["status"]["attempts"][0].get("failedPod") is None
    t.delete("aw", "w")

    steps.gone(t, "aw", "workloads")
    assert len(t.list("pods")) == 2
    assert "deletionTimestamp" not in t.get("pods", "bystander")["metadata"]
