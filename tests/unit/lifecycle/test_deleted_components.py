"""Our finalizer keeps a deleted component until its creation and its verdict are stored."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Deployed
from tests.builders import component, deployment, job, pod_set, resource, service, wrapper
from tests.unit.situations import NOW, WIDGET, after, conditions, failed, outcome, resuming, settled

DELETED = ("Failed", "MissingComponent", 0)
RETRY = ("Resetting", "FailedComponent", 1)


def unrecorded(*parts, deleted_at=None, status=None):
    """The first component is as we created it, and the status does not say so yet."""
    observed = resuming(wrapper("w", *parts))
    manifest = decide(observed).writes[-len(parts)].manifest | {"status": status or {}}
    manifest["metadata"]["uid"] = "uid"
    if deleted_at:
        manifest["metadata"]["deletionTimestamp"] = format_time(deleted_at)
    exists = manifest["metadata"].get("finalizers") or not deleted_at
    first = Deployed(Live.of(manifest) if exists else None)
    return replace(observed, deployed=[first, *observed.deployed[1:]])


def ended(type_, deleted_after, **spec):
    status = {"conditions": conditions(NOW - 100, **{type_: type_})}
    return unrecorded(job(**spec), deleted_at=NOW - 100 + deleted_after, status=status)


def failed_widget():
    part = component(WIDGET, pod_set(replicas=1))
    return unrecorded(part, deleted_at=NOW - 5, status={"phase": "Failed"})


def with_pods(observed, *pods):
    return replace(observed, deployed=[replace(observed.deployed[0], pods=pods)])


CASES = {
    "a Job is not created again": (unrecorded(job(), deleted_at=NOW), DELETED),
    "nor is a Deployment": (unrecorded(deployment(), deleted_at=NOW), DELETED),
    "nor one before the last": (unrecorded(job(), service(), deleted_at=NOW), DELETED),
    "nor one that only has a condition": (
        unrecorded(component(service(), successCondition="condition=Done"), job(), deleted_at=NOW),
        DELETED,
    ),
    "a success before the deletion counts": (ended("Complete", 0), ("Succeeded", "Succeeded", 0)),
    "so does a failure": (ended("Failed", 5), ("Resetting", "FailedComponent", 1)),
    "a success of pods that the deletion stopped does not": (ended("Complete", -1), DELETED),
    "nor does their failure": (ended("Failed", -1), DELETED),
    "even in the second of the deletion": (ended("Failed", 0), DELETED),
    "or with a long TTL": (ended("Failed", -1, ttlSecondsAfterFinished=600), DELETED),
    "unless a pod failed by itself": (with_pods(ended("Failed", 0), failed()), RETRY),
    "or a TTL may have deleted it": (ended("Failed", 0, ttlSecondsAfterFinished=0), RETRY),
    "a custom kind's failure has no time, but its pod outlived the deletion": (
        with_pods(failed_widget(), failed(code=143, interrupted=True, delete_at=NOW)),
        DELETED,
    ),
    "with no such pod, it may have deleted itself": (failed_widget(), RETRY),
    "a custom kind with no pods may have done work, and is not created again": (
        unrecorded(resource("example.com/v1", "Report", "x"), job(), deleted_at=NOW),
        DELETED,
    ),
    "a TTL allows for two clocks": (
        ended("Complete", -1, ttlSecondsAfterFinished=0),
        ("Succeeded", "Succeeded", 0),
    ),
}


@pytest.mark.parametrize(("observed", "want"), CASES.values(), ids=CASES)
def test_phase_reason_and_retries_used(observed, want):
    assert outcome(observed) == want


@pytest.mark.parametrize(
    ("observed", "released"),
    [(unrecorded(job()), False), (unrecorded(deployment()), True), (ended("Complete", 0), True)],
    ids=["a running Job keeps it", "a Deployment has no verdict to wait for", "a Job has ended"],
)
def test_the_finalizer_goes_once_nothing_is_left_to_store(observed, released):
    def releases(decision):
        return any(keys.VERDICT_FINALIZER in str(write) for write in decision.writes)

    stored = settled(after(observed, 2))
    assert (releases(decide(observed)), releases(stored)) == (False, released)
