"""Whose pod this is, given how its chain of controllers ends."""

import pytest

from kueue_appwrapper.k8s.manifest import Ref
from kueue_appwrapper.lifecycle.attribution import End, Family, Outsider, whose_pod
from tests.builders import A, component, indexed_pods, job, pod_set, wrapper
from tests.unit.situations import WIDGET, running, started, with_status

WRAPPER = Ref("workload.codeflare.dev/v1beta2", "AppWrapper", "w", "wrapper-uid")
OTHER = Ref("batch/v1", "Job", "other", "other-uid")


def family(*components, found, deleting=()):
    observed = started(wrapper("w", *components))
    first = observed.status.component_status[0].but(uid="stored-uid")
    observed = with_status(observed, observed.status.with_component(0, first))
    return Family.of(observed.wrapper, observed.plan.components, found, deleting)


def indexed(name, index, **fields):
    return running(name, labels={A + "pod-index": str(index)}, **fields)


JOBS = family(job("a"), job("b"), indexed_pods("g", 2), found={1: "b-uid"})
CUSTOM = job(), component(WIDGET, pod_set())
BELOW = running(controller=OTHER)
REPLICA_SET = Ref("apps/v1", "ReplicaSet", "r", "r-uid")


def labelled(value):
    return running(controller=OTHER, labels={A + "component": value})


CASES = {
    "a pod below a component is that component's": (JOBS, BELOW, "b-uid", 1),
    "a deleted component keeps its pods by its stored UID": (JOBS, BELOW, "stored-uid", 0),
    "a pod whose owner is gone is a stray": (JOBS, BELOW, End.GONE, Outsider.STRAY),
    "a pod below an earlier attempt's component is a stray": (
        JOBS,
        BELOW,
        "wrapper-uid",
        Outsider.STRAY,
    ),
    "a pod that only copies our label is foreign": (JOBS, BELOW, End.ELSEWHERE, Outsider.FOREIGN),
    "an indexed pod belongs to its PodTemplate": (
        JOBS,
        indexed("g-1", 1, controller=WRAPPER),
        "wrapper-uid",
        2,
    ),
    "an orphaned indexed pod is known by our annotation": (
        JOBS,
        indexed("g-0", 0, annotations={A + "ownerUID": "wrapper-uid"}),
        End.ELSEWHERE,
        2,
    ),
    "a copy of an indexed pod under another name is foreign": (
        JOBS,
        indexed("debug", 1, controller=WRAPPER),
        "wrapper-uid",
        Outsider.FOREIGN,
    ),
    "an index beyond the pod set is foreign": (
        JOBS,
        indexed("g-2", 2, controller=WRAPPER),
        "wrapper-uid",
        Outsider.FOREIGN,
    ),
    "an indexed pod needs none of its labels": (
        JOBS,
        running("g-1", controller=WRAPPER),
        "wrapper-uid",
        2,
    ),
    "a pod below a PodTemplate is foreign": (
        family(job(), indexed_pods("g", 2), found={1: "g-uid"}),
        BELOW,
        "g-uid",
        Outsider.FOREIGN,
    ),
    "an orphaned pod is known by its component label": (
        JOBS,
        labelled("wrapper-uid.0"),
        BELOW.ref,
        0,
    ),
    "so is one below an orphaned ReplicaSet": (JOBS, labelled("wrapper-uid.0"), REPLICA_SET, 0),
    "a pod of a copy of the component is foreign": (
        JOBS,
        labelled("wrapper-uid.0"),
        OTHER,
        Outsider.FOREIGN,
    ),
    "another AppWrapper's label means nothing": (
        JOBS,
        labelled("old-uid.1"),
        BELOW.ref,
        Outsider.FOREIGN,
    ),
    "nor does a component that is not there": (
        JOBS,
        labelled("wrapper-uid.9"),
        BELOW.ref,
        Outsider.FOREIGN,
    ),
    "an ownerless pod beside its living component is a copy": (
        JOBS,
        labelled("wrapper-uid.1"),
        BELOW.ref,
        Outsider.FOREIGN,
    ),
    "but is an orphan once that is being deleted": (
        family(job("a"), job("b"), found={1: "b-uid"}, deleting={1}),
        labelled("wrapper-uid.1"),
        BELOW.ref,
        1,
    ),
    "a namesake that adopts the pods does not take them from us": (
        JOBS,
        labelled("wrapper-uid.0"),
        OTHER._replace(name="a"),
        0,
    ),
    "the label decides between custom components": (
        family(*CUSTOM, *CUSTOM, found={1: "x-uid", 3: "y-uid"}),
        labelled("wrapper-uid.3"),
        End.UNREADABLE,
        3,
    ),
    "an unreadable owner proves nothing where every kind is known": (
        JOBS,
        BELOW,
        End.UNREADABLE,
        Outsider.UNKNOWN,
    ),
    "an unreadable owner is taken to be a custom kind's child": (
        family(*CUSTOM, found={1: "widget-uid"}),
        BELOW,
        End.UNREADABLE,
        1,
    ),
    "such a pod is a stray once the custom component is gone": (
        family(*CUSTOM, found={}),
        BELOW,
        End.UNREADABLE,
        Outsider.STRAY,
    ),
}


@pytest.mark.parametrize(("owners", "pod", "ancestor", "want"), CASES.values(), ids=CASES)
def test_whose_pod(owners, pod, ancestor, want):
    assert whose_pod(pod, ancestor, owners) == want


def test_the_search_stops_at_the_wrapper_and_at_each_component():
    assert JOBS.uids == {"wrapper-uid", "stored-uid", "b-uid"}
