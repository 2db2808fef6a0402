"""An AppWrapper can always be stopped, and says what holds it up if it cannot."""

import pytest

from tests.builders import (
    WRAPPER_LABEL,
    deployment,
    indexed_pods,
    job,
    pod,
    resource,
    service,
    template,
    wrapper,
)
from tests.e2e.harness import ApiError, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import ALL_VERBS, CustomKind
from tests.e2e.wrappers.steps import in_phase, ready, running_pods, warns


def test_an_empty_managed_by_runs_and_stops_like_an_absent_one(either_tenant):
    t = either_tenant
    t.set_quota(cpu=2)
    born_empty = wrapper("empty", job("a"))
    born_empty["spec"]["managedBy"] = ""
    t.create(born_empty)
    t.create(wrapper("patched", job("b")))
    for name in ("empty", "patched"):
        ready(t, name)

    t.patch("aw", "patched", {"spec": {"managedBy": ""}})
    with pytest.raises(ApiError, match="managedBy"):
        t.patch("aw", "patched", {"spec": {"managedBy": "example.com/other"}})
    steps.preempt(t, 2)

    ready(t, "urgent")
    t.request("DELETE", t.path("aw"))
    steps.gone(t, "aw", "workloads")


def test_a_service_that_may_not_be_deleted_is_reported_and_holds_no_quota(tenant):
    tenant.set_quota(cpu=1)
    tenant.create(wrapper("w", service(), job()))
    ready(tenant, "w")
    lift = steps.refuse_deletion(tenant, "services", "service")

    steps.preempt(tenant, 1)

    ready(tenant, "urgent")
    warns(tenant, "w", "Service service could not be deleted, and holds no quota")
    lift()
    steps.gone(tenant, "services")
    steps.until(tenant, "w", lambda w: "warnings" not in w["status"])


def test_such_a_service_does_not_keep_a_deleted_wrapper_either(tenant):
    tenant.create(wrapper("w", service(), job()))
    ready(tenant, "w")
    steps.refuse_deletion(tenant, "services", "service")

    tenant.delete("aw", "w")

    steps.gone(tenant, "aw", "workloads", "pods")


def test_a_job_that_may_not_be_deleted_keeps_the_quota_but_no_other_component(tenant, cli):
    tenant.create(wrapper("w", job(), deployment()))
    ready(tenant, "w")
    lift = steps.refuse_deletion(tenant, "jobs", "job")

    steps.set_annotations(tenant, "w", hold="true")

    steps.gone(tenant, "deployments")
    cli.explained("w", "DeletionStuck", "our policy forbids it")
    steps.workload_says(tenant, "w", "QuotaReserved")
    lift()
    in_phase(tenant, "w", "Suspended")


def test_an_eviction_that_a_lost_right_holds_up_says_so(tenant, cli):
    tenant.set_quota(cpu=1)
    widget = CustomKind(tenant)
    tenant.create(wrapper("w", widget.component(size=1)))
    widget.start_pods("x-0")
    ready(tenant, "w")
    widget.allow([])

    steps.preempt(tenant, 1)

    steps.says(tenant, "w", "DeletingResources", "DeletionInitiated", "is forbidden")
    cli.explained("w", "DeletionStuck", "widgets")
    assert not tenant.list("jobs")
    widget.allow(ALL_VERBS)
    ready(tenant, "urgent")


def test_a_foreign_pod_below_a_wrapped_pod_template_blocks_nothing(tenant):
    tenant.set_quota(cpu=1)
    tenant.create(wrapper("w", indexed_pods("g", 1)))
    ready(tenant, "w")
    foreign = pod("foreign", template(labels={WRAPPER_LABEL: "w"}))
    tenant.create(steps.owned_by(tenant.get("podtemplates", "g"), foreign))
    running_pods(tenant, "w", 2)

    steps.preempt(tenant, 1)

    ready(tenant, "urgent")
    assert not tenant.list("events", fields="reason=ReconcileError")


def test_pods_that_a_resource_quota_refuses_are_explained_on_the_wrapper(tenant):
    tenant.create(resource("v1", "ResourceQuota", "few", spec={"hard": {"pods": "0"}}))
    wait_for(lambda: tenant.get("resourcequotas", "few")["status"]["used"])

    tenant.create(wrapper("w"))

    steps.says(tenant, "w", "PodsReady", "InsufficientPodsReady", "exceeded quota: few")
