import pytest

from kueue_appwrapper.k8s.quantities import format_resources
from kueue_appwrapper.kinds import kind_of
from tests.builders import deployment, job, job_set, pod, resource, stage, stateful_set, wrapper
from tests.unit.kinds.manifests import (
    leader_worker_set,
    mpi,
    pytorch,
    ray_cluster,
    ray_job,
    ray_service,
    roles,
    volcano_job,
)
from tests.unit.situations import conditions, failed, reviewed, running, succeeded


def kind(manifest):
    return kind_of(manifest["apiVersion"], manifest["kind"])


EXCLUSIVE = job_set("s", stage("a", replicas=2, size=3))
EXCLUSIVE["metadata"]["annotations"] = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
STAGED = job_set("s", stage("a", size=2), stage("b", replicas=2, size=2, after=("a", "Complete")))
WAITING_LAUNCHER = {"launcherCreationPolicy": "WaitForWorkersReady"}

# Each pod set's (most pods at once, pods that exist without waiting).
COUNTS = {
    "Pod": (pod(), [(1, 1)]),
    "Job": (job(), [(1, 1)]),
    "a Job counts its parallelism": (job(parallelism=2, completions=8), [(2, 2)]),
    "completions cap a Job's parallelism": (job(parallelism=9, completions=3), [(3, 3)]),
    "an explicit 0 is not the default": (job(parallelism=0), [(0, 0)]),
    "Deployment": (deployment(replicas=3), [(3, 3)]),
    "ReplicaSet": (deployment(kind="ReplicaSet"), [(1, 1)]),
    "ReplicationController": (
        deployment(kind="ReplicationController", replicas=2) | {"apiVersion": "v1"},
        [(2, 2)],
    ),
    "an ordered StatefulSet starts with one pod": (stateful_set(replicas=3), [(3, 1)]),
    "parallel StatefulSet": (stateful_set(replicas=3, podManagementPolicy="Parallel"), [(3, 3)]),
    "a JobSet's dependent Jobs start later": (STAGED, [(2, 2), (4, 0)]),
    "an in-order JobSet starts with its first entry": (
        job_set("s", stage("a"), stage("b"), startupPolicy={"startupPolicyOrder": "InOrder"}),
        [(1, 1), (1, 0)],
    ),
    "exclusive topology starts one pod per Job": (EXCLUSIVE, [(6, 2)]),
    "PyTorchJob, roles in any case": (pytorch(worker=3, master=None), [(1, 1), (3, 3)]),
    "an elastic job with no autoscaler counts its replicas": (
        pytorch({"elasticPolicy": {"maxReplicas": 8}}, Worker=2),
        [(2, 2)],
    ),
    "an elastic job with an autoscaler counts maxReplicas": (
        pytorch({"elasticPolicy": {"maxReplicas": 8, "metrics": [{}]}}, Worker=2),
        [(8, 2)],
    ),
    "TFJob": (
        roles("TFJob", "tfReplicaSpecs", Chief=1, PS=2, Worker=3, Evaluator=None),
        [(1, 1), (2, 2), (3, 3), (1, 1)],
    ),
    "XGBoostJob": (roles("XGBoostJob", "xgbReplicaSpecs", Master=1, Worker=2), [(1, 1), (2, 2)]),
    "PaddleJob": (roles("PaddleJob", "paddleReplicaSpecs", Worker=2), [(2, 2)]),
    "JAXJob": (roles("JAXJob", "jaxReplicaSpecs", Worker=4), [(4, 4)]),
    "MPIJob workers default to none": (mpi(Launcher=None, Worker=None), [(1, 1), (0, 0)]),
    "MPIJob whose launcher waits": (mpi(WAITING_LAUNCHER, Launcher=1, Worker=2), [(1, 0), (2, 2)]),
    "numOfHosts multiplies Ray pods": (ray_cluster(replicas=2, numOfHosts=4), [(1, 1), (8, 8)]),
    "Ray replicas are clamped": (ray_cluster(minReplicas=2, maxReplicas=5), [(1, 1), (2, 2)]),
    "an autoscaling Ray group counts maxReplicas": (
        ray_cluster(True, replicas=1, maxReplicas=5, numOfHosts=2),
        [(1, 1), (10, 2)],
    ),
    "a suspended Ray group": (ray_cluster(True, replicas=3, suspend=True), [(1, 1), (0, 0)]),
    "RayJob": (ray_job(replicas=2), [(1, 1), (2, 2), (1, 0)]),
    "RayJob with no submitter pod": (
        ray_job({"submissionMode": "HTTPMode"}, replicas=2),
        [(1, 1), (2, 2)],
    ),
    "RayService": (ray_service(replicas=2), [(1, 1), (2, 2)]),
    "LeaderWorkerSet": (leader_worker_set(), [(2, 2), (4, 4)]),
    "LeaderReady workers wait": (leader_worker_set(startupPolicy="LeaderReady"), [(2, 2), (4, 0)]),
    "leaders use workerTemplate": (leader_worker_set(False, startupPolicy="LeaderReady"), [(6, 2)]),
    "Volcano Job": (
        volcano_job({"replicas": 2}, {"replicas": 3, "dependsOn": {"name": ["a"]}}, {}),
        [(2, 2), (3, 0), (0, 0)],
    ),
}


@pytest.mark.parametrize(("manifest", "want"), COUNTS.values(), ids=COUNTS)
def test_each_kind_counts_its_peak_and_initial_pods(manifest, want):
    found = reviewed(wrapper("w", manifest))

    assert found.findings == ()
    assert [(p.allocation.wanted, p.at_start) for p in found.plan.pod_sets()] == want


@pytest.mark.parametrize(
    ("memory", "head_memory", "worker_memory"),
    [
        ({"memory": "1Mi"}, {"memory": "713Mi"}, {"memory": "256Mi"}),
        ({}, {"memory": "712Mi"}, {"memory": "256Mi"}),
    ],
)
def test_rays_own_containers_are_charged_whatever_the_user_asks_for(
    memory, head_memory, worker_memory
):
    manifest = ray_job({"submissionMode": "SidecarMode"}, True, maxReplicas=1)
    head_spec = manifest["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
    head_spec["containers"][0]["resources"]["requests"] |= memory

    head, worker = reviewed(wrapper("w", manifest)).plan.pod_sets()

    assert format_resources(head.requests) == {"cpu": "2"} | head_memory
    assert format_resources(worker.requests) == {"cpu": "1"} | worker_memory


def true(type_):
    return {"conditions": conditions(**{type_: "Reason"})}


def unready(reason):
    return {"conditions": [{"type": "Ready", "status": "False", "reason": reason}]}


SPARK = resource("sparkoperator.k8s.io/v1beta2", "SparkApplication", "x")
TRAIN = resource("trainer.kubeflow.org/v1alpha1", "TrainJob", "x")
VERDICTS = [
    (pod(), {"phase": "Succeeded"}, True),
    (pod(), {"phase": "Failed"}, False),
    (pod(), {"phase": "Failed", **true("DisruptionTarget")}, None),
    (pod(), {"phase": "Succeeded", "reason": "Terminated", **true("DisruptionTarget")}, None),
    (job(), true("Complete"), True),
    (job(), true("Failed"), False),
    (job(), true("FailureTarget") | {"failed": 5}, None),
    (deployment(), true("ReplicaFailure"), None),
    (STAGED, true("Completed"), True),
    (STAGED, true("Complete"), None),
    (STAGED, true("Failed"), False),
    *(
        (roles(name, "specs"), true(type_), type_ == "Succeeded")
        for name in ("TFJob", "XGBoostJob", "PaddleJob", "JAXJob")
        for type_ in ("Succeeded", "Failed")
    ),
    (ray_cluster(), {"state": "failed"}, None),
    (ray_job(), {"jobStatus": "FAILED", "jobDeploymentStatus": "Running"}, None),
    (ray_job(), {"jobDeploymentStatus": "ValidationFailed"}, False),
    (ray_service(), unready("InitializingTimeout"), False),
    (ray_service(), unready("ZeroServeEndpoints"), None),
    (leader_worker_set(), true("Available"), None),
    (volcano_job(), {"state": {"phase": "Aborting"}}, None),
    (volcano_job(), {"state": {"phase": "Aborted"}}, False),
    (SPARK, {"applicationState": {"state": "COMPLETED"}}, True),
    (SPARK, {"applicationState": {"state": "FAILING"}}, None),
    (TRAIN, true("Failed"), False),
]


@pytest.mark.parametrize(("manifest", "status", "want"), VERDICTS)
def test_each_kinds_status_gives_its_verdict(manifest, status, want):
    verdict = kind(manifest).verdict(manifest | {"status": status})

    assert (verdict and verdict.succeeded) is want


def labelled(make, key, *values, **fields):
    return [make(f"pod-{i}", labels={key: value}, **fields) for i, value in enumerate(values)]


ROLE, NODE_TYPE = "training.kubeflow.org/job-role", "ray.io/node-type"
WORKER_INDEX = "leaderworkerset.sigs.k8s.io/worker-index"
EXPECTED = {
    "only the last completion is due": (job(parallelism=3, completions=7), {"succeeded": 6}, [], 1),
    "an uncounted success counts": (job(parallelism=2, completions=2), {}, [succeeded()], 1),
    "failed indexes do not return": (
        job(parallelism=4, completions=4, completionMode="Indexed"),
        {"completedIndexes": "0-1", "failedIndexes": "3"},
        [],
        1,
    ),
    "a work queue makes no pod after a success": (
        job(parallelism=3),
        {"succeeded": 1},
        [running()],
        1,
    ),
    "a succeeding Job expects no pods": (job(parallelism=3), true("SuccessCriteriaMet"), [], 0),
    "a Job about to fail is never ready": (job(parallelism=3), true("FailureTarget"), [], 1),
    "ordered sets expect one more pod": (stateful_set(replicas=5), {"availableReplicas": 2}, [], 3),
    "a JobSet expects only its first stage at the start": (STAGED, {}, [], 2),
    "stage 2 is next": (STAGED, {"replicatedJobsStatus": [{"name": "a", "succeeded": 1}]}, [], 4),
    "a succeeded worker is not expected": (pytorch(Master=1, Worker=2), {}, [succeeded()], 2),
    "a waiting MPI launcher is not expected yet": (
        mpi(WAITING_LAUNCHER, Launcher=1, Worker=2),
        {},
        labelled(running, ROLE, "worker", ready=True),
        2,
    ),
    "an MPI launcher is expected once its workers are ready": (
        mpi(WAITING_LAUNCHER, Launcher=1, Worker=2),
        {},
        labelled(running, ROLE, "worker", "worker", ready=True),
        3,
    ),
    "an MPI worker is not replaced": (
        mpi(Launcher=1, Worker=2),
        {},
        labelled(failed, ROLE, "worker"),
        2,
    ),
    "a RayJob's submitter is not expected before its cluster is up": (
        ray_job(replicas=2),
        {"jobDeploymentStatus": "Initializing"},
        [],
        3,
    ),
    "a RayJob that has scaled down expects fewer workers": (
        ray_job(None, True, replicas=4, minReplicas=1, maxReplicas=9),
        {"jobDeploymentStatus": "Running"},
        labelled(running, NODE_TYPE, "head", "worker"),
        3,
    ),
    "only the workers of a ready leader are expected": (
        leader_worker_set(startupPolicy="LeaderReady"),
        {},
        labelled(running, WORKER_INDEX, "0", ready=True),
        4,
    ),
    "Volcano needs only minAvailable": (volcano_job({"replicas": 6}, minAvailable=3), {}, [], 3),
}


@pytest.mark.parametrize(("manifest", "status", "pods", "want"), EXPECTED.values(), ids=EXPECTED)
def test_pods_that_should_exist_now(manifest, status, pods, want):
    assert kind(manifest).expected(manifest | {"status": status}, pods) == want
