"""Which resources count as GPUs, in each place that counts them."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api.config import AppWrapperConfig
from kueue_appwrapper.diagnosis.usage import usage_by
from kueue_appwrapper.k8s.gpus import gpus_per_unit
from kueue_appwrapper.lifecycle.decide import decide
from tests.builders import job, template, wrapper
from tests.commands import run
from tests.unit.reclaim.test_counts import COMPLETE, beside, reported
from tests.unit.situations import started

GPU, EFA, MIG, NPU = "nvidia.com/gpu", "vpc.amazonaws.com/efa", "nvidia.com/mig-1g.10gb", "a.b/npu"
CASES = {
    "any vendor's gpu is one": ("amd.com/gpu", {}, 1),
    "so is a known accelerator": ("habana.ai/gaudi", {}, 1),
    "a network device is none": (EFA, {}, 0),
    "nor is a GPU vendor's": ("nvidia.com/roce_gdr", {}, 0),
    "nor is a GPU's memory": ("nvidia.com/gpumem", {}, 0),
    "a MIG slice is its sevenths": ("nvidia.com/mig-3g.40gb", {}, 3 / 7),
    "the admin adds a name": (NPU, {"a.b/*": 2}, 2),
    "which leaves the usual ones": (GPU, {"a.b/*": 2}, 1),
    "the admin's most exact pattern wins": (MIG, {"nvidia.com/*": 0, "nvidia.com/mig-*": 0.5}, 0.5),
}


@pytest.mark.parametrize(("resource", "named", "want"), CASES.values(), ids=CASES)
def test_gpus_per_unit(resource, named, want):
    assert float(gpus_per_unit(resource, named)) == pytest.approx(want)


def job_with(limits, name="job"):
    pods = template()
    pods["spec"]["containers"][0]["resources"]["limits"] = limits
    return job(name, pods)


def test_render_gives_all_but_whole_gpus_a_column():
    lines = run("render", "-", stdin=wrapper("w", job_with({GPU: 8, EFA: 32, MIG: 8}))).out
    header, _, total, note = lines.splitlines()[1:]
    assert header.split()[-3:] == ["GPUS", MIG.upper(), EFA.upper()]
    assert total.split()[-3:] == ["9.14", "8", "32"]
    assert note == f"GPUS counts {GPU}, {MIG} as 0.14."


def test_usage_follows_the_admins_config_without_reading_it():
    observed = started(wrapper("w", job_with({GPU: 8, EFA: 32, NPU: 4})))
    observed = replace(observed, config=AppWrapperConfig(gpu_resources={NPU: 0.5}))
    status = decide(observed).status
    stored = observed.wrapper.but(status=status)
    began = status.since("QuotaReserved")
    assert usage_by([stored], ["queue"], 0, began + 3600)["user-queue",].gpu == 10


def test_network_devices_do_not_keep_finished_gpus_from_being_reclaimed():
    stages = beside(job_with({GPU: 4}), status=COMPLETE, other=job_with({GPU: 8, EFA: 64}, "b"))
    assert reported(stages) == [1]
