"""A pod gets its own grace period, and one that must be cut is cut before a kubelet sees it."""

import pytest

from kueue_appwrapper.k8s.writes import Delete
from tests.builders import job, template, wrapper
from tests.unit.situations import (
    NOW,
    after,
    one_job,
    pending,
    reviewed,
    running,
    settled,
    terminating,
    with_component,
)

JOB = ("Job", None)
OWN = {"forcefulDeletionGracePeriodDuration": "10m"}
DAY = 86_400
DELETES = {
    "a longer grace period is honoured": (running(termination_grace=3600), {}, [JOB]),
    "it is cut to the admin's ceiling": (
        running(termination_grace=2 * DAY),
        {},
        [("Pod", DAY), JOB],
    ),
    "it is cut to the AppWrapper's own period": (
        running(termination_grace=3600),
        OWN,
        [("Pod", 600), JOB],
    ),
    "a shorter one is left to the garbage collector": (running(termination_grace=30), OWN, [JOB]),
    "a pod with no node has nothing to kill": (pending(termination_grace=3600), OWN, [JOB]),
    "a terminating pod is past changing": (terminating(termination_grace=3600), OWN, [JOB]),
}


def deletes(observed):
    return [(w.ref.kind, w.grace) for w in settled(observed).writes if isinstance(w, Delete)]


@pytest.mark.parametrize(("pod", "annotations", "want"), DELETES.values(), ids=DELETES)
def test_the_deletions_that_begin_a_removal(pod, annotations, want):
    assert deletes(one_job(pod, hold="true", **annotations)) == want


FORCED = {
    "within its own period": (1800, {}, 1810, False),
    "after its own period, which began 20 s late": (1800, {}, 1822, True),
    "after the AppWrapper's own period": (570, OWN, 602, True),
    "not while its kubelet keeps to a longer period": (1800, OWN, 602, False),
    "after the ceiling": (2 * DAY, {}, DAY + 2, True),
}


@pytest.mark.parametrize(("grace", "annotations", "age", "forced"), FORCED.values(), ids=FORCED)
def test_when_a_pod_is_forced_out(grace, annotations, age, forced):
    pod = running(termination_grace=grace, delete_grace=grace, delete_at=NOW + 20 + grace)
    observed = with_component(
        after(one_job(hold="true", **annotations), age), 0, pod, deleting=True
    )

    assert deletes(observed) == [("Pod", 1)] * forced


WARNED = {
    "honoured": (1800, {}, None),
    "above the AppWrapper's own period": (1800, OWN, "10m to stop, and not 1800 s, because of wor"),
    "above the ceiling": (2 * DAY, {}, "24h to stop, and not 172800 s, because of the admin's"),
}


@pytest.mark.parametrize(("grace", "annotations", "words"), WARNED.values(), ids=WARNED)
def test_a_period_that_would_be_cut_gets_a_warning(grace, annotations, words):
    manifest = wrapper("w", job(pods=template(terminationGracePeriodSeconds=grace)), **annotations)

    assert [words in f.message for f in reviewed(manifest).findings] == [True] * bool(words)


RENDERED = {
    "an honoured period stays": ({"terminationGracePeriodSeconds": 1800}, {}, 1800),
    "none is added": ({}, OWN, None),
    "a longer one is cut": ({"terminationGracePeriodSeconds": 1800}, OWN, 600),
    "so is the default, but never to force": ({}, {"forcefulDeletionGracePeriodDuration": "0s"}, 1),
}


@pytest.mark.parametrize(("spec", "annotations", "want"), RENDERED.values(), ids=RENDERED)
def test_the_period_that_a_drain_would_give(spec, annotations, want):
    created = one_job(spec={"pods": template(**spec)}, **annotations).deployed[0].live.manifest

    assert created["spec"]["template"]["spec"].get("terminationGracePeriodSeconds") == want


def test_a_job_is_suspended_only_after_its_pods_have_their_shorter_period():
    pod = running(termination_grace=3600, finalizers=("batch.kubernetes.io/job-tracking",))
    observed = one_job(pod, hold="true", keepProgress="true", **OWN)

    writes = [w for w in settled(observed).writes if w.ref.kind in ("Pod", "Job")]

    assert [(type(w).__name__, w.ref.kind) for w in writes] == [
        ("Patch", "Pod"),
        ("Delete", "Pod"),
        ("Patch", "Job"),
    ]
    assert (writes[0].patch[-1]["op"], writes[1].grace) == ("remove", 600)
