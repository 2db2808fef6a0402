"""GPUs by claims, which the real scheduler allocates and the real Kueue charges for."""

import pytest

from kueue_appwrapper.k8s.devices import CHANNEL_CLASS, claimed_templates, devices_in
from kueue_appwrapper.sandbox.devices import DEVICE_CLASS, RESOURCE, device_class, resource_slice
from tests.builders import K, deployment, job, resource, template, wrapper
from tests.e2e.harness import TERMINATION_SECONDS, ApiError, condition, wait_for
from tests.e2e.harness.commands import Commands, run
from tests.e2e.harness.endpoints import scrape
from tests.e2e.kinds.manifests import train_job, training_runtime
from tests.e2e.wrappers import devices, steps
from tests.e2e.wrappers.devices import claiming, gpus, offer, runs_with
from tests.e2e.wrappers.steps import AT_ONCE, end, in_phase, ready, running_pods

SUBMIT = ("submit", "--image", "busybox", "--queue", "user-queue", "--name", "w")


@pytest.fixture
def t(tenant):
    offer(tenant, 4)
    return tenant


def own_devices(tenant, driver=DEVICE_CLASS):
    """The slice of a node that only this tenant uses."""
    return tenant.create(resource_slice(steps.own_node(tenant, cpu="8"), driver))


def test_every_figure_counts_claimed_gpus(t, cli, sandbox):
    t.create(gpus(2))
    t.create(wrapper("w", job(pods=claiming(), parallelism=2)))
    ready(t, "w")
    runs_with(t, 4)
    stuck = claiming()
    stuck["spec"]["containers"][0]["image"] = "no-such-image"
    t.create(wrapper("next", job("next", stuck)))

    cli.explained("next", "InsufficientQuota", f"2 {RESOURCE}")
    assert f"{RESOURCE}=4" in cli("list").out
    assert all(f"{RESOURCE}={count}" in cli("queue").out for count in (2, 4))
    wait_for(lambda: cli("usage", "-o", "json").json[0]["gpuHours"] > 0)
    series = f'{{namespace="{t.name}",queue="user-queue",resource="{RESOURCE}"}}'
    for metric, count in (("held", 4), ("running", 4), ("waiting", 2)):
        wait_for(lambda m=metric, n=count: f"resources_{m}{series} {n}.0" in scrape(sandbox))
    doctor = ("doctor", "--idle", "0s", "--kubeconfig", sandbox.kubeconfig)
    report = run(*doctor).out
    assert ("Idle GPUs" in report, f"{t.name}/w" in report) == (True, False)

    t.delete("aw", "w")
    wait_for(lambda: f"{t.name}/next holds 2 GPUs" in run(*doctor).out)


def test_a_finished_stages_devices_go_to_the_next_job(t):
    t.create(gpus(4))
    t.create(wrapper("w", job("a", claiming(template("exit 0"))), job("b", template(cpu="14"))))
    steps.workload_says(t, "w", "Admitted")
    t.create(wrapper("next", job("c", claiming())))

    ready(t, "next")

    assert steps.phase(t.get("aw", "w")) == "Running"


@pytest.mark.parametrize("gang", ["coscheduling", "volcano"])
def test_a_preempted_job_frees_its_devices_and_keeps_its_progress(t, needs, gang):
    needs(steps.GROUPS[gang])
    batch = job(pods=claiming(), parallelism=2, completions=3)
    t.create(wrapper("w", batch, gpus(2), podGroup=gang))
    end(t, running_pods(t, "w", 2)[0])
    wait_for(lambda: t.get("jobs", "job")["status"]["succeeded"] == 1)
    urgent = {K + "priority-class": t.priority_class(100)}
    pods = claiming(templates=["four"])
    t.create(wrapper("urgent", job("urgent", pods), gpus(4, "four"), labels=urgent))

    end(t, running_pods(t, "urgent", 1)[0])
    ready(t, "w", attempt=2)

    runs_with(t, 4)
    for pod in running_pods(t, "w", 2):
        end(t, pod)
    assert in_phase(t, "w", "Succeeded")["status"]["resettingCount"] == 0


def member_of(t, kubeconfig):
    for kind, role in (("RoleBinding", "team"), ("ClusterRoleBinding", "quota-viewer")):
        group = "rbac.authorization.k8s.io"
        role_ref = {"apiGroup": group, "kind": "ClusterRole", "name": f"appwrapper-{role}-role"}
        subjects = [{"apiGroup": group, "kind": "User", "name": t.name}]
        t.create(resource(f"{group}/v1", kind, t.name, roleRef=role_ref, subjects=subjects))
    cli = Commands(kubeconfig, t.name)
    cli.flags += ["--as", t.name]
    wait_for(lambda: cli("queue").code == 0)
    return cli


def test_a_member_submits_for_a_class_and_reruns_with_another_count(t, kubeconfig):
    cli = member_of(t, kubeconfig)

    def submitted():
        ran = cli(*SUBMIT, "--gpus", "8", "--", "serve")
        return ran.code == 0 and [ran.err]

    assert f"can never fit in queue user-queue: it asks for 8 {RESOURCE}" in wait_for(submitted)[0]
    assert "--gpus" in cli.explained("w", "NeverFits", f"8 {RESOURCE}")["advice"]
    queued = steps.workload(t, "w")["metadata"]["uid"]

    assert cli("rerun", "w", "--gpus", "1").code == 0
    runs_with(t, 1)
    assert steps.workload(t, "w")["metadata"]["uid"] == queued
    end(t, running_pods(t, "w", 1)[0])
    in_phase(t, "w", "Succeeded")
    assert cli("rerun", "w", "--gpus", "3").code == 0

    runs_with(t, 3)


def test_submit_asks_for_the_vendor_that_the_queue_has(t, cli):
    t.set_quota(gpu=0, **{"amd.com/gpu": 2})

    assert cli(*SUBMIT, "--gpus", "2", "--", "serve").code == 0

    steps.until(t, "w", lambda w: w["status"]["usage"]["holding"]["amd.com/gpu"] == "2")


def test_a_replaced_template_is_charged_before_any_pod_gets_it(t):
    claims = t.record("resourceclaims")
    t.create(gpus(1))
    t.create(wrapper("w", job(pods=claiming(), parallelism=2, completions=6)))
    first = running_pods(t, "w", 2)[0]

    devices.replace(t, gpus(7))
    end(t, first)
    wait_for(lambda: len(t.list("pods")) == 3)
    ready(t, "w", attempt=1)
    runs_with(t, 2)

    steps.set_annotations(t, "w", hold="true")
    wait_for(lambda: list(map(steps.name_of, t.list("resourceclaimtemplates"))) == ["gpus"])
    steps.set_annotations(t, "w", hold="false")
    steps.until(t, "w", lambda w: "insufficient" in condition(w, "QuotaReserved")["message"])
    assert not claims.matching(where=lambda claim: len(devices.results_of(claim)) > 1)
    devices.replace(t, gpus(2))

    assert ready(t, "w", attempt=2)["status"]["resettingCount"] == 0
    runs_with(t, 4)


def test_a_member_cannot_replace_the_copy_and_a_deleted_one_comes_back(t, kubeconfig):
    member_of(t, kubeconfig)
    t.create(wrapper("w", job(pods=claiming()), gpus(1)))
    (pod,) = running_pods(t, "w", 1)
    (copy,) = claimed_templates(pod["spec"])
    member = t.as_user(t.name)

    t.delete("resourceclaimtemplates", copy)

    with pytest.raises(ApiError, match="only the operator"):
        member.create(gpus(4, copy))
    wait_for(lambda: devices_in(t.get("resourceclaimtemplates", copy)) == {DEVICE_CLASS: 1})


@pytest.mark.only_in("external", "builtin mode refuses a TrainJob")
def test_a_train_job_is_charged_for_its_runtimes_claims_and_pins_their_template(t, needs):
    needs("trainjobs")
    t.create(gpus(2))
    t.create(training_runtime(claiming(template(cpu="100m"))))
    t.create(wrapper("w", train_job(numNodes=2)))

    assert not ready(t, "w")["status"].get("warnings")
    runs_with(t, 4)
    for pod in running_pods(t, "w", 2):
        assert pod["spec"]["containers"][0]["resources"]["claims"] == [{"name": "gpus"}]
    with pytest.raises(ApiError, match="AppWrapper w is charged for the earlier template"):
        devices.replace(t, gpus(7))
    t.create(gpus(2))
    for pod in running_pods(t, "w", 2):
        end(t, pod)

    in_phase(t, "w", "Succeeded")
    t.delete("resourceclaimtemplates", "gpus")
    wait_for(lambda: t.create(gpus(7)))


def test_a_component_that_is_edited_to_claim_more_ends_the_attempt(t):
    t.create(gpus(4, "four"))
    t.create(wrapper("w", deployment(pods=claiming()), gpus(1), **AT_ONCE))
    ready(t, "w")
    claims = [{"name": "gpus", "resourceClaimTemplateName": "four"}]

    t.patch("deployments", "server", {"spec": {"template": {"spec": {"resourceClaims": claims}}}})

    assert ready(t, "w", attempt=2)["status"]["attempts"][0]["reason"] == "ExceedsCharge"
    runs_with(t, 1)


def test_a_missing_template_and_an_unmapped_class_are_named(t, cli):
    t.create(wrapper("w", job(pods=claiming())))
    cli.explained("w", "ClaimTemplateMissing", "ResourceClaimTemplate gpus")

    t.create(gpus(1, device_class="fpga.example.com"))
    cli.explained("w", "DeviceClassUnmapped", "fpga.example.com")

    devices.replace(t, gpus(16))
    assert "rerun" not in cli.explained("w", "NeverFits", RESOURCE)["advice"]

    devices.replace(t, gpus(2))
    runs_with(t, 2)


def test_a_wrapped_compute_domain_runs_and_outlasts_its_pods(t, cluster):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "resource.nvidia.com",
        "scope": "Namespaced",
        "names": {"kind": "ComputeDomain", "plural": "computedomains"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    crd = ("CustomResourceDefinition", "computedomains.resource.nvidia.com")
    cluster.apply(resource("apiextensions.k8s.io/v1", *crd, spec=spec))
    cluster.apply(device_class(CHANNEL_CLASS))
    wait_for(lambda: t.serves("computedomains") and t.list("computedomains") == [])
    t.create(resource_slice(own_devices(t)["spec"]["nodeName"], CHANNEL_CLASS))
    channel = {"numNodes": 0, "channel": {"resourceClaimTemplate": {"name": "channel"}}}
    domain = resource("resource.nvidia.com/v1beta1", "ComputeDomain", "domain", spec=channel)
    slow = template(annotations={TERMINATION_SECONDS: "1"}, **steps.on_own_nodes(t))
    pods, domains = t.record("pods"), t.record("computedomains")
    t.create(wrapper("w", domain, gpus(2), job(pods=claiming(slow, ["gpus", "channel"]))))

    made = domains.wait("ADDED").object
    t.create(steps.owned_by(made, gpus(1, "channel", CHANNEL_CLASS)))
    ready(t, "w", attempt=1)
    runs_with(t, 2)
    steps.set_annotations(t, "w", hold="true")

    stopped = pods.wait(where=lambda pod: steps.phase(pod) == "Failed")
    assert domains.wait("DELETED").version > stopped.version


def test_an_unhealthy_or_tainted_device_uses_no_retry(t):
    published = own_devices(t)
    pods = claiming(template(**steps.on_own_nodes(t)))
    t.create(wrapper("w", job(pods=pods, backoffLimit=0), gpus(1), retryLimit=0, **AT_ONCE))
    (pod,) = running_pods(t, "w", 1)
    (status,) = pod["status"]["containerStatuses"]
    health = [{"name": "claim:gpus", "resources": [{"resourceID": "gpu-0", "health": "Unhealthy"}]}]
    reported = {"containerStatuses": [status | {"allocatedResourcesStatus": health}]}

    t.patch_status("pods", steps.name_of(pod), reported)

    assert ready(t, "w", attempt=2)["status"]["attempts"][0]["reason"] == "DeviceUnhealthy"
    runs_with(t, 1)
    (used,) = (r["device"] for c in t.list("resourceclaims") for r in devices.results_of(c))
    taint = [{"key": "example.com/xid", "effect": "NoExecute"}]
    tainted = [d | {"taints": taint * (d["name"] == used)} for d in published["spec"]["devices"]]

    t.patch("resourceslices", steps.name_of(published), {"spec": {"devices": tainted}})

    assert "DeviceTaint" in ready(t, "w", attempt=3)["status"]["attempts"][1]["message"]


def test_pods_that_find_no_free_device_wait_and_use_no_retry(t):
    own_devices(t)
    pods = claiming(template(**steps.on_own_nodes(t)), ["all"])
    t.create(gpus(8, "all"))
    t.create(resource("v1", "Pod", "outside", spec=pods["spec"]))
    wait_for(lambda: devices.allocated(t) == 8)
    pods = claiming(template(**steps.on_own_nodes(t)))
    limits = {"retryLimit": 0, "warmupGracePeriodDuration": "2s"}
    t.create(wrapper("w", job(pods=pods), gpus(1), **limits, **AT_ONCE))

    steps.until(t, "w", lambda w: w["status"]["attempts"][0]["reason"] == "NoRoomOnNodes")
