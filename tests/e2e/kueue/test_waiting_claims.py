"""A job that claims devices, and returns to a full queue, starts once there is room."""

import pytest

from tests.builders import job, wrapper
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.devices import claiming, gpus, offer
from tests.e2e.wrappers.steps import ready, set_annotations, waits


@pytest.mark.parametrize("after", ["a hold", "a missing template"])
def test_it_is_tried_again_after(tenant, after):
    offer(tenant, 2)
    tenant.create(wrapper("w", job(pods=claiming())))
    waits(tenant, "w", "ClaimTemplateMissing", "")
    if after == "a hold":
        tenant.create(gpus(2))
        ready(tenant, "w")
        set_annotations(tenant, "w", hold="true")
        waits(tenant, "w", "Held", "")
    tenant.create(wrapper("other", job("other", claiming(templates=["two"])), gpus(2, "two")))
    ready(tenant, "other")

    if after == "a hold":
        set_annotations(tenant, "w", hold="false")
    else:
        tenant.create(gpus(2))
    waits(tenant, "w")
    steps.end(tenant, *steps.running_pods(tenant, "other", 1))

    ready(tenant, "w")
