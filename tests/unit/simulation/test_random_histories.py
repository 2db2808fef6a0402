"""The checker's rules hold over random histories, and the histories notice a broken operator.

`HISTORIES=500` runs that many new histories of each sort, in place of the fixed ones.
`HISTORY=7` runs only that one.
"""

import os
import secrets
from collections import Counter

import pytest

from tests.faults.checker import EXERCISED
from tests.unit.simulation.histories.history import History, Recipe
from tests.unit.simulation.histories.sabotage import SABOTAGE

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")

_ALSO_EXERCISED = {
    *("exit 0 when told to stop", "rerun", "namesake", "time limit", "resize"),
    "failed dependency",
    "kept progress",
}
_MAX_TO_CATCH = 300


@pytest.fixture(autouse=True)
def _no_warnings_about_the_faults(caplog):
    caplog.set_level("ERROR", "kueue_appwrapper")


def numbers(fixed):
    if one := os.environ.get("HISTORY"):
        return [int(one)]
    return [secrets.randbits(32) for _ in range(int(os.environ.get("HISTORIES", "0")))] or fixed


@pytest.mark.parametrize(
    ("recipe", "fixed"),
    [
        pytest.param(Recipe("external"), range(100), id="external"),
        pytest.param(Recipe("builtin"), range(100, 200), id="builtin"),
        pytest.param(Recipe("external", True), range(200, 215), id="external, crashing"),
        pytest.param(Recipe("builtin", True), range(215, 230), id="builtin, crashing"),
    ],
)
def test_the_promises_hold(recipe, fixed):
    witnessed = Counter()
    for number in (chosen := numbers(fixed)):
        history = History.draw(recipe, number)
        try:
            witnessed += history.play().checker.witnessed
        except AssertionError:
            history.reduced().play()
            raise
    due = EXERCISED | (set() if recipe.crashes_after_each_write else _ALSO_EXERCISED)
    assert chosen is not fixed or due - set(witnessed) == set()


def test_a_history_is_the_same_every_time():
    def stored(history):
        server = history.play().server
        return [server.log(kind) for kind in ("AppWrapper", "Workload", "Job", "Pod")]

    for history in (History.draw(Recipe(), number) for number in range(3)):
        assert stored(history) == stored(history)


@pytest.mark.parametrize("sabotage", SABOTAGE.values(), ids=SABOTAGE)
def test_a_broken_operator_is_caught(sabotage):
    histories = (History.draw(sabotage.recipe, number) for number in range(_MAX_TO_CATCH))
    with pytest.MonkeyPatch.context() as patch:
        for owner, name, spoil in sabotage.changes:
            patch.setattr(owner, name, spoil(getattr(owner, name)))
        caught = next((h for h in histories if h.broken_rule() in sabotage.rules), None)

    assert caught, "no history has noticed"
    caught.play()
