"""The five promises, and the rules for reclaimed counts, hold over random histories.

`HISTORIES=2000` runs that many new random histories instead of the small fixed set.
"""

import os
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.lifecycle import attribution, transitions
from kueue_appwrapper.lifecycle.drivers import Driver
from kueue_appwrapper.lifecycle.drivers.counted import Opaque
from kueue_appwrapper.lifecycle.health import ceiling
from kueue_appwrapper.lifecycle.phases import running
from kueue_appwrapper.operator.wrappers.hidden_pods import HiddenPods
from kueue_appwrapper.operator.wrappers.observer import Observer
from kueue_appwrapper.validation import workloads
from kueue_appwrapper.validation.exchange import Answer
from kueue_appwrapper.workload import writes
from kueue_appwrapper.workload.ways import builtin, queued
from tests.faults.checker import EXERCISED
from tests.unit.simulation.machine import Histories

MORE = int(os.environ.get("HISTORIES", "0"))
_MAX_BATCHES = 10
REPEATABLE = settings(
    deadline=None,
    derandomize=True,
    stateful_step_count=20,
    # Shrinking a failure takes many minutes, so only a search for new histories does it.
    phases=[Phase.generate, Phase.shrink] if MORE else [Phase.generate],
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
)

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


def machine(mode="external", crashes=False):
    own = {"mode": mode, "crashes_after_each_write": crashes, "witnessed": Counter()}
    return type("Histories", (Histories,), own)


@pytest.mark.parametrize("mode", ["external", "builtin"])
@pytest.mark.parametrize(("crashes", "count"), [(False, 25), (True, 10)], ids=["stale", "crashing"])
def test_the_promises_hold(mode, crashes, count):
    histories = machine(mode, crashes)
    effort = settings(REPEATABLE, derandomize=False, database=None, max_examples=MORE or count)
    # So few histories can miss an event by chance, and then further ones are run.
    for number in range(_MAX_BATCHES):
        run_state_machine_as_test(histories if MORE else seed(number)(histories), settings=effort)
        if set(+histories.witnessed) >= EXERCISED:
            break
    assert set(+histories.witnessed) >= EXERCISED


def _at_least(count):
    return lambda allocations: (
        lambda driver: {
            place: replace(each, given_back=max(each.given_back, count))
            for place, each in allocations(driver).items()
        }
    )


def _without_message(fail):
    return lambda observed, status, cause: fail(observed, status, cause._replace(message=""))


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


def _expect_a_violation(mode, rule):
    first_find = settings(REPEATABLE, max_examples=1000, phases=[Phase.generate])
    with pytest.raises(AssertionError, match=f"^({rule}): "):
        run_state_machine_as_test(machine(mode), settings=first_find)


@pytest.mark.parametrize(("module", "name", "spoil", "rule"), SABOTAGE.values(), ids=SABOTAGE)
def test_a_broken_operator_is_caught(monkeypatch, module, name, spoil, rule):
    monkeypatch.setattr(module, name, spoil(getattr(module, name)))
    if name == "_is_over":
        # Only this kind has stages. Among the others, the search takes minutes.
        monkeypatch.setattr("tests.unit.simulation.machine.KINDS", ("staged",))
    _expect_a_violation("external", rule)


def _overlooking(*annotations):
    return lambda reasons: tuple(each for each in reasons if each not in annotations)


def _with_no_finalizer(_):
    return SimpleNamespace(**vars(keys) | {"WRAPPER_FINALIZER": keys.WORKLOAD_FINALIZER})


BUILTIN_SABOTAGE = {
    "not holding back a follower": (
        [(workloads, "_REASONS_TO_WAIT", _overlooking(known.AFTER, known.AFTER_ANY))],
        "order",
    ),
    "not holding back an element": (
        [(workloads, "_REASONS_TO_WAIT", _overlooking(known.ARRAY_LIMIT))],
        "array",
    ),
    "relying on Kueue's finalizer": (
        [(module, "keys", _with_no_finalizer) for module in (workloads, builtin, writes)],
        "quota",
    ),
    "releasing quota with its reclaimed counts": (
        [(workloads, "clear_reclaimed", _always(Answer()))],
        "reclaim",
    ),
}


@pytest.mark.parametrize(("changes", "rule"), BUILTIN_SABOTAGE.values(), ids=BUILTIN_SABOTAGE)
def test_a_broken_operator_is_caught_on_a_stock_kueue(monkeypatch, changes, rule):
    for module, name, spoil in changes:
        monkeypatch.setattr(module, name, spoil(getattr(module, name)))
    _expect_a_violation("builtin", rule)
