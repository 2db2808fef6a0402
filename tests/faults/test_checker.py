"""Each exception that the checker makes to the quota rule applies only where it should."""

import pytest

from tests import builders as build
from tests.builders import WRAPPER_LABEL, K
from tests.faults.checker import ARRAY, Checker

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


def renamed(manifest, name, **settings):
    labels = {K + "job-uid": name, ARRAY: "array"} if settings else {K + "job-uid": name}
    manifest["metadata"] |= {"name": name, "labels": labels, "annotations": build.ours(**settings)}
    manifest["metadata"]["uid"] = name if manifest["kind"] == "AppWrapper" else f"load-{name}"
    return manifest


def element(name, phase="Suspended"):
    made = renamed(wrapper(), name, arraySize=2, arrayLimit=1)
    return made | {"status": {"phase": phase}}


def violations_of(*objects):
    checker = Checker()
    for obj in objects:
        checker.see("ADDED", obj)
    return [line.partition(":")[0] for line in checker.violations]


def test_an_array_over_its_limit_is_a_violation():
    within = [element("a"), element("b"), renamed(workload(), "a")]
    assert violations_of(*within) == []
    assert violations_of(*within, renamed(workload(), "b")) == ["array"]


@pytest.mark.parametrize(("second", "broken"), [("Succeeded", []), ("Running", ["order"])])
def test_a_workload_before_its_dependency_has_succeeded_is_a_violation(second, broken):
    follower = wrapper(annotations=build.ours(after="array"))
    elements = element("a", "Succeeded"), element("b", second)
    assert violations_of(*elements, follower, workload()) == broken


@pytest.mark.parametrize(("is_copy", "broken"), [(True, []), (False, ["healthy", "order"])])
def test_only_a_copy_brings_its_retries_and_its_dependencies_from_elsewhere(is_copy, broken):
    labels = {K + "multikueue-origin": "hub"} if is_copy else {}
    new = wrapper(labels=labels, annotations=build.ours(after="array"))
    checker = Checker()
    checker.see("ADDED", new)
    checker.see("MODIFIED", new | {"status": {"phase": "Suspended", "resettingCount": 1}})
    checker.see("ADDED", workload())

    assert [line.partition(":")[0] for line in checker.violations] == broken


@pytest.mark.parametrize(("settings", "broken"), [({}, []), ({"keepProgress": "true"}, ["kept"])])
def test_a_kept_completion_that_runs_again_is_a_violation(settings, broken):
    def attempt(number):
        status = {"phase": "Running", "attempts": [{"number": number}]}
        return wrapper(annotations=build.ours(**settings)) | {"status": status}

    def own_pod(uid):
        owner = {"kind": "AppWrapper", "name": "w", "uid": "w", "controller": True}
        return stored(build.pod("alone"), uid=uid, ownerReferences=[owner])

    checker = Checker()
    for obj in (attempt(1), workload(), own_pod("first")):
        checker.see("ADDED", obj)
    checker.see("MODIFIED", own_pod("first") | {"status": {"phase": "Succeeded"}})
    checker.see("MODIFIED", attempt(2))
    checker.see("ADDED", own_pod("second"))
    assert [line.partition(":")[0] for line in checker.violations] == broken
