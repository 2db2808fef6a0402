"""The executor for submitit refuses bad input before it writes a file or logs in."""

import pytest
import submitit

from kueue_appwrapper.client import UsageError
from kueue_appwrapper.client.submitit.executor import Parameters
from tests.builders import A

CASES = {
    "no image": ({"appwrapper_image": ""}, "image: "),
    "no volume": ({"appwrapper_volumes": []}, "folder: the pods must be able to write"),
    "a volume elsewhere": ({"appwrapper_volumes": ["c:/else"]}, "folder: the pods must"),
    "a read-only volume": ({"appwrapper_volumes": ["c:/:ro"]}, "folder: the pods must"),
    "one volume as a text": ({"appwrapper_volumes": "c:/"}, "volume"),
    "no node": ({"nodes": 0}, "nodes: "),
    "no task": ({"tasks_per_node": 0}, "tasks_per_node: "),
    "a negative time": ({"timeout_min": -1}, "timeout_min: "),
    "endless memory": ({"mem_gb": float("inf")}, "mem_gb: "),
    "no parallelism": ({"appwrapper_array_parallelism": 0}, "array_parallelism: "),
    "a setup that is no list": ({"appwrapper_setup": "true"}, "setup: "),
    "labels that are no dictionary": ({"appwrapper_labels": 3}, "label"),
}


@pytest.fixture
def executor(tmp_path):
    made = submitit.AutoExecutor(tmp_path / "logs", cluster="appwrapper")
    made.update_parameters(
        appwrapper_image="python",
        appwrapper_volumes=[f"c:{tmp_path}"],
        appwrapper_kubeconfig=tmp_path / "missing",
    )
    return made


@pytest.mark.parametrize(("parameters", "message"), CASES.values(), ids=CASES)
def test_bad_parameters_are_refused(executor, tmp_path, parameters, message):
    def submit():
        executor.update_parameters(**parameters)
        executor.submit(abs, 1)

    with pytest.raises(UsageError, match=f"^{message}"):
        submit()
    assert list(tmp_path.iterdir()) == []


def test_an_array_past_the_limit_is_refused(executor, tmp_path):
    with pytest.raises(UsageError, match="at most 10,000"):
        executor.map_array(abs, range(10_001))
    assert list(tmp_path.iterdir()) == []


def test_the_plug_in_changes_nothing_for_other_clusters(tmp_path):
    other = submitit.AutoExecutor(tmp_path)
    assert other.cluster != "appwrapper"
    with pytest.warns(UserWarning, match="Use 'slurm_array_parallelism'"):
        other.update_parameters(array_parallelism=2)


@pytest.mark.parametrize(("minutes", "want"), [(0, None), (300, "300m")])
def test_the_queue_is_told_of_the_timeout(executor, minutes, want):
    executor.update_parameters(timeout_min=minutes)
    ours = executor._executor

    (wrapper,) = ours._prepared(Parameters(**ours.parameters), "w", 1).wrappers

    assert wrapper["metadata"]["annotations"].get(f"{A}stopsItselfAfter") == want
