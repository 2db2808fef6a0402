"""Finds a pod's component by its ownerReferences, because anyone can copy our label.

Where those lead nowhere, the `component` label decides. It holds the AppWrapper's UID, so a pod
cannot have it by accident.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import orjson

from kueue_appwrapper.api import keys
from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.k8s.manifest import Live, Ref
from kueue_appwrapper.k8s.numbers import whole_number
from kueue_appwrapper.k8s.pods import Pod
from kueue_appwrapper.lifecycle.drivers import driver_for
from kueue_appwrapper.plan.model import PlannedComponent


class End(Enum):
    """How a chain of controllers ends when it reaches none of the objects that we look for."""

    ELSEWHERE = auto()
    GONE = auto()
    UNREADABLE = auto()


Ancestor = str | Ref | End
"""The first of `Family.uids` among a pod and its controllers. Failing that, the one of them that
has no controller, or else how the chain ends."""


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
    hiding_owners: int | None = None
    """The index of the first component whose controller may create objects that we cannot read."""
    existing: Container[int] = ()
    """The indexes of the components that exist."""
    deleting: Container[int] = ()
    """Those of them that are being deleted, and so may have had their pods orphaned."""

    @classmethod
    def of(
        cls,
        wrapper: AppWrapper,
        planned: Sequence[PlannedComponent],
        found: Mapping[int, str],
        deleting: Container[int] = (),
    ) -> "Family":
        """Return the family, given the UID of each component that was `found`, by its index."""
        stored = enumerate(wrapper.status.component_status)
        components = {entry.uid: index for index, entry in stored if entry.name and entry.uid}
        components |= {uid: index for index, uid in found.items()}
        hiding = (c.index for c in planned if c.may_hide_pod_owners)
        return cls(wrapper, components, next(hiding, None), found, deleting)

    @cached_property
    def uids(self) -> frozenset[str]:
        """Where the search among a pod's controllers may stop."""
        return frozenset((*self.components, self.wrapper.metadata.uid))


def whose_pod(pod: Pod, ancestor: Ancestor, family: Family) -> int | Outsider:
    """Return the index of the pod's component, or what the pod is instead."""
    wrapper, wrapper_uid = family.wrapper, family.wrapper.metadata.uid
    if (index := component_of_indexed_pod(wrapper, pod)) is not None:
        return index
    if isinstance(ancestor, str) and ancestor in family.components:
        index = family.components[ancestor]
        only_ours = driver_for(wrapper.status.component(index)).creates_pods
        return Outsider.FOREIGN if only_ours else index
    if (index := _labelled_component(wrapper, pod)) is not None:
        # Until the component is deleted, what has its labels but not its owner is someone's copy.
        deleted = index not in family.existing or index in family.deleting
        orphaned = deleted and not _is_a_copy(wrapper, index, ancestor)
        if ancestor is End.UNREADABLE or (isinstance(ancestor, Ref) and orphaned):
            return index
    if ancestor is End.UNREADABLE:
        if family.hiding_owners is None:
            return Outsider.UNKNOWN
        return family.hiding_owners if family.hiding_owners in family.existing else Outsider.STRAY
    # A stray pod descends from the AppWrapper through an earlier attempt's component. A pod that
    # the AppWrapper owns directly is someone's copy of one of our pods.
    direct = pod.controller is not None and pod.controller.uid == wrapper_uid
    left_behind = ancestor is End.GONE or (ancestor == wrapper_uid and not direct)
    return Outsider.STRAY if left_behind else Outsider.FOREIGN


def _is_a_copy(wrapper: AppWrapper, index: int, top: Ancestor) -> bool:
    """Whether `top` copies the component. A namesake does not: it was made to adopt the pods."""
    stored = wrapper.status.component_status[index]
    return isinstance(top, Ref) and top.kind == stored.kind and top.name != stored.name


def _labelled_component(wrapper: AppWrapper, pod: Pod) -> int | None:
    """Return the component that the pod's label names, unless only we create its pods."""
    uid, _, position = pod.labels.get(keys.COMPONENT_LABEL, "").partition(".")
    if uid != wrapper.metadata.uid or (index := whole_number(position)) is None:
        return None
    stored = wrapper.status.component(index)
    only_ours = stored.ref[:2] == pod.ref[:2] or driver_for(stored).creates_pods
    return index if stored.kind and not only_ours else None


def wrapper_uid_of(pod: Pod) -> str:
    """Return the UID of the AppWrapper from whose template the pod was made."""
    labelled = pod.labels.get(keys.COMPONENT_LABEL, "").partition(".")[0]
    return pod.annotations.get(keys.OWNER_UID) or labelled


def is_orphaned_part(wrapper: AppWrapper, index: int, top: Live) -> bool:
    """Whether `top`, which is above a pod of the component, makes pods from its template.

    A pod can name any object as its controller, and we must not delete that on its word alone.
    """
    return wrapper.component_label(index).encode() in orjson.dumps(top.manifest)


def component_of_indexed_pod(wrapper: AppWrapper, pod: Pod) -> int | None:
    """Return the index of the component for which we created the pod. A copy of it has none."""
    owner = pod.controller.uid if pod.controller else pod.annotations.get(keys.OWNER_UID)
    if owner != wrapper.metadata.uid:
        return None
    entries = enumerate(wrapper.status.component_status)
    return next((i for i, stored in entries if driver_for(stored).names_its_pod(stored, pod)), None)
