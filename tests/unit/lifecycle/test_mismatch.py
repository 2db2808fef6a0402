"""While Kueue's config contradicts our mode, an AppWrapper that holds quota waits and says why."""

from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.workload.kueue import KueueSettings, Mode
from tests.builders import indexed_pods, wrapper
from tests.unit.situations import (
    FAILED,
    HEALTHY,
    NOW,
    after,
    emptied,
    failed,
    later,
    one_job,
    outcome,
    resuming,
    settled,
    started,
    with_status,
    with_workload,
)

MISMATCH = KueueSettings(mismatch="the modes differ")


def due_for_a_retry():
    observed = one_job(failed(), status=FAILED)
    return later(emptied(with_status(observed, settled(observed).status)), 3600)


CASES = {"Resuming": lambda: resuming(wrapper("w")), "Resetting": due_for_a_retry}


@pytest.mark.parametrize(("phase", "situation"), CASES.items(), ids=CASES)
def test_no_component_is_created_and_the_status_says_why(phase, situation):
    decision = settled(replace(situation(), kueue=MISMATCH))

    assert (decision.status.phase, decision.status.reason("PodsReady"), list(decision.writes)) == (
        phase,
        "KueueModeMismatch",
        [],
    )


def test_an_indexed_pod_that_is_not_replaced_during_a_mismatch_costs_no_retry():
    observed = after(started(wrapper("w", indexed_pods(size=1)), kueue=MISMATCH), 3600)

    assert outcome(observed) == HEALTHY
    assert observed.status.warnings == [MISMATCH.mismatch]


def ended(phase, **workload_conditions):
    observed = with_workload(emptied(one_job()), **workload_conditions)
    status = observed.status.but(phase=phase)
    for type_ in ("QuotaReserved", "ResourcesDeployed"):
        status = status.set(type_, False, phase, "", NOW)
    return with_status(observed, status)


def deleted():
    observed = emptied(one_job())
    metadata = observed.wrapper.metadata.but(deletion_timestamp=format_time(NOW))
    return replace(observed, wrapper=observed.wrapper.but(metadata=metadata))


FREED = {
    "deleted": (deleted, "Delete(ref=Ref(api_version='kueue"),
    "succeeded": (lambda: ended("Succeeded"), "'type': 'Finished'"),
    "evicted": (lambda: ended("Suspended", Evicted="Preempted"), "'admission': None"),
}


@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize(("situation", "write"), FREED.values(), ids=FREED)
def test_quota_that_no_pod_uses_still_goes_back(mode, situation, write):
    assert write in str(settled(replace(situation(), kueue=replace(MISMATCH, mode=mode))).writes)
