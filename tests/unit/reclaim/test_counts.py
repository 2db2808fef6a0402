import pytest

from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.workload.kueue import KueueSettings, Mode
from tests.builders import component, deployment, job, job_set, stage, template, wrapper
from tests.unit.kinds.manifests import mpi
from tests.unit.situations import (
    conditions,
    running,
    started,
    terminating,
    with_component,
    with_status,
    with_workload,
)


def reported(seen):
    """The counts that would be written, or None for no write."""
    seen = with_status(seen, decide(seen).status)
    patches = (getattr(write, "patch", None) for write in decide(seen).writes)
    statuses = [patch.get("status", {}) for patch in patches if isinstance(patch, dict)]
    return next(
        ([e["count"] for e in s["reclaimablePods"]] for s in statuses if "reclaimablePods" in s),
        None,
    )


def tail(done, *pods, size=10, setup=None, reclaim="auto", **spec):
    manifest = wrapper(
        "w", job(**{"parallelism": size, "completions": size} | spec), reclaim=reclaim
    )
    return started(
        manifest, *pods, status=done if isinstance(done, dict) else {"succeeded": done}, setup=setup
    )


def stages(**spec):
    manifest = wrapper("w", job_set("s", stage("a", replicas=2, size=2), stage("b"), **spec))
    return started(
        manifest, status={"replicatedJobsStatus": [{"name": "b"}, {"name": "a", "succeeded": 1}]}
    )


def beside(first, *pods, status, other=None):
    return started(
        wrapper("w", first, other or job("other", template(cpu="2"))), *pods, status=status
    )


COMPLETE = {"conditions": conditions(Complete="Done")}
MPI_DONE = {"conditions": conditions(Succeeded="Done")}
AVAILABLE = component(deployment(), successCondition="condition=Available")
CASES = {
    "a tenth": (tail(1), [1]),
    "less than a tenth": (tail(1, size=11), None),
    "unless asked for": (tail(1, size=11, reclaim="true"), [1]),
    "or already begun": (
        with_workload(tail(2, size=50), status={"reclaimablePods": [{"name": "w-0", "count": 1}]}),
        [2],
    ),
    "switched off": (tail(5, reclaim="false"), None),
    "builtin mode": (tail(5, setup=KueueSettings(Mode.BUILTIN)), None),
    "an early wave frees nothing": (tail(2, size=2, completions=8), None),
    "the last one does": (tail(7, size=2, completions=8), [1]),
    "parallelism above completions": (tail(1, size=9, completions=3), [1]),
    "failed indexes": (
        tail({"completedIndexes": "0-1", "failedIndexes": "5"}, completionMode="Indexed"),
        [3],
    ),
    "a lingering pod keeps its place": (tail(2, running("a"), terminating("b"), size=3), [1]),
    "a count never falls": (
        with_workload(tail(1), status={"reclaimablePods": [{"name": "w-0", "count": 4}]}),
        None,
    ),
    "a finished replicated Job": (stages(), [2]),
    "of a JobSet that may restart": (stages(failurePolicy={"maxRestarts": 1}), None),
    "or restart without limit": (
        stages(failurePolicy={"rules": [{"action": "RestartJobSetAndIgnoreMaxRestarts"}]}),
        None,
    ),
    "a finished component": (beside(job(), status=COMPLETE), [1]),
    "CPU alone does not count beside GPUs": (
        beside(job(), status=COMPLETE, other=job("b", template(gpus=1))),
        None,
    ),
    "an MPIJob whose workers run on": (
        beside(mpi(Launcher=1, Worker=2), running(), status=MPI_DONE),
        None,
    ),
    "and once they have stopped": (beside(mpi(Launcher=1, Worker=2), status=MPI_DONE), [1, 2]),
    "a server that met its condition could make pods": (
        beside(AVAILABLE, status={"conditions": conditions(Available="Yes")}),
        None,
    ),
    "a shared PodSet is summed": (
        with_component(
            started(
                wrapper("w", job("a", parallelism=2), job("b", parallelism=3)), status=COMPLETE
            ),
            1,
            status={"succeeded": 1},
        ),
        [3],
    ),
}


@pytest.mark.parametrize(("seen", "want"), CASES.values(), ids=CASES)
def test_reclaim(seen, want):
    assert reported(seen) == want
