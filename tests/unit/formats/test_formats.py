"""What an earlier release stored opens whole. A new format version adds a folder here."""

import base64
import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.config import parse_config
from kueue_appwrapper.api.keys import VERDICT_FINALIZER
from kueue_appwrapper.api.queue_limits import QueueLimits
from kueue_appwrapper.k8s.devices import CLAIM_TEMPLATE
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.k8s.writes import Patch, put
from kueue_appwrapper.lifecycle.attribution import component_of_indexed_pod
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.dependencies import Dependency, Need, needs_of
from kueue_appwrapper.lifecycle.ledger import Balance
from kueue_appwrapper.lifecycle.model import Deployed, Lookups
from kueue_appwrapper.lifecycle.ownership import component_refs, is_component
from kueue_appwrapper.lifecycle.relations import Relations
from kueue_appwrapper.lifecycle.watched import watched_pod
from kueue_appwrapper.validation.review import review
from kueue_appwrapper.workload.capabilities import Capabilities
from kueue_appwrapper.workload.claims import ClaimTemplate
from kueue_appwrapper.workload.compose import FINALIZERS
from kueue_appwrapper.workload.kueue import KueueSettings, Mode
from kueue_appwrapper.workload.view import workload_of
from tests.unit.situations import waiting
from tests.unit.workload.test_claims import KUEUE


def samples(name):
    """A version has a sample of each file whose format it changed."""
    versions = sorted(path.parent for path in Path(__file__).parent.glob(f"*/{name}"))
    return pytest.mark.parametrize("version", versions, ids=lambda path: path.name)


def as_stored(status, stored):
    """The status without the fields for kstatus, unless the sample has them. They are derived."""
    if stored.observed_generation:
        return status
    assert status.condition("Ready")
    older = [each for each in status.conditions if each.type not in ("Ready", "Reconciling")]
    return status.but(conditions=older, observed_generation=None)


@samples("config.yaml")
def test_its_config_has_no_key_that_we_have_forgotten(version):
    _, unknown_keys = parse_config(yaml.safe_load((version / "config.yaml").read_text()))

    assert unknown_keys == []


@samples("running.yaml")
def test_its_running_wrapper_is_read_whole_and_left_running(version):
    stored, workload, *rest = yaml.safe_load_all((version / "running.yaml").read_text())
    wrapper, observed = AppWrapper.model_validate(stored), waiting(stored)
    reviewed = review(wrapper, observed.config, observed.kueue, wrapper.status.pod_templates)
    objects = {live.ref[:3]: live for live in map(Live.of, rest)}
    pods = [watched_pod(manifest) for manifest in rest if manifest["kind"] == "Pod"]
    deployed = []
    for index, ref in enumerate(component_refs(wrapper, reviewed.plan)):
        assert is_component(wrapper, ref, objects[ref[:3]])
        own = [
            p
            for p in pods
            if p.controller.uid == ref.uid or component_of_indexed_pod(wrapper, p) == index
        ]
        deployed.append(Deployed(objects[ref[:3]], own))
    a_day_later = parse_time(stored["metadata"]["creationTimestamp"]) + 86_400
    observed = replace(
        observed, wrapper=wrapper, review=reviewed, deployed=deployed, now=a_day_later
    )
    observed = replace(
        observed, workloads=[workload_of(workload)], pod_group=objects[observed.gang.ref[:3]]
    )

    decision = decide(observed)

    assert wrapper.status.dump() == stored["status"]
    assert sum(len(part.pods) for part in deployed) == len(pods)
    assert observed.queueing.workload_fits
    # Version 1 did not count the ready pods.
    counts = wrapper.status.pods.but(ready=wrapper.status.pods.running)
    # Nor had it the usage, the baselines and the reclaimed PodSets, which are filled in.
    entries = [entry.but(baseline=None) for entry in decision.status.component_status]
    assert decision.status.usage.holding
    known = as_stored(decision.status, wrapper.status).but(
        usage=wrapper.status.usage,
        component_status=entries,
        reclaimed=decision.status.reclaimed and decision.status.reclaimed.but(pod_sets=None),
    )
    stored_entries = [entry.but(baseline=None) for entry in wrapper.status.component_status]
    expected = wrapper.status.but(pods=counts, component_status=stored_entries)
    # The one migration: its Workload, and each pod that runs, gains our finalizer.
    (write,) = besides_pod_finalizers(decision)
    assert (known, write.patch.keys()) == (expected, {"metadata"})
    assert write.patch["metadata"]["finalizers"] == list(FINALIZERS)


@samples("paused.yaml")
def test_its_paused_wrapper_is_read_whole_and_keeps_its_job(version):
    stored, workload, job = yaml.safe_load_all((version / "paused.yaml").read_text())
    observed = replace(
        waiting(stored),
        wrapper=AppWrapper.model_validate(stored),
        workloads=[workload_of(workload)],
        deployed=[Deployed(Live.of(job))],
    )

    decision = decide(observed)

    assert observed.status.dump() == stored["status"]
    assert (as_stored(decision.status, observed.status), list(decision.writes)) == (
        observed.status,
        [],
    )


def besides_pod_finalizers(decision):
    def adds_ours(write):
        patches_a_pod = write.ref.kind == "Pod" and isinstance(write, Patch)
        return patches_a_pod and write.patch[-1] == put("/metadata/finalizers/0", VERDICT_FINALIZER)

    return [write for write in decision.writes if not adds_ours(write)]


def in_builtin_mode(path, **kueue):
    """What the operator sees of a sample that has an AppWrapper, its Workload, Jobs and pods."""
    stored, workload, *rest = yaml.safe_load_all(path.read_text())
    pods = [watched_pod(manifest) for manifest in rest if manifest["kind"] == "Pod"]
    jobs = {job["metadata"]["name"]: Live.of(job) for job in rest if job["kind"] == "Job"}
    names = (
        component["template"]["metadata"]["name"] for component in stored["spec"]["components"]
    )
    observed = replace(
        waiting(stored, KueueSettings(Mode.BUILTIN, **kueue)),
        wrapper=AppWrapper.model_validate(stored),
        workloads=[workload_of(workload)],
        deployed=[
            Deployed(jobs.get(name), [pod for pod in pods if pod.controller.name == name])
            for name in names
        ],
        now=parse_time(stored["metadata"]["creationTimestamp"]) + 86_400,
    )
    assert observed.status.dump() == stored["status"]
    assert observed.queueing.workload_fits
    return observed


@samples("amended.yaml")
def test_its_amended_workload_is_read_whole_and_left_running(version):
    observed = in_builtin_mode(version / "amended.yaml")

    decision = decide(observed)

    assert [charge.requests for charge in observed.workload.charges] == [{"cpu": 1.5}, {"cpu": 1}]
    assert observed.workload.reclaimed == {"sample-1": 1}
    assert (decision.status, besides_pod_finalizers(decision)) == (observed.status, [])


@samples("parked.yaml")
def test_its_parked_workload_waits_and_is_activated_once_its_dependency_is_met(version):
    observed = in_builtin_mode(version / "parked.yaml")
    unmet = Relations({"sample": (Dependency(exists=True, ended=False), Need(must_succeed=True))})
    met = observed.wrapper.but(status=observed.status.but(dependencies_met=["sample"]))

    before, after = (
        decide(replace(observed, relations=unmet)),
        decide(replace(observed, wrapper=met)),
    )

    assert (before.status, list(before.writes)) == (observed.status, [])
    assert [write.patch["spec"] for write in after.writes] == [{"active": True}]


@samples("held.yaml")
def test_its_held_pods_and_its_clock_are_read_whole_and_left_running(version):
    observed = in_builtin_mode(version / "held.yaml")
    (running,) = (pod for pod in observed.pods() if pod.running)

    decision = decide(replace(observed, relations=Relations(has_dependents=True, is_awaited=True)))

    assert VERDICT_FINALIZER in running.finalizers
    assert (decision.status, list(decision.writes)) == (observed.status, [])


@samples("miscounted.yaml")
def test_its_sweep_runs_on_with_its_copy_of_a_claim_template(version):
    path = version / "miscounted.yaml"
    observed = in_builtin_mode(path, config=KUEUE.config, capabilities=KUEUE.capabilities)
    stored = (
        each for each in yaml.safe_load_all(path.read_text()) if each["kind"] == CLAIM_TEMPLATE
    )
    templates = {each["metadata"]["name"]: ClaimTemplate.of(each) for each in stored}

    decision = decide(replace(observed, lookups=Lookups(claim_templates=templates)))

    assert set(observed.claim_copies.values()) < templates.keys()
    assert [pod.index for pod in decision.status.component(0).miscounted] == ["0"]
    assert (decision.status, list(decision.writes)) == (observed.status, [])


@samples("late-stage.yaml")
def test_its_custom_kind_keeps_its_longer_wait(version):
    stored = yaml.safe_load((version / "late-stage.yaml").read_text())
    status = AppWrapper.model_validate(stored).status

    assert (status.dump(), status.component(0).stage_wait_seconds) == (stored["status"], 22)


@samples("dependent.yaml")
def test_its_dependent_still_knows_the_deleted_element(version):
    stored = yaml.safe_load((version / "dependent.yaml").read_text())
    wrapper = AppWrapper.model_validate(stored)

    assert wrapper.status.dump() == stored["status"]
    assert [needs_of(wrapper)["trial"].has_recorded(index) for index in (0, 1)] == [True, False]


@samples("elastic.yaml")
def test_its_elastic_job_keeps_its_limit_and_both_of_its_slices(version):
    stored, *rest = yaml.safe_load_all((version / "elastic.yaml").read_text())
    (job,) = (Live.of(each) for each in rest if each["kind"] == "Job")
    observed = waiting(stored, KueueSettings(capabilities=Capabilities(release=(0, 19))))
    observed = replace(
        observed,
        wrapper=AppWrapper.model_validate(stored),
        workloads=[workload_of(each) for each in rest if each["kind"] == "Workload"],
        deployed=[Deployed(job, [watched_pod(each) for each in rest if each["kind"] == "Pod"])],
        now=parse_time(stored["metadata"]["creationTimestamp"]) + 3600,
    )
    limits = replace(observed.lookups, time_limits=QueueLimits(48 * 3600, 96 * 3600))

    decision = decide(replace(observed, lookups=limits))

    assert observed.status.dump() == stored["status"]
    assert [workload.reserved for workload in observed.workloads].count(True) == 1
    assert (decision.status, list(decision.writes)) == (observed.status, [])


@samples("ledger.yaml")
def test_its_ledger_is_read_whole(version):
    (packed,) = yaml.safe_load((version / "ledger.yaml").read_text())["binaryData"].values()
    stored = json.loads(gzip.decompress(base64.b64decode(packed)))

    balance = Balance.model_validate(stored)

    assert balance.totals
    assert balance.dump() == stored
