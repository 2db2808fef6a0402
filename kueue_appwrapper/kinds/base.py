"""What a kind's module provides: `Kind.pod_sets`, and any of the optional mixins below.

`manifest` is always the user's template, with no defaults applied. `live` is the cluster's copy.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.manifest import Manifest, Ref, dig
from kueue_appwrapper.k8s.names import LABEL_LIMIT
from kueue_appwrapper.k8s.pods import Pod


@dataclass(frozen=True)
class Ranks:
    """The pod labels by which Kueue places neighbouring ranks close together."""

    index_label: str | None = None
    sub_group_label: str | None = None
    sub_group_count: int | None = None
    in_use: bool = True
    """False where the pods will not have these labels."""
    first_index: int = 0


NO_RANKS = Ranks(in_use=False)


class Groups(NamedTuple):
    """A component's pods form equal groups, and a topology request is meant for each alone."""

    number: int
    ranks: Ranks
    """The ranks over all the component's pods."""


@dataclass(frozen=True)
class PodSet:
    path: str
    count: int
    """The most pods that can be alive at once."""
    at_start: int
    """How many pods are created without waiting for another pod. A larger gang would deadlock."""
    ranks: Ranks = NO_RANKS
    exact: bool = True
    """False where `count` is only a guess that a declared count replaces."""
    written_out: bool = False
    """The user gave no template here: `AddsPods.completed` wrote it."""
    added_containers: tuple[Manifest, ...] = ()
    """Containers that the kind's controller adds to each pod."""
    added_init_containers: tuple[Manifest, ...] = ()
    groups: Groups | None = None


@dataclass(frozen=True)
class Traits:
    """What is true of every object of a kind."""

    plural: str = ""
    """Its resource name, where that is not the kind in lower case with an `s`."""
    suspend_fields: tuple[tuple[str, ...], ...] = (("spec", "suspend"),)
    size_field: str = ""
    """The one field of `spec` that resizes it. We set that back if it exceeds the charge."""
    makes_own_gang: bool = False
    """It also chooses its pods' scheduler."""
    priority_field: tuple[str, ...] = ()
    """Where it names the PriorityClass of the templates that name none."""
    needed_for_admission: bool = False
    """Kueue reads the object to work out the charge, so it is created before the Workload."""
    retained: bool = False
    """By default, the object is kept through a retry or an eviction."""
    has_stateful_sets: bool = False
    """Kueue's webhook keeps a StatefulSet from being deleted once its owner is gone."""
    is_pod: bool = False
    """The object is itself a pod, so no controller replaces the pod if it is lost."""
    indexed_pods_path: str = ""
    """If a pod set is declared at this path, we create indexed pods from it ourselves."""
    declared: bool = False
    """Its pod sets are whatever the user declares. Otherwise declared ones are only checked."""
    opaque: bool = False
    """We know nothing about the kind's controller, so we judge the object by its pods."""
    recognized: bool = True
    """The kind has a module here, or an admin has described it in the config."""
    routine_status: tuple[str, ...] = ()
    """The fields of `status` that only repeat what its pods show. A change to them can wait."""
    success_condition: str | None = None
    failure_condition: str | None = None


class Kind(ABC):
    """Without any mixin, a kind runs a fixed number of pods until it is deleted."""

    traits = Traits()

    @abstractmethod
    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        """Return one pod set for each pod template. Raises MalformedError."""

    def pods_at_start(self, manifest: Manifest) -> int:
        return sum(pod_set.at_start for pod_set in self.pod_sets(manifest))


class Finishes(ABC):
    @abstractmethod
    def verdict(self, live: Manifest) -> Verdict | None:
        """The final outcome, if any. A failure that the controller will retry is no verdict."""

    def can_finish(self, manifest: Manifest) -> bool:
        """Whether this object can ever succeed."""
        return True

    def deletes_itself(self, manifest: Manifest) -> bool:
        """Whether it may be deleted on ending. A finalizer then keeps it until we read it."""
        return dig(manifest, "spec", "ttlSecondsAfterFinished") is not None


class ChangesSize(ABC):
    @abstractmethod
    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """How many unfinished pods should exist now."""

    def still_to_run(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """Like `expected`, but without temporary dips, because minMember is never raised."""
        return self.expected(live, pods)


class Reclaims(ABC):
    @abstractmethod
    def spent(self, manifest: Manifest, live: Manifest) -> dict[str, int]:
        """For each pod set path, how many of its pods will never be needed again."""


class RunsToCompletions(ABC):
    """The controller replaces failed pods, with a back-off, until enough pods have succeeded."""

    @abstractmethod
    def completions(self, manifest: Manifest) -> int:
        """How many pods must succeed."""

    @abstractmethod
    def replaces_failed_pods(self, manifest: Manifest) -> bool:
        """Whether the controller retries a failed pod of this object at all."""

    @abstractmethod
    def failures(self, live: Manifest) -> int:
        """How many failed pods its controller has counted, including deleted ones."""


class SuspendsInPlace(ABC):
    """With `spec.suspend` set, the controller stops the pods and remembers what has finished."""

    @abstractmethod
    def is_failing(self, live: Manifest) -> bool:
        """Whether it is bound to fail, and so has no progress to keep."""

    @abstractmethod
    def has_stopped(self, live: Manifest) -> bool:
        """Whether the controller has seen the suspension, and will create no further pod."""

    @abstractmethod
    def resumption(self, live: Manifest, rendered: Manifest) -> tuple[Manifest, str]:
        """The next merge patch, and its subresource, towards running as `rendered` is placed."""

    @abstractmethod
    def outlast_disruptions(self, manifest: Manifest) -> None:
        """Change `manifest` in place, so that a drained pod does not end the object."""


class Fewest(NamedTuple):
    path: str
    pods: int
    asked: bool
    """The user asked for partial admission. Otherwise the kind can merely make use of it."""


class Shrinks(ABC):
    """One of its pod sets can run with fewer pods than it asks for."""

    @abstractmethod
    def fewest(self, manifest: Manifest) -> Fewest | None:
        """Raises MalformedError."""

    @abstractmethod
    def resized(self, manifest: Manifest, pods: int) -> Manifest:
        """A copy in which that pod set has at most this many pods."""


class ShapedElsewhere(ABC):
    """Its pod templates are in another object. Its other methods get the expanded manifest."""

    @abstractmethod
    def reference(self, manifest: Manifest) -> Ref | None: ...

    @abstractmethod
    def expanded(self, manifest: Manifest, spec: Manifest) -> Manifest:
        """A copy that holds its templates, from that object's `spec`. Raises MalformedError."""

    @abstractmethod
    def collapsed(self, rendered: Manifest) -> Manifest:
        """The object to create, which passes on what was added to the expanded templates."""


class AddsPods(ABC):
    @abstractmethod
    def completed(self, manifest: Manifest) -> Manifest:
        """The manifest with a template written out for each pod that its controller would add."""


class MayBeUncountable(ABC):
    @abstractmethod
    def uncountable(self, manifest: Manifest) -> str | None:
        """Why this object's pods cannot be counted, or None if they can."""

    def upstream_infers(self, manifest: Manifest) -> bool:
        """Upstream runs this uncountable manifest with no declared pod sets, so we must too."""
        return False


class NameRule(NamedTuple):
    limit: int
    names_a_service: bool = True
    """A Service's name must start with a letter, and has no dots."""


class DerivesNames(ABC):
    """The controller names other objects after this one, and fails if those names are invalid."""

    @abstractmethod
    def name_rule(self, manifest: Manifest) -> NameRule:
        """What the object's own name must be like. Raises MalformedError."""


def room_before(suffixes: Iterable[str], limit: int = LABEL_LIMIT) -> int:
    """How long a name may be if the controller appends any of `suffixes` to it."""
    return limit - max(map(len, suffixes), default=0)


class CleansUp(ABC):
    """The kind's controller keeps working after the object has ended or been deleted."""

    child_kinds: tuple[tuple[str, str], ...] = ()
    """The apiVersion and kind of children that can create pods after the object ends or is gone."""

    @abstractmethod
    def stops_when_deleted(self, live: Manifest) -> bool:
        """Whether the controller creates nothing new during the object's foreground deletion."""

    @abstractmethod
    def is_clean_up_pod(self, pod: Pod) -> bool:
        """Whether the controller starts this pod as part of the deletion. We let it finish."""
