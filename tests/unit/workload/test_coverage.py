"""What a controller adds to its pods is charged wherever the queue has quota for it."""

from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.quantities import format_resources
from kueue_appwrapper.lifecycle.model import Lookups
from tests.builders import container, job, template, wrapper
from tests.e2e.kinds.manifests import ray_job, ray_spec
from tests.unit.situations import waiting, with_workload

WITH_MEMORY = template(containers=[container(resources={"requests": {"memory": "1Gi"}})])
RAY = wrapper("w", ray_job(cluster=ray_spec(template())))
CPU, ALL = {"cpu": "2500m"}, {"cpu": "2500m", "memory": "456Mi"}


def in_a_queue(manifest, *covered):
    return replace(waiting(manifest), lookups=Lookups(covered_resources=frozenset(covered)))


CHARGES = {
    "a covered resource is charged": (in_a_queue(RAY, "cpu", "memory"), ALL),
    "one that is not covered is left out": (in_a_queue(RAY, "cpu"), CPU),
    "all is charged while the queue is unknown": (waiting(RAY), ALL),
    "the user's own request is never left out": (
        in_a_queue(wrapper("w", ray_job(cluster=ray_spec(WITH_MEMORY))), "example.com/other"),
        {"memory": "2248Mi"},
    ),
}


@pytest.mark.parametrize(("observed", "want"), CHARGES.values(), ids=CHARGES)
def test_the_charge_of_rays_own_containers(observed, want):
    queued = with_workload(observed)

    assert format_resources(queued.plan.requests()) == want
    assert queued.queueing.workload_fits


def test_an_admission_keeps_its_charge_although_another_component_asks_for_more():
    manifest = wrapper("w", ray_job(cluster=ray_spec(template())), job(pods=WITH_MEMORY))
    admitted = replace(with_workload(in_a_queue(manifest, "cpu")), lookups=Lookups())

    assert format_resources(admitted.plan.requests()) == CPU | {"memory": "1Gi"}
    assert admitted.queueing.reason_to_requeue() is None


def test_a_workload_is_recomposed_once_its_queue_covers_more():
    queued = with_workload(in_a_queue(RAY, "cpu"), admitted=False)
    widened = replace(queued, lookups=Lookups(covered_resources=frozenset(ALL)))

    assert (len(queued.queueing.workload_writes()), len(widened.queueing.workload_writes())) == (
        0,
        1,
    )
