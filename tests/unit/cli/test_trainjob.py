"""The commands that need no cluster take a TrainJob's runtime from their files."""

import pytest
import yaml

from tests.builders import wrapper
from tests.commands import run
from tests.e2e.kinds.manifests import train_job, training_runtime


def test_render_counts_the_pods_from_the_runtime_that_it_is_given():
    text = yaml.safe_dump_all([wrapper("w", train_job()), training_runtime(nodes=5)])

    workload = run("render", "-", "-o", "json", stdin=text).json["items"][0]

    assert [pod_set["count"] for pod_set in workload["spec"]["podSets"]] == [5]


def test_render_names_the_runtime_that_it_lacks():
    ran = run("render", "-", stdin=yaml.safe_dump(wrapper("w", train_job())))

    assert (ran.code, "TrainingRuntime runtime" in ran.err + ran.out) == (1, True)


@pytest.mark.parametrize(
    ("kind", "wrapped_too"), [("ClusterTrainingRuntime", False), ("TrainingRuntime", True)]
)
def test_wrap_leaves_only_a_clusters_runtime_outside(kind, wrapped_too):
    training = train_job()
    training["spec"]["runtimeRef"]["kind"] = kind
    text = yaml.safe_dump_all([training_runtime() | {"kind": kind}, training])

    wrapped = yaml.safe_load(run("wrap", "-", "--queue", "q", stdin=text).out)

    kinds = [entry["template"]["kind"] for entry in wrapped["spec"]["components"]]
    assert kinds == [kind] * wrapped_too + ["TrainJob"]
