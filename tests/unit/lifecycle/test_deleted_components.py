"""Our finalizer keeps a deleted component until its creation and its verdict are stored."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Deployed
from tests.builders import component, deployment, job, service, wrapper
from tests.unit.situations import NOW, conditions, outcome, resuming, settled

DELETED = ("Failed", "MissingComponent", 0)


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

    assert (releases(decide(observed)), releases(settled(observed))) == (False, released)
