"""The ledger counts each second once, whenever its keeper is replaced."""

from hypothesis import given, settings
from hypothesis import strategies as st

from kueue_appwrapper.api.status import Usage
from kueue_appwrapper.api.usage import Month
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.ledger import Balance, Ledger
from tests.unit.lifecycle.test_usage import lived
from tests.unit.situations import NOW

MONTH = Month.at(NOW)
BORDER = int(MONTH.end - NOW)
NEXT = Month.at(MONTH.end)


def note(ledger, now, *steps, uid="uid"):
    usage = lived(*((time, gpus, "a", "q") for time, gpus in steps)).status.usage
    ledger.note(uid, "team", "ann", "q", usage, NOW + now)


def totals(ledger, now):
    return {month: seconds for month, _, seconds in ledger.balance(NOW + now).totals}


def taken_over(ledger, now):
    return Ledger(Balance.model_validate_json(ledger.balance(NOW + now).model_dump_json()))


def test_a_job_is_split_at_the_months_border_although_nobody_kept_the_ledger_then():
    ledger = Ledger(Balance.begun(NOW))
    note(ledger, BORDER - 100, (BORDER - 100, 2))

    ledger = taken_over(ledger, BORDER - 90)
    note(ledger, BORDER + 500, (BORDER - 100, 2), (BORDER + 30, 0))

    assert totals(ledger, BORDER + 500) == {MONTH.name: 200, NEXT.name: 60}
    assert totals(ledger, NEXT.end - NOW) == {NEXT.name: 60}


def test_a_deleted_job_counts_until_it_is_gone():
    ledger = Ledger(Balance.begun(NOW))
    note(ledger, 0, (0, 8))
    ledger.settle("uid", NOW + 3.5)

    assert totals(taken_over(ledger, 4), 99) == {MONTH.name: 24}


def test_a_status_that_is_wiped_and_comes_back_counts_once():
    ledger = Ledger(Balance.begun(NOW))
    note(ledger, 0, (0, 1))
    ledger.settle("uid", NOW + 10, gone=False)
    note(ledger, 20, (0, 1), (15, 0))

    assert totals(ledger, 30) == {MONTH.name: 15}


def test_a_full_ledger_keeps_gpus_and_cpus(monkeypatch):
    monkeypatch.setattr("kueue_appwrapper.lifecycle.ledger.MOST_TOTALS", 2)
    ledger, began = Ledger(Balance.begun(NOW)), format_time(NOW)
    holding = dict.fromkeys(("a.b/c", "cpu", "memory", "nvidia.com/gpu", "x.y/z"), "1")
    ledger.note("uid", "team", "ann", "", Usage(began=began, since=began, holding=holding), NOW)

    kept = [account.resource for _, account, _ in ledger.balance(NOW + 1).totals]
    assert kept == ["cpu", "nvidia.com/gpu"]


def test_a_new_ledger_leaves_the_past_to_the_one_before():
    ledger = Ledger(Balance.begun(NOW + 50))
    note(ledger, 50, (0, 1), (20, 2))

    assert totals(ledger, 60) == {MONTH.name: 20}


def test_an_end_that_is_reported_late_lowers_no_total_and_is_made_up_for():
    ledger = Ledger(Balance.begun(NOW))
    note(ledger, 0, (0, 1))
    assert totals(ledger, 30) == {MONTH.name: 30}

    note(ledger, 31, (0, 1), (20, 0))
    assert totals(ledger, 32) == {MONTH.name: 30}

    note(ledger, 40, (40, 1), uid="other")
    assert totals(ledger, 100) == {MONTH.name: 80}


@settings(deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 4), st.sampled_from("-sc")), max_size=20)
)
def test_any_history_with_any_crashes_adds_up(events):
    """After each change, the balance may be stored, or the keeper crash and its successor go on."""
    stored = Balance.begun(NOW)
    ledger, steps, now, want = Ledger(stored), [(0, 1)], 0, 0
    for unstored, (seconds, gpus, then) in enumerate(events):
        now, want = now + seconds, want + seconds * steps[-1][1]
        steps.append((now, gpus))
        if then == "c":
            ledger = Ledger(stored)
        note(ledger, now, *steps)
        if then == "s" or unstored % 3 == 2:
            stored = ledger.balance(NOW + now)

    assert totals(ledger, now).get(MONTH.name, 0) == want
