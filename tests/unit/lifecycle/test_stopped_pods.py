"""A pod that was told to stop has finished nothing, and is held until that has been judged."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.k8s.nodes import Node
from kueue_appwrapper.k8s.pods import NODE_RESTARTED, pod_of
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Create, Delete, Patch
from kueue_appwrapper.kinds import JOB_INDEX
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.transitions import start_attempt
from tests.builders import job_set, stage, wrapper
from tests.unit.situations import (
    DRAINED,
    FAILED,
    HEALTHY,
    NOW,
    after,
    conditions,
    emptied,
    failed,
    one_job,
    outcome,
    running,
    settled,
    started,
    succeeded,
    with_component,
    with_status,
    with_workload,
)

OURS, BOTH = (keys.VERDICT_FINALIZER,), (keys.VERDICT_FINALIZER, keys.JOB_FINALIZER)
OF_THE_JOB = {"controller": Ref("batch/v1", "Job", "job", "component-0-uid")}
AGAIN, DONE = ("Resetting", "PodDisrupted", 0), ("Succeeded", "Succeeded", 0)
SWEEP = {"completionMode": "Indexed", "completions": 3}


def at(index, finalizers=OURS, **labels):
    return OF_THE_JOB | {"finalizers": finalizers, "labels": {JOB_INDEX: str(index), **labels}}


def saved(index=0, ago=10, **fields):
    """A pod that was deleted, and then exited with 0."""
    stopped = {"interrupted": True, "delete_at": NOW - ago}
    return succeeded(f"saved-{index}", ago, **at(index) | stopped | fields)


def real(index=0, **fields):
    return succeeded(f"real-{index}", **at(index) | fields)


def complete(**status):
    return {"conditions": conditions(NOW - 9, Complete="CompletionsReached"), **status}


def pod_patches(decision):
    """The finalizers that are taken from, or added to, each pod."""
    patches = (w for w in decision.writes if isinstance(w, Patch) and w.ref.kind == "Pod")
    return {
        w.ref.name: [s["value"] for s in w.patch if "value" in s and "finalizers/" in s["path"]]
        for w in patches
    }


LEADER = {"successPolicy": {"rules": [{"succeededIndexes": "0"}]}, "parallelism": 3}
JOBS = {
    "a drained pod voids the success": ({}, complete(succeeded=1), [saved(**DRAINED)], AGAIN),
    "so does a deleted one": ({}, complete(succeeded=1), [saved()], AGAIN),
    "a replacement did the work": ({}, complete(succeeded=1), [saved(), real()], DONE),
    "the Job counted it as a failure": ({}, {"failed": 1}, [saved(), running()], HEALTHY),
    "the Job is about to count it": ({}, {}, [saved(finalizers=BOTH)], AGAIN),
    "its index is counted": (SWEEP, {"completedIndexes": "0-1"}, [saved(1)], AGAIN),
    "a batch's other pods run on": (
        SWEEP,
        {"completedIndexes": "0-1"},
        [saved(1), running()],
        HEALTHY,
    ),
    "those that may be its peers do not": (
        SWEEP | {"parallelism": 3},
        {"completedIndexes": "1"},
        [saved(1), running()],
        AGAIN,
    ),
    "its index is not": (SWEEP, {"completedIndexes": "0"}, [saved(1), running()], HEALTHY),
    "a success policy stopped it": (
        SWEEP | LEADER,
        complete(completedIndexes="0-1"),
        [real(0), saved(1)],
        DONE,
    ),
    "it is the one that the policy asks for": (
        SWEEP | LEADER,
        complete(completedIndexes="0-1"),
        [saved(0), real(1)],
        AGAIN,
    ),
    "a failing Job stopped it": (
        SWEEP,
        {"completedIndexes": "1", "conditions": conditions(FailureTarget="BackoffLimitExceeded")},
        [failed(), saved(1)],
        HEALTHY,
    ),
    "a reboot failed its index": (
        SWEEP,
        {"failedIndexes": "1"},
        [failed(**at(1), disruption=NODE_RESTARTED, disrupted_at=NOW), running()],
        AGAIN,
    ),
    "which its Job said only after we had let the pod go": (
        SWEEP,
        {"failedIndexes": "1"},
        [failed(**at(1, ()), disruption=NODE_RESTARTED, disrupted_at=NOW), running()],
        AGAIN,
    ),
    "a work queue lost a worker": (
        {"parallelism": 2},
        complete(succeeded=1),
        [real(), failed("killed", 143, **at(1), **DRAINED)],
        AGAIN,
    ),
    "and replaced it": (
        {"parallelism": 2},
        complete(succeeded=2),
        [real(0), real(1), failed("killed", 143, **at(1), **DRAINED)],
        DONE,
    ),
}


@pytest.mark.parametrize(("spec", "status", "pods", "want"), JOBS.values(), ids=JOBS)
def test_a_job_starts_again_if_it_takes_a_stopped_pod_for_done(spec, status, pods, want):
    assert outcome(one_job(*pods, spec=spec, status=status, retryLimit=0)) == want


STAGE, RESTART = "jobset.sigs.k8s.io/replicatedjob-name", "jobset.sigs.k8s.io/restart-attempt"
RANK = at(1, **{STAGE: "a", RESTART: "0"})
JOB_SETS = {
    "a deleted rank": ({}, [saved(**RANK)], AGAIN),
    "its controller may yet say why it stopped it": ({}, [saved(ago=0, **RANK)], HEALTHY),
    "a drain needs no such wait": ({}, [saved(ago=0, **RANK | DRAINED)], AGAIN),
    "a restart stopped it": ({"restarts": 1}, [saved(**RANK)], HEALTHY),
    "its index runs again": ({}, [saved(**RANK), running("next", **RANK)], HEALTHY),
}


@pytest.mark.parametrize(("status", "pods", "want"), JOB_SETS.values(), ids=JOB_SETS)
def test_a_job_set_starts_again_if_a_child_may_have_counted_a_rank(status, pods, want):
    manifest = wrapper("w", job_set("set", stage("a", size=2)), retryLimit=0)
    assert outcome(started(manifest, running(), *pods, status=status)) == want


def test_a_success_needs_a_live_read_while_a_pod_seems_to_run():
    assert decide(one_job(running(**at(0)), status=complete(succeeded=1))).confirm


def stopping(finalizers, grace=30):
    return running("pod", **at(0, finalizers), interrupted=True, delete_at=NOW, delete_grace=grace)


FINALIZERS = {
    "a running pod keeps ours": ({}, running(**at(0)), {}),
    "one that lacks it gets it": ({}, running(**at(0, BOTH[1:])), {"pod": [*OURS]}),
    "a success loses it": ({}, real(), {"real-0": [*OURS]}),
    "a pod that its Job may yet count keeps it": ({}, stopping(BOTH), {}),
    "one that its Job has let go loses it": ({}, stopping(OURS), {"pod": [*OURS]}),
    "a sweep is made to forget it": (SWEEP, stopping(BOTH), {"pod": [*reversed(BOTH)]}),
    "a seeming success is held for a moment": ({}, saved(ago=0), {}),
    "and then let go, if it was not counted": ({}, saved(), {"saved-0": [*OURS]}),
}


@pytest.mark.parametrize(("spec", "pod", "want"), FINALIZERS.values(), ids=FINALIZERS)
def test_a_pod_has_our_finalizer_until_its_end_is_judged(spec, pod, want):
    assert pod_patches(settled(one_job(pod, spec=spec))) == want


def test_a_miscounted_pod_is_held_until_its_job_is_deleted():
    observed = one_job(saved(1, **DRAINED), spec=SWEEP, status={"completedIndexes": "0-1"})

    decision = settled(observed)

    assert [w.ref.kind for w in decision.writes if isinstance(w, Delete)] == ["Job"]
    assert pod_patches(decision) == {}


KEPT = {
    "a stopped index": (SWEEP, {"completedIndexes": "0-1"}, [saved(0, **DRAINED)], "1"),
    "a stopped completion": ({"completions": 3}, {"succeeded": 2}, [saved(**DRAINED)], None),
    "a reboot": (
        SWEEP,
        FAILED | {"completedIndexes": "1"},
        [failed(**at(0), disruption=NODE_RESTARTED, disrupted_at=NOW)],
        "1",
    ),
}


@pytest.mark.parametrize(("spec", "status", "pods", "indexes"), KEPT.values(), ids=KEPT)
def test_a_new_job_is_given_the_real_completions_before_it_runs(spec, status, pods, indexes):
    observed = emptied(after(one_job(*pods, spec=spec, status=status), 0))
    observed = with_status(observed, start_attempt(observed, observed.status))
    (create,) = [w for w in settled(observed).writes if isinstance(w, Create)]
    assert create.manifest["spec"]["suspend"]

    observed = with_component(observed, 0)
    live = observed.deployed[0].live
    live.manifest["spec"]["suspend"] = True
    observed.deployed[0] = replace(
        observed.deployed[0], live=replace(live, ref=live.ref._replace(uid="new"))
    )

    (patch,) = [w.patch for w in settled(observed).writes if w.ref.kind == "Job"]
    assert patch["status"] == {"succeeded": 1} | ({"completedIndexes": indexes} if indexes else {})


KEEPS = {
    "more completions than pods": (SWEEP, {}, True),
    "unless it is told not to": (SWEEP, {"keepProgress": "false"}, False),
    "pods that all run at once": (SWEEP | {"parallelism": 3}, {}, False),
    "a work queue": ({"parallelism": 2}, {"keepProgress": "true"}, False),
}


@pytest.mark.parametrize(("spec", "annotations", "kept"), KEEPS.values(), ids=KEEPS)
def test_a_preempted_job_is_suspended_if_it_keeps_its_progress(spec, annotations, kept):
    observed = with_workload(one_job(running(), spec=spec, **annotations), Evicted="Preempted")
    assert any(isinstance(write, Delete) for write in settled(observed).writes) != kept


def test_a_job_from_before_the_default_is_deleted_and_still_keeps_its_completions():
    observed = one_job(running(), spec=SWEEP, status={"completedIndexes": "0"})
    template = observed.deployed[0].live.manifest["spec"]["template"]
    del template["metadata"]["annotations"][keys.INJECTED_KEYS]

    decision = settled(with_workload(observed, Evicted="Preempted"))

    assert [w.ref.kind for w in decision.writes if isinstance(w, Delete)] == ["Job"]
    assert decision.status.component_status[0].members.succeeded == "0"


RETRY = ("Resetting", "FailedComponent", 1)
PEERS = {
    "it was rebooted a while later": (
        failed("peer", disruption=NODE_RESTARTED, disrupted_at=NOW + 200),
        {},
        AGAIN,
    ),
    "it was drained a while later": (
        failed("peer", **DRAINED | {"disrupted_at": NOW + 200}),
        {},
        RETRY,
    ),
    "its node is down": (
        running("peer", node="b"),
        {"b": Node("b", not_ready_since=NOW + 50)},
        AGAIN,
    ),
    "its node has answered all along": (running("peer", node="b"), {"b": Node("b")}, RETRY),
}


@pytest.mark.parametrize(("peer", "nodes", "want"), PEERS.values(), ids=PEERS)
def test_a_rank_that_failed_before_its_peer_was_found_lost_uses_no_retry(peer, nodes, want):
    assert (
        outcome(replace(one_job(failed(), peer, status=FAILED), nodes=nodes, now=NOW + 300)) == want
    )


def test_a_failure_stops_the_other_ranks_and_waits_for_their_nodes_to_answer():
    first = replace(failed(), failure=failed().failure.but(node="a"))
    observed = one_job(first, running("peer", node="b"), status=FAILED, retryLimit=0)

    decision = settled(observed)

    assert (decision.status.phase, decision.status.holds("Unhealthy")) == ("Running", True)
    assert [w.ref.name for w in decision.writes if isinstance(w, Delete)] == ["peer"]
    assert outcome(after(observed, 62))[0] == "Failed"


def test_each_drained_pod_doubles_the_time_that_a_job_may_back_off():
    pods = [failed(f"pod-{number}", 143, **DRAINED) for number in range(4)]
    gone = with_component(after(one_job(*pods), 0), 0)

    assert outcome(after(gone, 135)) == HEALTHY
    assert outcome(after(gone, 145)) == AGAIN


# name: (generation that the kubelet observed, seconds from its end to deletionTimestamp, succeeded)
ORDERS = {
    "the kubelet saw the deletion first": (2, 2, False),
    "it had ended by then": (1, 0, True),
    "an older Kubernetes keeps the time of the deletion": (None, 0, False),
    "which came after its end": (None, 1, True),
}


@pytest.mark.parametrize(("observed", "later", "want"), ORDERS.values(), ids=ORDERS)
def test_a_pod_that_is_found_deleted_shows_which_came_first(observed, later, want):
    metadata = {"name": "pod", "generation": 2, "deletionTimestamp": format_time(NOW + later)}
    ended = {"state": {"terminated": {"exitCode": 0, "finishedAt": format_time(NOW)}}}
    status = {"phase": "Succeeded", "containerStatuses": [ended], "observedGeneration": observed}
    assert pod_of({"metadata": metadata, "status": status}).succeeded == want


@pytest.mark.parametrize(("finalizers", "want"), [(OURS, "Succeeded"), ((), "Suspending")])
def test_a_stop_reads_no_success_once_it_has_let_the_evidence_go(finalizers, want):
    stopping = after(with_workload(one_job(running()), Evicted="Preempted"), 1)
    assert stopping.status.phase == "Suspending"

    [job] = with_component(stopping, 0, status=complete(succeeded=1), deleting=True).deployed
    job = replace(job, live=replace(job.live, finalizers=finalizers))

    assert outcome(replace(stopping, deployed=[job]))[0] == want
