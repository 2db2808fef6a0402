"""No pod outlives its quota by being hard to see, or by coming late."""

from contextlib import contextmanager

import pytest

from tests.builders import (
    WRAPPER_LABEL,
    A,
    container,
    deployment,
    indexed_pods,
    job,
    job_set,
    pod,
    resource,
    stage,
    template,
    wrapper,
)
from tests.e2e.harness import ApiError, on_bare_sandbox, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import CustomKind
from tests.e2e.wrappers.steps import end, in_phase, name_of, ready, running_pods, waits, warns

LABELS = {
    "the wrapper's label removed": {WRAPPER_LABEL: None},
    "the wrapper's label changed": {WRAPPER_LABEL: "other"},
    "the index removed": {A + "pod-index": None},
    "every label removed": None,
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_an_indexed_pod_with_edited_labels_is_stopped_before_the_preemptor_starts(tenant, labels):
    tenant.set_quota(cpu=2)
    pods = tenant.record("pods")
    tenant.create(wrapper("w", indexed_pods("g", 2)))
    ready(tenant, "w")

    tenant.patch("pods", "g-0", {"metadata": {"labels": labels}})
    steps.preempt(tenant, 2)

    ready(tenant, "urgent")
    assert steps.most_pods_alive(pods) == 2


def test_a_pod_gets_our_label_back_and_its_end_still_counts(tenant):
    tenant.create(wrapper("w", indexed_pods("g", 1), job(), retryLimit=0))

    for running in running_pods(tenant, "w", 2):
        tenant.patch("pods", name_of(running), {"metadata": {"labels": {WRAPPER_LABEL: None}}})
    for running in running_pods(tenant, "w", 2):
        end(tenant, running)

    assert len(in_phase(tenant, "w", "Succeeded")["status"]["attempts"]) == 1


@on_bare_sandbox
def test_a_label_that_was_lost_while_no_operator_ran_is_found(bare_tenant, bare_sandbox, request):
    t = bare_tenant
    t.create(wrapper("w", indexed_pods("g", 1), deployment()))
    victims = running_pods(t, "w", 2)
    request.addfinalizer(bare_sandbox.start_operator)
    bare_sandbox.operator.stop()

    for victim in victims:
        t.patch("pods", name_of(victim), {"metadata": {"labels": {WRAPPER_LABEL: None}}})
    bare_sandbox.start_operator()

    wait_for(lambda: steps.uids(victims) <= steps.uids(steps.pods(t, "w")))


def test_a_pod_without_the_label_does_not_keep_our_finalizer_after_its_wrapper(tenant):
    tenant.create(wrapper("w", job(parallelism=1, completions=1)))
    [running] = running_pods(tenant, "w", 1)
    tenant.delete("aw", "w")
    steps.gone(tenant, "aw", "pods")
    unseen = pod("unseen")
    labels = {A + "component": running["metadata"]["labels"][A + "component"]}
    unseen["metadata"] |= {"labels": labels, "finalizers": ["workload.codeflare.dev/verdict"]}

    tenant.create(unseen)
    tenant.delete("pods", "unseen")

    steps.gone(tenant, "pods")


@on_bare_sandbox
def test_a_pod_with_no_label_is_let_go_by_the_next_operator(bare_tenant, bare_sandbox, request):
    request.addfinalizer(bare_sandbox.start_operator)
    bare_sandbox.operator.stop()
    unseen = pod("unseen")
    unseen["metadata"]["finalizers"] = ["workload.codeflare.dev/verdict"]
    bare_tenant.create(unseen)
    bare_tenant.delete("pods", "unseen")

    bare_sandbox.start_operator()

    steps.gone(bare_tenant, "pods")


ORPHANED = {
    "jobs": job("x", parallelism=2),
    "deployments": deployment("x", replicas=2),
    "jobsets": job_set("x", stage("a", size=2)),
}


@pytest.mark.parametrize("kind", ORPHANED)
def test_the_pods_of_an_orphaning_delete_go_before_their_quota(tenant, needs, kind):
    needs(kind)
    tenant.set_quota(cpu=2)
    pods = tenant.record("pods")
    tenant.create(wrapper("w", ORPHANED[kind]))
    ready(tenant, "w")
    tenant.create(wrapper("next", pod("a"), pod("b")))
    waits(tenant, "next")

    tenant.delete(kind, "x", propagation="Orphan")

    ready(tenant, "next")
    steps.says(tenant, "w", "Unhealthy", "MissingComponent")
    steps.gone(tenant, "replicasets", "jobs")
    assert not steps.pods(tenant, "w", "Pending", "Running")
    started = pods.wait("ADDED", "a").version
    old = pods.matching(where=lambda p: p["metadata"]["labels"][WRAPPER_LABEL] == "w")
    assert all(c.version < started for c in old if steps.phase(c.object) == "Running")


def test_a_copy_of_a_component_is_left_alone(tenant):
    tenant.create(wrapper("w", deployment()))
    ready(tenant, "w")
    pods = tenant.get("deployments", "server")["spec"]["template"]
    tenant.create(deployment("copy", pods))
    running_pods(tenant, "w", 2)

    tenant.delete("aw", "w")

    steps.gone(tenant, "aw", "workloads")
    assert name_of(running_pods(tenant, "w", 1)[0]).startswith("copy-")


def test_a_custom_kinds_second_stage_has_quota(tenant):
    tenant.set_quota(cpu=3)
    widget, pods = CustomKind(tenant), tenant.record("pods")
    tenant.create(wrapper("w", widget.component(), job(), reclaim="true"))
    widget.start_pods("first-0", "first-1")
    ready(tenant, "w")
    tenant.create(wrapper("next", job("next", parallelism=2)))

    for name in ("first-0", "first-1"):
        end(tenant, tenant.get("pods", name))
    steps.until(tenant, "w", lambda w: w["status"]["componentStatus"][0]["verdict"])
    widget.start_pods("second-0", "second-1")
    steps.until(tenant, "w", lambda w: "verdict" not in w["status"]["componentStatus"][0])
    for running in running_pods(tenant, "w", 3):
        end(tenant, running)

    ready(tenant, "next")
    assert steps.most_pods_alive(pods) == 3
    assert steps.phase(tenant.get("aw", "w")) == "Succeeded"
    assert tenant.find(widget.resource, "x")
    assert len(steps.pods(tenant, "w", "Succeeded")) == 5


@contextmanager
def dead_webhook_for_pods(tenant, operation):
    """As Kueue's is while Kueue restarts, but for this namespace alone."""
    webhook = {
        "name": "dead.example.com",
        "clientConfig": {"service": {"namespace": tenant.name, "name": "absent"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": tenant.name}},
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "resources": ["pods"],
                "operations": [operation],
            }
        ],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind = "ValidatingWebhookConfiguration"

    def is_dead():
        try:
            tenant.create(pod("dry"), dry_run=True)
            for each in tenant.list("pods"):
                tenant.patch(
                    "pods", name_of(each), {"metadata": {"labels": {"a": "b"}}}, dry_run=True
                )
        except ApiError as error:
            return webhook["name"] in error.message
        return False

    tenant.create(
        resource("admissionregistration.k8s.io/v1", kind, tenant.name, webhooks=[webhook])
    )
    wait_for(is_dead)
    yield
    tenant.delete(kind, tenant.name)
    wait_for(lambda: not is_dead())


def test_a_custom_kind_has_not_succeeded_while_its_next_stage_cannot_begin(tenant):
    def verdict():
        return tenant.get("aw", "w")["status"]["componentStatus"][0].get("verdict")

    widget = CustomKind(tenant)
    tenant.create(wrapper("w", widget.component(size=1)))
    widget.start_pods("first")
    ready(tenant, "w")

    with dead_webhook_for_pods(tenant, "CREATE"):
        end(tenant, tenant.get("pods", "first"))
        assert "time" not in wait_for(verdict)

    in_phase(tenant, "w", "Succeeded")


def test_a_jobs_pods_go_though_a_webhook_was_down_as_the_job_went(tenant):
    tenant.create(wrapper("w", job()))
    ready(tenant, "w")

    with dead_webhook_for_pods(tenant, "UPDATE"):
        tenant.delete("aw", "w")
        steps.gone(tenant, "appwrappers", "jobs")
        assert tenant.list("pods")

    wait_for(lambda: not tenant.list("pods"), timeout=120)


def test_two_custom_components_each_keep_the_pods_below_an_unreadable_owner(tenant):
    widget, secret = CustomKind(tenant), CustomKind(tenant, "Gadget", verbs=[])
    tenant.create(wrapper("w", widget.component("x", 1), widget.component("y", 1), retryLimit=0))

    for name in "xy":
        between = tenant.create(steps.owned_by(widget.live(name), secret.manifest(name)))
        widget.start_pods(f"{name}-0", of=name, owner=between)

    ready(tenant, "w")
    assert steps.survives_without_grace(tenant, "w")["status"]["pods"]["running"] == 2


def test_a_component_is_followed_into_the_version_that_its_crd_still_serves(tenant):
    widget = CustomKind(tenant)
    tenant.create(wrapper("w", widget.component(size=1)))
    widget.start_pods("x-0")
    ready(tenant, "w")
    first = tenant.path(widget.resource, "x").replace("/v2/", "/v1/")

    widget.serve("v2")
    wait_for(lambda: is_absent(tenant, first))
    steps.survives_without_grace(tenant, "w")
    tenant.delete("aw", "w")

    steps.gone(tenant, "aw", "workloads", "pods")
    assert is_absent(tenant, first.replace("/v1/", "/v2/"))


def is_absent(tenant, path):
    try:
        tenant.request("GET", path)
    except ApiError as error:
        return error.not_found
    return False


def test_a_crd_that_serves_no_version_neither_fails_the_job_nor_frees_its_quota(tenant):
    widget = CustomKind(tenant)
    tenant.create(wrapper("w", widget.component(size=1)))
    widget.start_pods("x-0")
    ready(tenant, "w")

    widget.serve()
    warns(tenant, "w", "serves no version")
    tenant.delete("aw", "w")
    steps.says(tenant, "w", "DeletingResources", "DeletionInitiated", "serves no version")
    steps.workload_says(tenant, "w", "QuotaReserved")
    widget.serve("v1", "v2")

    steps.gone(tenant, "aw", "workloads", "pods", widget.resource)


def test_a_limit_is_charged_in_full_under_a_limit_range(tenant):
    limits = [{"type": "Container", "defaultRequest": {"cpu": "100m"}, "default": {"cpu": "8"}}]
    tenant.create(resource("v1", "LimitRange", "defaults", spec={"limits": limits}))
    only_limits = template(containers=[container(resources={"limits": {"cpu": "4"}})])

    tenant.create(wrapper("w", job(pods=only_limits)))

    (running,) = running_pods(tenant, "w", 1)
    (granted,) = steps.workload(tenant, "w")["status"]["admission"]["podSetAssignments"]
    assert granted["resourceUsage"] == running["spec"]["containers"][0]["resources"]["requests"]
