"""Only GPUs that a pod's own controller has asked for, beyond the charge, end an attempt."""

import pytest

from kueue_appwrapper.k8s.asked import asked_for, request_entries
from kueue_appwrapper.k8s.quantities import parse_resources
from kueue_appwrapper.lifecycle.decide import decide
from tests.builders import K, job, job_set, stage, template, wrapper
from tests.unit import situations as s

GPU, MIG = "nvidia.com/gpu", "nvidia.com/mig-3g.40gb"
CHARGED = {"cpu": 1, GPU: 1}
STOPPED = ("Resetting", "ExceedsCharge", 1)


def pod(asked, added=None, **fields):
    amounts = {"asked": parse_resources(asked), "requests": parse_resources(asked | (added or {}))}
    return s.running(**amounts, **fields)


CASES = {
    "what is charged": (pod(CHARGED), s.HEALTHY, 0),
    "a controller's extra GPU": (pod({GPU: 2}), STOPPED, 1),
    "another vendor's GPU beside it": (pod({GPU: 1, "amd.com/gpu": 1}), STOPPED, 1),
    "a slice in place of the GPU is only named": (pod({MIG: 1}), s.HEALTHY, 1),
    "more CPU is only named": (pod({"cpu": 2}), s.HEALTHY, 1),
    "an injected GPU is only named": (pod(CHARGED, {GPU: 2}), s.HEALTHY, 1),
    "a sidecar, an overhead or a default": (pod(CHARGED, {"cpu": 3, "memory": 9}), s.HEALTHY, 0),
    "a network device": (pod(CHARGED | {"vpc.amazonaws.com/efa": 4}), s.HEALTHY, 0),
}


@pytest.mark.parametrize(("real", "outcome", "warnings"), CASES.values(), ids=CASES)
def test_a_pod_is_compared_with_its_charge(real, outcome, warnings):
    observed = s.started(wrapper("w", job(pods=template(gpus=1))), real)

    assert len(decide(observed).status.warnings or ()) == warnings
    assert s.outcome(s.after(observed, 2)) == outcome


@pytest.mark.parametrize(("pod_set", "stops"), [("w-0", True), ("w-1", False), ("", False)])
def test_a_pod_that_names_its_pod_set_has_that_ones_charge(pod_set, stops):
    stages = job_set("x", stage("data"), stage("train", template(gpus=8)))
    observed = s.started(wrapper("w", stages), pod({GPU: 8}, labels={K + "podset": pod_set}))

    assert (s.outcome(s.after(observed, 2)) == STOPPED) is stops


def test_only_the_requests_that_the_creator_wrote_were_asked_for():
    written = {'k:{"name":"main"}': {"f:image": {}, "f:resources": {"f:requests": {"f:cpu": {}}}}}
    metadata = {"managedFields": [{"fieldsV1": {"f:spec": {"f:containers": written}}}]}
    resources = {"resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}
    spec = {"containers": [{"name": name} | resources for name in ("main", "injected")]}

    cached = {"metadata": {"managedFields": request_entries(metadata)}, "spec": spec}

    assert asked_for(cached) == {"cpu": 1}
