import pytest

from kueue_appwrapper.workload.compose import compose_pod_sets
from tests.builders import K, job, wrapper
from tests.e2e.kinds.manifests import pods, pytorch
from tests.unit.situations import parsed, reviewed


def shrinking(fewest, name="job"):
    made = job(name, parallelism=4)
    made["metadata"]["annotations"] = {K + "job-min-parallelism": fewest}
    return made


def elastic():
    return pytorch(Worker=(5, pods()), spec={"elasticPolicy": {"minReplicas": 3, "maxReplicas": 5}})


CASES = {
    "a Job that does not ask": ([job(parallelism=4)], [None]),
    "a Job that asks": ([shrinking("2")], [2]),
    "it shares no PodSet": ([shrinking("2"), job("like", parallelism=4)], [2, None]),
    "an elastic PyTorchJob": ([elastic()], [3]),
    "one that asks goes first": ([elastic(), shrinking("2")], [None, 2]),
}


@pytest.mark.parametrize(("components", "want"), CASES.values(), ids=CASES)
def test_one_pod_set_may_shrink(components, want):
    manifest = wrapper("w", *components)

    composed = compose_pod_sets(parsed(manifest), reviewed(manifest).plan)

    assert [pod_set.get("minCount") for pod_set in composed.pod_sets] == want


@pytest.mark.parametrize(
    "components",
    [[shrinking(text)] for text in ("0", "4", "two", "-1", "")]
    + [[shrinking("2"), shrinking("2", "second")]],
)
def test_a_minimum_that_kueue_would_refuse_is_an_error(components):
    (finding,) = reviewed(wrapper("w", *components)).findings

    assert finding.severity.value == "error"
