"""What a custom kind creates after a `default` LocalQueue has appeared is charged only once."""

import pytest

from kueue_appwrapper.sandbox.options import KUEUE_MODES
from tests.builders import K, deployment, job, stateful_set, wrapper
from tests.e2e.harness import condition, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.custom_kinds import CustomKind


def test_its_jobs_run_on_its_own_quota(tenant):
    widget, workloads = CustomKind(tenant), tenant.record("workloads")
    tenant.set_quota(cpu=100)
    tenant.create(wrapper("w", widget.component(size=4)))
    widget.start_pods("first")
    steps.running_pods(tenant, "w", 1)
    steps.default_queue(tenant)

    live = widget.live()
    pods = live["spec"]["worker"]
    made = job("a", pods), stateful_set("b", pods), deployment("c", pods)
    for manifest in made:
        created = tenant.create(steps.owned_by(live, manifest))
        assert created["metadata"]["labels"][K + "queue-name"] == "default"

    def second_ones():
        return [w for w in tenant.list("workloads") if w["spec"]["queueName"] != tenant.queue]

    running = steps.running_pods(tenant, "w", 4)
    wait_for(lambda: [condition(w, "Finished")["status"] for w in second_ones()] == ["True"] * 2)
    admitted = workloads.matching(where=lambda w: w["status"]["admission"])
    assert len({change.name for change in admitted}) == 1
    assert steps.uids(steps.running_pods(tenant, "w", 4)) == steps.uids(running)
    tenant.delete("aw", "w")
    steps.gone(tenant, "aw", "pods", "workloads")


def test_a_copy_of_its_pods_is_queued_as_any_job(tenant):
    widget = CustomKind(tenant)
    tenant.create(wrapper("w", widget.component(size=1)))
    widget.start_pods("first")
    steps.default_queue(tenant)

    tenant.create(job("copy", widget.live()["spec"]["worker"]))

    def copys():
        (found,) = (w for w in tenant.list("workloads") if w["spec"]["queueName"] == "default")
        return found

    wait_for(lambda: len(tenant.list("workloads")) == 2)
    wait_for(lambda: condition(copys(), "Admitted")["status"] == "True")
    assert condition(copys(), "Finished").get("reason") != "PaidByAppWrapper"


@pytest.mark.parametrize("mode", KUEUE_MODES)
def test_an_outage_charges_nothing_twice_and_holds_up_no_other_job(
    private_sandbox, new_tenant, mode
):
    box = private_sandbox(kueue_mode=mode)
    tenant = new_tenant(box)
    widget, workloads = CustomKind(tenant), tenant.record("workloads")
    tenant.set_quota(cpu=100)
    tenant.create(wrapper("w", widget.component(size=3)))
    tenant.create(wrapper("plain", job("plain")))
    widget.start_pods("first")
    steps.running_pods(tenant, "w", 1)
    (model,) = steps.running_pods(tenant, "plain", 1)
    box.operator.stop()
    steps.default_queue(tenant)

    widget.start_pods("second")
    live = widget.live()
    tenant.create(steps.owned_by(live, job("third", live["spec"]["worker"])))
    containers = [each | {"volumeMounts": []} for each in model["spec"]["containers"]]
    tenant.create(job("copy", {"spec": {"containers": containers, "restartPolicy": "Never"}}))

    def admitted():
        changes = workloads.matching(where=lambda w: w["status"]["admission"])
        return {each.object["metadata"]["ownerReferences"][0]["name"] for each in changes}

    wait_for(lambda: "copy" in admitted())
    wait_for(lambda: "second-workloads" in box.process("kueue").log.read_text())
    box.start_operator()

    steps.running_pods(tenant, "w", 3)
    assert admitted() == {"w", "plain", "copy"}
    assert not tenant.get("aw", "w")["status"].get("resettingCount")
