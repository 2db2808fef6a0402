"""What a MultiKueue manager and its workers do when Kueue has lost track of an AppWrapper."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.annotations import CLUSTER
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Delete
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.workload.kueue import KueueConfig, KueueSettings, Mode, lost_workers
from kueue_appwrapper.workload.view import workload_of
from tests.builders import wrapper
from tests.unit.situations import NOW, after, conditions, later, waiting, with_status, with_workload


def dispatched(phase, lost):
    manifest = wrapper("w")
    manifest["spec"]["managedBy"] = keys.MULTIKUEUE
    manifest["metadata"]["annotations"] = {CLUSTER.key: "east"}
    manifest["status"] = {"phase": phase}
    return waiting(manifest, KueueSettings(lost_workers=frozenset(lost.split())))


def evicted(reason):
    held = conditions(at=NOW, QuotaReserved="QuotaReserved", Evicted=reason)
    return {"status": {"conditions": held}}


EVICTIONS = {
    "a worker may not have noticed yet": (
        "AdmissionCheck",
        "Running",
        "",
        True,
    ),
    "a worker is stopping it": ("AdmissionCheck", "Suspending", "", True),
    "another worker's loss changes nothing": ("AdmissionCheck", "Running", "west", True),
    "Kueue has given its worker up": ("AdmissionCheck", "Running", "east", False),
    "a worker drops out while it stops it": ("AdmissionCheck", "Suspending", "east", True),
    "its copy was deleted": ("AdmissionCheck", "Terminating", "", False),
    "a preemption waits even for a lost worker": ("Preempted", "Running", "east", True),
}


@pytest.mark.parametrize(("reason", "phase", "lost", "waits"), EVICTIONS.values(), ids=EVICTIONS)
def test_the_quota_is_kept_while_a_worker_may_run_it(reason, phase, lost, waits):
    observed = with_workload(dispatched(phase, lost), **evicted(reason))

    assert observed.queueing.on_a_worker == waits
    assert not later(observed, 3600).queueing.on_a_worker


COPY_DELETED = {
    "deleted": {
        "metadata": {"deletionTimestamp": format_time(NOW)},
        "status": {"clusterName": "east"},
    },
    "deactivated": evicted("Deactivated") | {"spec": {"active": False}},
    "active again at once": evicted("Deactivated"),
}


@pytest.mark.parametrize("workload", COPY_DELETED.values(), ids=COPY_DELETED)
@pytest.mark.parametrize(("lost", "seconds"), [("", 41), ("east", 931)])
def test_a_worker_that_cannot_report_gets_the_time_to_stop_its_pods(workload, lost, seconds):
    observed = with_workload(dispatched("Running", lost), **workload)

    assert (decide(observed).status.phase, decide(observed).wake_at) == ("Running", NOW + seconds)
    assert decide(later(observed, seconds)).status.phase == "Suspended"


def test_a_fault_does_not_shorten_that_time():
    observed = with_workload(dispatched("Running", ""), **COPY_DELETED["deleted"])

    assert decide(replace(observed, fault="a bug")).wake_at == NOW + 931


def test_a_manager_reports_its_workers_ready_pods():
    observed = with_workload(dispatched("Running", ""), status={"clusterName": "east"})
    ready = observed.status.set("QuotaReserved", True, "Resuming", "", NOW)
    observed = with_status(observed, ready.set("PodsReady", True, "SufficientPodsReady", "", NOW))
    observed = replace(observed, kueue=KueueSettings(config=KueueConfig(Mode.EXTERNAL)))

    assert any("PodsReady" in str(write) for write in decide(observed).writes)
    assert "PodsReady" in str(decide(later(observed, 15)).writes)


def undispatched(checks, reminded_after=None, **status):
    """It got its quota at NOW."""
    kueue = KueueSettings(multikueue_checks=frozenset({"workers"}))
    manifest = wrapper("w")
    manifest["spec"]["managedBy"] = keys.MULTIKUEUE
    status["conditions"] = conditions(at=NOW, QuotaReserved="QuotaReserved")
    status["admissionChecks"] = [{"name": name, "state": state} for name, state in checks.items()]
    observed = with_workload(waiting(manifest, kueue), status=status)
    if reminded_after:
        [workload] = observed.workloads
        noted = {**workload.annotations, keys.REMINDED_AT: format_time(NOW + reminded_after)}
        observed = replace(observed, workloads=[replace(workload, annotations=noted)])
    return with_status(observed, decide(observed).status)


def reminds(observed):
    return keys.REMINDED_AT in str(decide(observed).writes)


@pytest.mark.parametrize(("last", "due"), [(None, 10), (10, 20), (80, 160), (3000, 3300)])
def test_kueue_is_reminded_of_a_workload_that_it_offers_to_no_worker(last, due):
    observed = undispatched({"workers": "Pending", "budget": "Ready"}, last)

    assert decide(later(observed, due - 1)).wake_at == NOW + due
    assert (reminds(later(observed, due - 1)), reminds(later(observed, due))) == (False, True)


NOT_FORGOTTEN = {
    "it is on offer": undispatched({"workers": "Pending"}, nominatedClusterNames=["east"]),
    "another check comes first": undispatched({"workers": "Pending", "budget": "Pending"}),
    "MultiKueue has refused it": undispatched({"workers": "Rejected"}),
}


@pytest.mark.parametrize("observed", NOT_FORGOTTEN.values(), ids=NOT_FORGOTTEN)
def test_no_other_wait_gets_a_reminder(observed):
    assert not reminds(later(observed, 3600))


@pytest.mark.parametrize(
    ("is_copy", "has_workload", "seconds", "deleted"),
    [
        (True, False, 21, True),
        (True, False, 20, False),
        (True, True, 99, False),
        (False, False, 99, False),
    ],
    ids=["abandoned", "not yet", "its Workload is there", "it is no copy"],
)
def test_a_worker_deletes_a_copy_that_has_outlasted_its_workload(
    is_copy, has_workload, seconds, deleted
):
    labels = {keys.PREBUILT_LABEL: "theirs"} | ({keys.ORIGIN_LABEL: "hub"} if is_copy else {})
    observed = after(waiting(wrapper("w", labels=labels)), seconds)
    if has_workload:
        found = workload_of({"metadata": {"name": "theirs"}})
        observed = replace(observed, lookups=replace(observed.lookups, workload_to_adopt=found))

    assert (Delete(observed.wrapper.ref) in decide(observed).writes) == deleted


MESSAGES = {
    "The admission check is active": set(),
    "Inactive clusters: [east]": {"east"},
    "Missing clusters: [a b], Inactive clusters: [c]": {"a", "b", "c"},
}


@pytest.mark.parametrize(("message", "want"), MESSAGES.items())
def test_the_lost_workers_are_read_from_the_admission_check(message, want):
    status = {"conditions": [{"type": "Active", "message": message}]}

    assert lost_workers({"spec": {"controllerName": keys.MULTIKUEUE}, "status": status}) == want
    assert lost_workers({"spec": {"controllerName": "other"}, "status": status}) is None
