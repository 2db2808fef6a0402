"""The test client and its helpers do what tests rely on."""

import pytest

from tests.e2e.harness import ApiError, condition, wait_for
from tests.e2e.sandbox.objects import custom, pod, pod_spec

pytestmark = pytest.mark.only_in("builtin", "the mode plays no part")


def config_map(name, **fields):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **fields}


def test_a_dry_run_stores_nothing_and_keeps_its_warnings(tenant):
    tenant.create(config_map("draft", typo=1), dry_run=True)

    assert tenant.warnings == ['unknown field "typo"']
    assert tenant.find("configmaps", "draft") is None


def test_an_impersonated_user_has_only_their_own_rights(tenant):
    with pytest.raises(ApiError, match='User "nobody" cannot create') as refusal:
        tenant.as_user("nobody").create(config_map("forbidden"))
    assert refusal.value.status == 403


def test_a_time_out_shows_the_last_state(tenant):
    tenant.create(pod("homeless", nodeSelector={"no": "such-node"}))
    with pytest.raises(AssertionError, match=r"(?s)a miracle.*name: homeless.*phase: Pending"):
        wait_for(lambda: tenant.get("pods", "homeless")["spec"]["nodeName"], "a miracle", timeout=0)


def test_recorders_order_changes_across_resources(tenant):
    maps, pods = tenant.record("configmaps"), tenant.record("pods")
    tenant.create(config_map("first"))
    tenant.create(pod("second"))
    tenant.delete("configmaps", "first")

    added, deleted = maps.wait("ADDED", "first"), maps.wait("DELETED", "first")
    assert added.version < pods.wait("ADDED").version < deleted.version


def test_a_tenants_quota_holds_work_back(tenant):
    tenant.set_quota(cpu=0)
    labels = {"kueue.x-k8s.io/queue-name": tenant.queue}
    tenant.create(
        custom("batch/v1", "Job", "big", {"template": {"spec": pod_spec()}}, labels=labels)
    )

    def reserved():
        return condition(tenant.list("workloads")[0], "QuotaReserved")

    wait_for(lambda: "insufficient quota for cpu" in reserved()["message"])
    assert tenant.list("pods") == []
    tenant.set_quota(cpu=1)
    wait_for(lambda: reserved()["status"] == "True")
