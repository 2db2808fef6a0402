"""A component cannot be edited to use more than it is charged for."""

from tests.builders import (
    container,
    deployment,
    job,
    wrapper,
)
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import CustomKind
from tests.e2e.wrappers.steps import name_of, ready, running_pods, warns

BRIEF = {"failureGracePeriodDuration": "1s", "retryPausePeriodDuration": "0s"}


def test_a_scaled_deployment_is_put_back_once_and_then_costs_a_retry(tenant):
    tenant.create(wrapper("w", deployment("x"), **BRIEF))
    ready(tenant, "w")

    tenant.patch("deployments", "x", {"spec": {"replicas": 6}}, subresource="scale")
    warns(tenant, "w", "was put back")
    running_pods(tenant, "w", 1)
    assert ready(tenant, "w", attempt=1)
    tenant.patch("deployments", "x", {"spec": {"replicas": 6}}, subresource="scale")

    status = ready(tenant, "w", attempt=2)["status"]
    assert (status["resettingCount"], status["attempts"][0]["reason"]) == (1, "ExceedsCharge")
    assert tenant.get("deployments", "x")["spec"]["replicas"] == 1


def test_a_job_whose_parallelism_is_raised_is_put_back(tenant):
    tenant.create(wrapper("w", job("x", parallelism=1, completions=9), **BRIEF))
    ready(tenant, "w")

    tenant.patch("jobs", "x", {"spec": {"parallelism": 4}})

    warns(tenant, "w", "was put back")
    running_pods(tenant, "w", 1)


def test_a_larger_request_ends_the_attempt(tenant, cli):
    tenant.create(wrapper("w", deployment("x"), retryLimit=0, **BRIEF))
    ready(tenant, "w")

    tenant.patch(
        "deployments", "x", {"spec": {"template": {"spec": {"containers": [container(cpu="3")]}}}}
    )

    cli.explained("w", "Failed", "request 3 cpu for each pod, and is charged for 1")
    steps.gone(tenant, "pods")


def test_a_rollouts_surge_is_no_resize(tenant):
    tenant.create(wrapper("w", deployment("x", minReadySeconds=4), retryLimit=0, **BRIEF))
    (old,) = running_pods(tenant, "w", 1)
    ready(tenant, "w")
    pods = tenant.record("pods")

    restarted = {"metadata": {"annotations": {"restarted": "now"}}}
    tenant.patch("deployments", "x", {"spec": {"template": restarted}})

    pods.wait("DELETED", name_of(old))
    assert ready(tenant, "w", attempt=1)


def test_a_custom_kind_with_more_pods_than_it_declared_is_stopped(tenant):
    widget = CustomKind(tenant)
    tenant.create(wrapper("w", widget.component(size=1), retryLimit=0, **BRIEF))

    widget.start_pods("x-0", "x-1")

    steps.says(tenant, "w", "Unhealthy", "ExceedsCharge", "more pods than the 1")
    steps.gone(tenant, "pods")
