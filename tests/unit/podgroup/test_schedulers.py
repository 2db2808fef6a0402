"""Kubernetes' own gangs, KAI's, and what `auto` may choose from."""

from dataclasses import replace

import pytest

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import Config, Gangs
from kueue_appwrapper.diagnosis.doctor import gangs as checks
from kueue_appwrapper.diagnosis.doctor.model import Survey
from kueue_appwrapper.diagnosis.preview import _objects
from kueue_appwrapper.k8s.manifest import Live
from kueue_appwrapper.k8s.times import format_time
from kueue_appwrapper.k8s.writes import Delete, Patch
from kueue_appwrapper.lifecycle.decide import decide
from kueue_appwrapper.lifecycle.model import Deployed, Lookups
from kueue_appwrapper.lifecycle.objects.gang import replace_kept_members
from kueue_appwrapper.lifecycle.transitions import start_attempt
from kueue_appwrapper.plan.build import plan_wrapper
from kueue_appwrapper.podgroup import SCHEDULERS, ordinary
from kueue_appwrapper.podgroup.gang import plan_candidates
from kueue_appwrapper.validation.pod_gangs import candidates, join_gang, set_scheduling_group
from tests.builders import A, K, job, job_set, ours, pod, stage, template, wrapper
from tests.unit.kinds.manifests import volcano_job
from tests.unit.situations import (
    NOW,
    conditions,
    parsed,
    reviewed,
    running,
    settings,
    started,
    waiting,
    with_workload,
)

ALL = ["kubernetes", "kai", "coscheduling", "volcano"]
HIGH, LOW = (job(name, template(priorityClassName=name)) for name in ("high", "low"))
ELASTIC = job() | {"metadata": {"name": "job", "annotations": {keys.ELASTIC: "true"}}}
WHOLE = {"disruptionMode": {"all": {}}}
NEVER_STALE = {"stalenessGracePeriod": "-1s"}


def policy(size):
    return {"schedulingPolicy": {"gang": {"minCount": size}}}


def made(manifest, **config):
    _, group, *members = _objects(parsed(manifest), reviewed(manifest, **config), settings())
    return group, members


SPECS = {
    "Kubernetes preempts a gang whole": ("kubernetes", [job(parallelism=3)], {}, policy(3) | WHOLE),
    "but pods that start one by one singly": ("kubernetes", [job()], {}, policy(1)),
    "it has its pods' priority": (
        "kubernetes",
        [job(), HIGH],
        {},
        policy(2) | WHOLE | {"priorityClassName": "high"},
    ),
    "KAI's is in its default queue, and never stale": (
        "kai",
        [job(parallelism=3)],
        {},
        {"minMember": 3, "queue": "default-queue"} | NEVER_STALE,
    ),
    "it takes the queue and the class from the pods": (
        "kai",
        [job(pods=template(labels={"kai.scheduler/queue": "q"}, priorityClassName="train"))],
        {},
        {"minMember": 1, "queue": "q", "priorityClassName": "train"} | NEVER_STALE,
    ),
    "annotations come first": (
        "kai",
        [job(pods=template(labels={"kai.scheduler/queue": "q"}, priorityClassName="train"))],
        {"podGroupQueue": "mine", "podGroupPriorityClass": "build"},
        {"minMember": 1, "queue": "mine", "priorityClassName": "build"} | NEVER_STALE,
    ),
}


@pytest.mark.parametrize(("name", "members", "options", "spec"), SPECS.values(), ids=SPECS)
def test_the_podgroup(name, members, options, spec):
    group, _ = made(wrapper("w", *members, podGroup=name, **options))

    assert group["spec"] == spec


def test_a_built_in_kind_joins_by_its_spec_and_another_by_our_webhook():
    group, (own, other) = made(
        wrapper("w", HIGH, job_set("set", stage("a")), podGroup="kubernetes")
    )
    joined = {"podGroupName": group["metadata"]["name"]}
    direct, labelled = own["spec"]["template"], other["spec"]["replicatedJobs"][0]["template"]
    labelled = labelled["spec"]["template"]

    assert direct["spec"]["schedulingGroup"] == joined
    assert keys.SCHEDULING_GROUP_LABEL not in direct["metadata"]["labels"]
    assert ("schedulingGroup" in labelled["spec"], labelled["spec"]["priorityClassName"]) == (
        False,
        "high",
    )
    assert set_scheduling_group(labelled).patch == [
        {"op": "add", "path": "/spec/schedulingGroup", "value": joined}
    ]


def test_kais_grouper_is_told_to_skip_the_members():
    group, [member] = made(wrapper("w", podGroup="kai"))

    assert member["spec"]["template"]["metadata"]["annotations"].items() >= {
        ("pod-group-name", group["metadata"]["name"]),
        ("kai.scheduler/skip-podgrouper", "true"),
    }


TEAM = {"podGroup": {"allowedQueues": {"team": ["ours"]}}}
ERRORS = {
    "share one PriorityClass": (wrapper("w", HIGH, LOW, podGroup="kubernetes"), {}),
    "use that in place of low": (
        wrapper("w", LOW, podGroup="kubernetes", podGroupPriorityClass="x"),
        {},
    ),
    "already join": (
        wrapper("w", job(pods=template(schedulingGroup={"podGroupName": "g"})), podGroup="kai"),
        {},
    ),
    "may not use kai queue theirs": (
        wrapper("w", job(pods=template(labels={"kai.scheduler/queue": "theirs"})), podGroup="kai"),
        TEAM,
    ),
    "queue other: use ours": (wrapper("w", podGroup="auto", podGroupQueue="other"), TEAM),
    "can never be met": (wrapper("w", podGroup="auto", podGroupMinMember=2), {}),
}


@pytest.mark.parametrize("words", ERRORS)
def test_what_is_refused(words):
    manifest, config = ERRORS[words]

    found = reviewed(manifest, **config).findings

    assert [(f.severity.value, words in f.message) for f in found] == [("error", True)]


@pytest.mark.parametrize("deleting", [False, True])
@pytest.mark.parametrize(("name", "spec"), [("kubernetes", policy(3)), ("kai", {"minMember": 3})])
def test_a_gang_shrinks_as_members_finish(name, spec, deleting):
    manifest = wrapper("w", job(parallelism=4, completions=4), podGroup=name)
    observed = started(manifest, status={"succeeded": 1})
    [group] = observed.gang.objects(observed.wrapper, 4)
    group["metadata"] |= {"deletionTimestamp": "2020-01-01T00:00:00Z"} if deleting else {}

    writes = decide(replace(observed, pod_group=(live := Live.of(group)))).writes

    assert Patch(live.ref, {"spec": spec}) in writes


@pytest.mark.parametrize(("ago", "retries"), [(10, 0), (3600, 1)])
def test_a_failure_just_after_kai_preempted_the_gang_uses_no_retry(ago, retries):
    failure = {"conditions": conditions(NOW, Failed="BackoffLimitExceeded")}
    observed = started(wrapper("w", podGroup="kai"), status=failure)
    [group] = observed.gang.objects(observed.wrapper, 1)
    stamp = format_time(NOW - ago)
    group["metadata"]["annotations"]["kai.scheduler/last-eviction-timestamp"] = stamp

    status = decide(replace(observed, pod_group=Live.of(group))).status

    assert (status.phase, status.resetting_count) == ("Resetting", retries)


CANDIDATES = {
    "any, with Kubernetes' own first": ([job()], {}, {}, ALL),
    "the admin's default first": (
        [job()],
        {},
        {"podGroup": {"default": "volcano"}},
        ["volcano", *ALL[:3]],
    ),
    "only the admin's scheduler for pods": (
        [job()],
        {},
        {"schedulerName": "kai-scheduler"},
        ["kai"],
    ),
    "a queue favours those that have queues": (
        [job()],
        {"podGroupQueue": "q"},
        {},
        ["kai", "volcano", "kubernetes", "coscheduling"],
    ),
    "only the one that the pods name": (
        [job(pods=template(schedulerName="volcano"))],
        {},
        {},
        ["volcano"],
    ),
    "none if that makes no gangs": ([job()], {}, {"schedulerName": "binpack"}, []),
    "mixed priorities rule out Kubernetes' own": ([HIGH, LOW], {}, {}, ALL[1:]),
    "no allowed queue rules out two": (
        [job()],
        {},
        {"podGroup": {"allowedQueues": {"*": []}}},
        ["kubernetes", "coscheduling"],
    ),
    "none beside a kind with its own gang": ([volcano_job({"replicas": 2})], {}, {}, []),
}


@pytest.mark.parametrize(
    ("members", "options", "config", "names"), CANDIDATES.values(), ids=CANDIDATES
)
def test_what_auto_may_take(members, options, config, names):
    review = reviewed(wrapper("w", *members, podGroup="auto", **options), **config)

    assert ([gang.scheduler.name for gang in review.candidates.gangs], review.findings) == (
        names,
        (),
    )


def test_an_elastic_component_rules_out_kubernetes_own_gang():
    asking = parsed(wrapper("w", ELASTIC, podGroup="auto"))

    found = plan_candidates(asking, plan_wrapper(asking, settings()), settings())

    assert [gang.scheduler.name for gang in found.gangs] == ALL[1:]


def test_auto_starts_with_the_gang_that_was_looked_up_and_lets_it_borrow():
    observed = with_workload(
        waiting(wrapper("w", job(parallelism=2)), podGroup={"default": "auto"})
    )
    gang = observed.review.candidates.of(SCHEDULERS["kai"])
    observed = replace(observed, lookups=Lookups(automatic_gang=gang))

    stored = start_attempt(observed, observed.status).pod_group

    assert (stored.scheduler, stored.min_member) == ("kai", 2)
    assert gang.objects(observed.wrapper, 2)[0]["spec"]["preemptibility"] == "preemptible"


def test_auto_without_a_scheduler_runs_and_says_so():
    status = decide(started(wrapper("w", podGroup="auto"), running())).status

    assert (status.phase, status.pod_group) == ("Running", None)
    assert ["it runs without a gang" in warning for warning in status.warnings] == [True]


@pytest.mark.parametrize("before", ["none", "kubernetes", "kai"])
@pytest.mark.parametrize("now", ["none", "kubernetes", "kai"])
def test_a_kept_job_is_replaced_only_if_its_scheduler_changes(before, now):
    observed = started(wrapper("w", podGroup=now, keepProgress="true"))
    earlier = wrapper("w", podGroup=before)
    kept = Live.of(_objects(parsed(earlier), reviewed(earlier), settings())[-1])
    status = observed.status.with_component(0, observed.status.component(0).but(kept=True))

    decision = replace_kept_members(replace(observed, deployed=[Deployed(kept)]), status)

    assert (decision and decision.writes[-1]) == (None if before == now else Delete(kept.ref))


def member(choice, labels=None, **fields):
    manifest = pod("p", template(labels={A + "podGroup": choice} | (labels or {}), **fields))
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "s", "uid": "u"}
    manifest["metadata"] |= {"ownerReferences": [owner | {"controller": True}]}
    return manifest


def added(answer):
    return {each["path"]: each["value"] for each in answer.patch}


def test_an_ordinary_pod_joins_kubernetes_gang_as_it_is_created():
    assert added(join_gang(member("kubernetes"), Gangs()))["/spec/schedulingGroup"] == {
        "podGroupName": "podgroup-u"
    }
    assert not join_gang(
        pod("lone", template(labels={A + "podGroup": "kubernetes"})), Gangs()
    ).patch
    assert not join_gang(
        member("kubernetes", annotations=ours(podGroupPriorityClass="x")), Gangs()
    ).allowed


def test_a_pod_that_kueue_admits_singly_joins_no_gang_of_kubernetes():
    answer = join_gang(member("kubernetes", {K + "queue-name": "q"}), Gangs())

    assert (answer.allowed, answer.patch, len(answer.findings)) == (True, (), 1)


def test_an_ordinary_pod_stays_in_kubernetes_gang_when_kueue_groups_it_later():
    joined = {"schedulingGroup": {"podGroupName": "podgroup-u"}}

    found = ordinary.member_of(member("kubernetes", {K + "pod-group-name": "later"}, **joined))

    assert (found.group, found.in_kueue_group) == ("podgroup-u", False)


@pytest.mark.parametrize("name", ["kai", None])
def test_auto_notes_its_choice_on_an_ordinary_pod_and_leaves_the_label(name):
    answer = join_gang(member("auto"), Gangs(), SCHEDULERS.get(name))

    assert added(answer)["/metadata/annotations"][A + "podGroup"] == (name or "none")
    assert not any(path.startswith("/metadata/labels") for path in added(answer))
    assert (answer.allowed, bool(answer.findings)) == (True, not name)


def test_auto_offers_an_ordinary_pod_only_the_scheduler_that_it_names():
    offers = candidates(member("auto", schedulerName="volcano"), Gangs())

    assert [scheduler.name for scheduler, _ in offers] == ["volcano"]


DOCTOR = {
    "the first that runs": ({"volcano": "", "kai": ""}, "none", "ok", "takes kai, or volcano"),
    "a CRD alone is passed over": (
        {"kai": "gone", "volcano": ""},
        "none",
        "ok",
        "takes volcano; gone",
    ),
    "none, and nobody asks": ({}, "none", "ok", "GenericWorkload"),
    "none, though it is the default": ({}, "auto", "warning", "GenericWorkload"),
}


@pytest.mark.parametrize(("found", "default", "result", "words"), DOCTOR.values(), ids=DOCTOR)
def test_doctor_says_what_auto_takes(found, default, result, words):
    config = Config(appwrapper=settings(podGroup={"default": default}))

    [said] = checks.automatic(Survey(0, "system", config, gang_schedulers=found))

    assert (said.result, words in said.message) == (result, True)
