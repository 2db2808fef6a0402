"""What a kind's module provides: one required method, and any of the optional abilities.

`manifest` is always the user's template, with no defaults applied. `live` is the cluster's copy.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from kueue_appwrapper.api.status import Verdict
from kueue_appwrapper.k8s.manifest import Manifest, dig
from kueue_appwrapper.k8s.pods import Pod


@dataclass(frozen=True)
class Ranks:
    """The pod labels by which Kueue places neighbouring ranks close together."""

    index_label: str | None = None
    sub_group_label: str | None = None
    sub_group_count: int | None = None
    in_use: bool = True
    """False where the pods will not have these labels."""


NO_RANKS = Ranks(in_use=False)


@dataclass(frozen=True)
class PodSet:
    path: str
    count: int
    """The most pods that can be alive at once."""
    at_start: int
    """The pods that exist without waiting for another. A larger gang would deadlock."""
    ranks: Ranks = NO_RANKS
    exact: bool = True
    """False where `count` is only a guess that a declared count replaces."""
    written_out: bool = False
    """The user gave no template here: `AddsPods.completed` wrote it."""
    added_containers: tuple[Manifest, ...] = ()
    """Containers that the kind's controller adds to each pod."""
    added_init_containers: tuple[Manifest, ...] = ()


@dataclass(frozen=True)
class Traits:
    """What is true of every object of a kind."""

    plural: str = ""
    """Its resource name, where that is not the kind in lower case with an `s`."""
    suspend_fields: tuple[tuple[str, ...], ...] = (("spec", "suspend"),)
    makes_own_gang: bool = False
    retained: bool = False
    """By default it stays through a retry or an eviction."""
    has_stateful_sets: bool = False
    """Kueue's webhook keeps a StatefulSet from being deleted once its owner is gone."""
    is_pod: bool = False
    """It is its own pod, so nothing replaces a pod that it loses."""
    indexed_pods_path: str = ""
    """We create its pods ourselves, if a pod set is declared at this path."""
    declared: bool = False
    """Its pod sets are whatever the user declares. Otherwise declared ones are only checked."""
    opaque: bool = False
    """We know nothing of its controller, and so judge it by its pods."""
    recognized: bool = True
    """It has a module, or an admin has described it."""
    success_condition: str | None = None
    failure_condition: str | None = None


class Kind(ABC):
    """With no ability, a kind runs a fixed number of pods until it is deleted."""

    traits = Traits()

    @abstractmethod
    def pod_sets(self, manifest: Manifest) -> list[PodSet]:
        """One for each pod template. Raises MalformedError."""

    def pods_at_start(self, manifest: Manifest) -> int:
        return sum(pod_set.at_start for pod_set in self.pod_sets(manifest))


class Finishes(ABC):
    @abstractmethod
    def verdict(self, live: Manifest) -> Verdict | None:
        """Only a final one. A failure that its controller will retry is no verdict."""

    def can_finish(self, manifest: Manifest) -> bool:
        """Whether this one can ever succeed."""
        return True

    def deletes_itself(self, manifest: Manifest) -> bool:
        """It may vanish once it has ended, so a finalizer must keep its verdict for us."""
        return dig(manifest, "spec", "ttlSecondsAfterFinished") is not None


class ChangesSize(ABC):
    @abstractmethod
    def expected(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """How many unfinished pods should exist now."""

    def still_to_run(self, live: Manifest, pods: Sequence[Pod]) -> int:
        """The same without passing dips, because a gang's minMember never grows again."""
        return self.expected(live, pods)


class Reclaims(ABC):
    @abstractmethod
    def spent(self, manifest: Manifest, live: Manifest) -> dict[str, int]:
        """By pod set path, how many of its pods it will never run again."""


class RunsToCompletions(ABC):
    """It replaces failed pods, with a back-off, until enough pods have succeeded."""

    @abstractmethod
    def completions(self, manifest: Manifest) -> int:
        """How many pods must succeed."""

    @abstractmethod
    def replaces_failed_pods(self, manifest: Manifest) -> bool:
        """Whether this one has any retry of its own."""

    @abstractmethod
    def failures(self, live: Manifest) -> int:
        """How many failed pods its controller has counted, including deleted ones."""


class AddsPods(ABC):
    @abstractmethod
    def completed(self, manifest: Manifest) -> Manifest:
        """The manifest with a template written out for each pod that its controller would add."""


class MayBeUncountable(ABC):
    @abstractmethod
    def uncountable(self, manifest: Manifest) -> str | None:
        """Why the pods of this one cannot be counted, if that is so."""

    def upstream_infers(self, manifest: Manifest) -> bool:
        """Upstream runs this uncountable manifest with no declared pod sets, so we must too."""
        return False


class CleansUp(ABC):
    """Its controller goes on working after it has ended or been deleted."""

    child_kinds: tuple[tuple[str, str], ...] = ()
    """The apiVersion and kind of children that can make pods after it has ended or gone."""

    @abstractmethod
    def stops_when_deleted(self, live: Manifest) -> bool:
        """Its controller makes nothing new for it during a foreground deletion."""

    @abstractmethod
    def is_clean_up_pod(self, pod: Pod) -> bool:
        """Its controller starts this pod as part of the deletion, so it is left to finish."""
