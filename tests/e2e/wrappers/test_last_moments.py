"""A pod that ignores SIGTERM is killed before its quota goes, or soon after Kueue has taken it."""

import pytest

from tests.builders import K, job, template, wrapper
from tests.e2e.harness import TERMINATION_SECONDS, wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import name_of, running_pods

BRIEF = {"forcefulDeletionGracePeriodDuration": "2s"}


def stubborn(gpus=0, **spec):
    slow = {TERMINATION_SECONDS: "3600"}
    return template(gpus=gpus, annotations=slow, terminationGracePeriodSeconds=86400, **spec)


def first_period(pods, victim):
    deleting = pods.wait(name=name_of(victim), where=lambda p: p["metadata"]["deletionTimestamp"])
    return deleting.object["metadata"]["deletionGracePeriodSeconds"]


@pytest.mark.parametrize("given", ["at submission", "while it runs"])
def test_a_job_that_is_suspended_in_place_has_ended_its_pods_before_its_quota_goes(tenant, given):
    tenant.set_quota(cpu=1)
    kept = job(pods=stubborn(), completions=2, backoffLimit=0)
    tenant.create(wrapper("w", kept, keepProgress="true", **BRIEF if "sub" in given else {}))
    (victim,) = running_pods(tenant, "w", 1)
    steps.ready(tenant, "w")
    steps.set_annotations(tenant, "w", **BRIEF)
    pods = tenant.record("pods")

    steps.preempt(tenant, 1)

    assert first_period(pods, victim) <= 2
    killed = pods.wait(name=name_of(victim), where=lambda p: steps.phase(p) == "Failed")
    assert killed.version < pods.wait("ADDED", where=lambda p: "urgent" in name_of(p)).version
    tenant.delete("aw", "urgent")
    (again,) = running_pods(tenant, "w", 1)
    assert again["metadata"]["ownerReferences"] == victim["metadata"]["ownerReferences"]
    assert not tenant.get("jobs", "job")["status"].get("failed")


def test_a_drain_gives_no_longer_than_the_forced_deletion_would(tenant):
    steps.own_node(tenant)
    tenant.create(wrapper("w", job(pods=stubborn(**steps.on_own_nodes(tenant))), **BRIEF))
    (victim,) = running_pods(tenant, "w", 1)
    pods = tenant.record("pods")

    steps.drain(tenant, victim)

    assert first_period(pods, victim) == 2


def test_a_deactivated_job_stops_soon_and_is_not_said_to_hold_quota(tenant, cli):
    steps.own_node(tenant, **{"nvidia.com/gpu": "8"})
    steps.place_on_own_nodes(tenant)
    pods, limit = tenant.record("pods"), {K + "max-exec-time-seconds": "4"}
    tenant.create(wrapper("free", job("free", stubborn(gpus=8)), labels=limit))
    (victim,) = running_pods(tenant, "free", 1)

    tenant.create(wrapper("next", job("next", template(gpus=8))))

    assert first_period(pods, victim) == 30
    assert cli.explained("free", "QuotaRevoked", "outside quota")["held"] == {}
    cli.explained("next", "RoomNotYetFree", f"{tenant.name}/free lost its quota")
    assert "free" not in cli("queue").out
    wait_for(lambda: not tenant.get("aw", "free")["status"]["usage"].get("holding"))
