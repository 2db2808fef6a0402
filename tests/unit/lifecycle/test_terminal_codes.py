"""Exit codes count also where the kubelet restarts the container, and the pod never fails."""

import pytest

from kueue_appwrapper.k8s.containers import PodFailure
from tests.unit.situations import FAILED, HEALTHY, LONG_AGO, NOW, after, one_job, outcome, running


def crashed(code, **fields):
    failure = PodFailure(name="pod", exit_code=code, reason="Error")
    return running(restart_codes=(code,), restarted=True, failure=failure, ended_at=NOW, **fields)


FAILS = ("Failed", "FoundFailedPods", 0)
CASES = {
    "a terminal code": (42, {"terminalExitCodes": "42"}, FAILS),
    "another code": (1, {"terminalExitCodes": "42"}, HEALTHY),
    "a code that is not retryable": (2, {"retryableExitCodes": "1"}, FAILS),
    "a retryable code": (1, {"retryableExitCodes": "1"}, HEALTHY),
    "no list of codes": (42, {}, HEALTHY),
}


@pytest.mark.parametrize(("code", "annotations", "want"), CASES.values(), ids=CASES)
def test_after_the_failure_grace_period(code, annotations, want):
    observed = one_job(crashed(code), **annotations)

    assert (outcome(observed), outcome(after(observed, 62))) == (HEALTHY, want)


def test_a_job_that_gives_up_and_deletes_the_pod_is_not_retried():
    pod = crashed(42, delete_at=NOW + 30, delete_grace=30, interrupted=True)

    assert outcome(one_job(pod, status=FAILED, terminalExitCodes="42"))[0] == "Failed"


def test_a_restart_that_the_job_recovered_from_before_the_rule_applied_is_forgiven():
    failure = PodFailure(name="pod", exit_code=137, reason="Error")
    recovered = running(ready=True, restart_codes=(137,), failure=failure, ended_at=LONG_AGO)

    assert outcome(one_job(recovered, retryableExitCodes="42")) == HEALTHY
