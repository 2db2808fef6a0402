"""Kueue charges for all that the pods request, whoever makes the Workload."""

from collections import Counter

import pytest

from kueue_appwrapper.k8s.quantities import format_resources, parse_resources
from tests.builders import K, container, job, prebuilt_workload, resource, template, wrapper
from tests.e2e.harness import ApiError, condition, wait_for
from tests.e2e.kinds.manifests import pods, ray_job, ray_spec
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, ready, running_pods, waits, workload

GPU = "nvidia.com/gpu"


def charge(tenant, name="w"):
    charged = Counter()
    for assignment in workload(tenant, name)["status"]["admission"]["podSetAssignments"]:
        charged.update(parse_resources(assignment["resourceUsage"]))
    return format_resources(charged)


def sidecar(**fields):
    return container(name="sidecar", restartPolicy="Always", **fields)


def limited(**limits):
    return [container(resources={"limits": limits})]


def limit_range(tenant, **requests):
    limits = [{"type": "Container", "defaultRequest": requests}]
    tenant.create(resource("v1", "LimitRange", "defaults", spec={"limits": limits}))
    wait_for(lambda: _is_defaulted(tenant), "the LimitRange to apply")


def _is_defaulted(tenant):
    probe = resource("v1", "Pod", "probe", spec={"containers": [container(resources={})]})
    return tenant.create(probe, dry_run=True)["spec"]["containers"][0]["resources"]


def runtime_class(tenant):
    overhead = {"podFixed": {"cpu": "250m"}}
    name = tenant.name
    tenant.create(resource("node.k8s.io/v1", "RuntimeClass", name, handler="vm", overhead=overhead))
    return name


def with_limit_range(tenant, **spec):
    limit_range(tenant, cpu="100m")
    return template(**spec)


TEMPLATES = {
    "a sidecar": (
        lambda t: template(gpus=1, initContainers=[sidecar(gpus=2)]),
        {"cpu": "4", GPU: "6"},
    ),
    "an init container after a sidecar": (
        lambda t: template(initContainers=[sidecar(), container(name="init", cpu="3")]),
        {"cpu": "8"},
    ),
    "a RuntimeClass": (lambda t: template(runtimeClassName=runtime_class(t)), {"cpu": "2500m"}),
    "a RuntimeClass and a sidecar": (
        lambda t: template(runtimeClassName=runtime_class(t), initContainers=[sidecar()]),
        {"cpu": "4500m"},
    ),
    "pod-level requests and a sidecar": (
        lambda t: template(resources={"requests": {"cpu": "3"}}, initContainers=[sidecar(gpus=1)]),
        {"cpu": "6", GPU: "2"},
    ),
    "a limit under a LimitRange": (
        lambda t: with_limit_range(t, containers=limited(cpu="4")),
        {"cpu": "8"},
    ),
    "a sidecar that takes a LimitRange's default": (
        lambda t: with_limit_range(t, initContainers=[sidecar(resources={})]),
        {"cpu": "2200m"},
    ),
}


@pytest.mark.parametrize(("make", "want"), TEMPLATES.values(), ids=TEMPLATES)
def test_the_first_admission_charges_for_two_whole_pods(tenant, make, want):
    workloads = tenant.record("workloads")
    tenant.create(wrapper("w", job(pods=make(tenant), parallelism=2)))

    wait_for(lambda: tenant.list("jobs"))

    assert (charge(tenant), tenant.warnings) == (want, [])
    assert not workloads.matching(where=lambda w: condition(w, "Evicted"))


@pytest.mark.parametrize("when", ["before", "while it waits"])
def test_a_limit_that_exceeds_the_quota_waits_although_the_default_request_fits(tenant, when):
    tenant.set_quota(cpu=2)
    steps_in_order = [
        lambda: limit_range(tenant, cpu="100m"),
        lambda: tenant.create(wrapper("w", job(pods=template(containers=limited(cpu="4"))))),
    ]
    for step in steps_in_order if when == "before" else reversed(steps_in_order):
        step()

    waits(tenant, "w")
    tenant.set_quota(cpu=4)

    ready(tenant, "w")
    assert charge(tenant) == {"cpu": "4"}
    assert tenant.get("aw", "w")["status"]["usage"]["holding"] == {"cpu": "4"}


def test_a_sidecars_quota_is_reclaimed_with_its_pod(tenant):
    shape = template(initContainers=[sidecar(gpus=2)])
    tenant.create(wrapper("w", job(pods=shape, parallelism=2, completions=2)))

    end(tenant, running_pods(tenant, "w", 2)[0])

    given = steps.until(tenant, "w", lambda w: w["status"]["reclaimed"])["status"]["reclaimed"]
    assert given["resources"] == {"cpu": "2", GPU: "2"}


def test_a_rerun_of_a_waiting_wrapper_is_charged_anew(tenant, cli):
    tenant.create(wrapper("w", job(pods=template(cpu="99", initContainers=[sidecar(gpus=2)]))))
    waits(tenant, "w")

    assert cli("rerun", "w", "--cpus", "2").code == 0

    ready(tenant, "w")
    assert charge(tenant) == {"cpu": "3", GPU: "2"}


def test_rays_submitter_is_charged_and_placed_on_the_flavors_nodes(tenant, needs):
    needs("rayjobs")
    steps.place_on_own_nodes(tenant)
    node = steps.own_node(tenant)
    tenant.create(wrapper("w", ray_job(cluster=ray_spec(pods(cpu="1"), workers={"replicas": 1}))))

    running = running_pods(tenant, "w", 3)

    assert (charge(tenant), tenant.warnings) == ({"cpu": "2500m", "memory": "456Mi"}, [])
    assert {each["spec"]["nodeName"] for each in running} == {node}


@pytest.mark.parametrize("name", ["my.job", "x" * 70])
def test_a_name_that_is_no_dns_label_is_queued(tenant, name):
    tenant.create(wrapper(name))

    ready(tenant, name)

    assert (charge(tenant, name), tenant.warnings) == ({"cpu": "1"}, [])


@pytest.mark.parametrize("cpu", ["1000e99", "1e16"])
def test_an_amount_that_kueue_would_count_as_nothing_is_refused(tenant, cpu):
    with pytest.raises(ApiError, match="more cpu than Kueue can count"):
        tenant.create(wrapper("w", job(pods=template(cpu=cpu))))


@pytest.mark.only_in("builtin", "in external mode a prebuilt Workload holds whole templates")
def test_a_prebuilt_workload_that_leaves_out_a_runtime_class_fails_and_says_what_to_add(tenant):
    labels = {K + "prebuilt-workload-name": "made"}
    manifest = wrapper(
        "w", job(pods=template(runtimeClassName=runtime_class(tenant))), labels=labels
    )
    made = prebuilt_workload("made", wrapper("w"))
    steps.as_kueue_copies(made["spec"]["podSets"][0]["template"])
    tenant.create(made)

    tenant.create(manifest)

    assert "runtimeClassName" in condition(in_phase(tenant, "w", "Failed"), "Unhealthy")["message"]
    assert not tenant.list("jobs")
