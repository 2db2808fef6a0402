"""Kueue's topology-aware scheduling of wrapped pods."""

import pytest

from tests.builders import K, job, resource, template, wrapper
from tests.e2e.harness import ApiError, condition, wait_for
from tests.e2e.kueue.racks import asking, build_racks
from tests.e2e.wrappers import steps
from tests.e2e.wrappers.steps import end, in_phase, ready, running_pods, workload

INDEX = "batch.kubernetes.io/job-completion-index"
GROUP = "leaderworkerset.sigs.k8s.io/group-index"


def indexed(size, pods, **spec):
    return job(pods=pods, parallelism=size, completions=size, completionMode="Indexed", **spec)


def racks_by(label, nodes, pods):
    return sorted((p["metadata"]["labels"][label], nodes[p["spec"]["nodeName"]]) for p in pods)


def test_a_required_rack_holds_all_the_pods(tenant):
    nodes = build_racks(tenant, "abb")
    tenant.create(wrapper("w", indexed(2, template(annotations=asking(required_topology="rack")))))

    (info,) = ready(tenant, "w")["spec"]["components"][0]["podSetInfos"]

    assert info["schedulingGates"] == [{"name": K + "topology"}]
    assert workload(tenant, "w")["spec"]["podSets"][0]["topologyRequest"] == {
        "required": "rack",
        "podIndexLabel": INDEX,
    }
    assert [nodes[pod["spec"]["nodeName"]] for pod in tenant.list("pods")] == ["b", "b"]


def test_slices_alone_put_each_pair_of_ranks_in_a_rack(tenant):
    nodes = build_racks(tenant, "aaabbb")
    pods = template(annotations=asking(slice_required_topology="rack", slice_size=2))
    tenant.create(wrapper("w", indexed(4, pods)))

    placed = racks_by(INDEX, nodes, running_pods(tenant, "w", 4))

    assert "".join(rack for _, rack in placed) in ("aabb", "bbaa")


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("named", [{}, {"group_name": "serving"}], ids=["alone", "as a group"])
@pytest.mark.only_in("external", "builtin mode has no request for each group")
def test_each_group_of_a_leaderworkerset_gets_a_rack(tenant, needs, groups, named):
    needs("leaderworkersets")
    nodes = build_racks(tenant, "aaabbb")
    pods = template(annotations=asking(required_topology="rack", **named), restartPolicy="Always")
    shape = {"size": 3, "workerTemplate": pods} | ({"leaderTemplate": pods} if named else {})
    spec = {"replicas": groups, "leaderWorkerTemplate": shape}
    tenant.create(
        wrapper("w", resource("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "x", spec=spec))
    )

    placed = set(racks_by(GROUP, nodes, running_pods(tenant, "w", 3 * groups)))

    assert len(placed) == len({rack for _, rack in placed}) == groups


def test_a_retry_leaves_a_node_that_was_marked_during_the_pause(tenant):
    build_racks(tenant, "ab", **{"nvidia.com/gpu": "1"})
    pods = template(gpus=1, annotations=asking(required_topology="rack"))
    settings = {"retryPausePeriodDuration": "1h", "failureGracePeriodDuration": "0s"}
    tenant.create(wrapper("w", job(pods=pods, backoffLimit=0), **settings))
    (first,) = running_pods(tenant, "w", 1)
    end(tenant, first, 1)
    in_phase(tenant, "w", "Resetting")
    steps.gone(tenant, "jobs")

    mark = {"metadata": {"labels": {"autopilot.ibm.com/gpuhealth": "EVICT"}}}
    tenant.patch("nodes", first["spec"]["nodeName"], mark)
    steps.set_annotations(tenant, "w", retryPausePeriodDuration="0s")

    (second,) = running_pods(tenant, "w", 1)
    assert second["spec"]["nodeName"] != first["spec"]["nodeName"]
    assert ready(tenant, "w")["status"]["resettingCount"] == 1


def test_kueue_swaps_a_failed_node_and_the_admission_is_kept(tenant):
    build_racks(tenant, "aaa")
    pods = template(annotations=asking(required_topology="rack"))
    tenant.create(wrapper("w", indexed(2, pods), **steps.AT_ONCE))
    lost, _ = running_pods(tenant, "w", 2)
    ready(tenant, "w")
    workloads = tenant.record("workloads")

    tenant.delete("nodes", lost["spec"]["nodeName"])
    tenant.delete("pods", steps.name_of(lost), grace=0)

    def moved():
        nodes = {pod["spec"]["nodeName"] for pod in running_pods(tenant, "w", 2)}
        return lost["spec"]["nodeName"] not in nodes

    wait_for(moved)
    assert not ready(tenant, "w")["status"].get("resettingCount")
    assert all(condition(c.object, "Admitted")["status"] == "True" for c in workloads.changes)


def test_a_request_that_kueue_would_refuse_is_refused(tenant):
    pods = template(annotations=asking(slice_required_topology="rack"))

    with pytest.raises(ApiError, match="need each other"):
        tenant.create(wrapper("w", job(pods=pods)))
