"""What `uninstall` does for one AppWrapper, in the operator's place."""

import pytest

from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.unattended import wind_down
from tests.builders import job, pod, stager, wrapper
from tests.unit.situations import conditions, started

RUNS, STOPS = Pod("p", phase="Running"), Pod("p", phase="Running", delete_at=1)
DONE = Pod("p", phase="Succeeded", ended_at=100)
COMPLETE, STAGER = {"conditions": conditions(Complete="Done")}, stager("s", 1, 2)
WAIT, FREE = ([], True), (["Patch Workload"], False)

CASES = {
    "a Job between two pods keeps its quota": (job(), {}, [DONE], 999, WAIT),
    "a finished Job frees it": (job(), COMPLETE, [DONE], 101, FREE),
    "but not while a pod stops": (job(), COMPLETE, [STOPS], 101, WAIT),
    "what keeps pods after its end is deleted first": (
        job(),
        COMPLETE,
        [RUNS],
        101,
        (["Delete Job", "Delete Pod"], True),
    ),
    "a running Pod keeps its quota": (pod(), {}, [RUNS], 999, WAIT),
    "a silent kind may start another stage": (STAGER, {}, [DONE], 101, WAIT),
    "but not for long": (STAGER, {}, [DONE], 999, FREE),
    "unless it says that it runs": (STAGER, {"phase": "Running"}, [DONE], 999, WAIT),
}


@pytest.mark.parametrize(("component", "status", "pods", "now", "want"), CASES.values(), ids=CASES)
def test_wind_down(component, status, pods, now, want):
    seen = started(wrapper("w", component))
    live = seen.plan.components[0].manifest | {"status": status}
    live["metadata"] = live["metadata"] | {"creationTimestamp": format_time(0)}

    step = wind_down(seen.wrapper, seen.plan, seen.workload, {0: live}, pods, now)

    assert ([f"{type(w).__name__} {w.ref.kind}" for w in step.writes], step.pending) == want
    assert step.runs == (step.pending and status != COMPLETE)


@pytest.mark.parametrize(("component", "pending"), [(job(), True), (pod(), False)])
def test_with_no_workload_it_waits_only_for_a_template_with_our_finalizer(component, pending):
    seen = started(wrapper("w", component))
    lives = {0: seen.plan.components[0].manifest}

    assert wind_down(seen.wrapper, seen.plan, None, lives, [RUNS], 999) == (
        (),
        "",
        pending,
        pending,
    )
