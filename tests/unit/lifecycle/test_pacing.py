"""Which changes of status are stored before the writes, and which may wait."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api.status import PodCounts, Verdict
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.pacing import progress_delay
from kueue_appwrapper.lifecycle.transitions import with_attempt
from tests.builders import job, wrapper
from tests.unit.situations import COMPLETE, NOW, after, one_job, running, waiting, with_workload

OLD = decide(one_job(running())).status
JUDGED = OLD.component_status[0].but(verdict=Verdict(succeeded=True))
DELAYS = {
    "pod counts wait": (OLD.but(pods=PodCounts(running=0, expected=1)), 5),
    "a notice waits": (OLD.but(warnings=["something"]), 1),
    "a verdict is stored first": (OLD.with_component(0, JUDGED), 0),
    "a new phase is stored first": (OLD.but(phase="Resetting"), 0),
    "the start of a timer is stored first": (OLD.set("Unhealthy", True, "Why", "", NOW), 0),
    "a disruption is stored first": (with_attempt(OLD, disrupted_at=format_time(NOW)), 0),
    "a field that pacing does not name is stored first": (OLD.but(resetting_count=1), 0),
}


@pytest.mark.parametrize(("new", "want"), DELAYS.values(), ids=DELAYS)
def test_how_long_a_change_may_wait(new, want):
    assert progress_delay(OLD, new) == want


def test_a_decision_says_so_itself():
    healthy = after(one_job(running()), 0)
    now_ready = replace(healthy, deployed=one_job(running(ready=True)).deployed)
    queued = with_workload(waiting(wrapper("w", job())), admitted=False)
    situations = one_job(status=COMPLETE), now_ready, queued

    assert [decide(observed).status_write_delay for observed in situations] == [0, 5, 1]
