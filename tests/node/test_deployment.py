"""The operator's own pods."""

import threading
from concurrent.futures import ThreadPoolExecutor

from kueue_appwrapper.sandbox.appwrapper import NAMESPACE
from tests.builders import wrapper
from tests.e2e.harness import Recorder
from tests.node.harness import cluster
from tests.node.harness.images import OPERATOR
from tests.node.harness.jobs import job, wait_for_file
from tests.node.harness.steps import ended, pods, running_pod

UPGRADE = "localhost/kueue-appwrapper:second"


def test_both_replicas_run_as_a_nameless_user_and_have_not_restarted(sandbox, guest):
    replicas = cluster.wait_for_rollout(sandbox)

    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in replicas] == [0, 0]
    assert guest.run("ps -C python -o user=,group=").split() == ["65532"] * 4


def test_a_running_job_survives_a_rolling_upgrade(sandbox, guest, tenant, touch, request):
    tenant.create(wrapper("long", job(tenant, "long", wait_for_file("go")), retryLimit=0))
    before = running_pod(tenant, "long")
    old = [pod["metadata"]["name"] for pod in cluster.wait_for_rollout(sandbox)]
    replicas, done = Recorder(sandbox.client.within(NAMESPACE), "pods"), threading.Event()
    request.addfinalizer(replicas.close)
    guest.run(f"ctr --namespace k8s.io images tag {OPERATOR} {UPGRADE}")

    def keep_submitting():
        while not done.wait(1):
            tenant.create(wrapper(), dry_run=True)

    with ThreadPoolExecutor() as pool:
        submitting = pool.submit(keep_submitting)
        try:
            cluster.install(sandbox, UPGRADE)
            new = cluster.wait_for_rollout(sandbox)
        finally:
            done.set()
        submitting.result()

    assert [pod["spec"]["containers"][0]["image"] for pod in new] == [UPGRADE] * 2
    for name in old:
        [last] = replicas.wait("DELETED", name).object["status"]["containerStatuses"]
        assert last["state"]["terminated"]["exitCode"] == 0
    touch("go")
    status = ended(tenant, "long")
    assert (status["phase"], len(status["attempts"])) == ("Succeeded", 1)
    assert [pod["metadata"]["uid"] for pod in pods(tenant, "long")] == [before["metadata"]["uid"]]
