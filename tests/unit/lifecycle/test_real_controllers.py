"""Behaviour of real kubelets and controllers that the sandbox does not simulate."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api.reasons import Cause
from kueue_appwrapper.k8s.manifest import Live, Ref
from kueue_appwrapper.k8s.pods import pod_of
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Delete, Patch
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Deployed
from kueue_appwrapper.workload.compose import compose_workload
from tests.builders import (
    A,
    component,
    deployment,
    indexed_pods,
    job,
    job_set,
    pod_set,
    stage,
    template,
    wrapper,
)
from tests.unit.kinds.manifests import leader_worker_set, ray_cluster, ray_job, ray_service
from tests.unit.situations import (
    DRAINED,
    FAILED,
    HEALTHY,
    NOW,
    WIDGET,
    after,
    conditions,
    emptied,
    failed,
    later,
    one_job,
    outcome,
    parsed,
    pending,
    reviewed,
    running,
    settled,
    started,
    succeeded,
    terminating,
    with_component,
    with_status,
    with_workload,
)

RAY_RUNNING = {"jobDeploymentStatus": "Running"}
RAY_DONE = {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}
CLUSTER = Ref("ray.io/v1", "RayCluster", "child", "cluster-uid")


def ended_pod(code, ended, deleted=None, grace=0, drained=None, by="EvictionByEvictionAPI"):
    metadata = {"name": "pod"}
    if deleted is not None:
        metadata |= {
            "deletionTimestamp": format_time(NOW + deleted + grace),
            "deletionGracePeriodSeconds": grace,
        }
    state = {"terminated": {"exitCode": code, "finishedAt": format_time(NOW + ended)}}
    status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": [{"state": state}]}
    if drained is not None:
        status["conditions"] = conditions(NOW + drained, DisruptionTarget=by)
    return pod_of({"metadata": metadata, "status": status})


ENDS = {
    "exit 1 on SIGTERM counts as killed": (
        ended_pod(1, ended=5, deleted=0, grace=30),
        (False, True),
    ),
    "exit 0 on SIGTERM counts as killed": (
        ended_pod(0, ended=5, deleted=0, grace=30),
        (False, True),
    ),
    "a crash just before the deletion is the pod's own failure": (
        ended_pod(1, ended=-1, deleted=0, grace=30),
        (False, False),
    ),
    "a crashed pod that the Job's TTL deletes is not killed": (
        ended_pod(1, ended=0, deleted=0),
        (False, False),
    ),
    "exit 0 on a drain counts as killed": (
        ended_pod(0, ended=5, deleted=0, grace=30, drained=0),
        (False, True),
    ),
    "exit 0 at its node's shutdown counts as killed": (
        ended_pod(0, ended=5, drained=0, by="TerminationByKubelet"),
        (False, True),
    ),
    "a drain marks a pod in the second of its success": (
        ended_pod(0, ended=0, drained=0),
        (True, False),
    ),
    "a drain marks a pod in the second of its crash": (
        ended_pod(1, ended=0, drained=0),
        (False, False),
    ),
    "a pod of a lost node is failed with no deletion": (
        ended_pod(1, ended=0, drained=0, by="DeletionByPodGC"),
        (False, True),
    ),
    "a drain that never deletes the pod stops nothing": (
        ended_pod(0, ended=5, drained=0),
        (True, False),
    ),
    "a drain long after success leaves the pod succeeded": (
        ended_pod(0, ended=-7200, drained=0),
        (True, False),
    ),
}


@pytest.mark.parametrize(("pod", "want"), ENDS.values(), ids=ENDS)
def test_whether_a_pod_succeeded_or_was_killed(pod, want):
    assert (pod.succeeded, pod.killed) == want


def test_an_indexed_pod_that_is_being_replaced_does_not_succeed_by_exiting_cleanly():
    indexed = {"labels": {A + "pod-index": "0"}}
    observed = started(wrapper("w", indexed_pods("g", 1)), terminating("g-0", **indexed))
    observed = with_status(observed, decide(observed).status)

    status = decide(with_component(observed, 0, succeeded("g-0", delete_at=NOW, **indexed))).status

    assert (status.phase, status.component_status[0].members.succeeded) == ("Running", "")


def test_a_ray_job_that_upstream_created_stays_healthy_with_an_unlabelled_submitter():
    observed = started(
        wrapper("w", ray_job(replicas=1)), running("a"), running("b"), status=RAY_RUNNING
    )
    del observed.deployed[0].live.manifest["spec"]["submitterPodTemplate"]

    assert outcome(after(observed, 9999)) == HEALTHY
    assert "lack our label" in decide(observed).status.warnings[0]


def drained(**annotations):
    observed = one_job(running(delete_at=NOW + 120, delete_grace=120, **DRAINED), **annotations)
    return with_status(observed, decide(observed).status)


def test_a_job_that_backs_off_from_a_drain_uses_up_no_grace():
    gone = with_component(drained(retryLimit=0), 0)

    assert outcome(after(gone, 305)) == HEALTHY
    assert outcome(after(gone, 315)) == ("Resetting", "PodDisrupted", 0)


def test_a_job_that_fails_slowly_after_a_drain_uses_up_no_retry():
    late = {"conditions": conditions(NOW + 230, Failed="BackoffLimitExceeded")}

    observed = later(with_component(drained(retryLimit=0), 0, failed(), status=late), 230)

    assert outcome(observed) == ("Resetting", "PodDisrupted", 0)


def test_a_replaced_pod_on_a_deleted_node_resets_nothing():
    observed = started(wrapper("w", deployment()), terminating("old", node="gone"), running("new"))

    assert outcome(replace(observed, nodes={"gone": None})) == HEALTHY


def deletes(observed):
    return [(w.ref.kind, w.propagation) for w in settled(observed).writes if isinstance(w, Delete)]


def test_a_finished_ray_jobs_cluster_is_deleted_while_other_components_run():
    observed = started(wrapper("w", ray_job(), job()), running(controller=CLUSTER), status=RAY_DONE)

    assert deletes(observed) == [("RayCluster", "Background")]
    assert settled(observed).confirm


def test_rays_clean_up_pod_is_awaited_and_may_bind_alone():
    cleaner = pending(
        labels={"ray.io/node-type": "redis-cleanup"}, controller=Ref("batch/v1", "Job", "j", "u")
    )
    observed = started(
        wrapper("w", ray_job(replicas=1), podGroup="volcano"), cleaner, status=RAY_DONE
    )
    [group] = observed.gang.objects(observed.wrapper, 2)
    observed = replace(with_status(observed, settled(observed).status), pod_group=Live.of(group))

    decision = settled(later(observed, 5))

    assert decision.status.phase == "Running"
    beside_the_workload = [write for write in decision.writes if write.ref.kind != "Workload"]
    assert beside_the_workload == [Patch(observed.gang.ref, {"spec": {"minMember": 1}})]


@pytest.mark.parametrize(
    "part", [ray_service(), component(WIDGET, pod_set())], ids=["RayService", "unknown"]
)
def test_a_kind_whose_controller_may_ignore_its_deletion_is_deleted_in_the_background(part):
    observed = with_workload(started(wrapper("w", part), running()), Evicted="Preempted")

    assert [propagation for _, propagation in deletes(observed)] == ["Background"]


@pytest.mark.parametrize(("part", "delay"), [(deployment(), 30), (leader_worker_set(), 600)])
def test_a_stuck_foreground_deletion_becomes_a_background_one(part, delay):
    observed = with_component(started(wrapper("w", part)), 0, deleting=True)
    live = replace(observed.deployed[0].live, finalizers=("foregroundDeletion",))
    observed = with_workload(replace(observed, deployed=[Deployed(live)]), Evicted="Preempted")
    observed = with_status(observed, settled(observed).status)

    assert deletes(later(observed, delay)) == []
    assert settled(later(observed, delay)).wake_at == NOW + delay + 1
    assert deletes(later(observed, delay + 1)) == [(part["kind"], "Background")]


DIPS = {
    "a RayJob between two tries": (ray_job(replicas=2), {"jobDeploymentStatus": "Retrying"}, 3),
    "a JobSet that has not noticed its dead pods": (
        job_set("s", stage("a", size=4)),
        {"replicatedJobsStatus": [{"name": "a", "ready": 1}]},
        4,
    ),
}


@pytest.mark.parametrize(("part", "status", "size"), DIPS.values(), ids=DIPS)
def test_a_temporary_drop_in_pods_does_not_shrink_the_gang(part, status, size):
    observed = started(wrapper("w", part, podGroup="coscheduling"), status=status)

    assert decide(observed).status.pod_group.min_member == size


@pytest.mark.parametrize("gang", ["none", "volcano"])
def test_a_negative_replica_count_in_the_live_object_does_not_break_health_checks(gang):
    observed = started(
        wrapper("w", ray_cluster(replicas=1), podGroup=gang), running("a"), running("b")
    )
    observed.deployed[0].live.manifest["spec"]["workerGroupSpecs"][0]["replicas"] = -1

    assert outcome(observed) == HEALTHY
    assert decide(observed).status.holds("PodsReady")


def test_kueue_sees_the_anti_affinity_to_marked_nodes():
    manifest = wrapper("w", job(pods=template(gpus=1)))

    (charged,) = compose_workload(parsed(manifest), reviewed(manifest).plan, None)["spec"][
        "podSets"
    ]

    assert "EVICT" in str(charged["template"]["spec"]["affinity"])


@pytest.mark.parametrize(
    ("nodes", "status", "phase"), [({"node": None}, {}, "Suspending"), ({}, FAILED, "Resuming")]
)
def test_a_topology_assignment_is_given_up_only_to_leave_a_node(nodes, status, phase):
    assignment = {"name": "w-0", "count": 1, "topologyAssignment": {"levels": ["hostname"]}}
    pinned = {"admission": {"clusterQueue": "cluster", "podSetAssignments": [assignment]}}
    observed = replace(with_workload(one_job(running(), status=status), status=pinned), nodes=nodes)
    observed = emptied(with_status(observed, settled(observed).status))
    observed = with_status(observed, settled(observed).status)

    assert decide(later(observed, 91)).status.phase == phase


def test_a_count_that_cannot_be_read_reclaims_nothing():
    manifest = job_set("s", stage("a"))
    manifest["spec"]["failurePolicy"] = {"maxRestarts": -1}

    decision = settled(started(wrapper("w", manifest), running()))

    assert (decision.status.phase, decision.status.reclaimed) == ("Running", None)


@pytest.mark.parametrize(("ago", "phase"), [(10, "Running"), (400, "Resetting")])
def test_the_wait_for_a_components_own_podgroup_begins_at_its_creation(ago, phase):
    observed = one_job()
    observed = replace(
        observed,
        deployed=[
            replace(observed.deployed[0], unaccepted_group=Cause("GangPending", "PodGroup g"))
        ],
    )
    created = observed.status.component_status[0].set("ResourcesDeployed", True, "x", "", NOW - ago)
    status = observed.status.with_component(0, created).set("PodsReady", False, "x", "", NOW - 900)

    assert decide(with_status(observed, status)).status.phase == phase
