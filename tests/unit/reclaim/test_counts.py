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


def reported(observed):
    """The counts that would be written, or None for no write."""
    observed = with_status(observed, decide(observed).status)
    patches = (getattr(write, "patch", None) for write in decide(observed).writes)
    statuses = [patch.get("status", {}) for patch in patches if isinstance(patch, dict)]
    return next(
        ([e["count"] for e in s["reclaimablePods"]] for s in statuses if "reclaimablePods" in s),
        None,
    )


def tail(done, *pods, size=10, kueue=None, reclaim="auto", **spec):
    manifest = wrapper(
        "w", job(**{"parallelism": size, "completions": size} | spec), reclaim=reclaim
    )
    return started(
        manifest, *pods, status=done if isinstance(done, dict) else {"succeeded": done}, kueue=kueue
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
    "a tenth of the quota is reclaimed": (tail(1), [1]),
    "less than a tenth is not reclaimed": (tail(1, size=11), None),
    "reclaim=true reclaims less than a tenth": (tail(1, size=11, reclaim="true"), [1]),
    "once reclaiming has begun, any amount is reclaimed": (
        with_workload(tail(2, size=50), status={"reclaimablePods": [{"name": "w-0", "count": 1}]}),
        [2],
    ),
    "reclaim=false reclaims nothing": (tail(5, reclaim="false"), None),
    "builtin mode reclaims too": (tail(5, kueue=KueueSettings(Mode.BUILTIN)), [5]),
    "nothing is reclaimed while later pods need it": (tail(2, size=2, completions=8), None),
    "a Job's last pods free the quota they do not need": (tail(7, size=2, completions=8), [1]),
    "parallelism above completions is not reclaimed": (tail(1, size=9, completions=3), [1]),
    "failed indexes are reclaimed": (
        tail({"completedIndexes": "0-1", "failedIndexes": "5"}, completionMode="Indexed"),
        [3],
    ),
    "a terminating pod is not reclaimed": (tail(2, running("a"), terminating("b"), size=3), [1]),
    "a count never falls": (
        with_workload(tail(1), status={"reclaimablePods": [{"name": "w-0", "count": 4}]}),
        None,
    ),
    "a finished replicated Job is reclaimed": (stages(), [2]),
    "a JobSet that may restart reclaims nothing": (stages(failurePolicy={"maxRestarts": 1}), None),
    "a JobSet that may restart without limit reclaims nothing": (
        stages(failurePolicy={"rules": [{"action": "RestartJobSetAndIgnoreMaxRestarts"}]}),
        None,
    ),
    "a finished component is reclaimed": (beside(job(), status=COMPLETE), [1]),
    "CPU alone does not count beside GPUs": (
        beside(job(), status=COMPLETE, other=job("b", template(gpus=1))),
        None,
    ),
    "a finished MPIJob is not reclaimed while its workers run": (
        beside(mpi(Launcher=1, Worker=2), running(), status=MPI_DONE),
        None,
    ),
    "a stopped MPIJob is reclaimed": (beside(mpi(Launcher=1, Worker=2), status=MPI_DONE), [1, 2]),
    "a server that met its successCondition is not reclaimed": (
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


@pytest.mark.parametrize(("observed", "want"), CASES.values(), ids=CASES)
def test_only_quota_that_is_never_needed_again_is_reclaimed(observed, want):
    assert reported(observed) == want
