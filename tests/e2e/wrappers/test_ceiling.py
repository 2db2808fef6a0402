"""A component cannot be edited to use more than it is charged for."""

from tests.builders import (
    container,
    deployment,
    job,
    pod,
    resource,
    wrapper,
)
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import CustomKind
from tests.e2e.wrappers.steps import name_of, ready, running_pods, warns

BRIEF = {"failureGracePeriodDuration": "1s", "retryPausePeriodDuration": "0s"}


def test_a_scaled_deployment_is_put_back_once_and_then_costs_a_retry(tenant):
    tenant.create(wrapper("w", deployment("x"), retryPausePeriodDuration="0s"))
    ready(tenant, "w")

    tenant.patch("deployments", "x", {"spec": {"replicas": 6}}, subresource="scale")
    warns(tenant, "w", "was put back")
    # The warning is stored before the patch is sent.
    wait_for(lambda: tenant.get("deployments", "x")["spec"]["replicas"] == 1)
    running_pods(tenant, "w", 1)
    assert ready(tenant, "w", attempt=1)
    tenant.patch("deployments", "x", {"spec": {"replicas": 6}}, subresource="scale")

    status = ready(tenant, "w", attempt=2)["status"]
    assert (status["resettingCount"], status["attempts"][0]["reason"]) == (1, "ExceedsCharge")
    assert tenant.get("deployments", "x")["spec"]["replicas"] == 1


def test_a_job_whose_parallelism_is_raised_is_put_back(tenant):
    tenant.create(wrapper("w", job("x", parallelism=1, completions=9)))
    ready(tenant, "w")
    jobs = tenant.record("jobs")

    tenant.patch("jobs", "x", {"spec": {"parallelism": 4}})

    wait_for(
        lambda: jobs.history("x", lambda j: j["spec"]["parallelism"])[-2:] == [4, 1], timeout=20
    )
    warns(tenant, "w", "was put back")
    running_pods(tenant, "w", 1)


def test_a_larger_request_ends_the_attempt(tenant, cli):
    tenant.create(wrapper("w", deployment("x"), retryLimit=0))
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


def test_a_rollout_with_a_large_surge_is_kept_to_a_quarter(tenant):
    doubling = {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}}
    tenant.create(wrapper("w", deployment("x", replicas=4, strategy=doubling), retryLimit=0))
    old = running_pods(tenant, "w", 4)
    warns(tenant, "w", "maxSurge of Deployment x is lowered")
    wait_for(
        lambda: (
            tenant.get("deployments", "x")["spec"]["strategy"]["rollingUpdate"]
            != doubling["rollingUpdate"]
        )
    )
    sets = tenant.record("replicasets")

    tenant.patch("deployments", "x", {"spec": {"template": {"metadata": {"labels": {"v": "2"}}}}})

    wait_for(lambda: steps.uids(old).isdisjoint(steps.uids(tenant.list("pods"))))
    assert sets.wait("ADDED").object["spec"]["replicas"] == 1
    assert ready(tenant, "w", attempt=1)


def test_a_pod_that_is_resized_in_place_counts_but_a_limit_ranges_default_does_not(tenant, cli):
    default = {"type": "Container", "defaultRequest": {"memory": "1Gi"}}
    tenant.create(resource("v1", "LimitRange", "defaults", spec={"limits": [default]}))
    wait_for(lambda: "1Gi" in str(tenant.create(pod(), dry_run=True)["spec"]))
    tenant.create(wrapper("w", job(), retryLimit=0))
    (running,) = running_pods(tenant, "w", 1)

    def resize(**requests):
        resources = {
            "requests": running["spec"]["containers"][0]["resources"]["requests"] | requests
        }
        spec = running["spec"] | {
            "containers": [running["spec"]["containers"][0] | {"resources": resources}]
        }
        tenant.patch("pods", name_of(running), {"spec": spec}, subresource="resize")

    report_resources(tenant, running)
    resize(cpu="500m", memory="512Mi")
    assert "resized" not in str(steps.survives_without_grace(tenant, "w")["status"])
    resize(cpu="8")

    cli.explained("w", "Failed", "was resized to 8 cpu, and is charged for 1")
    steps.gone(tenant, "pods")


def report_resources(tenant, running):
    """The API server resizes only a pod whose kubelet reports its resources."""
    (status,), (spec,) = running["status"]["containerStatuses"], running["spec"]["containers"]
    reported = {"containerStatuses": [status | {"resources": spec["resources"]}]}
    tenant.patch_status("pods", name_of(running), reported)


def test_a_custom_kind_with_more_pods_than_it_declared_is_stopped(tenant):
    widget = CustomKind(tenant)
    tenant.create(wrapper("w", widget.component(size=1), retryLimit=0, **BRIEF))

    widget.start_pods("x-0", "x-1")

    steps.says(tenant, "w", "Unhealthy", "ExceedsCharge", "more pods than the 1")
    steps.gone(tenant, "pods")
