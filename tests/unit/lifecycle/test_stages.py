"""A custom kind with no success condition has succeeded once no next stage begins."""

from dataclasses import replace

import pytest

from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Lookups
from tests.builders import component, pod_set, wrapper
from tests.unit.situations import WIDGET, after, started, succeeded

STAGED = wrapper("w", component(WIDGET, pod_set("template.spec.template", 1)))
QUIET = started(STAGED, succeeded(ago=0))


def blocked(seen, value=True):
    return replace(seen, lookups=Lookups(pods_are_blocked=value))


CASES = {
    "a next stage may yet begin": (after(QUIET, 10), False),
    "none has begun": (after(QUIET, 11), True),
    "none could begin": (after(blocked(QUIET), 60), False),
    "none can begin by now": (blocked(after(QUIET, 11)), False),
    "one can begin again only now": (blocked(after(blocked(QUIET), 60), False), False),
    "none has begun since": (after(blocked(after(blocked(QUIET), 60), False), 11), True),
    "the warm-up period bounds the wait": (after(after(blocked(QUIET), 301), 11), True),
}


@pytest.mark.parametrize(("seen", "removed"), CASES.values(), ids=CASES)
def test_it_is_removed_only_when_a_next_stage_has_had_its_chance(seen, removed):
    decision = decide(seen)

    assert decision.status.holds("DeletingResources") == removed
    assert decision.wake_at
