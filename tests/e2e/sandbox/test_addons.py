"""The add-ons work on their own, with no AppWrapper involved."""

import pytest

from tests.e2e.harness import condition, wait_for
from tests.e2e.sandbox.objects import custom, own_node, phase, pod, pod_spec

pytestmark = [
    pytest.mark.usefixtures("sandbox"),
    pytest.mark.only_in("builtin", "the mode plays no part"),
]


def test_a_jobset_completes(tenant, needs):
    needs("jobsets")
    job = {"spec": {"parallelism": 2, "completions": 2, "template": {"spec": pod_spec("exit 0")}}}
    spec = {"replicatedJobs": [{"name": "workers", "replicas": 2, "template": job}]}
    tenant.create(custom("jobset.x-k8s.io/v1alpha2", "JobSet", "set", spec))

    wait_for(lambda: condition(tenant.get("jobsets", "set"), "Completed")["status"] == "True")
    assert len(tenant.list("pods")) == 4


def test_an_mpijob_succeeds_with_its_launcher(tenant, needs):
    needs("mpijobs")
    roles = {
        "Launcher": {"replicas": 1, "template": {"spec": pod_spec("sleep 0.5")}},
        "Worker": {"replicas": 2, "template": {"spec": pod_spec()}},
    }
    tenant.create(custom("kubeflow.org/v2beta1", "MPIJob", "mpi", {"mpiReplicaSpecs": roles}))

    wait_for(lambda: condition(tenant.get("mpijobs", "mpi"), "Succeeded")["status"] == "True")
    assert len(tenant.list("pods")) == 3


def test_a_leaderworkerset_becomes_available(tenant, needs):
    needs("leaderworkersets")
    group = {"size": 3, "workerTemplate": {"spec": pod_spec(restartPolicy="Always")}}
    spec = {"replicas": 1, "leaderWorkerTemplate": group}
    tenant.create(custom("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "serve", spec))

    wait_for(lambda: condition(tenant.get("lws", "serve"), "Available")["status"] == "True")
    assert len(tenant.list("pods")) == 3


GANGS = {
    "coscheduling": (
        "scheduling.x-k8s.io/v1alpha1",
        {
            "schedulerName": "scheduler-plugins-scheduler",
            "labels": {"scheduling.x-k8s.io/pod-group": "gang"},
        },
    ),
    "volcano": (
        "scheduling.volcano.sh/v1beta1",
        {"schedulerName": "volcano", "annotations": {"scheduling.k8s.io/group-name": "gang"}},
    ),
}


@pytest.mark.parametrize(("version", "membership"), GANGS.values(), ids=GANGS)
def test_a_gang_binds_only_once_all_of_it_fits(tenant, needs, version, membership):
    groups = f"podgroups.{version.split('/')[0]}"
    needs(groups)
    here = own_node(tenant, capacity={"cpu": "3"})
    tenant.create(pod("squatter", cpu="1", **here))
    wait_for(lambda: phase(tenant, "squatter") == "Running")
    tenant.create(custom(version, "PodGroup", "gang", {"minMember": 3}))
    pods = tenant.record("pods")
    for name in "abc":
        tenant.create(pod(name, cpu="1", **here, **membership))
    wait_for(lambda: condition(tenant.get("pods", "c"), "PodScheduled")["status"] == "False")
    assert not pods.matching(where=lambda p: p["spec"]["nodeName"])

    tenant.delete("pods", "squatter")
    wait_for(lambda: tenant.get(groups, "gang")["status"]["running"] == 3)
    assert tenant.get(groups, "gang")["status"]["phase"] == "Running"
