from decimal import Decimal

import pytest
import yaml

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.diagnosis.doctor.charges import undercharged
from kueue_appwrapper.diagnosis.doctor.model import Survey
from kueue_appwrapper.k8s.manifest import Ref, controller_reference
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.workload.kueue import CONFIG_KEY
from kueue_appwrapper.workload.view import workload_of
from tests import builders as b

GPU, MIG = "nvidia.com/gpu", "nvidia.com/mig"
WRAPPER = AppWrapper.model_validate(
    b.wrapper("w") | {"metadata": {"namespace": "team", "name": "w", "uid": "1"}}
)


def pod(name="p", requests=None, **fields):
    amounts = {resource: Decimal(n) for resource, n in (requests or {"cpu": 1}).items()}
    return Pod(name, uid=name, requests=amounts, **fields)


def replica(name, replica_set):
    return pod(name, controller=Ref("apps/v1", "ReplicaSet", replica_set))


def claim(*results, **request):
    request = request or {"exactly": {"deviceClassName": "gpus", "count": 4}}
    return {
        "spec": {"devices": {"requests": [{"name": "r"} | request]}},
        "status": {"allocation": {"devices": {"results": [{"request": r} for r in results]}}},
    }


def survey(pods, usage=None, *, granted=2, reclaimable=0, resources=None, claims=None, **more):
    """A Workload of two pods of one CPU."""
    assignment = {"name": "a", "count": granted, "resourceUsage": usage or {"cpu": str(granted)}}
    holding = ("QuotaReserved", "Admitted", *more.get("conditions", ()))
    template = b.template(gpus=more.get("gpus", 0))
    workload = b.resource(keys.KUEUE_API_VERSION, "Workload", "wl") | {
        "spec": {"podSets": [{"name": "a", "count": 2, "template": template}]},
        "status": {
            "conditions": [{"type": type_, "status": "True"} for type_ in holding],
            "admission": {"podSetAssignments": [assignment]},
            "reclaimablePods": [{"name": "a", "count": reclaimable}] if reclaimable else [],
        },
    }
    workload["metadata"]["ownerReferences"] = [controller_reference(WRAPPER.ref)]
    return Survey(
        now=0,
        namespace="",
        kueue_config_map={"data": {CONFIG_KEY: yaml.safe_dump({"resources": resources})}},
        wrappers=[WRAPPER],
        workloads=[workload_of(workload)],
        pods={("team", "w"): pods},
        claims=claims or {},
    )


def short(taken, charged):
    return [f"the pods of team/w take {taken}, but Kueue charges {charged}"]


def outside(devices):
    return [
        f"team/w claims {devices} outside any quota: turn on Kueue's support for DRA, and list the "
        "class under resources.deviceClassMappings"
    ]


TWO = [pod("p"), pod("q")]
SLICES = [pod(requests={MIG: 8})]
AS_GPUS = {"transformations": [{"input": MIG, "strategy": "Replace", "outputs": {GPU: "250m"}}]}
MEMORY = {"transformations": [{"input": "mem", "multiplyBy": GPU, "outputs": {"total": 1}}]}
MAPPED = {"deviceClassMappings": [{"name": "dra/gpu", "deviceClassNames": ["gpus"]}]}
CHOICES = [{"name": "big", "deviceClassName": "big"}, {"name": "small", "deviceClassName": "small"}]
CASES = {
    "a true charge is fine": (survey(TWO), []),
    "a further pod is not": (survey([*TWO, pod("submitter")]), short("cpu=3", "cpu=2")),
    "nor is a resource that the PodSets lack": (
        survey([pod(requests={"cpu": 1, GPU: 4})]),
        short(f"{GPU}=4", f"{GPU}=0"),
    ),
    "ended and terminating pods take nothing": (
        survey([*TWO, pod("done", phase="Failed"), pod("going", delete_at=1.0)]),
        [],
    ),
    "a rolling update's surge is no undercharge": (
        survey([replica("p", "d-old"), replica("q", "d-old"), replica("r", "d-new")]),
        [],
    ),
    "two Deployments add up": (
        survey([replica("p", "d-1"), replica("q", "d-1"), replica("r", "e-1")]),
        short("cpu=3", "cpu=2"),
    ),
    "reclaimed quota is not charged": (survey(TWO, reclaimable=1), short("cpu=2", "cpu=1")),
    "pods that an admission left out are not reclaimed again": (
        survey([pod()], granted=1, reclaimable=1),
        [],
    ),
    "an evicted job is on its way out": (survey([*TWO, pod("r")], conditions=["Evicted"]), []),
    "an excluded resource is free": (
        survey(SLICES, resources={"excludeResourcePrefixes": ["nvidia.com/"]}),
        [],
    ),
    "so is one that DRA renames": (survey([pod(requests={GPU: 1})], gpus=1, resources=MAPPED), []),
    "or that Kueue may leave out": (
        survey(SLICES, resources={"quotaCheckStrategy": "IgnoreUndeclared"}),
        [],
    ),
    "a replaced resource counts as its outputs": (survey(SLICES, {GPU: 2}, resources=AS_GPUS), []),
    "which can fall short": (
        survey(SLICES, {GPU: 1}, resources=AS_GPUS),
        short(f"{GPU}=2", f"{GPU}=1"),
    ),
    "a multiplied resource is kept as Kueue keeps it": (
        survey(
            [pod(requests={GPU: 2, "mem": 5})], {GPU: 2, "mem": 5, "total": 5}, resources=MEMORY
        ),
        short("total=10", "total=5"),
    ),
    "charged devices are fine": (
        survey(TWO, {"cpu": 2, "dra/gpu": 4}, resources=MAPPED, claims={"p": {"c": claim()}}),
        [],
    ),
    "devices that the admission lacks are not": (
        survey(TWO, resources=MAPPED, claims={"p": {"c": claim()}, "q": {"d": claim()}}),
        short("dra/gpu=8", "dra/gpu=0"),
    ),
    "a shared claim counts once, also where Kueue knows no devices": (
        survey(TWO, claims={"p": {"c": claim()}, "q": {"c": claim()}}),
        outside("4 devices of gpus"),
    ),
    "the allocation settles a choice": (
        survey(TWO, claims={"p": {"c": claim("r/small", "r/small", firstAvailable=CHOICES)}}),
        outside("2 devices of small"),
    ),
}


@pytest.mark.parametrize(("seen", "want"), CASES.values(), ids=CASES)
def test_a_job_is_named_exactly_if_its_pods_take_more_than_kueue_charges(seen, want):
    assert [problem.message for problem in undercharged(seen)] == want
