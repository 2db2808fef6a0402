"""What `doctor` and `explain` say of preemptions."""

import pytest

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.diagnosis.doctor.model import Survey
from kueue_appwrapper.diagnosis.doctor.preemptions import repeated
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.preemption import preemptor
from kueue_appwrapper.k8s.manifest import controller_reference
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.workload.view import workload_of
from tests import builders as b

NOW, DAY = 10_000_000.0, 86400


def message(why="prioritization in the ClusterQueue", by="a"):
    return (
        f"Preempted to accommodate a workload (UID: 2, JobUID: 3) due to {why}; "
        f"preemptor path: /gpus/{by}; preemptee path: /gpus/a"
    )


def wrapper(*ago, said=""):
    times = (format_time(NOW - each) for each in ago)
    ends = ({"startedAt": t, "endedAt": t, "reason": "Preempted", "message": said} for t in times)
    manifest = b.wrapper("w") | {"status": {"attempts": [{"number": 1} | end for end in ends]}}
    manifest["metadata"] |= {"namespace": "team", "uid": "1"}
    return AppWrapper.model_validate(manifest)


def workload(count=0, ago=5, age=60, owner=None, uid="0", reason="Preempted", **spec):
    last = {"type": "Preempted", "message": message(), "lastTransitionTime": format_time(NOW - ago)}
    stats = {"evictions": [{"reason": reason, "count": count}]}
    status = {"conditions": [last], "schedulingStats": stats}
    manifest = b.resource("", "Workload", f"wl-{uid}", spec=spec, status=status)
    manifest["metadata"] |= {
        "namespace": "team",
        "uid": uid,
        "creationTimestamp": format_time(NOW - age),
        "ownerReferences": [controller_reference(owner.ref)] if owner else [],
    }
    return workload_of(manifest, any_framework=True)


LATELY, DAILY = wrapper(50, 40, 30, 20, 10), wrapper(4 * DAY, 3 * DAY, 2 * DAY, DAY, 10)
FOUND = {
    "five times in a minute": (workload(5), None, True),
    "four times": (workload(4), None, False),
    "five times in a week": (workload(5, age=7 * DAY), None, False),
    "an AppWrapper's five in a week": (workload(5, age=7 * DAY, owner=DAILY), DAILY, False),
    "five in a minute, after a week's wait": (workload(5, age=7 * DAY, owner=LATELY), LATELY, True),
    "it has been left alone since": (workload(50, ago=1000, age=2000), None, False),
    "it has been stopped": (workload(50, active=False), None, False),
    "other evictions": (workload(50, reason="PodsReadyTimeout"), None, False),
}


@pytest.mark.parametrize(("victim", "owner", "found"), FOUND.values(), ids=FOUND)
def test_doctor_finds_a_job_that_is_preempted_again_and_again(victim, owner, found):
    survey = Survey(NOW, "", workloads=[victim], wrappers=[owner] if owner else [])

    assert [problem.code for problem in repeated(survey)] == ["RepeatedPreemption"] * found


@pytest.mark.parametrize(("queue", "blamed"), [("other", True), ("own", False)])
def test_fair_sharing_is_blamed_only_between_two_local_queues(queue, blamed):
    both = [workload(9, queueName="own"), workload(uid="2", queueName=queue)]

    (problem,) = repeated(Survey(NOW, "", workloads=both))

    assert "team/wl-0 has been preempted 9 times, last 5s ago, by Workload team/wl-2" in problem[2]
    assert ("admissionScope" in problem.message) == blamed


REASONS = {
    "reclamation within the cohort": "took back borrowed quota",
    "Fair Sharing within the cohort": "had less than its fair share",
    "reclamation within the cohort while borrowing": "borrows too, at a higher priority",
}


@pytest.mark.parametrize(("kueues", "ours"), REASONS.items())
def test_a_preemption_by_another_team_has_its_true_reason(kueues, ours):
    snapshot = ExplainSnapshot(wrapper(5, said=message(kueues, by="b")), NOW)

    assert preemptor(snapshot) == f"another workload of ClusterQueue b, which {ours}"
