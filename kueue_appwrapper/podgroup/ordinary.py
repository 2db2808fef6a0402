"""Gangs for labelled pods outside any AppWrapper: each pod's PodGroup, and that group's size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kueue_appwrapper import podgroup
from kueue_appwrapper.api import annotations as known
from kueue_appwrapper.api import keys
from kueue_appwrapper.api.config import Gangs
from kueue_appwrapper.k8s import names
from kueue_appwrapper.k8s.manifest import Manifest, Ref, controller_of, map_at, maps_at, text_at
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.pods import Pod, count_succeeded, pod_of
from kueue_appwrapper.k8s.times import deadline, format_time
from kueue_appwrapper.kinds import kind_of
from kueue_appwrapper.podgroup import AUTO, SCHEDULERS
from kueue_appwrapper.podgroup.base import GangScheduler, GangSettings, no_requests
from kueue_appwrapper.podgroup.permitted import with_default_queue

LABEL = known.POD_GROUP.key
"""The label that opts a pod in. It also marks the PodGroups that we manage.

If it is `auto`, the webhook writes its choice to the annotation of the same name. A changed label
could take the pod out of its controller's selector.
"""
SIZED_OWNERS = (("batch/v1", "Job"), ("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet"))
KUEUE_GROUP_SIZE = f"{keys.KUEUE_PREFIX}pod-group-total-count"
LEFT = f"{LABEL} notin ({','.join(SCHEDULERS)},{AUTO}),!{keys.WRAPPER_LABEL}"
"""Selects the pods that ask for no gang. One of them has our gate if its label was removed."""

_WAS_BOUND = f"{keys.PREFIX}wasBound"
# Seconds in which a controller creates the rest of the pods that it means to run together.
_SAME_BATCH = 10.0
_KUEUE_GROUP = f"{keys.KUEUE_PREFIX}pod-group-name"
_KUEUE_MANAGED = f"{keys.KUEUE_PREFIX}managed"
_KUEUE_PARENT = f"{keys.KUEUE_PREFIX}pod-suspending-parent"
_KUEUE_FAST_ADMISSION = f"{keys.KUEUE_PREFIX}pod-group-fast-admission"


@dataclass(frozen=True, slots=True)
class Member:
    pod: Pod
    scheduler: GangScheduler
    group: str
    in_kueue_group: bool
    priority_class: str

    @property
    def gated(self) -> bool:
        return keys.POD_GROUP_GATE in self.pod.gates

    @property
    def owner(self) -> Ref | None:
        """The controller whose pods make up the group."""
        return None if self.in_kueue_group else self.pod.controller


class Notice(NamedTuple):
    """A Warning Event."""

    reason: str
    message: str


@dataclass(frozen=True)
class Group:
    """The PodGroup that should exist."""

    scheduler: GangScheduler
    namespace: str
    name: str
    min_member: int
    settings: GangSettings
    owners: tuple[Ref, ...]
    shared: bool
    """All of the pods own the PodGroup, so it is garbage-collected with the last of them."""
    notices: tuple[Notice, ...]
    annotations: Mapping[str, str] = field(default_factory=dict)
    changes_at: float = math.inf

    @property
    def ref(self) -> Ref:
        return self.scheduler.ref(self.name)

    def manifest(self) -> Manifest:
        metadata = {
            "name": self.name,
            "namespace": self.namespace,
            "labels": {LABEL: self.scheduler.name},
            "ownerReferences": [self._reference(owner) for owner in self.owners],
        }
        if self.annotations:
            metadata["annotations"] = self.annotations
        [group] = self.scheduler.objects(self.name, self.min_member, self.settings)
        return group | {"metadata": metadata}

    def is_same_as(self, live: Manifest) -> bool:
        """Return whether `live` is this PodGroup. Volcano may have made it for its owner."""
        if self.shared:
            return LABEL in map_at(live, "metadata", "labels")
        controller = controller_of(live)
        return controller is not None and controller.uid == self.owners[0].uid

    def patch_for(self, live: Manifest) -> Manifest | None:
        metadata = map_at(live, "metadata")
        present = maps_at(metadata, "ownerReferences")
        uids = {reference.get("uid") for reference in present}
        added = [self._reference(owner) for owner in self.owners if owner.uid not in uids]
        labelled = LABEL in map_at(metadata, "labels")
        spec = self.scheduler.spec_changes(live, self.min_member, self.settings)
        unmarked = self.annotations.items() - map_at(metadata, "annotations").items()
        if labelled and not (added or spec or unmarked):
            return None
        changes: Manifest = {"uid": metadata["uid"], "labels": {LABEL: self.scheduler.name}}
        if unmarked:
            changes["annotations"] = self.annotations
        if added:
            changes["resourceVersion"] = metadata["resourceVersion"]
            changes["ownerReferences"] = present + added
        return {"metadata": changes, "spec": spec}

    def _reference(self, owner: Ref) -> Manifest:
        # No blockOwnerDeletion, because it needs a permission on every kind that owns pods.
        reference = dict(zip(("apiVersion", "kind", "name", "uid"), owner, strict=True))
        return reference if self.shared else {**reference, "controller": True}


def owner_group_name(uid: str) -> str:
    """Return the name that Volcano would give, so that its controller shares our PodGroup."""
    name = f"podgroup-{uid}"
    return name if names.is_dns_label(name) else f"podgroup-{names.digest(uid)}"


def kueue_group_of(manifest: Manifest) -> str:
    """Return the pod's Kueue pod group, unless fast admission adds its pods one by one."""
    staged = text_at(manifest, "metadata", "annotations", _KUEUE_FAST_ADMISSION) == "true"
    places = ("annotations", "labels")
    named = next(filter(None, (text_at(manifest, "metadata", p, _KUEUE_GROUP) for p in places)), "")
    return "" if staged and controller_of(manifest) else named


def group_name(manifest: Manifest) -> str:
    """Return the name of the pod's PodGroup. Empty for a lone pod that has no UID yet."""
    if shared := kueue_group_of(manifest):
        stem = shared if names.is_object_name(shared) else "kueue"
        return names.dns_label(stem, f"-gang-{names.digest(shared, length=5)}")
    controller = controller_of(manifest)
    uid = controller.uid if controller else text_at(manifest, "metadata", "uid")
    return owner_group_name(uid) if uid else ""


def member_of(manifest: Manifest) -> Member | None:
    """Return the pod as a gang member, or None if the webhook did not add it to a gang."""
    if (scheduler := SCHEDULERS.get(choice_of(manifest))) is None:
        return None
    pod, name = pod_of(manifest), group_name(manifest)
    joined, owners = (
        scheduler.group_of(pod),
        pod.controller and owner_group_name(pod.controller.uid),
    )
    # Kueue puts a StatefulSet's pods into a pod group only after they were created.
    regrouped = scheduler.joins_for_good and name != joined and joined == owners
    member = Member(
        pod=pod,
        scheduler=scheduler,
        group=joined if joined and regrouped else name,
        in_kueue_group=bool(kueue_group_of(manifest)) and not regrouped,
        priority_class=text_at(manifest, "spec", "priorityClassName"),
    )
    wrapped = keys.WRAPPER_LABEL in pod.labels
    return member if member.gated or (joined == member.group and not wrapped) else None


def choice_of(manifest: Manifest) -> str:
    asked = text_at(manifest, "metadata", "labels", LABEL)
    return text_at(manifest, "metadata", "annotations", LABEL) if asked == AUTO else asked


def joining(scheduler: GangScheduler, group: str) -> Manifest:
    """Return the parts of a pod that make it a member. With no `group`, its name is None."""
    parts: Manifest = {}
    scheduler.join(parts, group, GangSettings())
    for marks in map_at(parts, "metadata").values():
        marks.update({key: value or None for key, value in marks.items()})
    return parts


def leaver_of(manifest: Manifest, config: Gangs) -> Member | None:
    """Return a pod that has our gate and not its label, as a member of the gang that it joined."""
    if {"name": keys.POD_GROUP_GATE} not in maps_at(manifest, "spec", "schedulingGates"):
        return None
    pod, named = pod_of(manifest), text_at(manifest, "spec", "schedulerName")

    def fit(scheduler: GangScheduler) -> tuple[bool, bool]:
        return bool(scheduler.group_of(pod)), podgroup.scheduler_name(scheduler, config) == named

    scheduler = max(SCHEDULERS.values(), key=fit)
    priority_class = text_at(manifest, "spec", "priorityClassName")
    return Member(pod, scheduler, scheduler.group_of(pod) or "", False, priority_class)


def group_of_one(leaver: Member) -> Group:
    """Return a PodGroup for it alone. Its scheduler cannot be changed, and may need one."""
    pod, scheduler = leaver.pod, leaver.scheduler
    name, owner, settings = owner_group_name(pod.uid), pod.ref, GangSettings()
    if scheduler.joins_for_good:
        # It cannot leave, so it gets the PodGroup that it names, which its siblings can take over.
        name, owner = leaver.group, leaver.owner or pod.ref
        settings = GangSettings(priority_class=leaver.priority_class or None)
    return Group(scheduler, pod.namespace, name, 1, settings, (owner,), False, ())


def release_patch(member: Member) -> Manifest:
    """Return the strategic merge patch that joins the PodGroup and removes only our gate."""
    join = map_at(joining(member.scheduler, member.group), "metadata")
    gates = [{"name": keys.POD_GROUP_GATE, "$patch": "delete"}]
    return {"metadata": {"uid": member.pod.uid, **join}, "spec": {"schedulingGates": gates}}


def newest_active_pod(members: Sequence[Member]) -> Member | None:
    """Return the pod whose settings apply. If there is none, no PodGroup is needed."""
    active = (member for member in members if member.pod.active)
    return max(active, key=lambda m: (m.pod.created_at, m.pod.name), default=None)


def asked_settings(
    scheduler: GangScheduler, labels: Mapping[str, str], annotations: Mapping[str, str]
) -> GangSettings:
    given = GangSettings.read(annotations)
    given = scheduler.with_pods_settings(given, {"metadata": {"labels": labels}})
    queue = given.queue or annotations.get(scheduler.queue_annotation)
    return replace(given, queue=queue, automatic=labels.get(LABEL) == AUTO)


def plan_group(
    members: Sequence[Member], lead: Member, owner: Manifest | None, config: Gangs
) -> Group:
    """Return the PodGroup to have. `owner` is the controller of `lead`, if in SIZED_OWNERS."""
    pods, scheduler = [member.pod for member in members], lead.scheduler
    size, notices = _size(lead, pods, owner)
    if size > 1 and scheduler.counts_pods_without_requests and not lead.pod.resources:
        notices.append(Notice("GangWithoutRequests", no_requests(scheduler)))
    asked = asked_settings(scheduler, lead.pod.labels, lead.pod.annotations)
    chosen = None if scheduler.shares_priority else asked.priority_class
    asked = replace(asked, priority_class=chosen or lead.priority_class or None)
    settings = with_default_queue(asked, lead.pod.namespace, config)
    sharers = tuple(sorted(pod.ref for pod in pods if not pod.deleting))
    return Group(
        scheduler=scheduler,
        namespace=lead.pod.namespace,
        name=lead.group,
        min_member=max(size, 1),
        settings=settings,
        owners=sharers if lead.in_kueue_group else (lead.owner or lead.pod.ref,),
        shared=lead.in_kueue_group,
        notices=tuple(notices),
    )


def with_reminder(group: Group, members: Sequence[Member], now: float) -> Group:
    """Change the PodGroup at doubling intervals while its scheduler refuses ungated pods."""
    unbound = [m.pod for m in members if m.pod.active and not m.pod.node]
    refused = any(pod.obstacle for pod in unbound) and not any(pod.gates for pod in unbound)
    if not (refused and group.scheduler.needs_reminding):
        return group
    since = max(pod.created_at for pod in unbound)
    due = since + 2 ** int(max(now - since, 1)).bit_length()
    reminder = {keys.REMINDED_AT: format_time((since + due) / 2)}
    return replace(group, annotations={**group.annotations, **reminder}, changes_at=due)


def without_lost_members(
    group: Group, members: Sequence[Member], live: Manifest | None, now: float
) -> Group:
    """Shrink a gang that has started to the pods that exist, for an owner that gives no count.

    A deleted pod leaves no sign of its success, and a replacement would wait for it for ever.
    """
    pods = [member.pod for member in members]
    if not (_WAS_BOUND in map_at(live, "metadata", "annotations") or any(p.node for p in pods)):
        return group
    group = replace(group, annotations={**group.annotations, _WAS_BOUND: "true"})
    present = sum(not pod.finished for pod in pods)
    present += count_succeeded(pods) * group.scheduler.counts_succeeded_pods
    if present >= group.min_member or all(pod.node for pod in pods if pod.active):
        return group
    if now < (due := deadline(max(pod.created_at for pod in pods), _SAME_BATCH)):
        return replace(group, changes_at=min(due, group.changes_at))
    return replace(group, min_member=present)


def _size(lead: Member, pods: Sequence[Pod], owner: Manifest | None) -> tuple[int, list[Notice]]:
    asked = _asked_size(lead, owner)
    succeeded = count_succeeded(pods)
    if lead.in_kueue_group:
        full = whole_number(lead.pod.annotations.get(KUEUE_GROUP_SIZE)) or 1
        unfinished = full - succeeded
    elif lead.owner is None:
        full = unfinished = 1
    elif _admitted_alone(lead.pod):
        problem = "Kueue admits these pods one by one, so a larger gang could wait for ever"
        fix = "wrap their controller in an AppWrapper to have them admitted and bound together"
        return 1, [Notice("GangOfOne", f"{problem}: {fix}")]
    elif owner is not None:
        kind = kind_of(lead.owner.api_version, lead.owner.kind)
        full = kind.pods_at_start(owner)
        unfinished = kind.expected(owner, pods)
    elif asked is not None:
        full, unfinished = asked, asked - succeeded
    else:
        problem = f"the size of a {lead.owner.kind}'s gang is not known, so each pod is bound alone"
        return 1, [Notice("GangOfOne", f"{problem}: set {known.GANG_MIN_MEMBER.key} on its pods")]
    countable = unfinished + (succeeded if lead.scheduler.counts_succeeded_pods else 0)
    size = min(asked or full, full, countable)
    if asked and asked > full:
        problem = (
            f"a gang of {asked} can never be met, so it is cut to the {full} that start at once"
        )
        return size, [Notice("GangTooLarge", problem)]
    return size, []


def _asked_size(lead: Member, owner: Manifest | None) -> int | None:
    on_owner = map_at(owner, "metadata", "annotations")
    return (
        known.GANG_MIN_MEMBER.read(lead.pod.annotations)
        or known.GANG_MIN_MEMBER.read(on_owner)
        or whole_number(text_at(on_owner, lead.scheduler.size_annotation))
    )


def _admitted_alone(pod: Pod) -> bool:
    """Return whether Kueue admits the pod alone. It groups all but a Deployment's pods later."""
    grouped = _KUEUE_GROUP in pod.labels or _KUEUE_GROUP in pod.annotations
    ungrouped = pod.labels.get(_KUEUE_MANAGED) == "true" and not grouped
    return ungrouped and pod.annotations.get(_KUEUE_PARENT, "deployment") == "deployment"


def is_queued_apart(manifest: Manifest) -> bool:
    """Return whether Kueue will gate a new pod, and may admit it without its owner's others."""
    parent = text_at(manifest, "metadata", "annotations", _KUEUE_PARENT)
    labels = map_at(manifest, "metadata", "labels")
    queued = parent or labels.get(keys.QUEUE_LABEL) or labels.get(_KUEUE_MANAGED)
    return bool(queued) and parent != "statefulset" and not kueue_group_of(manifest)
