"""Kueue's charge for claimed devices stays true, whatever happens to their templates."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Lookups
from kueue_appwrapper.workload.capabilities import Capabilities
from kueue_appwrapper.workload.claims import ClaimTemplate
from kueue_appwrapper.workload.compose import compose_workload
from kueue_appwrapper.workload.kueue import KueueConfig, KueueSettings
from kueue_appwrapper.workload.view import workload_of
from tests.builders import job, resource, wrapper
from tests.e2e.wrappers.devices import claiming, gpus
from tests.unit.situations import (
    FAILED,
    HEALTHY,
    LONG_AGO,
    NOW,
    failed,
    outcome,
    pending,
    running,
    settled,
    started,
    waiting,
    with_workload,
)

MAPPED = {"gpu.nvidia.com": "cards", "dra.net": "nics", "counted": ""}
KUEUE = KueueSettings(
    config=KueueConfig(device_classes=MAPPED), capabilities=Capabilities(release=(0, 19))
)
REQUEUED = ("Suspending", "SpecChanged", 0)
DOMAIN = resource(
    "resource.nvidia.com/v1beta1",
    "ComputeDomain",
    "domain",
    spec={"channel": {"resourceClaimTemplate": {"name": "gpus"}}},
)


def seeing(observed, manifest, at=NOW - 5):
    if manifest:
        manifest = manifest | {"metadata": {"name": "gpus", "creationTimestamp": format_time(at)}}
    found = {"gpus": manifest and ClaimTemplate.of(manifest)}
    return replace(observed, lookups=Lookups(claim_templates=found))


def one_card(*pods, completions=1, usage=None, kueue=KUEUE):
    observed = started(
        wrapper("w", job(pods=claiming(), completions=completions)), *pods, kueue=kueue
    )
    assignment = {"name": "w-0", "count": 1, "resourceUsage": usage or {"cpu": "1", "cards": "1"}}
    return with_workload(observed, status={"admission": {"podSetAssignments": [assignment]}})


def batch(**options):
    return one_card(running(), completions=3, **options)


def everything():
    made = gpus(1)
    made["spec"]["spec"]["devices"]["requests"][0]["exactly"]["allocationMode"] = "All"
    return made


RUNNING = {
    "a larger template requeues a job with pods to come": (batch(), gpus(7), NOW, REQUEUED),
    "so does another class": (batch(), gpus(1, device_class="dra.net"), NOW, REQUEUED),
    "or an unmapped one": (batch(), gpus(1, device_class="other"), NOW, REQUEUED),
    "or all of a node's devices": (batch(), everything(), NOW, REQUEUED),
    "or one that Kueue had not read again": (batch(), gpus(7), LONG_AGO - 5, REQUEUED),
    "an equal template changes nothing": (batch(), gpus(1), NOW, HEALTHY),
    "a job that needs no more pods runs on": (one_card(running()), gpus(7), NOW, HEALTHY),
    "until it has lost one": (one_card(), gpus(7), NOW, REQUEUED),
    "or has a newer one": (one_card(pending()), gpus(7), NOW - 5, REQUEUED),
    "a class that is charged by a counter is not compared": (
        batch(),
        gpus(7, device_class="counted"),
        NOW,
        HEALTHY,
    ),
    "nor is what Kueue never charged for": (
        batch(usage={"cpu": "1"}),
        gpus(1),
        LONG_AGO - 5,
        HEALTHY,
    ),
    "without DRA in Kueue there is no charge": (batch(kueue=None), gpus(7), NOW, HEALTHY),
    "a deleted template harms no running pod": (batch(), None, NOW, HEALTHY),
    "nor does a pod that waits to grow": (
        one_card(running(), pending("more", gates=(keys.ELASTIC,))),
        None,
        NOW,
        HEALTHY,
    ),
    "a pod that needs it gives the quota back": (
        one_card(pending()),
        None,
        NOW,
        ("Suspending", "ClaimTemplateMissing", 0),
    ),
}


@pytest.mark.parametrize(("observed", "template", "at", "want"), RUNNING.values(), ids=RUNNING)
def test_a_running_job(observed, template, at, want):
    assert outcome(seeing(observed, template, at)) == want


def reason(observed):
    return decide(observed).status.reason("QuotaReserved")


def test_a_missing_template_keeps_it_out_of_its_queue():
    observed = seeing(waiting(wrapper("w", job(pods=claiming())), KUEUE), None)
    assert reason(observed) == "ClaimTemplateMissing"
    assert all(write.ref.kind != "Workload" for write in settled(observed).writes)


def test_a_compute_domains_claim_is_not_waited_for():
    observed = seeing(waiting(wrapper("w", DOMAIN, job(pods=claiming())), KUEUE), None)
    (created,) = (w.manifest for w in settled(observed).writes if w.ref.kind == "Workload")
    spec = created["spec"]["podSets"][0]["template"]["spec"]
    assert (spec["resourceClaims"], spec["containers"][0]["resources"]["claims"]) == ([], [])


def test_a_compute_domain_hides_no_template_of_gpus():
    observed = waiting(wrapper("w", DOMAIN, job(pods=claiming())), KUEUE)
    assert reason(seeing(observed, gpus(8))) == "InvalidSpec"


@pytest.mark.parametrize(
    ("annotations", "status"),
    [
        ({keys.CLAIMED_DEVICES: '{"gpus":{"cards":2}}'}, {}),
        ({}, {"resourceRequests": [{"name": "w-0", "resources": {"cpu": "3", "cards": "6"}}]}),
    ],
    ids=["by our note", "by Kueue's last try"],
)
def test_a_waiting_workload_asks_for_its_devices(annotations, status):
    observed = waiting(wrapper("w", job(pods=claiming(), parallelism=3)))
    manifest = compose_workload(observed.wrapper, observed.plan, None) | {"status": status}
    manifest["metadata"]["annotations"] |= annotations
    assert workload_of(manifest).requests == {"cpu": 3, "cards": 6}


def test_a_job_that_fails_on_an_unhealthy_device_uses_no_retry():
    manifest = wrapper("w", job(), retryLimit=0, terminalExitCodes="1")
    assert outcome(started(manifest, failed(), status=FAILED))[0] == "Failed"
    broken = started(manifest, failed(unhealthy_device="gpu-0"), status=FAILED)
    assert outcome(broken) == ("Resetting", "DeviceUnhealthy", 0)


@pytest.mark.parametrize(("kueue", "want"), [(KUEUE, 1), (KueueSettings(), 0)])
def test_a_manager_creates_a_wrapped_template_only_if_its_kueue_reads_it(kueue, want):
    manifest = wrapper("w", job(pods=claiming()), gpus(1))
    manifest["spec"]["managedBy"] = keys.MULTIKUEUE
    assert len(waiting(manifest, kueue).template_writes) == want
