"""What `queue`, `explain` and `doctor` say of waiting jobs, against what Kueue then does."""

import os

import pytest
import yaml

from kueue_appwrapper.k8s.times import parse_time
from tests.builders import K, job, resource, template, wrapper
from tests.commands import run
from tests.e2e.harness import condition, wait_for
from tests.e2e.harness.commands import Commands
from tests.e2e.wrappers import steps

RBAC = "rbac.authorization.k8s.io/v1"


def limited(name, limit, grace=30, **options):
    pods = template(terminationGracePeriodSeconds=grace)
    return wrapper(name, job(name, pods), timeLimit=limit, **options)


def starts(cli):
    (view,) = cli("queue", "user-queue", "-o", "json").json
    return {each["name"]: each["start"] for each in view["waiting"] + view["notYetQueued"]}


def member_of(tenant, kubeconfig):
    """Someone with the rights that the recipe for a team gives."""
    for kind, role in (("RoleBinding", "team"), ("ClusterRoleBinding", "quota-viewer")):
        bound = {"roleRef": {"kind": "ClusterRole", "name": f"appwrapper-{role}-role"}}
        bound["subjects"] = [{"kind": "User", "name": tenant.name}]
        tenant.create(resource(RBAC, kind, tenant.name, **bound))
    cli = Commands(kubeconfig, tenant.name)
    cli.flags += ["--as", tenant.name]
    return cli


def test_starts_add_up_the_limits_of_bare_and_wrapped_jobs(tenant, cli, kubeconfig):
    tenant.set_quota(cpu=1)
    member, high = member_of(tenant, kubeconfig), {K + "priority-class": tenant.priority_class(9)}
    tenant.create(limited("first", "1h", grace=300, labels=high))
    steps.ready(tenant, "first")
    bare = job("bare")
    bare["metadata"]["labels"] = high | {K + "queue-name": tenant.queue}
    bare["metadata"]["labels"][K + "max-exec-time-seconds"] = "600"
    tenant.create(bare)
    tenant.create(limited("second", "2h", grace=0))
    tenant.create(wrapper("endless", job("endless"), after="second"))
    tenant.create(wrapper("last", job("last"), after="endless"))
    want = {"bare": 3900, "second": 4500, "endless": 11700}

    def as_wanted(reader):
        found = starts(reader)
        assert found["last"]["code"] == "AwaitsOthers", found
        return all(-200 < (found[name]["seconds"] or 0) - want[name] < 20 for name in want)

    wait_for(lambda: len(starts(cli)) == 4 and as_wanted(cli) and as_wanted(member))
    assert "It should start by" in member("explain", "endless").out
    assert "Its start is not known: it waits for endless" in cli("explain", "last").out

    tenant.patch("clusterqueues", tenant.name, {"spec": {"stopPolicy": "Hold"}})

    assert f"ClusterQueue {tenant.name} is stopped" in member("queue").out
    assert {start["code"] for start in starts(cli).values()} == {"QueueStopped"}


def test_a_member_is_not_told_a_time_that_a_hidden_job_could_spoil(new_tenant, kubeconfig):
    own, other = new_tenant(), new_tenant()
    own.set_quota(cpu=1)
    other.create(steps.kueue("LocalQueue", "shared", spec={"clusterQueue": own.name}))
    member = member_of(own, kubeconfig)
    own.create(limited("first", "1h"))
    steps.ready(own, "first")
    own.create(limited("w", "1h"))
    wait_for(lambda: starts(member).get("w", {}).get("by"))

    other.create(limited("secret", "1h", queue="shared"))

    wait_for(lambda: starts(member)["w"]["code"] == "Hidden")
    assert "secret" not in member("queue").out
    assert all(start["by"] for start in starts(Commands(kubeconfig, own.name)).values())


def test_kueue_admits_a_job_when_we_said(tenant, cli):
    tenant.set_quota(cpu=1)
    stubborn = template("trap '' TERM; serve", terminationGracePeriodSeconds=3)
    tenant.create(wrapper("first", job("first", stubborn), timeLimit="1h"))
    steps.ready(tenant, "first")
    tenant.create(wrapper("w", job("w")))
    steps.waits(tenant, "w")

    steps.set_annotations(tenant, "first", timeLimit="8s")
    soon = wait_for(lambda: (start := starts(cli)["w"])["seconds"] < 60 and start)

    steps.ready(tenant, "w")
    reserved = condition(steps.workload(tenant, "w"), "QuotaReserved")
    assert -8 < parse_time(reserved["lastTransitionTime"]) - parse_time(soon["by"]) < 20


FAIR_SHARING = {"usageHalfLifeTime": "1h", "usageSamplingInterval": "1s"}


@pytest.mark.skipif(not os.environ.get("VISIBILITY"), reason="it links a Kueue of its own")
def test_fair_sharing_has_kueues_order_and_its_loop_is_found(
    private_sandbox, new_tenant, kueue_mode, tmp_path
):
    config = {"featureGates": {"VisibilityOnDemand": True}, "admissionFairSharing": FAIR_SHARING}
    (tmp_path / "kueue.yaml").write_text(yaml.safe_dump(config))
    box = private_sandbox(kueue_mode=kueue_mode, kueue_config=tmp_path / "kueue.yaml")
    tenant = new_tenant(box)
    cli, member = Commands(box.kubeconfig, tenant.name), member_of(tenant, box.kubeconfig)
    stored = tenant.get("clusterqueues", tenant.name)["spec"]
    stored["admissionScope"] = {"admissionMode": "UsageBasedAdmissionFairSharing"}
    stored["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"] = "40"
    tenant.create(steps.kueue("ClusterQueue", "fair", spec=stored))
    for name in ("busy", "idle"):
        tenant.create(steps.kueue("LocalQueue", name, spec={"clusterQueue": "fair"}))
    high = {K + "priority-class": tenant.priority_class(9)}

    def submit(name, queue, cpu, labels=None):
        pods = template(cpu=str(cpu))
        tenant.create(wrapper(name, job(name, pods), queue=queue, labels=labels, timeLimit="1h"))

    submit("stays", "busy", 38, high), submit("goes", "busy", 2, high)
    steps.ready(tenant, "stays"), steps.ready(tenant, "goes")
    submit("high", "busy", 2, high), submit("low", "idle", 2)

    def order(reader):
        (view,) = reader("queue", "busy", "-o", "json").json
        return view["order"], [(each["position"], each["name"]) for each in view["waiting"]]

    want = [(1, "low"), (2, "high")]
    wait_for(lambda: order(cli) == order(member) == ("kueue", want))
    wait_for(lambda: cli("queue", "busy", "-o", "json").json[0]["shares"][1]["usageShare"] == 1)
    assert cli("queue").out.count("ClusterQueue fair") == 1
    box.process("kueue").kill()
    assert order(cli) == order(member) == ("estimate", want)
    box.set_kueue_mode(kueue_mode)

    tenant.delete("aw", "goes")

    def finding():
        results = run("doctor", "-o", "json", "--kubeconfig", str(box.kubeconfig)).json["results"]
        return next((each for each in results if each["code"] == "RepeatedPreemption"), None)

    assert f"AppWrapper {tenant.name}/low has been preempted" in wait_for(finding)["message"]
