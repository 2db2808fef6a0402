"""Pods get their devices from a copy of what was charged."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.devices import claimed_templates, copy_name, original_name
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Create, Refusal
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Lookups
from kueue_appwrapper.lifecycle.objects.claim_copies import copy_writes
from kueue_appwrapper.plan.render import render_component
from kueue_appwrapper.workload.claims import ClaimTemplate
from tests.builders import job, wrapper
from tests.e2e.wrappers.devices import claiming, gpus
from tests.unit import situations as s
from tests.unit.workload.test_claims import KUEUE, REQUEUED, everything

COPY = copy_name("gpus", "wrapper-uid")


def charged_for_two(observed):
    assignment = {"name": "w-0", "count": 1, "resourceUsage": {"cpu": "1", "cards": "2"}}
    return s.with_workload(observed, status={"admission": {"podSetAssignments": [assignment]}})


def seeing(observed, original, copy=None):
    def stored(manifest):
        metadata = manifest["metadata"] | {"creationTimestamp": format_time(s.NOW)}
        return ClaimTemplate.of(manifest | {"metadata": metadata})

    found = {"gpus": original and stored(original), COPY: copy and stored(copy)}
    return replace(observed, lookups=Lookups(claim_templates=found))


def batch(*others):
    return wrapper("w", job(pods=claiming(), completions=3), *others)


STARTING = charged_for_two(s.resuming(batch(), KUEUE))
(MADE,) = (write.manifest for write in copy_writes(seeing(STARTING, gpus(2))))
OF_AN_EARLIER_RELEASE = charged_for_two(s.started(batch(), s.pending(), kueue=KUEUE))


def on_its_copy(observed):
    (component,), (deployed,) = observed.plan.components, observed.deployed
    made = render_component(observed.wrapper, component, observed.config, observed.additions)
    return replace(observed, deployed=[replace(deployed, live=Live.of(made))])


RUNNING = on_its_copy(OF_AN_EARLIER_RELEASE)


def writes_of(observed):
    return [
        (write.manifest["spec"], keys.PINS_LABEL in write.manifest["metadata"]["labels"])
        if isinstance(write, Create)
        else "delete"
        for write in s.settled(observed).writes
        if write.ref.name == COPY
    ]


def copy_of(count, pins=False):
    return gpus(count)["spec"], pins


CASES = {
    "an unchanged template needs nothing": (RUNNING, gpus(2), MADE, s.HEALTHY, []),
    "a larger one is not followed": (RUNNING, gpus(7), MADE, s.HEALTHY, []),
    "nor is one for all devices": (RUNNING, everything(), MADE, s.HEALTHY, []),
    "a deleted one is not needed": (RUNNING, None, MADE, s.HEALTHY, []),
    "a smaller one is followed": (RUNNING, gpus(1), MADE, s.HEALTHY, ["delete", copy_of(1)]),
    "a deleted copy is made again": (RUNNING, gpus(2), None, s.HEALTHY, [copy_of(2)]),
    "but not from a larger template": (RUNNING, gpus(7), None, REQUEUED, []),
    "an enlarged copy is put back": (
        RUNNING,
        gpus(2),
        MADE | {"spec": gpus(7)["spec"]},
        s.HEALTHY,
        ["delete", copy_of(2)],
    ),
    "or else is no cover": (RUNNING, gpus(7), MADE | {"spec": gpus(7)["spec"]}, REQUEUED, []),
    "pods that name the original have it pinned": (
        OF_AN_EARLIER_RELEASE,
        gpus(2),
        None,
        s.HEALTHY,
        [copy_of(2, pins=True)],
    ),
    "and a copy does not cover them": (OF_AN_EARLIER_RELEASE, gpus(7), MADE, REQUEUED, []),
}


@pytest.mark.parametrize(("job_", "original", "copy", "want", "writes"), CASES.values(), ids=CASES)
def test_a_running_job(job_, original, copy, want, writes):
    observed = seeing(job_, original, copy)

    assert (s.outcome(observed), writes_of(observed)) == (want, writes)


def test_no_component_is_created_until_the_copy_is_seen():
    first, second = (s.settled(seeing(STARTING, gpus(2), copy)).writes for copy in (None, MADE))

    (created,) = (write.manifest for write in second if write.ref.kind == "Job")
    assert [write.ref.name for write in first] == [COPY]
    assert claimed_templates(created["spec"]["template"]["spec"]) == (COPY,)


def test_a_wrapped_template_is_copied_before_a_worker_has_created_it():
    observed = charged_for_two(s.resuming(batch(gpus(2)), KUEUE))

    assert writes_of(seeing(observed, None)) == [copy_of(2)]


def test_a_refused_copy_is_reported():
    observed = seeing(STARTING, gpus(2))
    refusals = {Create(MADE).ref: Refusal("exceeded quota", retryable=True)}

    assert COPY in decide(replace(observed, refusals=refusals)).status.message("PodsReady")


def test_the_copy_goes_with_the_quota():
    assert writes_of(seeing(s.waiting(batch(), KUEUE), gpus(2), MADE)) == ["delete"]


def test_nothing_is_copied_where_kueue_charges_for_no_claim():
    assert writes_of(seeing(s.resuming(batch()), gpus(2))) == []


@pytest.mark.parametrize("name", ["gpus", "a" * 253, "a" * 232 + ".b", COPY])
def test_a_copy_has_a_valid_name(name):
    made = copy_name(name, "uid")

    assert is_object_name(made)
    assert name.startswith(original_name(made))
