"""From the operator's decision, through the stored status, to what the command line says."""

from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from kueue_appwrapper.api import keys, reasons
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.api.reasons import Blocker, Cause
from kueue_appwrapper.api.status import Status
from kueue_appwrapper.client.waiting import is_over
from kueue_appwrapper.diagnosis.explain.model import ExplainSnapshot
from kueue_appwrapper.diagnosis.explain.tree import tree
from kueue_appwrapper.diagnosis.queue import from_workload, from_wrapper
from kueue_appwrapper.diagnosis.summary import summarize
from kueue_appwrapper.k8s.containers import PodFailure
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Refusal
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.dependencies import Dependency, Need
from kueue_appwrapper.lifecycle.relations import Relations
from kueue_appwrapper.workload.view import workload_of
from tests.builders import resource, wrapper
from tests.unit import situations as s

HERE = Path(__file__).parent


def stuck(reason, message=None, exit_code=None, **annotations):
    obstacle = PodFailure(name="pod", reason=reason, message=message, exit_code=exit_code)
    return s.one_job(s.pending(obstacle=obstacle.but(container="main")), **annotations)


def looked_up(observed, **facts):
    return replace(observed, lookups=replace(observed.lookups, **facts))


def with_deployed(observed, **facts):
    return replace(observed, deployed=[replace(observed.deployed[0], **facts)])


def stopping(*pods):
    return s.after(s.with_workload(s.one_job(*pods), Evicted="Preempted"), 10)


def kueue_says(*conditions, **workload):
    stamp = {"lastTransitionTime": format_time(s.NOW)}
    fields = ("type", "status", "reason", "message")
    status = {"conditions": [dict(zip(fields, each, strict=True)) | stamp for each in conditions]}
    return s.with_workload(s.waiting(wrapper()), admitted=False, status=status, **workload)


GANG = stuck("Unschedulable", "0/2 nodes are available", podGroup="volcano")
OWN_GANG = Cause(
    reasons.GANG_PENDING,
    "PodGroup g, which is Pending",
    (Blocker(code=reasons.GANG_PENDING, kind="PodGroup", name="g"),),
)
STOPPING = stopping(s.terminating())
FAILED = Relations({"first": (Dependency(True, failure=("first", "Failed")), Need(True))})
DEACTIVATED = ("Evicted", "True", "Deactivated", "The workload is deactivated")
TIME_IS_UP = (
    "Evicted",
    "True",
    "DeactivatedDueToMaximumExecutionTimeExceeded",
    "The workload is deactivated due to exceeding the maximum execution time",
)
# The situation, the diagnosis with words in it, and the diagnosis of a status without blockedBy.
CASES = {
    "an image": (stuck("ImagePullBackOff"), "ImagePullFailed", "imagePullSecrets", "Starting"),
    "a Secret": (stuck("CreateContainerConfigError"), "ContainerConfigError", "set up", "Starting"),
    "a gate": (stuck("SchedulingGated"), "PodGated", "lift it", "Starting"),
    "a crash loop": (stuck("CrashLoopBackOff", None, 4), "CrashLoop", "init container", "Starting"),
    "a crash loop to the end": (
        s.after(stuck("CrashLoopBackOff", None, 4, retryLimit=0), 9000),
        "Failed",
        "kept exiting with 4",
        "Failed",
    ),
    "no node": (stuck("Unschedulable"), "PodUnschedulable", "fits no node", "Starting"),
    "a claim": (
        stuck("Unschedulable", 'persistentvolumeclaim "c" not found'),
        "PodUnschedulable",
        "lacks a volume",
        "Starting",
    ),
    "a gang": (GANG, "GangUnschedulable", "nodes lack room", "Starting"),
    "a gang's queue": (
        looked_up(GANG, gang_objection="queue q is Closed"),
        "GangUnschedulable",
        "Use another queue",
        "Starting",
    ),
    "a component's own gang": (
        with_deployed(s.one_job(), unaccepted_group=OWN_GANG),
        "GangUnschedulable",
        "own PodGroup",
        "Starting",
    ),
    "a finalizer": (
        stopping(s.terminating(finalizers=("a.io/keep",))),
        "DeletionStuck",
        "stuck on a finalizer",
        "Removing",
    ),
    "a refused deletion": (
        replace(STOPPING, failed_writes={STOPPING.deployed[0].live.ref: Refusal("no", False)}),
        "DeletionStuck",
        "refused request",
        "Removing",
    ),
    "an unreadable component": (
        with_deployed(STOPPING, live=None, unreadable="forbidden"),
        "DeletionStuck",
        "refused request",
        "Removing",
    ),
    "a dependency": (
        replace(s.waiting(wrapper(after="first")), relations=FAILED),
        "Failed",
        "rerun first -n team --failed",
        "Failed",
    ),
    "the execution time": (
        kueue_says(TIME_IS_UP, spec={"active": False}),
        "Deactivated",
        "appwrapper resume",
        "Deactivated",
    ),
}


def stored(observed):
    status = Status.model_validate(decide(observed).status.dump())
    return observed.wrapper.but(status=status)


def reworded(own):
    """All that we wrote ourselves is replaced. The scheduler's words are kept."""
    theirs = ("nodes are available", "persistentvolumeclaim")
    conditions = [
        each.but(message=" ".join(["other words", *(w for w in theirs if w in each.message)]))
        if each.message
        else each
        for each in own.status.conditions
    ]
    return own.but(status=own.status.but(conditions=conditions))


def diagnosis(own, workload=None):
    return summarize(ExplainSnapshot(own, s.NOW, workload)).diagnosis


@pytest.mark.parametrize("case", CASES)
def test_the_diagnosis_needs_no_pod_and_none_of_the_operators_words(case):
    observed, code, words, _ = CASES[case]

    found = diagnosis(reworded(stored(observed)))

    assert found.code == code
    assert words in " ".join((found.cause, found.advice, *found.commands))


RELEASED = yaml.safe_load((HERE / "statuses_without_codes.yaml").read_text())


@pytest.mark.parametrize("case", CASES)
def test_a_status_without_codes_is_explained_by_its_reason_and_its_whole_message(case):
    observed, *_, code = CASES[case]
    own = observed.wrapper.but(status=Status.model_validate(RELEASED[case]))
    telling = {"Starting": "PodsReady", "Removing": "DeletingResources", "Failed": "Unhealthy"}
    message = own.status.message(telling.get(code, "QuotaReserved"))

    found = diagnosis(own)

    assert message
    assert (found.code, found.detail) == (code, message)
    assert is_over(own) is (code in ("Failed", "Deactivated"))


SAMPLES = {
    "running": "Running",
    "amended": "Running",
    "paused": "Held",
    "parked": "AwaitingDependency",
}


@pytest.mark.parametrize(
    "path",
    sorted(path for path in HERE.parent.glob("formats/*/*.yaml") if path.stem in SAMPLES),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_each_stored_format_is_explained(path):
    own, workload, *_ = yaml.safe_load_all(path.read_text())

    found = diagnosis(AppWrapper.model_validate(own), workload_of(workload))

    assert found.code == SAMPLES[path.stem]


def test_a_blocker_goes_when_its_condition_changes():
    blocked = stored(stuck("ImagePullBackOff")).status

    started = decide(s.with_status(s.one_job(s.running()), blocked)).status

    assert blocked.blocked_by("PodsReady") == (
        Blocker(code="ImagePullBackOff", kind="Pod", name="pod"),
    )
    assert started.blocked_by("PodsReady") == ()


@pytest.mark.parametrize(
    ("reason", "over"), [(TIME_IS_UP[2], True), ("Deactivated", False)], ids=["limit", "admin"]
)
def test_a_wait_ends_by_kueues_reason_and_not_by_its_words(reason, over):
    words = "reworded" if over else TIME_IS_UP[3]
    observed = kueue_says(("Evicted", "True", reason, words), spec={"active": False})

    assert is_over(stored(observed)) is over


QUEUED = {
    "Pending": "Pending",
    "Inadmissible": "Pending",
    "PendingEvaluation": "Pending",
    "WaitingForQuota": "InsufficientQuota",
    "ExceedsMaxQuota": "NeverFits",
    "Suspended": "Pending",
    **{
        finer: finer
        for finer in (
            *("NoMatchingFlavor", "TopologyPlacementFailed", "Misconfigured"),
            *("WaitingForPreemptedWorkloads", "WaitingForPodsReady"),
        )
    },
    # Kueue leaves this on a Workload for a moment after it is active again.
    "Deactivated": "Pending",
    "OneThatIsYetToCome": "Pending",
}


@pytest.mark.parametrize(("reason", "code"), QUEUED.items())
def test_any_waiting_reason_of_kueues_is_a_place_in_the_queue(reason, code):
    own = stored(kueue_says(("QuotaReserved", "False", reason, "some words")))

    assert from_wrapper(own, {}, s.NOW).running is False
    assert diagnosis(own).code == code


OUTSIDE = {
    "a dependency": replace(
        s.waiting(wrapper(after="a")), relations=Relations({"a": (Dependency(), Need(True))})
    ),
    "a hold": s.waiting(wrapper(hold="true")),
    "a hold that has yet to take effect": s.with_workload(
        s.waiting(wrapper(hold="true")), admitted=False
    ),
    "an invalid spec": s.waiting(wrapper(podGroup="typo")),
    "a deactivation": kueue_says(DEACTIVATED, spec={"active": False}),
    "a failure": CASES["a dependency"][0],
}


@pytest.mark.parametrize("observed", OUTSIDE.values(), ids=OUTSIDE)
def test_any_other_wait_is_no_place_in_the_queue(observed):
    assert from_wrapper(stored(observed), {}, s.NOW) is None


PARKED = {"spec": {"active": False}, "metadata": {"annotations": {keys.PARKED: "true"}}}
RELEASED_QUOTA = ("QuotaReserved", "False", "Pending", DEACTIVATED[3])
PARKING = {
    "parked": (kueue_says(DEACTIVATED, **PARKED), "kept out of its queue", "is not in its queue"),
    "activated": (kueue_says(DEACTIVATED), "pending", "waits in queue"),
    "activated after a run": (kueue_says(DEACTIVATED, RELEASED_QUOTA), "pending", "waits in queue"),
    "activated before its quota was released": (
        kueue_says(DEACTIVATED, ("QuotaReserved", "True", "QuotaReserved", "")),
        "quota reserved",
        "waits in queue",
    ),
}


@pytest.mark.parametrize(("observed", "state", "cause"), PARKING.values(), ids=PARKING)
def test_parking_is_shown_as_no_eviction_and_no_deactivation(observed, state, cause):
    snapshot = ExplainSnapshot(stored(observed), s.NOW, observed.workload)

    found, branch = summarize(snapshot).diagnosis, tree(snapshot).children[0]

    assert (cause in found.cause, found.detail) == (True, "waiting for Kueue to consider it")
    assert branch.state.startswith(state)


def test_a_workload_waits_from_its_activation_and_not_from_its_parking():
    def entry(active):
        history = s.conditions(s.NOW - 500, Evicted="Deactivated")
        history += s.conditions(s.NOW - 5, Requeued="Reactivated")
        manifest = resource("", "Workload", "w", spec={"active": active})
        return from_workload(manifest | {"status": {"conditions": history}}, s.NOW)

    assert (entry(active=False), entry(active=True).since) == (None, s.NOW - 5)
