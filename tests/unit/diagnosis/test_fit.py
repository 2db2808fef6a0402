"""The warning at submission, for devices that pods claim."""

import pytest

from kueue_appwrapper.diagnosis.fit import why_it_never_fits
from tests.builders import job, template, wrapper
from tests.e2e.wrappers.devices import claiming
from tests.unit.situations import waiting

CLASS, CARDS, NVIDIA = "gpu.nvidia.com", "example.com/gpu", "nvidia.com/gpu"
MAPPED = {CLASS: CARDS}
TOO_MANY = f"it asks for 6 {CARDS}, and the queue's limit is 4"
CASES = {
    "all pods' devices count": (MAPPED, {CARDS: 4}, TOO_MANY),
    "exactly enough": (MAPPED, {CARDS: 6}, None),
    "a queue without the resource": (
        MAPPED,
        {NVIDIA: 8},
        f"it asks for {CARDS}, and the queue has no quota for that",
    ),
    "an unmapped class": (
        {"dra.net": "nics"},
        {NVIDIA: 8},
        f"it claims DeviceClass {CLASS}, and Kueue has no quota for that",
    ),
    "claims and requests share a vendor's resource": (
        {CLASS: NVIDIA},
        {NVIDIA: 7},
        f"it asks for 8 {NVIDIA}, and the queue's limit is 7",
    ),
    "a class that is charged by a counter": ({CLASS: ""}, {CARDS: 4}, None),
    "a Kueue that charges for no claim": ({}, {CARDS: 4}, None),
    "a member takes the resource from its name": (None, {CARDS: 4}, TOO_MANY),
    "unless another may have room": (None, {CARDS: 4, "example.com/big-gpu": 8}, None),
    "or there is only a vendor's": (None, {NVIDIA: 2}, None),
}


@pytest.mark.parametrize(("mapped", "quota", "want"), CASES.values(), ids=CASES)
def test_two_pods_that_claim_three_gpus_each(mapped, quota, want):
    plan = waiting(wrapper("w", job(pods=claiming(template(gpus=1)), parallelism=2))).plan
    quota = {"cpu": 8, "memory": "8Gi", NVIDIA: 2} | quota
    resources = [{"name": name, "nominalQuota": amount} for name, amount in quota.items()]
    groups = [{"flavors": [{"name": "any", "resources": resources}]}]
    queue = {"kind": "ClusterQueue", "metadata": {"name": "q"}, "spec": {"resourceGroups": groups}}

    assert why_it_never_fits(plan, {"gpus": {CLASS: 3}}, mapped, queue, []) == want
