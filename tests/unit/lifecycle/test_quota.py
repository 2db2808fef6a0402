"""When a wrapper takes quota, and when it lets go."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api.status import Phase
from kueue_appwrapper.k8s.nodes import Node
from kueue_appwrapper.k8s.writes import Create, Delete, Refusal
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.pacing import progress_delay, waiting_delay
from kueue_appwrapper.workload.kueue import KueueSettings, Mode
from tests.builders import claim, job, resource, service, wrapper
from tests.unit.situations import (
    NOW,
    conditions,
    emptied,
    later,
    resuming,
    running,
    settled,
    started,
    succeeded,
    terminating,
    waiting,
    with_component,
    with_status,
    with_workload,
)

BUILTIN = KueueSettings(Mode.BUILTIN)
MISMATCH = KueueSettings(mismatch="the modes differ")
RECLAIMED = {"reclaimablePods": [{"name": "w-0", "count": 1}]}
W = wrapper("w", job(parallelism=2))


def summary(write):
    if isinstance(write, Create):
        return f"create {write.ref.kind}"
    if isinstance(write, Delete):
        return f"{ {0: 'force', 1: 'kill'}.get(write.grace, write.propagation) } {write.ref.kind}"
    if isinstance(write.patch, list):
        return f"patch {write.ref.kind} {write.patch[-1]['path']}"
    return f"patch {write.ref.kind} {' '.join(write.patch.get('status') or write.patch['spec'])}"


def result(seen):
    decision = settled(seen)
    status = decision.status
    return status.phase, status.holds("QuotaReserved"), [summary(w) for w in decision.writes]


def evicted(*pods, **state):
    return with_workload(with_component(started(W), 0, *pods, **state), Evicted="Preempted")


SUSPEND = "patch AppWrapper /spec/suspend"
RELEASE = "patch Workload admission reclaimablePods conditions accumulatedPastExecutionTimeSeconds"
CASES = {
    "a new wrapper is suspended and queued": (
        waiting(W),
        ("Suspended", False, [SUSPEND, "create Workload"]),
    ),
    "in builtin mode both are Kueue's job": (waiting(W, BUILTIN), ("Suspended", False, [])),
    "a reservation is not an admission": (
        with_workload(waiting(W), admitted=False, QuotaReserved="QuotaReserved"),
        ("Suspended", False, [SUSPEND]),
    ),
    "an admission is recorded before anything is created": (
        with_workload(waiting(W)),
        ("", False, ["patch AppWrapper /spec/components/0/podSetInfos"]),
    ),
    "then the components follow": (resuming(W), ("Resuming", True, ["create Job"])),
    "a gang comes before its pods": (
        resuming(wrapper("w", podGroup="volcano")),
        ("Resuming", True, ["create PodGroup", "create Job"]),
    ),
    "a mismatch starts nothing and touches no Workload": (
        with_workload(waiting(W, MISMATCH)),
        ("Suspended", False, []),
    ),
    "nor does it create components": (resuming(W, MISMATCH), ("Resuming", True, [])),
    "an eviction removes the components": (
        evicted(running()),
        ("Suspending", True, ["Foreground Job", SUSPEND]),
    ),
    "a Job with no pod could still make one": (
        evicted(deleting=True),
        ("Suspending", True, [SUSPEND]),
    ),
    "a lingering pod holds the quota": (
        evicted(terminating(), absent=True),
        ("Suspending", True, [SUSPEND]),
    ),
    "so does a stray": (
        replace(evicted(absent=True), strays=[terminating()]),
        ("Suspending", True, [SUSPEND]),
    ),
    "a finished one does not": (
        evicted(succeeded(), absent=True),
        ("Suspended", False, [SUSPEND, RELEASE]),
    ),
    "a pod that lost its owner is deleted": (
        evicted(running(), absent=True),
        ("Suspending", True, ["Background Pod", SUSPEND]),
    ),
    "an admission with reclaimed pods is given up": (
        with_workload(waiting(W), status=RECLAIMED),
        ("Suspended", False, [SUSPEND, RELEASE]),
    ),
    "a claim outlives an eviction": (
        with_workload(started(wrapper("w", job(), claim(), service())), Evicted="Preempted"),
        ("Suspending", True, ["Foreground Job", "Background Service", SUSPEND]),
    ),
    "a wrapper that cannot run leaves the queue": (
        with_workload(waiting(wrapper("w", podGroup="typo"))),
        ("Suspended", False, [SUSPEND, "patch Workload active"]),
    ),
    "a status that says Suspended frees nothing while pods run": (
        with_status(
            evicted(running()),
            waiting(W).status.but(
                phase=Phase.SUSPENDED, component_status=started(W).status.component_status
            ),
        ),
        ("Suspending", True, ["Foreground Job", SUSPEND]),
    ),
}


@pytest.mark.parametrize(("seen", "want"), CASES.values(), ids=CASES)
def test_result(seen, want):
    assert result(seen) == want


def test_quota_is_let_go_only_after_a_live_read():
    suspending = with_status(evicted(absent=True), settled(evicted(running())).status)

    decision = decide(suspending)

    assert (decision.status.phase, decision.confirm) == ("Suspended", True)


@pytest.mark.parametrize(
    ("nodes", "patient", "step"),
    [
        ({}, 600, "kill Pod"),
        ({"node": Node("node")}, 600, "kill Pod"),
        ({"node": None}, 30, "force Pod"),
        ({"node": Node("node", {}, NOW - 99)}, 30, "force Pod"),
    ],
)
def test_force_comes_after_its_period_and_sooner_on_a_dead_node(nodes, patient, step):
    stuck = replace(evicted(terminating(), absent=True), nodes=nodes)
    stuck = with_status(stuck, settled(stuck).status)

    assert result(later(stuck, patient))[2] == [SUSPEND]
    assert settled(later(stuck, patient)).wake_at == NOW + patient + 1
    assert result(later(stuck, patient + 1))[2] == [step, SUSPEND]


def test_a_pod_is_deleted_by_force_only_once_its_kubelet_has_had_time_to_kill_it():
    stuck = evicted(running(delete_at=NOW + 700, delete_grace=1), absent=True)
    stuck = with_status(stuck, settled(stuck).status)

    assert result(later(stuck, 710))[2] == [SUSPEND]
    assert settled(later(stuck, 710)).wake_at == NOW + 711
    assert result(later(stuck, 711))[2] == ["force Pod", SUSPEND]


def test_running_is_stored_as_soon_as_the_components_exist():
    created = with_component(resuming(W), 0)

    status = decide(created).status

    assert (status.phase, progress_delay(created.status, status)) == ("Running", 0)


@pytest.mark.parametrize(("status", "phase"), [({}, "Resuming"), (RECLAIMED, "Suspending")])
def test_a_retry_keeps_its_quota_unless_some_was_given_back(status, phase):
    crashed = started(W, status={"conditions": conditions(NOW, Failed="BackoffLimitExceeded")})
    paused = with_workload(emptied(with_status(crashed, settled(crashed).status)), status=status)
    paused = with_status(paused, settled(paused).status)

    assert result(later(paused, 90))[:2] == ("Resetting", True)
    assert decide(later(paused, 91)).status.phase == phase


@pytest.mark.parametrize(
    ("retryable", "wait", "phase"),
    [(False, 0, "Failed"), (True, 60, "Resuming"), (True, 61, "Resetting")],
)
def test_a_refused_create(retryable, wait, phase):
    seen = resuming(W)
    seen = replace(seen, refusals={seen.plan.components[0].ref: Refusal("no", retryable)})
    if retryable:
        seen = later(with_status(seen, decide(seen).status), wait)

    assert decide(seen).status.phase == phase


def test_a_new_rule_stops_only_a_wrapper_that_has_never_run():
    with_role = wrapper("w", job(), resource("rbac.authorization.k8s.io/v1", "Role", "r"))

    assert settled(waiting(with_role)).status.reason("QuotaReserved") == "InvalidSpec"
    assert result(resuming(with_role))[2] == ["create Job", "create Role"]


def test_the_success_ttl_runs_from_success():
    done = started(
        wrapper("w", successTTLDuration="1h"), status={"conditions": conditions(Complete="Done")}
    )
    done = with_workload(
        with_status(done, settled(done).status), Finished="Succeeded", metadata={"finalizers": []}
    )

    assert result(later(done, 3600))[2] == []
    assert result(later(done, 3601))[2] == ["Foreground Job"]


def test_kueues_changing_figures_are_mirrored_slowly_and_its_new_reasons_quickly():
    def pending(message):
        return (
            waiting(W)
            .status.but(phase=Phase.SUSPENDED)
            .set("QuotaReserved", False, "Pending", message, NOW)
        )

    old = pending("insufficient quota for cpu, 2 more needed")

    assert waiting_delay(old, pending("insufficient quota for cpu, 1500m more needed"), False) == 30
    assert waiting_delay(old, pending("ClusterQueue a is inactive"), False) == 0.25
