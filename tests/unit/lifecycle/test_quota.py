"""When an AppWrapper takes quota, and when it releases it."""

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
VERSION = "/metadata/resourceVersion"


def step_summary(step):
    value = f"={step['value']}" if isinstance(step.get("value"), bool) else ""
    return f"{step['op']} {step['path']}{value}"


def summary(write):
    if isinstance(write, Create):
        return f"create {write.ref.kind}"
    if isinstance(write, Delete):
        return f"{ {0: 'force', 1: 'kill'}.get(write.grace, write.propagation) } {write.ref.kind}"
    if isinstance(write.patch, list):
        steps = (step_summary(step) for step in write.patch if step["path"] != VERSION)
        return f"patch {write.ref.kind} {', '.join(steps)}"
    fields = write.patch.get("status") or (f"{k}={v}" for k, v in write.patch["spec"].items())
    return f"patch {write.ref.kind} {' '.join(fields)}"


def result(observed):
    decision = settled(observed)
    status = decision.status
    return status.phase, status.holds("QuotaReserved"), [summary(w) for w in decision.writes]


def evicted(*pods, **state):
    observed = with_workload(with_component(started(W), 0, *pods, **state), Evicted="Preempted")
    # A Job that is gone, or going, was deleted for the eviction.
    return with_status(observed, decide(evicted()).status) if state else observed


SUSPEND = "patch AppWrapper add /spec/suspend=True"
START = "patch AppWrapper add /metadata/finalizers, add /spec/components/0/podSetInfos"
UNSUSPEND = (
    "patch AppWrapper add /metadata/finalizers, add /spec/suspend=False, "
    "add /spec/components/0/podSetInfos"
)
EVICT = "patch Workload conditions unhealthyNodes clusterName nominatedClusterNames"
RELEASE = "patch Workload admission reclaimablePods conditions accumulatedPastExecutionTimeSeconds"
CASES = {
    "a new AppWrapper is suspended and queued": (
        waiting(W),
        ("Suspended", False, [SUSPEND, "create Workload"]),
    ),
    "in builtin mode we neither suspend it nor create a Workload": (
        waiting(W, BUILTIN),
        ("Suspended", False, []),
    ),
    "a quota reservation without an admission starts nothing": (
        with_workload(waiting(W), admitted=False, QuotaReserved="QuotaReserved"),
        ("Suspended", False, [SUSPEND]),
    ),
    "an admission is recorded before anything is created": (
        with_workload(waiting(W)),
        ("", False, [START]),
    ),
    "an admitted AppWrapper that was suspended is unsuspended": (
        with_workload(waiting(W | {"spec": W["spec"] | {"suspend": True}})),
        ("", False, [UNSUSPEND]),
    ),
    "components are created once the admission is recorded": (
        resuming(W),
        ("Resuming", True, ["create Job"]),
    ),
    "the PodGroup is created before the components": (
        resuming(wrapper("w", podGroup="volcano")),
        ("Resuming", True, ["create PodGroup", "create Job"]),
    ),
    "a mode mismatch starts nothing and touches no Workload": (
        with_workload(waiting(W, MISMATCH)),
        ("Suspended", False, []),
    ),
    "a mode mismatch creates no components": (resuming(W, MISMATCH), ("Resuming", True, [])),
    "an eviction removes the components": (
        evicted(running()),
        ("Suspending", True, ["Foreground Job", SUSPEND]),
    ),
    "a terminating Job keeps the quota, because it could still create a pod": (
        evicted(deleting=True),
        ("Suspending", True, [SUSPEND]),
    ),
    "an evicted AppWrapper keeps its quota until its last pod is gone": (
        evicted(terminating(), absent=True),
        ("Suspending", True, [SUSPEND]),
    ),
    "a stray pod keeps the quota reserved": (
        replace(evicted(absent=True), strays=[terminating()]),
        ("Suspending", True, [SUSPEND]),
    ),
    "a finished pod does not keep the quota reserved": (
        evicted(succeeded(), absent=True),
        ("Suspended", False, [SUSPEND, RELEASE]),
    ),
    "a pod that lost its owner is deleted": (
        evicted(running(), absent=True),
        ("Suspending", True, ["Background Pod", SUSPEND]),
    ),
    "an admission with reclaimed pods is evicted": (
        with_workload(waiting(W), status=RECLAIMED),
        ("Suspended", False, [SUSPEND, EVICT]),
    ),
    "and is then given up": (
        with_workload(waiting(W), status=RECLAIMED, Evicted="RequeuedByAppWrapper"),
        ("Suspended", False, [SUSPEND, RELEASE]),
    ),
    "a volume claim is kept after an eviction": (
        with_workload(started(wrapper("w", job(), claim(), service())), Evicted="Preempted"),
        ("Suspending", True, ["Foreground Job", "Background Service", SUSPEND]),
    ),
    "an AppWrapper with an invalid spec has its Workload deactivated": (
        with_workload(waiting(wrapper("w", podGroup="typo"))),
        ("Suspended", False, [SUSPEND, "patch Workload active=False"]),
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


@pytest.mark.parametrize(("observed", "want"), CASES.values(), ids=CASES)
def test_phase_quota_and_writes(observed, want):
    assert result(observed) == want


def test_quota_is_released_only_after_a_live_read():
    suspending = with_status(evicted(absent=True), settled(evicted(running())).status)

    decision = decide(suspending)

    assert (decision.status.phase, decision.confirm) == ("Suspended", True)


@pytest.mark.parametrize(
    ("nodes", "delay", "step"),
    [
        ({}, 600, "kill Pod"),
        ({"node": Node("node")}, 600, "kill Pod"),
        ({"node": None}, 30, "force Pod"),
        ({"node": Node("node", {}, NOW - 99)}, 30, "force Pod"),
    ],
)
def test_a_stuck_pod_is_forced_out_after_a_delay_that_is_shorter_on_a_dead_node(nodes, delay, step):
    stuck = replace(evicted(terminating(), absent=True), nodes=nodes)
    stuck = with_status(stuck, settled(stuck).status)

    assert result(later(stuck, delay))[2] == [SUSPEND]
    assert settled(later(stuck, delay)).wake_at == NOW + delay + 1
    assert result(later(stuck, delay + 1))[2] == [step, SUSPEND]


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
def test_a_refused_create_fails_at_once_or_resets_after_the_grace_period(retryable, wait, phase):
    observed = resuming(W)
    observed = replace(
        observed, refusals={observed.plan.components[0].ref: Refusal("no", retryable)}
    )
    if retryable:
        observed = later(with_status(observed, decide(observed).status), wait)

    assert decide(observed).status.phase == phase


def test_a_new_validation_rule_stops_only_an_appwrapper_that_has_never_run():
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


def test_new_numbers_in_kueues_message_are_stored_slowly_and_new_reasons_quickly():
    def pending(message):
        return (
            waiting(W)
            .status.but(phase=Phase.SUSPENDED)
            .set("QuotaReserved", False, "Pending", message, NOW)
        )

    old = pending("insufficient quota for cpu, 2 more needed")

    assert waiting_delay(old, pending("insufficient quota for cpu, 1500m more needed"), False) == 30
    assert waiting_delay(old, pending("ClusterQueue a is inactive"), False) == 0.25
