"""A Workload that Kueue has queued without saying so stays in its queue."""

import pytest

from kueue_appwrapper.k8s.times import format_time
from tests.builders import wrapper
from tests.unit.situations import NOW, waiting, with_workload

DEACTIVATED = ("Deactivated", "The workload is deactivated")
NO_ROOM = "insufficient unused quota"
CASES = {
    "found no room after a hold": (DEACTIVATED, ("Pending", NO_ROOM), True),
    "found no room, in a newer Kueue's words": (DEACTIVATED, ("WaitingForQuota", NO_ROOM), True),
    "found no room once its template came": (("Inadmissible", "none"), ("Pending", NO_ROOM), True),
    "not tried since its eviction": (DEACTIVATED, ("Pending", DEACTIVATED[1]), False),
    "still refused": (("Inadmissible", "no claims"), ("Inadmissible", "other words"), False),
}


@pytest.mark.parametrize(("requeued", "reserved", "is_set"), CASES.values(), ids=CASES)
def test_requeued_is_set_only_once_the_scheduler_has_tried_it(requeued, reserved, is_set):
    conditions = [
        {"type": kind, "status": "False", "reason": reason, "message": message}
        | {"lastTransitionTime": format_time(NOW - 5)}
        for kind, (reason, message) in (("Requeued", requeued), ("QuotaReserved", reserved))
    ]
    observed = with_workload(waiting(wrapper()), admitted=False, status={"conditions": conditions})

    written = [
        {each["type"]: each["status"] for each in write.patch["status"]["conditions"]}
        for write in observed.queueing.workload_writes()
    ]

    assert written == [{"Requeued": "True", "QuotaReserved": "False"}] * is_set
