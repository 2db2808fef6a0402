"""Elastic components, under Kueue's workload slices and each kind's real controller."""

import re

import pytest
import yaml

from kueue_appwrapper.sandbox.kubelet.pods import TERMINATION_SECONDS
from tests.builders import K, deployment, job, job_set, stage, wrapper
from tests.e2e.cli.test_task_pages import INTERPRETERS, with_our_commands
from tests.e2e.harness import ROOT, ApiError, condition, wait_for
from tests.e2e.harness.programs import output_of
from tests.e2e.kinds import manifests
from tests.e2e.kueue.resizing import (
    KUEUES_OWN,
    ONLY_WRAPPED,
    Books,
    batch,
    charge,
    elastic,
    ray,
    resize,
    settles_at,
    worker,
)
from tests.e2e.wrappers import devices, steps
from tests.e2e.wrappers.steps import ready, says, uids

sliced = pytest.mark.only_in("external", "builtin mode refuses an elastic component")


def undisturbed(tenant, pods):
    """Wait until it is ready with so many pods, in its first attempt and with one Workload."""
    __tracebackhide__ = True

    def check(found):
        status = found["status"]
        assert (status["pods"]["running"], status["pods"]["expected"]) == (pods, pods)
        assert status["usage"]["holding"].get("cpu", "0") == str(pods)
        return not condition(found, "Resizing") and len(tenant.list("workloads")) == 1

    assert len(steps.until(tenant, "w", check)["status"]["attempts"]) == 1


@sliced
@pytest.mark.parametrize("kind", ONLY_WRAPPED)
def test_a_kind_that_kueue_cannot_resize_grows_and_shrinks(tenant, needs, kind):
    needs(f"{kind.lower()}s")
    books = Books(tenant)
    tenant.create(wrapper("w", elastic(ONLY_WRAPPED[kind]()), retryLimit=0))
    first = settles_at(tenant, 2)

    resize(tenant, kind, 4)
    assert uids(first) < uids(settles_at(tenant, 4))
    undisturbed(tenant, 4)

    resize(tenant, kind, 1)
    settles_at(tenant, 1)
    undisturbed(tenant, 1)
    books.balance()


@sliced
def test_growth_that_does_not_fit_waits_says_so_and_harms_nothing(tenant, cli):
    tenant.set_quota(cpu=4)
    books = Books(tenant)
    tenant.create(wrapper("w", elastic(batch()), job("other", worker()), retryLimit=0))
    first = settles_at(tenant, 3)
    ready(tenant, "w")

    resize(tenant, "Job", 6)
    says(tenant, "w", "Resizing", "Pending", "4 more pods wait for quota: couldn't assign")
    cli.explained("w", "Resizing", "insufficient")
    steps.survives_without_grace(tenant, "w")
    assert uids(settles_at(tenant, 3, gated=4)) == uids(first)

    resize(tenant, "Job", 2)
    assert uids(settles_at(tenant, 3)) == uids(first)
    undisturbed(tenant, 3)

    resize(tenant, "Job", 6)
    says(tenant, "w", "Resizing", "Pending", "insufficient")
    tenant.set_quota(cpu=7)
    settles_at(tenant, 7)
    undisturbed(tenant, 7)
    books.balance()


@sliced
def test_quota_goes_back_only_when_its_pod_has_gone(tenant):
    pods = worker() | {"metadata": {"annotations": {TERMINATION_SECONDS: "never"}}}
    tenant.create(wrapper("w", elastic(deployment("x", pods, replicas=2))))
    settles_at(tenant, 2)

    resize(tenant, "Deployment", 0)
    steps.until(tenant, "w", lambda w: w["status"]["pods"]["expected"] == 0)
    assert charge(tenant) == 2
    tenant.delete("pods", steps.name_of(tenant.list("pods")[0]), grace=0)
    settles_at(tenant, 1)


@sliced
def test_a_preemption_between_two_slices_keeps_the_size_and_the_progress(tenant):
    tenant.set_quota(cpu=3)
    books = Books(tenant)
    tenant.create(wrapper("w", elastic(batch()), retryLimit=0))
    steps.end(tenant, settles_at(tenant, 2)[0])
    resize(tenant, "Job", 3)
    settles_at(tenant, 3)
    resize(tenant, "Job", 5)
    says(tenant, "w", "Resizing", "Pending", "insufficient")

    steps.preempt(tenant, cpu=2)
    ready(tenant, "urgent")
    steps.waits(tenant, "w")
    assert steps.workload(tenant, "w")["spec"]["podSets"][0]["count"] == 3

    tenant.delete("aw", "urgent")
    ready(tenant, "w", attempt=2)
    settles_at(tenant, 3, gated=2)
    assert tenant.get("jobs", "x")["status"]["succeeded"] == 1
    books.balance()


@sliced
def test_a_job_gives_back_its_last_pods_and_succeeds_beside_a_reclaimed_one(tenant):
    books = Books(tenant)
    tenant.create(wrapper("w", elastic(batch(completions=3)), job("other", worker("exit 0"))))
    steps.until(tenant, "w", lambda w: w["status"]["reclaimed"])
    resize(tenant, "Job", 3)

    for left in (3, 2, 1):
        running = settles_at(tenant, left)
        undisturbed(tenant, left)
        steps.end(tenant, running[0])

    steps.in_phase(tenant, "w", "Succeeded")
    settles_at(tenant, 0)
    books.balance()


@sliced
def test_added_pods_wait_for_an_admission_check_and_inherit_the_time_used(tenant):
    check = tenant.create(steps.kueue("AdmissionCheck", tenant.name, spec={"controllerName": "x"}))
    steps.set_condition(tenant, "admissionchecks", steps.name_of(check), "Active")
    labels = {K + "max-exec-time-seconds": "3600"}
    tenant.create(wrapper("w", elastic(batch()), labels=labels, retryLimit=0))
    settles_at(tenant, 2)
    first = steps.workload(tenant, "w")
    tenant.patch_status(
        "workloads", steps.name_of(first), {"accumulatedPastExecutionTimeSeconds": 100}
    )
    rules = {"admissionChecks": [{"name": tenant.name}]}
    tenant.patch("clusterqueues", tenant.name, {"spec": {"admissionChecksStrategy": rules}})
    wait_for(lambda: steps.workload(tenant, "w")["status"]["admissionChecks"])

    resize(tenant, "Job", 3)
    says(tenant, "w", "Resizing", "AdmissionCheckPending", tenant.name)
    assert len(steps.pods(tenant, "w", "Running")) == 2
    (second,) = (w for w in tenant.list("workloads") if uids([w]) != uids([first]))
    toleration = {"key": "new-pool", "operator": "Exists"}
    update = {"name": "w-0", "annotations": {"request": "second"}, "tolerations": [toleration]}
    update["nodeSelector"] = {"kubernetes.io/os": "linux"}
    verdict = {"state": "Ready", "podSetUpdates": [update]}
    passed = [each | verdict for each in second["status"]["admissionChecks"]]
    tenant.patch_status("workloads", steps.name_of(second), {"admissionChecks": passed})

    undisturbed(tenant, 3)
    assert steps.workload(tenant, "w")["status"]["accumulatedPastExecutionTimeSeconds"] >= 100
    pods = tenant.list("pods")
    (added,) = (pod["spec"] for pod in pods if "request" in pod["metadata"]["annotations"])
    assert toleration in added["tolerations"]
    assert added["nodeSelector"]["kubernetes.io/os"] == "linux"


@sliced
def test_an_added_pod_that_fits_no_node_ends_no_attempt(tenant):
    steps.place_on_own_nodes(tenant)
    steps.own_node(tenant, pods="2")
    tenant.create(wrapper("w", elastic(batch()), retryLimit=0))
    ready(tenant, "w")

    resize(tenant, "Job", 3)

    says(tenant, "w", "Resizing", "InsufficientPodsReady", "Unschedulable")
    steps.survives_without_grace(tenant, "w")


@sliced
@pytest.mark.parametrize("scheduler", ["coscheduling", "volcano", "kai"])
def test_a_gang_shrinks_with_it_and_starts_again_at_its_new_size(tenant, needs, scheduler):
    needs(groups := steps.GROUPS[scheduler])
    tenant.create(wrapper("w", elastic(batch()), podGroup=scheduler, retryLimit=0))
    settles_at(tenant, 2)

    resize(tenant, "Job", 1)
    settles_at(tenant, 1)
    wait_for(lambda: steps.gang_size(tenant.list(groups)[0]) == 1)
    resize(tenant, "Job", 3)
    settles_at(tenant, 3)

    steps.set_annotations(tenant, "w", hold="true")
    steps.waits(tenant, "w", "Held", "")
    steps.set_annotations(tenant, "w", hold="false")
    assert ready(tenant, "w", attempt=2)["status"]["podGroup"]["minMember"] == 3
    settles_at(tenant, 3)


@sliced
def test_a_rollout_is_charged_for_its_surge(tenant):
    books = Books(tenant)
    tenant.create(wrapper("w", elastic(deployment("x", worker(), replicas=2)), retryLimit=0))
    first = uids(settles_at(tenant, 2))

    tenant.patch("deployments", "x", {"spec": {"template": {"metadata": {"labels": {"v": "2"}}}}})

    wait_for(lambda: first.isdisjoint(uids(tenant.list("pods"))))
    undisturbed(tenant, 2)
    books.balance()


@sliced
def test_rays_own_helper_pods_are_not_left_behind_their_gates(tenant, needs):
    needs("rayjobs")
    redis = {"gcsFaultToleranceOptions": {"redisAddress": "redis.invalid:6379"}}
    pods = tenant.record("pods", labels="ray.io/node-type=redis-cleanup")
    tenant.create(wrapper("w", elastic(manifests.ray_job("sleep 1", ray(**redis)))))

    steps.in_phase(tenant, "w", "Succeeded")
    pods.wait(where=lambda pod: pod["spec"]["nodeName"])


@sliced
def test_claimed_devices_follow_its_size_but_not_a_replaced_template(tenant):
    devices.offer(tenant, 8)
    tenant.create(devices.gpus(2))
    claiming = job("x", devices.claiming(), parallelism=1, completions=9)
    tenant.create(wrapper("w", elastic(claiming), retryLimit=0))
    settles_at(tenant, 1)

    resize(tenant, "Job", 2)
    undisturbed(tenant, 2)
    devices.runs_with(tenant, 4)

    devices.replace(tenant, devices.gpus(3))
    resize(tenant, "Job", 3)
    says(tenant, "w", "Resizing", "SpecChanged", "other devices")
    devices.replace(tenant, devices.gpus(2))
    undisturbed(tenant, 3)

    devices.replace(tenant, devices.gpus(1))
    resize(tenant, "Job", 4)
    says(tenant, "w", "Resizing", "SpecChanged", "other devices")
    devices.runs_with(tenant, 6)


@sliced
def test_with_no_queue_it_grows_freely(tenant):
    tenant.create(wrapper("w", elastic(batch()), queue=None))
    ready(tenant, "w")

    resize(tenant, "Job", 4)

    steps.until(tenant, "w", lambda w: w["status"]["pods"]["running"] == 4)


@sliced
def test_the_task_page_works(tenant, sandbox, tmp_path):
    page = (ROOT / "docs/users/elastic.md").read_text()
    manifest, script = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    login = yaml.safe_load(sandbox.kubeconfig.read_text())
    login["contexts"][0]["context"]["namespace"] = tenant.name
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(login))
    (tmp_path / "job.yaml").write_text(manifest)
    environment = with_our_commands(sandbox, tmp_path / "kubeconfig")

    listed = output_of(*INTERPRETERS["sh"], f"cd {tmp_path}\n{script}", env=environment)

    assert "6/6" in listed


@pytest.mark.only_in("builtin", "external mode runs it")
def test_builtin_mode_refuses_it_with_the_fix(tenant):
    with pytest.raises(ApiError, match="appwrapper mode external"):
        tenant.create(wrapper("w", elastic(KUEUES_OWN["Job"]())))


def test_a_kind_that_cannot_be_resized_is_refused(tenant):
    with pytest.raises(ApiError, match="can be elastic: remove this annotation"):
        tenant.create(wrapper("w", elastic(job_set("x", stage("a")))))
