"""Jobs that go on with fewer pods than they ask for, and ends that a retry cannot mend."""

import pytest

from kueue_appwrapper.kinds import kind_of
from tests.unit.kinds.manifests import pytorch, ray_job, roles, volcano_job
from tests.unit.situations import failed, pending, running

WORKER = {"labels": {"training.kubeflow.org/replica-type": "worker"}}
RAY_WORKER = {"labels": {"ray.io/node-type": "worker"}}
ELASTIC = pytorch({"elasticPolicy": {"minReplicas": 2, "maxReplicas": 4}}, Worker=3)
DYNAMIC = roles("TFJob", "tfReplicaSpecs", spec={"enableDynamicWorker": True}, Chief=1, Worker=2)
AUTOSCALED = ray_job({"submissionMode": "HTTPMode"}, True, replicas=1, minReplicas=1, maxReplicas=4)


def kind(manifest):
    return kind_of(manifest["apiVersion"], manifest["kind"])


# The pods that must run now, and those that the gang must count.
SIZES = {
    "an elastic job needs only its minimum": (ELASTIC, [running(**WORKER)] * 2, (2, 3)),
    "an elastic job expects the workers that run": (ELASTIC, [running(**WORKER)] * 3, (3, 3)),
    "a dynamic TFJob does not expect a failed worker": (DYNAMIC, [failed(**WORKER)], (2, 2)),
    "a Ray worker above the minimum may wait for room": (
        AUTOSCALED,
        [running(), running(**RAY_WORKER), pending(**RAY_WORKER)],
        (2, 3),
    ),
}


@pytest.mark.parametrize(("live", "pods", "want"), SIZES.values(), ids=SIZES)
def test_expected_pods_and_gang_size(live, pods, want):
    assert (kind(live).expected(live, pods), kind(live).still_to_run(live, pods)) == want


TERMINATED = {"state": {"phase": "Terminated"}}
BY_POLICY = volcano_job({}, policies=[{"event": "PodFailed", "action": "TerminateJob"}])
ENDS = {
    "an aborted Volcano Job is not retried": (
        volcano_job({}),
        {"state": {"phase": "Aborted"}},
        False,
    ),
    "a Volcano Job that a person terminated is not retried": (volcano_job({}), TERMINATED, False),
    "a Volcano Job that its own policy terminated is retried": (BY_POLICY, TERMINATED, None),
    "a stopped RayJob is not retried": (
        ray_job(),
        {"jobDeploymentStatus": "Complete", "jobStatus": "STOPPED"},
        False,
    ),
    "a failed RayJob is retried": (
        ray_job(),
        {"jobDeploymentStatus": "Failed", "jobStatus": "FAILED"},
        None,
    ),
}


@pytest.mark.parametrize(("manifest", "status", "retryable"), ENDS.values(), ids=ENDS)
def test_whether_a_failure_is_retried(manifest, status, retryable):
    verdict = kind(manifest).verdict(manifest | {"status": status})

    assert (verdict.succeeded, verdict.retryable) == (False, retryable)
