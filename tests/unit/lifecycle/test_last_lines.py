"""An attempt keeps the last lines of a pod, however it ended."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.lifecycle.decide import decide
from tests.builders import component, deployment, job, wrapper
from tests.unit.situations import (
    FAILED,
    LONG_AGO,
    NOW,
    after,
    emptied,
    failed,
    one_job,
    running,
    started,
    with_workload,
)


def stopped(name="pod", index=0, ended_at=NOW):
    failure = PodFailure(name=name, exit_code=143, log=f"lines of {name}")
    labels = {keys.COMPONENT_LABEL: f"wrapper-uid.{index}"}
    return replace(failed(name, 143), failure=failure, labels=labels, ended_at=ended_at)


def preempted(observed):
    return with_workload(observed, Evicted="Preempted")


HELPED = started(wrapper("w", job(), component(deployment(), completion="ignore")), running())
CASES = {
    "at a preemption": (preempted(one_job(running())), [stopped()], "lines of pod"),
    "at the time limit": (
        after(one_job(running(), timeLimit="1m"), 99),
        [stopped()],
        "lines of pod",
    ),
    "at a retry": (one_job(failed(), status=FAILED), [stopped()], "lines of pod"),
    "a failed pod's go first": (
        one_job(stopped("own"), status=FAILED),
        [stopped()],
        "lines of own",
    ),
    "a helper's are not kept": (preempted(HELPED), [stopped("a", 1), stopped("b")], "lines of b"),
    "nor an earlier attempt's": (preempted(HELPED), [stopped(ended_at=LONG_AGO - 1)], None),
}


@pytest.mark.parametrize(("observed", "pods", "want"), CASES.values(), ids=CASES)
def test_once_its_pods_are_gone(observed, pods, want):
    ended = replace(emptied(after(observed, 1)), stopped_pods=pods)

    kept = decide(ended).status.attempts[-1].last_lines

    assert (kept and kept.log) == want


FOLLOWED = PodFailure(name="pod", reason="Stopped", log="followed")


@pytest.mark.parametrize(("pods", "want"), [([], "followed"), ([stopped()], "lines of pod")])
def test_a_followed_log_stands_in_where_the_kubelet_reports_none(pods, want):
    ended = emptied(after(preempted(one_job(running())), 1))

    decided = decide(replace(ended, stopped_pods=pods, followed_log=FOLLOWED))

    assert decided.status.attempts[-1].last_lines.log == want


def test_a_followed_log_waits_for_its_pods_end():
    stopping = after(preempted(one_job(running("pod"))), 1)
    assert decide(replace(stopping, followed_log=FOLLOWED)).status.attempts[-1].last_lines is None
