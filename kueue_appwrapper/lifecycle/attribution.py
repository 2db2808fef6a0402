"""Finds a pod's component by its ownerReferences, because anyone can copy our label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.manifest import Manifest, controller_of, map_at
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.pods import Pod, pod_of
from kueue_appwrapper.plan.model import PlannedComponent
from kueue_appwrapper.plan.render import indexed_pod_name


class End(Enum):
    """How a chain of controllers ends when it reaches none of the objects that we look for."""

    ELSEWHERE = auto()
    GONE = auto()
    UNREADABLE = auto()


class Outsider(Enum):
    """A pod that carries an AppWrapper's label and belongs to none of its components."""

    STRAY = auto()
    """The pod's owner is gone. It occupies quota, but affects no verdict."""
    FOREIGN = auto()
    UNKNOWN = auto()
    """The operator is not allowed to read one of the pod's owners."""


@dataclass(frozen=True)
class Family:
    """An AppWrapper, and the objects that its pods descend from."""

    wrapper: AppWrapper
    components: Mapping[str, int]
    """Each component's index by its UID, both as stored and as found in the cluster."""
    opaque: int | None = None
    """The index of the first component whose controller may create objects that we cannot read."""
    opaque_exists: bool = False

    @classmethod
    def of(
        cls, wrapper: AppWrapper, planned: Sequence[PlannedComponent], found: Mapping[int, str]
    ) -> "Family":
        """`found` has the UID of each component that exists, by its index."""
        stored = enumerate(wrapper.status.component_status)
        components = {entry.uid: index for index, entry in stored if entry.name and entry.uid}
        components |= {uid: index for index, uid in found.items()}
        opaque = (c.index for c in planned if c.pod_sets and c.kind.traits.opaque)
        return cls(wrapper, components, first := next(opaque, None), first in found)

    @cached_property
    def uids(self) -> frozenset[str]:
        """Where the search among a pod's controllers may stop."""
        return frozenset((*self.components, self.wrapper.metadata.uid))


def whose_pod(pod: Pod, ancestor: str | End, family: Family) -> int | Outsider:
    """The index of the pod's component, if it has one.

    `ancestor` is the first of `family.uids` among the pod and its controllers, or else how that
    chain ends.
    """
    wrapper_uid = family.wrapper.metadata.uid
    if (index := component_of_indexed_pod(family.wrapper, pod)) is not None:
        return index
    if isinstance(ancestor, str) and ancestor in family.components:
        return family.components[ancestor]
    if ancestor is End.UNREADABLE:
        if family.opaque is None:
            return Outsider.UNKNOWN
        return family.opaque if family.opaque_exists else Outsider.STRAY
    # A stray pod descends from the AppWrapper through an earlier attempt's component. A pod that
    # the AppWrapper owns directly is someone's copy of one of our pods.
    direct = pod.controller is not None and pod.controller.uid == wrapper_uid
    left_behind = ancestor is End.GONE or (ancestor == wrapper_uid and not direct)
    return Outsider.STRAY if left_behind else Outsider.FOREIGN


def watched_pod(manifest: Manifest) -> Pod:
    """Only a pod that may itself be a component keeps its manifest, to save memory."""
    owner, labels = controller_of(manifest), map_at(manifest, "metadata", "labels")
    may_be_component = owner is None or owner.kind == keys.KIND
    return pod_of(manifest, keep_manifest=may_be_component and keys.POD_INDEX_LABEL not in labels)


def component_of_indexed_pod(wrapper: AppWrapper, pod: Pod) -> int | None:
    """The index of the pod's PodTemplate component. The name check rules out copies of the pod."""
    index, uid = whole_number(pod.labels.get(keys.POD_INDEX_LABEL)), wrapper.metadata.uid
    owner = pod.controller.uid if pod.controller else pod.annotations.get(keys.OWNER_UID)
    if index is None or owner != uid:
        return None
    for position, stored in enumerate(wrapper.status.component_status):
        size = sum(pod_set.replicas or 0 for pod_set in stored.pod_sets)
        has_index = stored.ref[:2] == ("v1", "PodTemplate") and index < size
        if has_index and pod.name == indexed_pod_name(stored.name, index):
            return position
    return None
