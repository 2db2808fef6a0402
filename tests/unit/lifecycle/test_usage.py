"""The status says when an AppWrapper held what Kueue charged, and `usage` adds that up."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api.status import Attempt, Usage
from kueue_appwrapper.diagnosis.usage import usage_by
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.usage import KEPT_PERIODS, with_usage
from tests import builders as b
from tests.unit.situations import NOW, emptied, one_job, waiting, with_status, with_workload

GPU = "nvidia.com/gpu"


def lived(*steps):
    """Each step is a time, and from then on the GPUs, their flavor and their queue."""
    observed = one_job()
    observed = with_status(observed, observed.status.but(conditions=[], attempts=[]))
    for time, gpus, flavor, queue in steps:
        assignment = {"name": "a", "flavors": {GPU: flavor}, "resourceUsage": {GPU: str(gpus)}}
        admission = {"admission": {"podSetAssignments": [assignment]}}
        observed = with_workload(observed, spec={"queueName": queue}, status=admission)
        observed = replace(observed, now=NOW + time)
        status = observed.status.set("QuotaReserved", bool(gpus), "Any", "", observed.now)
        observed = with_status(observed, with_usage(observed, status))
    return observed


def gpu_seconds(wrapper, by, start, end):
    groups = usage_by([wrapper], [by], NOW + start, NOW + end)
    return {key: round(hours.gpu * 3600, 6) for (key,), hours in groups.items()}


PAUSED = (0, 24, "a", "q"), (15, 0, "", ""), (90, 24, "a", "q"), (93, 0, "", "")
MOVED = (0, 2, "a", "q"), (10, 0, "", ""), (20, 2, "b", "r")
CASES = {
    "a pause counts for nothing": (PAUSED, "queue", (50, 95), {"q": 72}),
    "a period counts from the border on": (PAUSED, "queue", (10, 91), {"q": 144}),
    "a time with no quota has no line": (PAUSED, "queue", (20, 80), {}),
    "a moved job counts in the queue that it ran in": (MOVED, "queue", (0, 25), {"q": 20, "r": 10}),
    "and in each flavor": (MOVED, "flavor", (0, 25), {"a": 20, "b": 10}),
    "a new size counts from its time": (
        ((0, 2, "a", "q"), (10, 6, "a", "q"), (20, 1, "a", "q")),
        "flavor",
        (5, 30),
        {"a": 10 + 60 + 10},
    ),
    "a job of under a second has a line": (
        ((0, 2, "a", "q"), (0.5, 0, "", "")),
        "queue",
        (-9, 9),
        {"q": 0},
    ),
}


@pytest.mark.parametrize(("steps", "by", "period", "want"), CASES.values(), ids=CASES)
def test_hours(steps, by, period, want):
    assert gpu_seconds(lived(*steps).wrapper, by, *period) == want


def test_a_long_history_is_bounded_and_keeps_its_sums():
    observed = lived(*((10 * n, 1 + n % 2, "ab"[n % 2], "qr"[n >= 30]) for n in range(100)))

    assert len(observed.status.usage.periods) == KEPT_PERIODS
    assert gpu_seconds(observed.wrapper, "flavor", 0, 1000) == {"a": 500, "b": 1000}
    assert gpu_seconds(observed.wrapper, "queue", 0, 1000) == {"q": 450, "r": 1050}
    assert gpu_seconds(observed.wrapper, "queue", 960, 1000) == {"r": 60}


def test_a_status_with_no_periods_is_spread_over_its_attempts():
    t0, t15, t90, t93 = (format_time(NOW + time) for time, *_ in PAUSED)
    attempts = [
        Attempt(number=1, started_at=t0, ended_at=t15),
        Attempt(number=2, started_at=t90, ended_at=t93),
    ]
    usage = Usage(began=t0, since=t93, resource_seconds={GPU: str(24 * 18)})
    wrapper = one_job().wrapper
    wrapper = wrapper.but(status=wrapper.status.but(usage=usage, attempts=attempts))

    assert gpu_seconds(wrapper, "queue", 50, 95) == {"user-queue": 72}


def test_one_that_another_finalizer_keeps_holds_nothing():
    observed = emptied(lived((0, 2, "a", "q")))
    metadata = observed.wrapper.metadata.but(
        deletion_timestamp=format_time(NOW),
        finalizers=[*observed.wrapper.metadata.finalizers, "example.com/backup"],
    )
    observed = replace(observed, wrapper=observed.wrapper.but(metadata=metadata), now=NOW + 10)

    usage = decide(observed).status.usage

    assert (usage.holding, usage.resource_seconds) == ({}, {GPU: "20"})


RESERVED = {"QuotaReserved": "True"}
CHECKED = {
    "it passes": (RESERVED | {"Admitted": "True"}, 200),
    "it is turned away during an outage": ({"QuotaReserved": "False"}, 60),
}


@pytest.mark.parametrize(("then", "want"), CHECKED.values(), ids=CHECKED)
def test_quota_that_is_reserved_for_an_admission_check_counts(then, want):
    observed = waiting(b.wrapper("w"))
    name = with_workload(observed).workload.assignments[0]["name"]
    given = {"name": name, "count": 1, "flavors": {GPU: "a"}, "resourceUsage": {GPU: "2"}}
    for changed, seen, states in ((0, 0, RESERVED), (30, 50, then)):
        at = {"lastTransitionTime": format_time(NOW + changed), "reason": "Any"}
        status = {"conditions": [{"type": t, "status": s} | at for t, s in states.items()]}
        status["admission"] = {"clusterQueue": "cluster", "podSetAssignments": [given]}
        observed = replace(with_workload(observed, status=status), now=NOW + seen)
        observed = with_status(observed, decide(observed).status)

    assert gpu_seconds(observed.wrapper, "flavor", -100, 100) == {"a": want}
