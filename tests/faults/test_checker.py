"""What the checker allows for, it allows no further than that."""

import pytest

from tests import builders as build
from tests.builders import WRAPPER_LABEL, K
from tests.faults.checker import Checker

CREATED, CREATED_AT = "2027-01-15T08:00:00Z", 1_800_000_000


def stored(manifest, **metadata):
    own = manifest["metadata"]
    labels = {WRAPPER_LABEL: "w", K + "job-uid": "w", K + "podset": "main"}
    own |= {"uid": own["name"], "labels": labels, "creationTimestamp": CREATED} | metadata
    return manifest


def pod_of(job, name):
    owner = {"kind": "Job", "name": job, "uid": job, "controller": True}
    return stored(build.pod(name), ownerReferences=[owner])


def workload(**metadata):
    pod_sets = [{"name": "main", "count": 1}]
    status = {
        "conditions": [{"type": t, "status": "True"} for t in ("QuotaReserved", "Admitted")],
        "admission": {"podSetAssignments": pod_sets},
    }
    spec = {"podSets": pod_sets}
    return stored(build.resource("", "Workload", "load", spec=spec, status=status), **metadata)


def wrapper(**metadata):
    return stored(build.wrapper("w"), **metadata)


SURPLUS = [("ADDED", pod_of("job", "second"))]
OTHER_JOB = [("ADDED", stored(build.job("other"))), ("ADDED", pod_of("other", "second"))]
NO_WORKLOAD = [("DELETED", workload())]


def deleted_with(finalizer):
    return [("MODIFIED", wrapper(deletionTimestamp=CREATED, finalizers=[finalizer])), *NO_WORKLOAD]


CASES = {
    "a Job's surplus pod": (SURPLUS, {}, ["quota"]),
    "just after a kill": (SURPLUS, {"server_kills": [CREATED_AT - 10]}, []),
    "long after a kill": (SURPLUS, {"server_kills": [CREATED_AT - 100]}, ["quota"]),
    "before a kill": (SURPLUS, {"server_kills": [CREATED_AT + 10]}, ["quota"]),
    "another Job's pod after a kill": (OTHER_JOB, {"server_kills": [CREATED_AT - 10]}, ["quota"]),
    "an orphaning delete": (deleted_with("orphan"), {}, []),
    "a foreground delete": (deleted_with("foregroundDeletion"), {}, ["quota"]),
    "and in builtin mode": (deleted_with("foregroundDeletion"), {"builtin": True}, []),
    "a background delete in builtin mode": (deleted_with("ours"), {"builtin": True}, ["quota"]),
    "a deleted Workload": (NO_WORKLOAD, {}, ["quota"]),
    "a deleted Workload in builtin mode": (NO_WORKLOAD, {"builtin": True}, []),
    "and more pods than it was for": (NO_WORKLOAD + OTHER_JOB, {"builtin": True}, ["quota"]),
}


@pytest.mark.parametrize(("changes", "allowances", "broken"), CASES.values(), ids=CASES)
def test_a_wrapper_that_runs_one_pod_on_quota_for_one(changes, allowances, broken):
    checker = Checker(**allowances)
    for obj in (wrapper(), workload(), stored(build.job("job")), pod_of("job", "first")):
        checker.see("ADDED", obj)
    for change in changes:
        checker.see(*change)

    assert [line.partition(":")[0] for line in checker.violations] == broken
