"""Shared PodSets, indexed pods and referenced PodTemplates."""

import pytest

from tests.builders import (
    A,
    K,
    component,
    indexed_pods,
    job,
    pod,
    pod_set,
    pod_template,
    template,
    wrapper,
)
from tests.e2e.harness import wait_for
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, name_of, ready, running_pods, workload


@pytest.mark.only_in("external", "Kueue's own integration shares no PodSet")
def test_pods_with_equal_requests_share_a_podset_and_each_is_injected_and_reclaimed(tenant):
    like = [pod(f"small-{i}", template(f"serve {i}", cpu="100m")) for i in range(24)]
    tenant.create(wrapper("w", *like, pod("large", template(cpu="2")), reclaim="true"))
    ready(tenant, "w")

    assert [p["count"] for p in workload(tenant, "w")["spec"]["podSets"]] == [24, 1]
    names = [p["metadata"]["labels"][K + "podset"] for p in tenant.list("pods")]
    assert sorted(names) == ["w-0"] * 24 + ["w-1"]
    for name in ("small-3", "small-20"):
        end(tenant, tenant.get("pods", name))

    wait_for(
        lambda: workload(tenant, "w")["status"]["reclaimablePods"] == [{"name": "w-0", "count": 2}]
    )


def test_indexed_pods_are_replaced_and_their_component_succeeds_when_all_have(tenant):
    pods = tenant.record("pods")
    tenant.create(wrapper("w", indexed_pods("g", 3), retryLimit=1))
    first = running_pods(tenant, "w", 3)
    assert list(map(name_of, first)) == ["g-0", "g-1", "g-2"]
    assert first[2]["metadata"]["labels"][A + "pod-index"] == "2"
    assert steps.variables(first[2])["APPWRAPPER_POD_INDEX"] == "2"

    tenant.patch("podtemplates", "g", {"template": template(cpu="8")})
    end(tenant, first[0])
    tenant.delete("pods", "g-0")
    end(tenant, first[1], 1)
    tenant.delete("pods", "g-2")
    pods.wait("ADDED", count=5)
    for running in running_pods(tenant, "w", 2):
        assert running["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "1"}
        end(tenant, running)

    status = in_phase(tenant, "w", "Succeeded")["status"]
    assert status["componentStatus"][0]["members"] == {
        "succeeded": "0-2",
        "replaced": {"1": 1, "2": 1},
    }
    assert len(status["attempts"]) == len(pods.matching("ADDED", "g-0")) == 1
    wait_for(lambda: not any("finalizers" in p["metadata"] for p in tenant.list("pods")))


def test_a_component_fails_when_an_indexed_pod_has_used_up_its_replacements(tenant):
    pods = tenant.record("pods")
    tenant.create(
        wrapper("w", indexed_pods("g", 1, template("exit 1")), retryLimit=1, **steps.AT_ONCE)
    )

    assert "pod g-0 failed after 1 replacements" in steps.why_it_failed(tenant, "w")
    pods.wait("ADDED", count=4)
    pods.wait("DELETED", count=3)
    assert len(pods.matching("ADDED")) == 4
    assert steps.only_ended_pods_remain(tenant, "podtemplates") == {"Failed"}


@pytest.mark.only_in("external", "builtin mode refuses podTemplateRef")
def test_a_referenced_template_is_awaited_and_then_frozen(tenant):
    tenant.set_quota(cpu=0)
    bare = job(parallelism=2)
    del bare["spec"]["template"]
    tenant.create(wrapper("w", component(bare, pod_set(podTemplateRef="shape"))))
    steps.waits(tenant, "w", "PodTemplateMissing", "shape")
    assert not tenant.list("workloads")

    tenant.create(pod_template("shape", template(cpu="2")))
    steps.waits(tenant, "w")
    tenant.patch("podtemplates", "shape", {"template": template(cpu="8")})
    tenant.delete("workloads", name_of(workload(tenant, "w")))
    tenant.delete("podtemplates", "shape")
    tenant.set_quota(cpu=4)

    requests = [
        p["spec"]["containers"][0]["resources"]["requests"] for p in running_pods(tenant, "w", 2)
    ]
    assert requests == [{"cpu": "2"}] * 2
