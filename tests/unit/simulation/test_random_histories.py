"""The five promises, and the rules for reclaimed counts, hold over random histories.

`HISTORIES=2000` runs that many new random histories instead of the small fixed set.
"""

import os
from collections import Counter
from dataclasses import replace
from unittest import mock

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from kueue_appwrapper.lifecycle import attribution, transitions
from kueue_appwrapper.lifecycle.drivers import Driver
from kueue_appwrapper.lifecycle.drivers.counted import Opaque
from kueue_appwrapper.lifecycle.health import ceiling
from kueue_appwrapper.lifecycle.phases import running
from kueue_appwrapper.operator.wrappers.hidden_pods import HiddenPods
from kueue_appwrapper.operator.wrappers.observer import Observer
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.ways import queued
from tests.unit.simulation.machine import Histories

MORE = int(os.environ.get("HISTORIES", "0"))
REPEATABLE = settings(
    deadline=None,
    derandomize=True,
    stateful_step_count=20,
    phases=[Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
)

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


def machine(crashes=False):
    return type(
        "Histories", (Histories,), {"crashes_after_each_write": crashes, "witnessed": Counter()}
    )


@pytest.mark.parametrize(("crashes", "count"), [(False, 50), (True, 20)], ids=["stale", "crashing"])
def test_the_promises_hold(crashes, count):
    histories = machine(crashes)
    effort = settings(REPEATABLE, derandomize=not MORE, max_examples=MORE or count)
    run_state_machine_as_test(histories, settings=effort)
    assert set(+histories.witnessed) >= {"Succeeded", "Failed", "Resetting", "eviction", "reclaim"}


def _at_least(count):
    return lambda allocations: (
        lambda driver: {
            place: replace(each, given_back=max(each.given_back, count))
            for place, each in allocations(driver).items()
        }
    )


def _without_message(fail):
    return lambda seen, status, cause: fail(seen, status, cause._replace(message=""))


def _always(result):
    return lambda original: lambda *arguments: result


def _no_hidden_pods(original):
    return mock.AsyncMock(return_value=[])


SABOTAGE = {
    "reclaiming a running pod": (Driver, "allocations", _at_least(1), "quota"),
    "reclaiming too much": (Driver, "allocations", _at_least(9), "reclaim"),
    "early success": (running, "_has_succeeded", lambda _: bool, "verdict"),
    "failing with no message": (transitions, "fail", _without_message, "explanation"),
    "keeping a finalizer": (writes, "drop_finalizers", _always([]), "leftovers"),
    "never finishing a Workload": (queued, "ENDED_PHASES", lambda _: (), "idle quota"),
    "never forgetting an AppWrapper": (Observer, "forget", _always(None), "memory"),
    "reclaiming between two stages": (Opaque, "_is_over", _always(True), "quota"),
    "disowning orphaned pods": (
        attribution,
        "_labelled_component",
        _always(None),
        "quota|leftovers",
    ),
    "taking a lost label for a deletion": (
        HiddenPods,
        "read",
        _no_hidden_pods,
        "quota|healthy|idle quota",
    ),
    "tolerating a resize": (ceiling, "excess_of", _always(None), "ceiling"),
}


@pytest.mark.parametrize(("module", "name", "spoil", "rule"), SABOTAGE.values(), ids=SABOTAGE)
def test_a_broken_operator_is_caught(monkeypatch, module, name, spoil, rule):
    monkeypatch.setattr(module, name, spoil(getattr(module, name)))
    if name == "_is_over":
        # Only this kind has stages. Among the others, the search takes minutes.
        monkeypatch.setattr("tests.unit.simulation.machine.KINDS", ("staged",))
    first_find = settings(REPEATABLE, max_examples=1000, phases=[Phase.generate])
    with pytest.raises(AssertionError, match=f"^({rule}): "):
        run_state_machine_as_test(machine(), settings=first_find)
