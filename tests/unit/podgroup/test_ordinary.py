from dataclasses import replace

import pytest

from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.k8s.names import is_dns_label
from kueue_appwrapper.podgroup.ordinary import (
    group_name,
    member_of,
    newest_active_pod,
    plan_group,
    with_reminder,
    without_lost_members,
)
from tests.builders import WRAPPER_LABEL, A, K, deployment, job, ours, pod, stateful_set, template

GATE = {"name": "workload.codeflare.dev/pod-group"}
VOLCANO_JOIN = "scheduling.k8s.io/group-name"
WIDGET = {"apiVersion": "example.com/v1", "kind": "Widget"}
KUEUE_GROUP = {
    "labels": {K + "pod-group-name": "team", K + "managed": "true"},
    "annotations": {K + "pod-group-total-count": "4"},
}


def manifest_of(owner=None, scheduler="volcano", name="p", phase="Pending", labels=None, **fields):
    labels = {A + "podGroup": scheduler} | (labels or {})
    manifest = pod(name, template(labels=labels, **{"schedulingGates": [GATE]} | fields))
    manifest["metadata"] |= {"namespace": "team", "uid": f"uid-{name}"}
    if owner:
        kind = {key: owner[key] for key in ("apiVersion", "kind")}
        reference = kind | {"name": "owner", "uid": "42", "controller": True}
        manifest["metadata"]["ownerReferences"] = [reference]
    return manifest | {"status": {"phase": phase}}


def planned(owner=None, scheduler="volcano", succeeded=0, **fields):
    phases = ["Pending"] + ["Succeeded"] * succeeded
    members = [
        member_of(manifest_of(owner, scheduler, f"p{index}", phase, **fields))
        for index, phase in enumerate(phases)
    ]
    sized = None if owner is WIDGET else owner
    return plan_group(members, newest_active_pod(members), sized, Gangs())


def waves(succeeded):
    return job(parallelism=3, completions=7) | {"status": {"succeeded": succeeded}}


def replica_set(replicas, annotations=None):
    manifest = deployment(kind="ReplicaSet", replicas=replicas)
    manifest["metadata"]["annotations"] = annotations or {}
    return manifest


def asking(size):
    return {"annotations": ours(podGroupMinMember=size)}


# The sizes are for coscheduling and for Volcano.
SIZES = {
    "a new Job's gang is its parallelism": (waves(0), {}, (3, 3), []),
    "completions cap a Job's gang": (job(parallelism=5, completions=2), {}, (2, 2), []),
    "only Volcano counts succeeded pods": (waves(6), {"succeeded": 6}, (1, 3), []),
    "deleted succeeded pods are not counted": (waves(6), {}, (1, 1), []),
    "pods succeed before the Job counts them": (waves(0), {"succeeded": 5}, (2, 3), []),
    "a ReplicaSet's gang is its replicas": (replica_set(4), {}, (4, 4), []),
    "minMember is at least 1": (replica_set(0), {}, (1, 1), []),
    "an ordered StatefulSet's gang is one pod": (
        stateful_set(replicas=4) | {"status": {"availableReplicas": 2}},
        {},
        (1, 1),
        [],
    ),
    "a parallel set": (stateful_set(replicas=4, podManagementPolicy="Parallel"), {}, (4, 4), []),
    "the pod's annotation sets the size": (replica_set(4), asking(2), (2, 2), []),
    "the owner's annotation applies": (replica_set(4, ours(podGroupMinMember=3)), {}, (3, 3), []),
    "Volcano's own annotation applies only to Volcano": (
        replica_set(4, {"scheduling.volcano.sh/group-min-member": "2"}),
        {},
        (4, 2),
        [],
    ),
    "too large a size is capped and warns": (replica_set(4), asking(9), (4, 4), ["GangTooLarge"]),
    "an unknown owner gets a gang of one and a warning": (WIDGET, {}, (1, 1), ["GangOfOne"]),
    "an annotation sizes an unknown owner": (WIDGET, asking(4) | {"succeeded": 1}, (3, 4), []),
    "a lone pod is a gang of one": (None, {}, (1, 1), []),
    "a Kueue pod group uses its total count": (None, KUEUE_GROUP | {"succeeded": 1}, (3, 4), []),
    "pods that Kueue admits one by one get a gang of one": (
        replica_set(4),
        {"labels": {K + "managed": "true"}},
        (1, 1),
        ["GangOfOne"],
    ),
}


@pytest.mark.parametrize(("owner", "given", "sizes", "reasons"), SIZES.values(), ids=SIZES)
def test_min_member_follows_the_owner_and_the_annotations(owner, given, sizes, reasons):
    groups = [planned(owner, scheduler, **given) for scheduler in ("coscheduling", "volcano")]
    assert tuple(group.min_member for group in groups) == sizes
    assert [notice.reason for notice in groups[0].notices] == reasons


def test_a_volcano_group_is_what_its_own_controller_would_name_and_own():
    queue = {"scheduling.volcano.sh/queue-name": "research"}
    made = planned(waves(0), annotations=queue, priorityClassName="high").manifest()
    assert made["metadata"]["name"] == "podgroup-42"
    assert made["metadata"]["ownerReferences"] == [
        {"apiVersion": "batch/v1", "kind": "Job", "name": "owner", "uid": "42", "controller": True}
    ]
    assert made["spec"] == {"minMember": 3, "queue": "research", "priorityClassName": "high"}


def stored(group, **metadata):
    manifest = group.manifest()
    manifest["metadata"] |= {"uid": "g", "resourceVersion": "7"} | metadata
    return manifest


def test_a_group_is_patched_only_where_it_differs_and_never_taken_from_another_owner():
    group = planned(waves(0))
    assert group.patch_for(stored(group)) is None

    volcanos = stored(group, labels={}) | {"spec": {"minMember": 1}}
    assert group.is_same_as(volcanos)
    assert group.patch_for(volcanos)["spec"] == {"minMember": 3}
    assert not group.is_same_as(stored(group, ownerReferences=[]))


def test_a_kueue_groups_later_pods_become_owners_too():
    first, later = planned(**KUEUE_GROUP), planned(succeeded=1, **KUEUE_GROUP)
    changes = later.patch_for(stored(first))["metadata"]
    assert [owner["name"] for owner in changes["ownerReferences"]] == ["p0", "p1"]
    assert changes["resourceVersion"] == "7"


def test_a_kueue_group_in_an_annotation_wins_over_one_in_a_label():
    key = K + "pod-group-name"
    both = manifest_of(labels={key: "old"}, annotations={key: "team"})

    assert group_name(both) == group_name(manifest_of(labels={key: "team"}))


def test_any_kueue_group_has_a_valid_name_of_its_own():
    given = ("team", "Team", "TEAM_", "a.b", "a-b", "x" * 63)
    found = {group_name(manifest_of(labels={K + "pod-group-name": name})) for name in given}
    assert len(found) == len(given)
    assert all(map(is_dns_label, found))


MEMBERSHIP = {
    "a pod in our PodGroup is a member": ({"annotations": {VOLCANO_JOIN: "podgroup-42"}}, True),
    "a pod in another PodGroup is not a member": ({"annotations": {VOLCANO_JOIN: "mine"}}, False),
    "a pod that the webhook never saw is not a member": ({}, False),
    "an AppWrapper's pod that Volcano grouped is not a member": (
        {"annotations": {VOLCANO_JOIN: "podgroup-42"}, "labels": {WRAPPER_LABEL: "w"}},
        False,
    ),
}


@pytest.mark.parametrize(("given", "expected"), MEMBERSHIP.values(), ids=MEMBERSHIP)
def test_an_ungated_pod_is_a_member_only_if_it_joined_our_group(given, expected):
    assert (member_of(manifest_of(job(), schedulingGates=[], **given)) is not None) == expected


def test_finished_pods_need_no_group():
    assert newest_active_pod([member_of(manifest_of(phase="Succeeded"))]) is None


def members_in(*states, scheduler="volcano"):
    """Each state is a phase, or `Refused` or `Gated` for a Pending pod."""
    found = []
    for index, state in enumerate(states):
        phase = state if state in ("Running", "Succeeded", "Failed") else "Pending"
        manifest = manifest_of(WIDGET, scheduler, f"p{index}", phase, **asking(3))
        manifest["metadata"]["creationTimestamp"] = "1970-01-01T00:01:40Z"
        if state == "Refused":
            refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
            manifest["status"]["conditions"] = [refusal]
        member = member_of(manifest)
        gates = member.pod.gates if state == "Gated" else ()
        node = "node" if state == phase != "Pending" else ""
        found.append(replace(member, pod=replace(member.pod, gates=gates, node=node)))
    return found


def group_of(members):
    return plan_group(members, newest_active_pod(members), None, Gangs())


WAS_BOUND = {"metadata": {"annotations": ours(wasBound="true")}}
LOSSES = {
    "a gang that never started waits for all": (["Pending"], None, 999, 3),
    "a replacement waits a moment for others": (["Running", "Pending"], None, 105, 3),
    "and is then bound with those that exist": (["Running", "Pending"], None, 999, 2),
    "also if it is the last": (["Failed", "Pending"], WAS_BOUND, 999, 1),
    "a whole new set is a whole gang": (["Pending"] * 3, WAS_BOUND, 999, 3),
    "it stays whole while no pod waits": (["Running"], WAS_BOUND, 999, 3),
}


@pytest.mark.parametrize(("states", "live", "now", "size"), LOSSES.values(), ids=LOSSES)
def test_the_size_of_a_gang_that_has_lost_members(states, live, now, size):
    members = members_in(*states)
    assert without_lost_members(group_of(members), members, live, now).min_member == size


REMINDERS = {
    "a refused pod is retried at doubling intervals": ("coscheduling", "Pending", 108),
    "not while another is gated": ("coscheduling", "Gated", None),
    "Volcano retries by itself": ("volcano", "Pending", None),
}


@pytest.mark.parametrize(("scheduler", "other", "again_at"), REMINDERS.values(), ids=REMINDERS)
def test_reminders(scheduler, other, again_at):
    members = members_in("Refused", other, scheduler=scheduler)
    group = with_reminder(group_of(members), members, 105)
    patch = group.patch_for(stored(group_of(members)))
    assert (patch and group.changes_at) == again_at
