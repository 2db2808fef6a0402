"""Pod states that a real kubelet reports, and that the simulated one reproduces."""

from tests.builders import container, job, template, wrapper
from tests.e2e.harness import TERMINATION_SECONDS, condition, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import in_phase, ready, running_pods

SIDECAR = container(name="sidecar", cpu="10m", restartPolicy="Always")


def test_the_pod_that_failed_is_blamed_and_not_a_stopped_sidecar(tenant, cli):
    good = job("good", template("exit 0", initContainers=[SIDECAR]))
    bad = job("bad", template("sleep 2; exit 3", initContainers=[SIDECAR]), backoffLimit=0)
    tenant.create(wrapper("w", good, bad, retryLimit=0))

    assert "because pod bad-" in cli.explained("w", "Failed", "exited with code 3")["cause"]


def test_a_quick_reboot_uses_no_retry_and_is_no_exit_code(tenant):
    steps.place_on_own_nodes(tenant)
    node = steps.own_node(tenant)
    settings = {"retryLimit": 0, "retryableExitCodes": "1", **steps.AT_ONCE}
    tenant.create(wrapper("w", job(backoffLimit=0), **settings))
    ready(tenant, "w")

    tenant.patch_status("nodes", node, {"nodeInfo": {"bootID": "second"}})

    first = ready(tenant, "w", attempt=2)["status"]["attempts"][0]
    assert (first["reason"], "NodeRestarted" in first["message"]) == ("PodDisrupted", True)


def test_a_crash_looping_init_container_is_the_cause(tenant, cli):
    crashing = [container("exit 4", name="prepare")]
    shape = template(initContainers=crashing, restartPolicy="OnFailure")
    tenant.create(wrapper("w", job(pods=shape, backoffLimit=100), retryLimit=0))

    cli.explained("w", "CrashLoop", "container prepare")
    steps.set_annotations(tenant, "w", warmupGracePeriodDuration="0s")

    message = condition(in_phase(tenant, "w", "Failed"), "Unhealthy")["message"]
    assert "container prepare: CrashLoopBackOff with exit code 4" in message


def test_a_pod_that_is_forced_out_is_killed_before_its_quota_goes_back(tenant):
    slow = template(annotations={TERMINATION_SECONDS: "3000"}, terminationGracePeriodSeconds=3600)
    tenant.create(wrapper("w", job(pods=slow), forcefulDeletionGracePeriodDuration="1s"))
    running_pods(tenant, "w", 1)
    pods, wrappers = tenant.record("pods"), tenant.record("aw")

    steps.set_annotations(tenant, "w", hold="true")

    released = wrappers.wait(where=lambda w: steps.phase(w) == "Suspended")
    killed = pods.wait(where=lambda p: steps.phase(p) == "Failed")
    assert killed.version < released.version
    assert killed.object["metadata"]["deletionGracePeriodSeconds"] == 1


def test_a_pod_that_never_turns_ready_is_not_listed_as_ready(tenant, cli):
    probed = container(readinessProbe={"exec": {"command": ["false"]}})
    tenant.create(wrapper("w", job(pods=template(containers=[probed]))))
    ready(tenant, "w")

    wait_for(lambda: cli("list").out.splitlines()[1].split()[3] == "0/1")
    cli.explained("w", "Running", "(0 ready)")
