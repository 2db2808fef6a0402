"""Gangs for labelled pods outside any AppWrapper, bound by the sandbox's schedulers."""

import pytest

from kueue_appwrapper.podgroup import SCHEDULERS
from kueue_appwrapper.podgroup.base import GangSettings
from tests.builders import A, K, deployment, job, ours, pod, resource, stateful_set, template
from tests.e2e.harness import ApiError, condition, wait_for
from tests.e2e.sandbox.objects import own_node, phase
from tests.e2e.wrappers.steps import default_queue, gang_size, gang_sizes, owned_by

pytestmark = pytest.mark.only_in("builtin", "the mode plays no part")

GATE = {"name": "workload.codeflare.dev/pod-group"}


class Gangs:
    """Builds a tenant's gang pods for one scheduler, and reads their PodGroups' sizes."""

    def __init__(self, tenant, name):
        self.tenant, self.name = tenant, name
        self.resource = f"podgroups.{SCHEDULERS[name].api_version.split('/')[0]}"

    def pods(self, command="serve", cpu="10m", labels=None, **fields):
        return template(command, cpu, labels={A + "podGroup": self.name} | (labels or {}), **fields)

    def sizes(self):
        return gang_sizes(self.tenant, self.name)


@pytest.fixture(params=SCHEDULERS)
def gangs(request, tenant, needs, sandbox):
    if request.config.getoption("--no-webhooks"):
        pytest.skip("needs the pod webhook")
    found = Gangs(tenant, request.param)
    needs(found.resource)
    return found


def running(tenant):
    return sum(p["status"]["phase"] == "Running" for p in tenant.list("pods"))


def events(tenant, reason):
    return tenant.list("events", fields=f"reason={reason}")


def test_a_job_binds_whole_once_it_fits_and_its_group_goes_with_it(tenant, gangs):
    here = own_node(tenant, capacity={"cpu": "3"})
    tenant.create(pod("squatter", template(**here)))
    wait_for(lambda: phase(tenant, "squatter") == "Running")
    pods, groups = tenant.record("pods", A + "podGroup"), tenant.record(gangs.resource)
    owner = tenant.create(job(pods=gangs.pods(cpu="1", **here), parallelism=3))

    def refused():
        members = tenant.list("pods", labels=A + "podGroup")
        reasons = [condition(p, "PodScheduled")["reason"] for p in members]
        # Volcano calls the members that would fit Schedulable.
        return len(reasons) == 3 and {*reasons} - {"Schedulable"} == {"Unschedulable"}

    wait_for(refused, "the scheduler to refuse all three")
    assert not pods.matching(where=lambda p: p["spec"]["nodeName"])
    assert all(GATE in c.object["spec"]["schedulingGates"] for c in pods.matching("ADDED"))
    ready = groups.wait(where=SCHEDULERS[gangs.name].has_accepted)
    assert ready.version < pods.wait(where=lambda p: not p["spec"].get("schedulingGates")).version
    assert ready.name == f"podgroup-{owner['metadata']['uid']}"
    assert gangs.sizes() == [3]

    tenant.delete("pods", "squatter", grace=0)
    pods.wait(where=lambda p: p["status"]["phase"] == "Running", count=3)
    tenant.delete("jobs", "job")
    groups.wait("DELETED")


def test_a_gang_job_whose_last_wave_is_smaller_than_the_gang_completes(tenant, gangs):
    tenant.create(job(pods=gangs.pods("exit 0"), parallelism=3, completions=7))
    wait_for(lambda: condition(tenant.get("jobs", "job"), "Complete")["status"] == "True")
    assert len(tenant.list("pods")) == 7


def test_a_member_that_dies_after_another_succeeded_is_replaced(tenant, gangs):
    tenant.create(job(pods=gangs.pods(), parallelism=3, completions=3))
    wait_for(lambda: running(tenant) == 3)
    done, dead, _ = (p["metadata"]["name"] for p in tenant.list("pods"))
    tenant.patch_status("pods", done, {"phase": "Succeeded"})
    wait_for(lambda: tenant.get("jobs", "job")["status"]["succeeded"] == 1)
    tenant.delete("pods", done)
    # The Job's back-off runs from this time.
    ended = {"terminated": {"exitCode": 1, "finishedAt": "2020-01-01T00:00:00Z"}}
    status = {"name": "main", "state": ended, "ready": False, "restartCount": 0}
    tenant.patch_status("pods", dead, {"phase": "Failed", "containerStatuses": [status]})

    wait_for(lambda: running(tenant) == 2)
    assert gangs.sizes() == [2]


def test_a_groups_size_follows_its_owner_and_a_lost_group_comes_back(tenant, gangs):
    tenant.create(deployment(pods=gangs.pods(), replicas=2))
    wait_for(lambda: running(tenant) == 2 and gangs.sizes() == [2])
    for replicas in (4, 3):
        tenant.patch("deployments", "server", {"spec": {"replicas": replicas}})
        wait_for(lambda: running(tenant) == replicas and gangs.sizes() == [replicas])  # noqa: B023

    [group] = tenant.list(gangs.resource)
    tenant.delete(gangs.resource, group["metadata"]["name"])
    wait_for(lambda: gangs.sizes() == [3])


def test_an_ordered_stateful_set_and_a_lone_pod_get_groups_of_one(tenant, gangs):
    tenant.create(stateful_set(pods=gangs.pods(), replicas=3))
    lone = tenant.create(pod("lone", gangs.pods()))
    wait_for(lambda: running(tenant) == 4)
    if gangs.name == "kubernetes":  # A pod cannot join it later.
        assert gangs.sizes() == [1]
    else:
        assert gangs.sizes() == [1, 1]
        assert tenant.find(gangs.resource, f"podgroup-{lone['metadata']['uid']}")


def test_a_kueue_pod_group_is_one_gang_that_goes_with_its_last_pod(tenant, gangs):
    labels = {K + "queue-name": tenant.queue, K + "pod-group-name": "team"}
    pods = gangs.pods(labels=labels, annotations={K + "pod-group-total-count": "3"})
    for name in "abc":
        tenant.create(pod(name, pods))
    wait_for(lambda: running(tenant) == 3)
    [group] = tenant.list(gangs.resource)
    assert gang_size(group) == 3
    assert sorted(owner["name"] for owner in group["metadata"]["ownerReferences"]) == list("abc")

    for name in "abc":
        tenant.patch_status("pods", name, {"phase": "Succeeded"})
        tenant.delete("pods", name)
    wait_for(lambda: gangs.sizes() == [])


def test_pods_that_kueue_admits_one_by_one_are_not_held_for_each_other(tenant, gangs):
    tenant.set_quota(cpu=2)
    server = deployment(pods=gangs.pods(cpu="1"), replicas=3)
    server["metadata"]["labels"] = {K + "queue-name": tenant.queue}
    tenant.create(server)

    wait_for(lambda: running(tenant) == 2)
    if gangs.name == "kubernetes":  # It would hold them even in a gang of one.
        assert gangs.sizes() == []
        return
    assert gangs.sizes() == [1]
    [event] = wait_for(lambda: events(tenant, "GangOfOne"))
    assert "one by one" in event["message"]


@pytest.mark.parametrize("gangs", ["kubernetes", "coscheduling"], indirect=True)
def test_nor_are_those_that_a_default_queue_catches(tenant, gangs):
    tenant.set_quota(cpu=2)
    default_queue(tenant)

    tenant.create(deployment(pods=gangs.pods(cpu="1"), replicas=3) | {"kind": "ReplicaSet"})

    wait_for(lambda: running(tenant) == 2)


def test_a_queued_parallel_stateful_set_is_one_gang(tenant, gangs):
    members = stateful_set(pods=gangs.pods(), replicas=3, podManagementPolicy="Parallel")
    members["metadata"]["labels"] = {K + "queue-name": tenant.queue}
    tenant.create(members)
    wait_for(lambda: running(tenant) == 3)
    assert gangs.sizes() == [3]
    assert events(tenant, "GangOfOne") == []


@pytest.mark.parametrize("gangs", ["volcano"], indirect=True)
def test_pods_stay_gated_and_say_why_until_their_volcano_queue_exists(tenant, gangs):
    tenant.create(pod("lone", gangs.pods(annotations=ours(podGroupQueue=tenant.name))))
    [event] = wait_for(lambda: events(tenant, "GangBlocked"))
    assert f"Volcano queue {tenant.name} does not exist" in event["message"]
    assert tenant.get("pods", "lone")["spec"]["schedulingGates"] == [GATE]

    version = SCHEDULERS["volcano"].api_version
    tenant.create(
        {"apiVersion": version, "kind": "Queue", "metadata": {"name": tenant.name}, "spec": {}}
    )
    wait_for(lambda: running(tenant) == 1)


@pytest.mark.parametrize("gangs", ["coscheduling"], indirect=True)
def test_a_pod_that_names_another_scheduler_is_refused(tenant, gangs):
    with pytest.raises(ApiError, match="other would ignore the gang"):
        tenant.create(pod("lone", gangs.pods(schedulerName="other")))


def test_a_replacement_is_bound_after_succeeded_members_were_deleted(tenant, gangs):
    owner = tenant.create(resource("v1", "ConfigMap", "controller"))

    def create(name):
        member = pod(name, gangs.pods(annotations=ours(podGroupMinMember=2)))
        tenant.create(owned_by(owner, member))

    for name in ("done", "dead"):
        create(name)
    wait_for(lambda: running(tenant) == 2)
    for name, end in (("done", "Succeeded"), ("dead", "Failed")):
        tenant.patch_status("pods", name, {"phase": end})
        tenant.delete("pods", name)

    create("replacement")

    wait_for(lambda: phase(tenant, "replacement") == "Running")


# A pod cannot leave a gang of Kubernetes' own.
@pytest.mark.parametrize("gangs", ["coscheduling", "volcano", "kai"], indirect=True)
def test_a_pod_whose_label_is_removed_loses_its_gate_and_runs(tenant, gangs):
    owner = tenant.create(resource("v1", "ConfigMap", "controller"))
    # A PodGroup of another owner has the gang's name.
    taken = f"podgroup-{owner['metadata']['uid']}"
    tenant.create(*SCHEDULERS[gangs.name].objects(taken, 9, GangSettings()))
    tenant.create(owned_by(owner, pod("member", gangs.pods())))
    wait_for(lambda: events(tenant, "GangBlocked"))

    tenant.patch("pods", "member", {"metadata": {"labels": {A + "podGroup": None}}})

    wait_for(lambda: phase(tenant, "member") == "Running")


@pytest.mark.parametrize("gangs", ["volcano"], indirect=True)
def test_volcano_by_itself_binds_part_of_a_gang_that_requests_nothing(tenant, gangs):
    """This is the reason for our warning, which can go when Volcano changes."""
    volcano = SCHEDULERS["volcano"]
    tenant.create(*volcano.objects("theirs", 2, GangSettings()))
    for name, selector in (("fits", {}), ("does-not", {"no": "node"})):
        member = template(annotations={volcano.join_key: "theirs"}, schedulerName="volcano")
        member["spec"] |= {"nodeSelector": selector, "containers": [{"name": "c", "image": "i"}]}
        tenant.create(pod(name, member))

    wait_for(lambda: phase(tenant, "fits") == "Running")
    assert phase(tenant, "does-not") == "Pending"
