"""Devices that pods claim count as GPUs, by what Kueue has charged for them."""

from dataclasses import replace

import pytest

from kueue_appwrapper.diagnosis.usage import usage_by
from kueue_appwrapper.k8s.gpus import gpus_per_unit, with_device_classes
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.workload.kueue import KueueConfig, KueueSettings
from tests.builders import job, template, wrapper
from tests.unit.reclaim.test_counts import beside, reported
from tests.unit.situations import COMPLETE, started, with_status, with_workload

KUEUE = KueueSettings(config=KueueConfig(device_classes={"gpu.nvidia.com": "cards"}))
SHARES = {
    "a class of GPUs gives its resource its share": ({"gpu.amd.com": "cards"}, {}, 1),
    "a class of network devices does not": ({"dra.net": "cards"}, {}, 0),
    "a MIG slice is no whole GPU": ({"mig.nvidia.com": "cards"}, {}, 1 / 7),
    "of several classes the largest counts": (
        {"gpu.nvidia.com": "cards", "mig.nvidia.com": "cards"},
        {},
        1,
    ),
    "the admin may name the class": ({"h100": "cards"}, {"h100": 1}, 1),
    "or the resource, which wins": ({"gpu.amd.com": "cards"}, {"car*": 0.5}, 0.5),
}


@pytest.mark.parametrize(("mapped", "named", "want"), SHARES.values(), ids=SHARES)
def test_the_share_of_a_mapped_resource(mapped, named, want):
    assert float(gpus_per_unit("cards", with_device_classes(named, mapped))) == pytest.approx(want)


def charged(observed, *usages):
    assignments = [
        {"name": charge.name, "count": charge.count, "resourceUsage": usage}
        for charge, usage in zip(observed.workload.charges, usages, strict=True)
    ]
    admission = {"clusterQueue": "cluster", "podSetAssignments": assignments}
    return with_workload(replace(observed, kueue=KUEUE), status={"admission": admission})


def test_usage_counts_what_kueue_has_admitted():
    observed = charged(started(wrapper("w", job())), {"cpu": "1", "cards": "4"})
    status = decide(observed).status
    assert status.usage.holding == {"cards": "4", "cpu": "1"}
    stored, began = observed.wrapper.but(status=status), status.since("QuotaReserved")
    assert usage_by([stored], ["queue"], 0, began + 3600)["user-queue",].gpu == 4


def test_what_is_held_outlasts_the_workload_while_pods_stop():
    observed = charged(started(wrapper("w", job())), {"cards": "4"})
    observed = replace(with_status(observed, decide(observed).status), workloads=[])
    assert decide(observed).status.usage.holding == {"cards": "4"}


def test_a_finished_stages_devices_are_reclaimed():
    stages = beside(job(), status=COMPLETE, other=job("other", template(cpu="32")))
    assert reported(charged(stages, {"cpu": "1"}, {"cpu": "32"})) is None
    assert reported(charged(stages, {"cpu": "1", "cards": "4"}, {"cpu": "32"})) == [1]
