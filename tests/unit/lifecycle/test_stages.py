"""A custom kind with no success condition has succeeded once no next stage begins."""

from dataclasses import replace

import pytest

from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Deployed, Lookups
from tests.builders import component, job, pod_set, wrapper
from tests.unit.situations import (
    WIDGET,
    after,
    running,
    started,
    succeeded,
    with_component,
    with_workload,
)

STAGED = wrapper("w", component(WIDGET, pod_set("template.spec.template", 1)))
QUIET = started(STAGED, succeeded(ago=0))


def blocked(observed, value=True):
    return replace(observed, lookups=Lookups(pods_are_blocked=value))


def unreadable(observed):
    return replace(
        observed, deployed=[Deployed(pods=observed.deployed[0].pods, unreadable="forbidden")]
    )


CASES = {
    "a next stage may yet begin": (after(QUIET, 10), False),
    "none has begun": (after(QUIET, 11), True),
    "none could begin": (after(blocked(QUIET), 60), False),
    "none can begin by now": (blocked(after(QUIET, 11)), False),
    "one can begin again only now": (blocked(after(blocked(QUIET), 60), False), False),
    "none has begun since": (after(blocked(after(blocked(QUIET), 60), False), 11), True),
    "it cannot be read, and a next stage may yet begin": (unreadable(after(QUIET, 3)), False),
    "it cannot be read, and none could begin": (unreadable(after(blocked(QUIET), 60)), False),
    "it cannot be read, and none has begun": (unreadable(after(QUIET, 11)), True),
    "the warm-up period bounds the wait": (after(after(blocked(QUIET), 301), 11), True),
}


@pytest.mark.parametrize(("observed", "over"), CASES.values(), ids=CASES)
def test_it_succeeds_only_when_a_next_stage_has_had_its_chance(observed, over):
    decision = decide(observed)

    # One that cannot be read is removed first.
    status = decision.status
    assert (status.phase == "Succeeded" or status.holds("DeletingResources")) == over
    assert over or decision.wake_at


@pytest.mark.parametrize(
    "observed_as", [lambda observed: observed, unreadable], ids=["read", "unreadable"]
)
def test_an_eviction_keeps_no_success_that_a_next_stage_could_undo(observed_as):
    parts = component(WIDGET, pod_set("template.spec.template", 1)), job()
    observed = started(wrapper("w", *parts, keepProgress="true"), succeeded(ago=0))
    observed = after(with_component(observed, 1, running()), 3)
    observed = replace(
        observed, deployed=[*observed_as(observed).deployed[:1], observed.deployed[1]]
    )

    status = decide(with_workload(observed, Evicted="Preempted")).status

    assert status.phase == "Suspending"
    assert not status.component_status[0].kept
