import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.lifecycle.objects.orphans import remind_job_controller
from tests.unit.situations import NOW, failed, running, succeeded

STUCK = {"delete_at": NOW - 60, "finalizers": (keys.JOB_FINALIZER,)}


@pytest.mark.parametrize(
    ("pod", "reminded"),
    [
        (succeeded(**STUCK), True),
        (failed(**STUCK), True),
        (running(**STUCK), False),
        (succeeded(**STUCK | {"delete_at": None}), False),
        (succeeded(**STUCK | {"finalizers": ("example.com/other",)}), False),
        (succeeded(**STUCK, annotations={keys.REMINDED_AT: "2026-01-01T00:00:00Z"}), False),
    ],
    ids=["succeeded", "failed", "running", "not deleted", "another finalizer", "already reminded"],
)
def test_the_job_controller_is_reminded_once_of_a_finished_pod_that_it_holds(pod, reminded):
    assert [write.ref for write in remind_job_controller([pod], NOW)] == [pod.ref] * reminded
