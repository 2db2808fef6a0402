"""While Kueue's config contradicts our mode, an AppWrapper that holds quota waits and says why."""

from dataclasses import replace

import pytest

from kueue_appwrapper.workload.kueue import KueueSettings
from tests.builders import indexed_pods, wrapper
from tests.unit.situations import (
    FAILED,
    HEALTHY,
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
)

MISMATCH = KueueSettings(mismatch="the modes differ")


def due_for_a_retry():
    seen = one_job(failed(), status=FAILED)
    return later(emptied(with_status(seen, settled(seen).status)), 3600)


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
    seen = after(started(wrapper("w", indexed_pods(size=1)), kueue=MISMATCH), 3600)

    assert outcome(seen) == HEALTHY
    assert seen.status.warnings == [MISMATCH.mismatch]
