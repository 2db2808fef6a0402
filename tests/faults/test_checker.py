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
KEPT_WORKLOAD = [("MODIFIED", workload(deletionTimestamp=CREATED, finalizers=["ours"]))]
BUILTIN = {"builtin": True}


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
    "so must one in builtin mode": (deleted_with("foregroundDeletion"), BUILTIN, ["quota"]),
    "builtin background delete is checked": (deleted_with("ours"), BUILTIN, ["quota"]),
    "a pod that outlives its Workload is a violation": (NO_WORKLOAD, {}, ["quota"]),
    "so is one in builtin mode": (NO_WORKLOAD, BUILTIN, ["quota"]),
    "a deleted Workload that a finalizer keeps still pays": (KEPT_WORKLOAD, BUILTIN, []),
    "more pods than a deleted Workload's": (KEPT_WORKLOAD + OTHER_JOB, BUILTIN, ["quota"]),
}


@pytest.mark.parametrize(("changes", "allowances", "broken"), CASES.values(), ids=CASES)
def test_pods_without_quota_are_violations_except_in_known_cases(changes, allowances, broken):
    checker = Checker(**allowances)
    for obj in (wrapper(), workload(), stored(build.job("job")), pod_of("job", "first")):
        checker.see("ADDED", obj)
    for change in changes:
        checker.see(*change)

    assert [line.partition(":")[0] for line in checker.violations] == broken


@pytest.mark.parametrize(
    ("states", "broken"),
    [
        (("QuotaReserved Admitted", "QuotaReserved Evicted"), []),
        (("QuotaReserved", "QuotaReserved Evicted"), ["quota"]),
        (("QuotaReserved Admitted", "Evicted", "QuotaReserved"), ["quota"]),
    ],
)
def test_an_admission_pays_for_as_long_as_its_reservation_lasts(states, broken):
    loads = [workload() for _ in states]
    for load, state in zip(loads, states, strict=True):
        load["status"]["conditions"] = [{"type": t, "status": "True"} for t in state.split()]

    job = stored(build.job("job"))
    assert violations_of(wrapper(), *loads, job, pod_of("job", "first")) == broken


def renamed(manifest, name, **settings):
    labels = {K + "job-uid": name, ARRAY: "array"} if settings else {K + "job-uid": name}
    manifest["metadata"] |= {"name": name, "labels": labels, "annotations": build.ours(**settings)}
    manifest["metadata"]["uid"] = name if manifest["kind"] == "AppWrapper" else f"load-{name}"
    return manifest


def element(name, phase="Suspended"):
    made = renamed(wrapper(), name, arraySize=2, arrayLimit=1)
    return made | {"status": {"phase": phase}}


def violations_of(*objects, builtin=False):
    checker = Checker(builtin=builtin)
    for obj in objects:
        checker.see("ADDED", obj)
    return [line.partition(":")[0] for line in checker.violations]


def workload_that_is(active, reserved):
    made = workload()
    made["spec"]["active"] = active
    return made if reserved else made | {"status": {}}


for_each_state = pytest.mark.parametrize(
    ("active", "reserved"), [(True, True), (True, False), (False, True), (False, False)]
)


@for_each_state
def test_an_element_over_the_limit_must_be_inactive_and_without_quota(active, reserved):
    within = [element("a"), element("b"), renamed(workload(), "a")]
    second = renamed(workload_that_is(active, reserved), "b")
    assert violations_of(*within) == []
    assert violations_of(*within, second) == ["array"] * (active or reserved)


@for_each_state
def test_only_in_builtin_mode_may_what_waits_have_an_idle_workload(active, reserved):
    waiting = wrapper(annotations=build.ours(after="a")), workload_that_is(active, reserved)
    assert violations_of(*waiting) == ["order"]
    assert violations_of(*waiting, builtin=True) == ["order"] * (active or reserved)


@pytest.mark.parametrize("name", ["array", "b"])
@pytest.mark.parametrize(
    ("setting", "second", "broken"),
    [
        ("after", "Succeeded", []),
        ("after", "Running", ["order"]),
        ("after", "Failed", ["order"]),
        ("afterAny", "Failed", []),
        ("afterAny", "Running", ["order"]),
    ],
)
def test_a_workload_before_its_dependency_is_met_is_a_violation(name, setting, second, broken):
    follower = wrapper(annotations=build.ours(**{setting: name}))
    elements = element("a", "Succeeded"), element("b", second)
    assert violations_of(*elements, follower, workload()) == broken


@pytest.mark.parametrize(
    ("setting", "outcome", "broken"),
    [
        ("after", "Failed", []),
        ("after", "Succeeded", ["healthy"]),
        ("afterAny", "Failed", ["healthy"]),
    ],
)
def test_only_the_failure_of_what_it_runs_after_may_fail_a_follower(setting, outcome, broken):
    follower = wrapper(annotations=build.ours(**{setting: "a"}))
    cause = {"type": "Unhealthy", "status": "True", "reason": "DependencyFailed"}
    failed = follower | {"status": {"phase": "Failed", "conditions": [cause]}}
    assert violations_of(element("a", outcome), follower, failed) == broken


def with_a_reclaimed_pod(reserved):
    made = workload_that_is(True, reserved)
    return made | {"status": made["status"] | {"reclaimablePods": [{"name": "main", "count": 1}]}}


MAY_MISS = BUILTIN | {"webhook_may_miss": True}
CLEARED, ADMITTED = workload_that_is(True, False), with_a_reclaimed_pod(True)
STALE_COUNTS = {
    "a release must clear the count": (BUILTIN, [CLEARED], ["reclaim"]),
    "in external mode no webhook is needed": ({"webhook_may_miss": True}, [CLEARED], ["reclaim"]),
    "a count that the webhook missed may be cleared later": (MAY_MISS, [ADMITTED, CLEARED], []),
    "it may not stay": (MAY_MISS, [], ["reclaim"]),
    "no pod may begin on it": (MAY_MISS, [pod_of("job", "early"), CLEARED], ["reclaim"]),
}


@pytest.mark.parametrize(("allowances", "later", "broken"), STALE_COUNTS.values(), ids=STALE_COUNTS)
def test_a_reclaimed_count_may_outlast_only_a_missed_release(allowances, later, broken):
    checker = Checker(**allowances)
    for obj in (wrapper(), with_a_reclaimed_pod(True), with_a_reclaimed_pod(False), *later):
        checker.see("ADDED", obj)
    checker.check_at_rest()

    assert [line.partition(":")[0] for line in checker.violations if "reclaim" in line] == broken


@pytest.mark.parametrize(("is_copy", "broken"), [(True, []), (False, ["healthy", "order"])])
def test_only_a_copy_brings_its_retries_and_its_dependencies_from_elsewhere(is_copy, broken):
    labels = {K + "multikueue-origin": "hub"} if is_copy else {}
    new = wrapper(labels=labels, annotations=build.ours(after="array"))
    checker = Checker()
    checker.see("ADDED", new)
    checker.see("MODIFIED", new | {"status": {"phase": "Suspended", "resettingCount": 1}})
    checker.see("ADDED", workload())

    assert [line.partition(":")[0] for line in checker.violations] == broken
