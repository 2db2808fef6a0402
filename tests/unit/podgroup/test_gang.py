from dataclasses import replace

import pytest

from kueue_appwrapper.lifecycle.decide import decide
from tests.builders import (
    component,
    deployment,
    job,
    pod,
    pod_set,
    resource,
    stateful_set,
    template,
    wrapper,
)
from tests.unit.kinds.manifests import ray_job, volcano_job
from tests.unit.situations import reviewed, running, started, succeeded, with_status

JOINED = job(pods=template(labels={"scheduling.x-k8s.io/pod-group": "mine"}))
BY_HAND = resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "mine")
SIZES = {
    "pods of all components are summed": ([job(parallelism=2), pod()], 3),
    "an ordered StatefulSet counts one pod": ([stateful_set(replicas=5)], 1),
    "a RayJob's submitter is not counted": ([ray_job(replicas=2)], 3),
    "a helper is not counted": ([job(), component(deployment(), completion="ignore")], 1),
    "a Volcano Job that opts out is not counted": (
        [job(), component(volcano_job({"replicas": 2}), podGroup="none")],
        1,
    ),
    "default-scheduler in a template does not prevent a gang": (
        [job(pods=template(schedulerName="default-scheduler"))],
        1,
    ),
    "no pods means no PodGroup": ([job(parallelism=0)], None),
}


@pytest.mark.parametrize(("components", "size"), SIZES.values(), ids=SIZES)
def test_min_member_counts_the_pods_that_start_together(components, size):
    gang = reviewed(wrapper("w", *components), podGroup={"default": "volcano"}).gang

    assert (gang and gang.min_member) == size


OBSTACLES = {
    "written by hand": [BY_HAND, job()],
    "already join": [JOINED],
    "makes its own": [volcano_job({"replicas": 2})],
    "would ignore the gang": [job(pods=template(schedulerName="other"))],
}


@pytest.mark.parametrize("words", OBSTACLES)
def test_an_obstacle_skips_a_default_gang_and_refuses_a_requested_one(words):
    by_default = reviewed(wrapper("w", *OBSTACLES[words]), podGroup={"default": "volcano"})
    asked = reviewed(wrapper("w", *OBSTACLES[words], podGroup="volcano"))

    assert (by_default.gang, by_default.findings) == (None, ())
    assert [(f.severity.value, words in f.message) for f in asked.findings] == [("error", True)]


@pytest.mark.parametrize(
    ("annotations", "words"),
    [
        ({"podGroup": "yunikorn"}, "no gang scheduler"),
        ({"podGroup": "volcano", "podGroupMinMember": 2}, "can never be met"),
    ],
)
def test_invalid_gang_annotations_are_refused(annotations, words):
    (finding,) = reviewed(wrapper("w", stateful_set(replicas=3), **annotations)).findings

    assert (finding.severity.value, words in finding.message) == ("error", True)


def test_the_schedulers_name_is_configurable():
    values = {"podGroup": {"schedulerNames": {"coscheduling": "default-scheduler"}}}

    assert (
        reviewed(wrapper("w", podGroup="coscheduling"), **values).gang.scheduler_name
        == "default-scheduler"
    )


def min_member(scheduler, *pods, status=None, part=None, group=None):
    manifest = wrapper("w", part or job(parallelism=4, completions=4), podGroup=scheduler)
    gang = reviewed(manifest).gang
    join = {gang.scheduler.join_field: {gang.scheduler.join_key: group or gang.name}}
    pods = (replace(pod, **join) for pod in pods)
    return decide(started(manifest, *pods, status=status)).status.pod_group.min_member


def test_min_member_falls_by_each_schedulers_rule():
    one_done = {"succeeded": 1}

    assert min_member("coscheduling", succeeded(), status=one_done) == 3
    assert min_member("volcano", succeeded(), status=one_done) == 4
    assert min_member("volcano", status=one_done) == 3


def test_an_unknown_kind_is_not_shrunk_to_its_first_pod():
    widget = resource("example.com/v1", "Widget", "x", spec={"template": template()})
    judged = component(widget, pod_set(replicas=4), successCondition="condition=Done")

    assert min_member("coscheduling", running(), part=judged) == 4


def test_pods_that_were_moved_to_another_group_are_not_waited_for():
    assert min_member("volcano", running(), group="theirs") == 1


def test_min_member_never_rises_within_an_attempt():
    observed = started(wrapper("w", job(parallelism=4), podGroup="coscheduling"))
    lowered = observed.status.but(pod_group=observed.status.pod_group.but(min_member=2))

    (create,) = decide(with_status(observed, lowered)).writes[:1]

    assert create.manifest["spec"] == {"minMember": 2}
