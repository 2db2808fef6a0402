"""Each real pod's requests are compared with its PodSet."""

from tests.builders import container, deployment, pod, resource, wrapper
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import CustomKind


def test_a_controller_that_gives_a_pod_uncharged_gpus_ends_the_attempt(tenant):
    widgets = CustomKind(tenant)
    tenant.create(wrapper("w", widgets.component(), retryLimit=0))

    def start(name, **size):
        live = widgets.live()
        shape = live["spec"]["worker"]
        shape["spec"]["containers"] = [container(**size)]
        tenant.create(steps.owned_by(live, pod(name, shape)))

    start("larger", cpu="2")
    steps.warns(tenant, "w", "requests 2 cpu, and is charged for 1")
    start("greedy", gpus=4)

    (attempt,) = steps.in_phase(tenant, "w", "Failed")["status"]["attempts"]
    assert attempt["reason"] == "ExceedsCharge"
    assert "greedy requests 4 nvidia.com/gpu, and is charged for 0" in attempt["message"]


def test_what_an_admission_adds_to_a_pod_ends_nothing(tenant):
    tenant.create(wrapper("w", deployment("x")))
    (first,) = steps.running_pods(tenant, "w", 1)
    defaults = {"type": "Container", "default": {"nvidia.com/gpu": 1, "memory": "1Gi"}}
    tenant.create(resource("v1", "LimitRange", "late", spec={"limits": [defaults]}))
    wait_for(
        lambda: tenant.create(pod(), dry_run=True)["spec"]["containers"][0]["resources"]["limits"]
    )

    tenant.delete("pods", steps.name_of(first))

    warnings = steps.warns(tenant, "w", "nvidia.com/gpu")["status"]["warnings"]
    assert [each.endswith("because an admission has added it") for each in warnings] == [True]
    assert steps.ready(tenant, "w", attempt=1)
