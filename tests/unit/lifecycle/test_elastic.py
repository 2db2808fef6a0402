"""What a running elastic Job, with quota for two pods, does next."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Create, Delete
from kueue_appwrapper.lifecycle.unattended import wind_down
from kueue_appwrapper.workload.capabilities import Capabilities
from kueue_appwrapper.workload.kueue import KueueSettings
from tests.builders import K, wrapper
from tests.e2e.kueue.resizing import batch, elastic
from tests.unit.situations import (
    HEALTHY,
    LONG_AGO,
    NOW,
    conditions,
    outcome,
    pending,
    running,
    settled,
    started,
    terminating,
    with_status,
    with_workload,
)

NEW = KueueSettings(capabilities=Capabilities(release=(0, 19)))
A, B = running("a"), running("b")


def gated(name, age=0):
    return pending(name, age, gates=(keys.ELASTIC,), labels={K + "podset": "w-0"})


def sized(size, *pods):
    seen = started(wrapper("w", elastic(batch())), *pods, kueue=NEW)
    (deployed,) = seen.deployed
    live = deployed.live.manifest | {"spec": deployed.live.manifest["spec"] | {"parallelism": size}}
    entry = seen.status.component(0).but(fewest_pods=2, uid=deployed.live.ref.uid)
    seen = with_status(seen, seen.status.with_component(0, entry))
    return replace(seen, deployed=[replace(deployed, live=Live.of(live))])


def with_successor(seen, count, reserved=False, checked=False, **of_the_first):
    """`of_the_first` are further conditions of the slice that it replaces."""
    (first,) = with_workload(replace(seen, workloads=[]), **of_the_first).workloads
    held = {"QuotaReserved": "x"} | ({"Admitted": "x"} if checked else {})
    admission = {"podSetAssignments": [{"name": "w-0", "count": count}]}
    second = replace(
        first,
        ref=first.ref._replace(name="second", uid="second-uid"),
        annotations=first.annotations | {keys.REPLACES: f"team/{first.ref.name}"},
        charges=(replace(first.charges[0], count=count),),
        status={"conditions": conditions(**held), "admission": admission} if reserved else {},
    )
    return replace(seen, workloads=[first, second])


def described(write):
    name = write.ref.name if write.ref.name == "second" else "first"
    if isinstance(write, Create):
        return f"ask for {write.manifest['spec']['podSets'][0]['count']}"
    if isinstance(write, Delete):
        return f"delete {name}"
    if write.ref.kind == "Pod":
        return f"ungate {write.ref.name}" if "schedulingGates" in str(write.patch) else ""
    counts = (step["value"] for step in write.patch if "/count" in str(step))
    parks = isinstance(write.patch, dict) and write.patch.get("spec") == {"active": False}
    return f"park {name}" if parks else next((f"cut {name} to {n}" for n in counts), "")


def steps(seen):
    """The phase and the writes, once its readiness has been reported to Kueue."""
    for write in settled(seen).writes:
        if write.ref == seen.workload.ref and getattr(write, "subresource", ""):
            told = replace(seen.workload, status=seen.workload.status | write.patch["status"])
            others = (each for each in seen.workloads if each.ref != told.ref)
            seen = replace(seen, workloads=[told, *others])
    decision = settled(seen)
    return decision.status.phase, [*filter(None, map(described, decision.writes))]


REPLACED = {"Finished": "WorkloadSliceReplaced"}
GROWN = sized(4, A, B, gated("c"), gated("d"))
CASES = {
    "only the oldest pods that have quota are let go": (
        sized(2, A, gated("c"), gated("d", age=5)),
        ["ungate d", "ask for 3"],
    ),
    "growth asks for the new total": (GROWN, ["ask for 4"]),
    "it is asked for once": (with_successor(GROWN, 4), []),
    "a request that is taken back is cut down, as a deletion could race with its admission": (
        with_successor(sized(2, A, B), 4),
        ["cut second to 2"],
    ),
    "the current slice shrinks before the pending one": (
        with_successor(sized(1, A), 4),
        ["cut first to 1"],
    ),
    "an admitted slice lets its pods go": (
        with_successor(GROWN, 4, reserved=True, checked=True, **REPLACED),
        ["delete first", "ungate c", "ungate d"],
    ),
    "until its checks pass, it lets none go and stops none": (
        with_successor(GROWN, 4, reserved=True, **REPLACED),
        [],
    ),
    "a read that sees only half of the hand-over stops nothing": (
        with_successor(GROWN, 4, **REPLACED),
        [],
    ),
    "a terminating pod keeps its quota": (sized(1, A, terminating("b")), []),
    "and its successor waits for that": (sized(2, A, terminating("b"), gated("c")), []),
    "a Job between two pods keeps its quota": (sized(2, A), []),
    "it shrinks once the pod has gone": (sized(1, A), ["cut first to 1"]),
}


@pytest.mark.parametrize(("seen", "want"), CASES.values(), ids=CASES)
def test_the_next_writes(seen, want):
    assert steps(seen) == (Phase.RUNNING, want)


def test_an_eviction_withdraws_the_growth():
    phase, writes = steps(with_successor(GROWN, 4, Evicted="Preempted"))

    assert (phase, writes[:2]) == (Phase.SUSPENDING, ["park second", "delete second"])


def ungated(name, ago):
    return pending(name, 3600, annotations={keys.UNGATED_AT: format_time(NOW - ago)})


WARM_UPS = {
    "an outage of ours before the gates were lifted": ([gated("a", 3600), gated("b", 3600)], True),
    "pods that were let go just now": ([ungated("a", 5), ungated("b", 5)], True),
    "a stuck pod behind an older one that is gated": ([gated("a", 7200), ungated("b", 900)], False),
}


@pytest.mark.parametrize(("pods", "healthy"), WARM_UPS.values(), ids=WARM_UPS)
def test_the_warm_up_counts_from_the_lifting_of_a_gate(pods, healthy):
    seen = sized(2, *pods)
    seen = with_status(seen, seen.status.set("PodsReady", False, "Resuming", "", LONG_AGO))

    assert (outcome(seen) == HEALTHY) == healthy


def test_an_uninstall_lets_it_finish_at_its_size():
    seen = with_successor(sized(4, A, gated("c"), gated("d")), 4)
    live, pods = {0: seen.deployed[0].live.manifest}, seen.deployed[0].pods
    pods = [replace(pod, labels={K + "podset": "w-0"}) for pod in pods]

    found = [wind_down(seen.wrapper, seen.plan, w, live, pods, NOW) for w in seen.workloads]

    assert [[*map(described, step.writes)] for step in found] == [["ungate c"], ["park second"]]
