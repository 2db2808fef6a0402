"""The checker's rules hold over random histories, and the histories notice a broken operator.

`HISTORIES=500` runs that many new histories of each sort, in place of the fixed ones.
`HISTORY=7` runs only that one.
"""

import os
import secrets
from dataclasses import replace
from functools import partial

import pytest

from tests.faults.checker import EXERCISED
from tests.unit.simulation.histories.history import RESIZES, STOPS, WAITS, History, Recipe
from tests.unit.simulation.histories.sabotage import SABOTAGE

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")

_STOPPED = {"exit 0 when told to stop", "kept progress", "time limit"}
_AWAITED = {"array", "after", "afterAny", "failed dependency", "rerun", "namesake"}
SORTS = {
    "any steps": (Recipe(), 70, EXERCISED | _STOPPED | _AWAITED | {"resize"}),
    "crashing": (Recipe(crashes_after_each_write=True), 10, EXERCISED),
    "stops": (STOPS, 20, _STOPPED),
    "waits": (WAITS, 15, _AWAITED),
}
"""Each recipe, its number of fixed histories, and what those must have witnessed."""
_MAX_TO_CATCH = 300


@pytest.fixture(autouse=True)
def _no_warnings_about_the_faults(caplog):
    caplog.set_level("ERROR", "kueue_appwrapper")


def witnessed_in(history):
    try:
        return set(+history.play().checker.witnessed)
    except AssertionError:
        history.reduced().play()
        raise


@pytest.mark.parametrize(
    ("mode", "first"), [("external", 0), ("builtin", 1000)], ids=["external", "builtin"]
)
@pytest.mark.parametrize(("recipe", "count", "due"), SORTS.values(), ids=SORTS)
def test_the_promises_hold(mode, first, recipe, count, due):
    run_histories(mode, first, recipe, count, due)


@pytest.mark.parametrize("crashing", [False, True], ids=["resizes", "crashing"])
def test_the_promises_hold_for_elastic_jobs(crashing):
    due = {"growth", "shrinking", *([] if crashing else ["eviction between slices"])}
    recipe = replace(RESIZES, crashes_after_each_write=crashing)
    run_histories("external", 0, recipe, 3 if crashing else 15, due)


def run_histories(mode, first, recipe, count, due):
    draw = partial(History.draw, replace(recipe, mode=mode))
    new = [secrets.randbits(32) for _ in range(int(os.environ.get("HISTORIES", "0")))]
    if chosen := [int(number) for number in os.environ.get("HISTORY", "").split()] or new:
        count, due = len(chosen), set()
    # So few histories can miss an event by chance, and then further ones are run.
    for done, number in enumerate(chosen or range(first, first + 5 * count), 1):
        due = due - witnessed_in(draw(number))
        if done >= count and not due:
            break

    assert not due


def test_a_history_is_the_same_every_time():
    def stored(history):
        server = history.play().server
        return [server.log(kind) for kind in ("AppWrapper", "Workload", "Job", "Pod")]

    for history in (History.draw(Recipe(), number) for number in range(3)):
        assert stored(history) == stored(history)


@pytest.mark.parametrize("sabotage", SABOTAGE.values(), ids=SABOTAGE)
def test_a_broken_operator_is_caught(sabotage):
    numbers = range(sabotage.first, _MAX_TO_CATCH)
    histories = (History.draw(sabotage.recipe, number) for number in numbers)
    with pytest.MonkeyPatch.context() as patch:
        for owner, name, spoil in sabotage.changes:
            patch.setattr(owner, name, spoil(getattr(owner, name)))
        caught = next((h for h in histories if h.broken_rule() in sabotage.rules), None)

    assert caught, "no history has noticed"
    caught.play()
