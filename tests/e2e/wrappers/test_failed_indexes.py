"""A Job that takes over from one which miscounted a stopped pod knows what has failed for good."""

from tests.builders import wrapper
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.test_stopped_pods import NO_RETRY, index_of, successor, sweep


def test_only_an_index_that_has_failed_by_itself_stays_failed(tenant):
    node, pods = steps.own_node(tenant), tenant.record("pods")
    steps.place_on_own_nodes(tenant)
    batch = sweep("j", completions=2, backoffLimit=None, backoffLimitPerIndex=0)
    tenant.create(wrapper("w", batch, **NO_RETRY))
    (bad,) = steps.running_pods(tenant, "w", 1)
    steps.end(tenant, bad, 1)
    victim = successor(tenant, "w", bad)
    wait_for(lambda: tenant.get("jobs", "j")["status"]["failedIndexes"] == "0")

    tenant.patch_status("nodes", node, {"nodeInfo": {"bootID": "next"}})

    steps.end(tenant, successor(tenant, "w", victim))
    steps.says(tenant, "w", "Unhealthy", "FailedComponent", "FailedIndexes")
    assert [index_of(change.object) for change in pods.matching("ADDED")] == ["0", "1", "1"]
