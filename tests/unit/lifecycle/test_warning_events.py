"""Which Warning Event explains that pods are missing."""

from dataclasses import replace

import pytest

from kueue_appwrapper.k8s.events import WarningEvent
from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.lifecycle.decide import decide
from tests.unit.situations import NOW, one_job

ADVICE, FAILURE = "SetPodTemplateRestartPolicy", "FailedCreatePod"


@pytest.mark.parametrize("reasons", [(ADVICE, FAILURE), (FAILURE, ADVICE)])
def test_a_failure_is_listed_before_advice_whichever_came_first(reasons):
    subject = Ref("batch/v1", "Job", "job", "component-0-uid")
    events = [
        WarningEvent(subject=subject, reason=reason, message="", time=NOW + position)
        for position, reason in enumerate(reasons)
    ]
    observed = one_job()

    status = decide(
        replace(observed, deployed=[replace(observed.deployed[0], warnings=events)])
    ).status

    assert [w.reason for w in status.attempts[-1].blocking_warnings] == [FAILURE, ADVICE]
