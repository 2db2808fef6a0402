"""Each exception that the checker makes to the quota rule applies only where it should."""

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
    "a Job's surplus pod is a violation": (SURPLUS, {}, ["quota"]),
    "a surplus pod just after a kill is fine": (SURPLUS, {"server_kills": [CREATED_AT - 10]}, []),
    "surplus long after a kill fails": (SURPLUS, {"server_kills": [CREATED_AT - 100]}, ["quota"]),
    "a surplus pod before a kill fails": (SURPLUS, {"server_kills": [CREATED_AT + 10]}, ["quota"]),
    "another Job's pod after a kill": (OTHER_JOB, {"server_kills": [CREATED_AT - 10]}, ["quota"]),
    "an orphaning delete may free quota early": (deleted_with("orphan"), {}, []),
    "a foreground delete must keep quota": (deleted_with("foregroundDeletion"), {}, ["quota"]),
    "builtin foreground is exempt": (deleted_with("foregroundDeletion"), {"builtin": True}, []),
    "builtin background delete is checked": (deleted_with("ours"), {"builtin": True}, ["quota"]),
    "a pod that outlives its Workload is a violation": (NO_WORKLOAD, {}, ["quota"]),
    "in builtin mode a pod may outlive its Workload": (NO_WORKLOAD, {"builtin": True}, []),
    "more pods than a deleted Workload's": (NO_WORKLOAD + OTHER_JOB, {"builtin": True}, ["quota"]),
}


@pytest.mark.parametrize(("changes", "allowances", "broken"), CASES.values(), ids=CASES)
def test_pods_without_quota_are_violations_except_in_known_cases(changes, allowances, broken):
    checker = Checker(**allowances)
    for obj in (wrapper(), workload(), stored(build.job("job")), pod_of("job", "first")):
        checker.see("ADDED", obj)
    for change in changes:
        checker.see(*change)

    assert [line.partition(":")[0] for line in checker.violations] == broken
